"""Each dimension as the network gets it: a histogram of its normalised values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Block
from robolens.stats.transforms import Transform, apply_in_pieces
from robolens.trainers.compare import StatsDifference, find_differences
from robolens.trainers.compute import EntryStatistics, PlanStatistics, scan_entries
from robolens.trainers.scaling import AffineMap, Scaling, Scheme, scheme_fields

BINS = 60
# How far to each side of 0 a histogram goes. Each of these puts ±1 on the edges of bins.
_REACH_CLIPPED, _REACH_BOUNDED, _REACH_STD = 1.0, 1.5, 5.0
_SLACK = 1e-5  # rounding must not put a minimum outside [-1, 1]


@dataclass(frozen=True)
class NormalizedDimension:
    """One dimension after normalising, with its steps pooled.

    Attributes:
        largest: The largest magnitude that the network gets.
        true, stored: The scheme's two statistics, at the last step. `stored` is None where it has none.
        difference: The worse of those two, where one is off.
        tally: `[BINS + 3]`: the `counts`, and last the number of values outside [-1, 1].
    """

    computed: EntryStatistics
    dim: int
    scheme: Scheme
    map: AffineMap
    clipped: bool
    reach: float
    largest: float
    true: tuple[float, float]
    stored: tuple[float, float] | None
    difference: StatsDifference | None
    tally: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """`[BINS + 2]`: below `-reach`, the bins, and above `reach`. Clipped values lie at ±1."""
        return self.tally[:-1]

    @property
    def outside(self) -> float:
        """The share of values outside [-1, 1], or clipped to it."""
        return float(self.tally[-1] / max(self.counts.sum(), 1))


def normalize_inputs(
    computed: PlanStatistics, scheme: Scheme, by_stored: bool = False
) -> list[NormalizedDimension]:
    """Every dimension that reaches the network. `by_stored` scales by the stored statistics, if any."""
    scaling, dimensions, scans = computed.plan.trainer.scaling, {}, {}
    for each in (each for each in computed.entries if each.entry.inputs):
        dimensions[each] = list(_empty_dimensions(each, scaling, scheme, by_stored))
        histograms = [(d.dim, d.map, d.clipped, d.reach) for d in dimensions[each]]
        scans[each] = partial(_tally_block, each.entry.transform, histograms)
    for each, tallies in scan_entries(scans, "Normalising"):
        for dimension, tally in zip(dimensions[each], tallies, strict=True):
            dimension.tally[:] += tally
    return [dimension for of_entry in dimensions.values() for dimension in of_entry]


def _empty_dimensions(
    computed: EntryStatistics, scaling: Scaling, chosen: Scheme, by_stored: bool
) -> Iterator[NormalizedDimension]:
    """The entry's inputs, with all that follows from the statistics and with nothing counted yet."""
    entry, stored = computed.entry, computed.file.stored_entries() if computed.file.path.exists() else {}
    old, differences = computed.read_from(stored), find_differences(computed, stored)
    used = computed.statistics | {name: v for name, v in old.items() if by_stored and np.isfinite(v).all()}
    for dim, fixed in entry.inputs.items():
        scheme = fixed or chosen
        fields, clipped = scheme_fields(scheme), scaling.is_clipped(scheme, entry.is_action)
        with np.errstate(all="ignore"):
            affine = scaling.affine_map(scheme, {name: entry.by_step(used[name])[:, dim] for name in fields})
            largest = affine.largest(computed.by_step("min")[:, dim], computed.by_step("max")[:, dim]).max()
        true, was = (
            [float(entry.by_step(s[n])[-1, dim]) for n in fields if n in s]
            for s in (computed.statistics, old)
        )
        yield NormalizedDimension(
            computed,
            dim,
            scheme,
            affine,
            clipped,
            reach=_REACH_CLIPPED if clipped else _REACH_STD if scheme == "mean-std" else _REACH_BOUNDED,
            largest=float(min(largest, 1) if clipped else largest),
            true=(true[0], true[1]),
            stored=(was[0], was[1]) if len(was) == 2 else None,
            difference=next((off for off in differences if off.dim == dim and off.field in fields), None),
            tally=np.zeros(BINS + 3, np.int64),
        )


def _tally_block(
    transform: Transform, histograms: Sequence[tuple[int, AffineMap, bool, float]], block: Block
) -> np.ndarray:
    """`[histograms, BINS + 3]`. Each is given by its `dim`, `map`, `clipped` and `reach`."""
    tallies = np.zeros((len(histograms), BINS + 3), np.int64)
    for rows in filter(len, apply_in_pieces(transform, block)):
        for tally, (dim, affine, clipped, reach) in zip(tallies, histograms, strict=True):
            values = affine(rows.reshape(len(rows), len(affine.origin), -1)[:, :, dim])
            values = values[np.isfinite(values)]
            outside, inside = np.abs(values) > 1 + _SLACK, values.clip(-1 + _SLACK, 1 - _SLACK)
            shown = inside if clipped else np.where(outside, values, inside)
            bins = ((shown + reach) * (BINS / (2 * reach)) + 1).clip(0, BINS + 1).astype(np.intp)
            tally += np.append(np.bincount(bins, minlength=BINS + 2), np.count_nonzero(outside))
    return tallies

"""Each dimension as the network gets it: a histogram of its normalised values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Part
from robolens.parallel import map_parts
from robolens.stats.transforms import Transform, apply_in_pieces
from robolens.trainers.compare import StatsDifference, find_differences, stored_statistics
from robolens.trainers.compute import EntryStatistics, PlanStatistics
from robolens.trainers.scaling import AffineMap, Scaling, Scheme, scheme_fields
from robolens.trainers.stats_file import JsonEntries, group_by_frames

BINS = 60
# How far to each side of 0 a histogram goes. Each of these puts ±1 on the edges of bins.
_REACH_CLIPPED, _REACH_BOUNDED, _REACH_STD = 1.0, 1.5, 5.0
_SLACK = 1e-5  # rounding must not put a minimum outside [-1, 1]


@dataclass(frozen=True)
class NormalizedDimension:
    """One dimension after normalising, with its steps pooled.

    Attributes:
        counts: `[BINS + 2]`: below `-reach`, the bins, and above `reach`. Clipped values lie at ±1.
        outside: The share of values outside [-1, 1], or clipped to it.
        largest: The largest magnitude that the network gets.
        true, stored: The scheme's two statistics, at the last step. `stored` is None where it has none.
        difference: The worse of those two, where one is off.
    """

    computed: EntryStatistics
    dim: int
    scheme: Scheme
    clipped: bool
    reach: float
    counts: np.ndarray
    outside: float
    largest: float
    true: tuple[float, float]
    stored: tuple[float, float] | None
    difference: StatsDifference | None


@dataclass(frozen=True)
class _Normalizer:
    """How one dimension of a transform is scaled and binned. `map` has `[steps]` arrays."""

    dim: int
    scheme: Scheme
    map: AffineMap
    clipped: bool

    @property
    def reach(self) -> float:
        return _REACH_CLIPPED if self.clipped else _REACH_STD if self.scheme == "mean-std" else _REACH_BOUNDED

    def count(self, rows: np.ndarray) -> np.ndarray:
        """From a transform's rows, `[BINS + 3]`: the counts, and last the number outside [-1, 1]."""
        values = self.map(rows.reshape(len(rows), len(self.map.origin), -1)[:, :, self.dim])
        values = values[np.isfinite(values)]
        outside, inside = np.abs(values) > 1 + _SLACK, values.clip(-1 + _SLACK, 1 - _SLACK)
        shown = inside if self.clipped else np.where(outside, values, inside)
        bins = ((shown + self.reach) * (BINS / (2 * self.reach)) + 1).clip(0, BINS + 1).astype(np.intp)
        return np.append(np.bincount(bins, minlength=BINS + 2), np.count_nonzero(outside))


def normalize_inputs(
    computed: PlanStatistics, scheme: Scheme, by_stored: bool = False
) -> list[NormalizedDimension]:
    """Every dimension that reaches the network. `by_stored` scales by the stored statistics, if any."""
    scaling, dimensions = computed.plan.trainer.scaling, list[NormalizedDimension]()
    inputs = [each for each in computed.entries if each.entry.inputs]
    for files in group_by_frames([each.file for each in inputs]):
        stored = {file: file.stored_entries() if file.path.exists() else {} for file in set(files)}
        entries = [each for each in inputs if each.file in stored]
        jobs = [
            (
                each.entry.transform,
                _normalizers(scaling, scheme, each, stored[each.file] if by_stored else {}),
            )
            for each in entries
        ]
        totals = _no_counts(jobs)
        for counts in map_parts(partial(_count_part, jobs), files[0].pooled.parts(), "Normalising"):
            totals = [total + more for total, more in zip(totals, counts, strict=True)]
        for each, (_, normalizers), total in zip(entries, jobs, totals, strict=True):
            dimensions += _dimensions(each, normalizers, total, stored[each.file])
    return dimensions


def _normalizers(
    scaling: Scaling, scheme: Scheme, computed: EntryStatistics, stored: JsonEntries
) -> list[_Normalizer]:
    entry, old = computed.entry, stored_statistics(computed, stored)
    statistics = computed.statistics | {name: each for name, each in old.items() if np.isfinite(each).all()}
    schemes = {dim: fixed or scheme for dim, fixed in entry.inputs.items()}
    maps = {name: vars(scaling.affine_map(name, statistics)).values() for name in set(schemes.values())}
    return [
        _Normalizer(
            dim,
            name,
            AffineMap(*(entry.by_step(array)[:, dim] for array in maps[name])),
            scaling.is_clipped(name, entry.is_action),
        )
        for dim, name in schemes.items()
    ]


def _no_counts(jobs: Sequence[tuple[Transform, list[_Normalizer]]]) -> list[np.ndarray]:
    return [np.zeros((len(normalizers), BINS + 3), np.int64) for _, normalizers in jobs]


def _count_part(jobs: Sequence[tuple[Transform, list[_Normalizer]]], part: Part) -> list[np.ndarray]:
    """For each transform `[dims, BINS + 3]`, as `_Normalizer.count` gives them."""
    totals = _no_counts(jobs)
    with np.errstate(all="ignore"):
        for block in part.blocks([key for transform, _ in jobs for key in transform.keys]):
            for (transform, normalizers), total in zip(jobs, totals, strict=True) if block.rows else ():
                for rows in filter(len, apply_in_pieces(transform, block)):
                    total += [normalizer.count(rows) for normalizer in normalizers]
    return totals


def _dimensions(
    computed: EntryStatistics, normalizers: Sequence[_Normalizer], totals: np.ndarray, stored: JsonEntries
) -> Iterator[NormalizedDimension]:
    old, differences = stored_statistics(computed, stored), find_differences(computed, stored)

    def last_step(statistics: dict[str, np.ndarray], each: _Normalizer) -> tuple[float, float]:
        first, second = (computed.entry.by_step(statistics[name]) for name in scheme_fields(each.scheme))
        return float(first[-1, each.dim]), float(second[-1, each.dim])

    for each, total in zip(normalizers, totals, strict=True):
        fields, ends = (
            scheme_fields(each.scheme),
            {n: computed.by_step(n)[:, each.dim] for n in ("min", "max")},
        )
        with np.errstate(all="ignore"):
            largest = float(each.map.largest(ends).max())
        yield NormalizedDimension(
            computed,
            each.dim,
            each.scheme,
            each.clipped,
            each.reach,
            counts=total[:-1],
            outside=float(total[-1] / max(total[:-1].sum(), 1)),
            largest=min(largest, 1.0) if each.clipped else largest,
            true=last_step(computed.statistics, each),
            stored=last_step(old, each) if old.keys() >= set(fields) else None,
            difference=next(
                (off for off in differences if off.dim == each.dim and off.field in fields), None
            ),
        )

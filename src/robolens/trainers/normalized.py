"""Each dimension as the network gets it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Part
from robolens.parallel import map_parts
from robolens.stats.transforms import Transform, apply_in_pieces
from robolens.trainers.compare import Difference, differences, stored_figures
from robolens.trainers.compute import Computed, Measured, by_sources, parts_of
from robolens.trainers.scaling import SCHEME_FIELDS, Scale, Scheme, is_clipped, scale
from robolens.trainers.trainer import Trainer

BINS = 60
# How far to each side a histogram goes. Each puts ±1 on the edges of bins.
_REACH_CLIPPED, _REACH_BOUNDED, _REACH_STD = 1.0, 1.5, 5.0
_SLACK = 1e-5  # rounding must not put a minimum outside [-1, 1]


@dataclass(frozen=True)
class Seen:
    """One dimension after normalising, with its steps pooled.

    Attributes:
        counts: `[BINS + 2]`: below `-reach`, the bins, and above `reach`. Clipped values lie at ±1.
        outside: The share of values outside [-1, 1], or clipped to it.
        largest: The largest magnitude that the network gets.
        true, stored: The scheme's two statistics, at the last step. `stored` is None where it has none.
        difference: The worse of those two, where one is off.
    """

    measured: Measured
    dim: int
    scheme: Scheme
    clipped: bool
    reach: float
    counts: np.ndarray
    outside: float
    largest: float
    true: tuple[float, float]
    stored: tuple[float, float] | None
    difference: Difference | None


@dataclass(frozen=True)
class _Lens:
    """A view, and for each of its dimensions how it is scaled, where it is cut off and the bins' reach."""

    view: Transform
    scale: Scale
    dims: tuple[int, ...]
    clipped: np.ndarray
    reach: np.ndarray


def seen(computed: Computed, scheme: Scheme, by_stored: bool = False) -> list[Seen]:
    """Every dimension that reaches the network. `by_stored` goes by the file, where that has the figures."""
    trainer, rows = computed.plan.trainer, []
    inputs = [each for each in computed.measured if each.entry.inputs]
    for sources, together in by_sources(inputs, lambda each: each.sheet):
        stored = [each.sheet.place.entries() if each.sheet.place.path.exists() else {} for each in together]
        theirs = [stored_figures(each, entries) for each, entries in zip(together, stored, strict=True)]
        lenses = [
            _lens(trainer, scheme, each, figures if by_stored else {})
            for each, figures in zip(together, theirs, strict=True)
        ]
        parts = [part for _, part in parts_of(sources)]
        totals = [np.zeros((len(lens.dims), BINS + 3), np.int64) for lens in lenses]
        for counted in map_parts(partial(_count, lenses), parts, "Normalising"):
            totals = [total + more for total, more in zip(totals, counted, strict=True)]
        for each, lens, total, figures, entries in zip(together, lenses, totals, theirs, stored, strict=True):
            rows += _rows(each, scheme, lens, total, figures, differences(each, entries))
    return rows


def _lens(trainer: Trainer, scheme: Scheme, measured: Measured, stored: Mapping[str, np.ndarray]) -> _Lens:
    entry = measured.entry
    figures = {**measured.figures, **{name: each for name, each in stored.items() if np.isfinite(each).all()}}
    schemes = {dim: fixed or scheme for dim, fixed in entry.inputs.items()}
    scales = {name: vars(scale(trainer, name, figures)) for name in set(schemes.values())}
    origin, gain, shift = (
        np.stack([entry.by_step(scales[name][part])[:, dim] for dim, name in schemes.items()], axis=1)
        for part in ("origin", "gain", "shift")
    )
    clipped = np.array([is_clipped(trainer, name, entry.is_action) for name in schemes.values()])
    by_std = np.array([name == "mean-std" for name in schemes.values()])
    reach = np.where(clipped, _REACH_CLIPPED, np.where(by_std, _REACH_STD, _REACH_BOUNDED))
    return _Lens(entry.view, Scale(origin, gain, shift), tuple(schemes), clipped, reach)


def _count(lenses: Sequence[_Lens], part: Part) -> list[np.ndarray]:
    """For each lens `[dims, BINS + 3]`: the counts, and last the number outside [-1, 1]."""
    totals = [np.zeros((len(lens.dims), BINS + 3), np.int64) for lens in lenses]
    with np.errstate(all="ignore"):
        for block in part.blocks([key for lens in lenses for key in lens.view.keys]):
            for lens, total in zip(lenses, totals, strict=True) if block.rows else ():
                for values in filter(len, apply_in_pieces(lens.view, block)):
                    _add(lens, values.reshape(len(values), len(lens.scale.origin), -1), total)
    return totals


def _add(lens: _Lens, values: np.ndarray, total: np.ndarray) -> None:
    """`values` is `[rows, steps, dims]`."""
    for at, dim in enumerate(lens.dims):
        scaled = Scale(*(each[:, at] for each in vars(lens.scale).values()))(values[:, :, dim])
        total[at] += _binned(scaled[np.isfinite(scaled)], lens.clipped[at], lens.reach[at])


def _binned(values: np.ndarray, clipped: bool, reach: float) -> np.ndarray:
    outside = np.abs(values) > 1 + _SLACK
    inside = values.clip(-1 + _SLACK, 1 - _SLACK)
    shown = inside if clipped else np.where(outside, values, inside)
    bins = ((shown + reach) * (BINS / (2 * reach)) + 1).clip(0, BINS + 1).astype(np.intp)
    return np.append(np.bincount(bins, minlength=BINS + 2), np.count_nonzero(outside))


def _rows(
    measured: Measured,
    scheme: Scheme,
    lens: _Lens,
    totals: np.ndarray,
    stored: Mapping[str, np.ndarray],
    found: Sequence[Difference],
) -> list[Seen]:
    entry, rows = measured.entry, []
    ends = {name: entry.by_step(measured.figures[name])[:, lens.dims] for name in ("min", "max")}
    with np.errstate(all="ignore"):
        largest = lens.scale.largest(ends).max(axis=0)
    for at, dim in enumerate(lens.dims):
        fields = SCHEME_FIELDS[own := entry.inputs[dim] or scheme]
        rows.append(
            Seen(
                measured,
                dim,
                own,
                clipped := bool(lens.clipped[at]),
                float(lens.reach[at]),
                counts := totals[at, :-1],
                float(totals[at, -1] / max(counts.sum(), 1)),
                float(min(largest[at], 1) if clipped else largest[at]),
                _pair(measured, measured.figures, dim, fields),
                _pair(measured, stored, dim, fields) if stored.keys() >= set(fields) else None,
                next((each for each in found if each.dim == dim and each.field in fields), None),
            )
        )
    return rows


def _pair(
    measured: Measured, figures: Mapping[str, np.ndarray], dim: int, fields: tuple[str, str]
) -> tuple[float, float]:
    first, second = (float(measured.entry.by_step(figures[name])[-1, dim]) for name in fields)
    return first, second

"""The one function behind every statistic: exact summaries of views, in bounded memory.

One pass nearly always settles everything. Where a bracket missed its quantile, the histogram says
for certain which bin holds it, and a further pass looks at the values of that bin alone.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from robolens import limits
from robolens.datasets.block import Part
from robolens.errors import RobolensError
from robolens.findings import Findings
from robolens.stats.memory_budget import MemoryBudget
from robolens.stats.nonfinite import condensed
from robolens.stats.summary import Summary
from robolens.stats.sweep import Ledger, Opening, sweep
from robolens.stats.tally import Tally
from robolens.stats.transforms import Transform

Key = TypeVar("Key", bound=Hashable)
DEFAULT_QUANTILES = (0.01, 0.99)
_TAIL = 0.05
_VALUES_AT_ONCE = 1 << 19


@dataclass
class _Search:
    """A rank that is wanted among the values that `tally` counts, and the `slot` for its value."""

    ledger: Ledger
    dim: int
    tally: Tally
    rank: int
    slot: np.ndarray

    def settle(self) -> bool:
        value = self.tally.value(self.rank)
        self.slot[...] = value
        return value is not None


def summarize_transforms(
    parts: Sequence[Part],
    views: Mapping[Key, Transform],
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    histograms: bool = True,
) -> tuple[dict[Key, Summary], Findings]:
    """Summarise each view over all `parts`, reading them once for all views together.

    Quantiles are those of `numpy.quantile` on the finite values in float64. The findings tell of rows
    that could not be read and of values that aren't finite. Going without `histograms` is faster.
    """
    wanted = _checked(quantiles)
    ledgers = [Ledger(view) for view in views.values()]
    sorts = histograms or len(wanted) > 2 or any(_TAIL < quantile < 1 - _TAIL for quantile in wanted)
    opening = Opening(wanted, sorts, sum(part.rows for part in parts), MemoryBudget.now(first_pass=True))
    findings = Findings(condensed(sweep(parts, ledgers, "Summarising", opening)))
    if any(ledger.shape is None for ledger in ledgers):
        causes = [f"{finding.message} {finding.remedy or ''}" for finding in findings[:1]]
        raise RobolensError(" ".join(["None of the selected rows can be read.", *causes]).strip())

    # For each view, [quantiles, dims, 2]: the two values between which each quantile lies.
    neighbours = [np.full((len(wanted), len(ledger.tallies), 2), np.nan) for ledger in ledgers]
    searches = [
        _Search(ledger, dim, tally, rank, slots[position, dim, side, ...])
        for ledger, slots in zip(ledgers, neighbours, strict=True)
        for dim, tally in ledger.tallies
        if tally.count
        for position, quantile in enumerate(wanted)
        for side, rank in enumerate(_ranks(quantile, tally.count))
    ]
    while searches := [search for search in searches if not search.settle()]:
        _search_again(parts, searches)
    summaries = (_summary(ledger, wanted, slots) for ledger, slots in zip(ledgers, neighbours, strict=True))
    return dict(zip(views, summaries, strict=True)), findings


def summarize_arrays(
    arrays: Mapping[Key, np.ndarray], quantiles: Sequence[float], empty: float = math.nan
) -> dict[Key, Summary]:
    """`summarize_transforms` for `[rows, ...]` arrays that are in memory, without histograms.

    All values are at hand, so no bracket is needed, and the dimensions of all arrays are sorted together.

    Args:
        arrays: Each has at least one row. Masked values count as NaN.
        empty: The statistics of a dimension that has no finite value.
    """
    summaries = {}
    for rows in {len(each) for each in arrays.values()}:
        flat = {key: each.reshape(rows, -1).T for key, each in arrays.items() if len(each) == rows}
        step = max(1, _VALUES_AT_ONCE // rows)
        slices = [each[at : at + step] for each in flat.values() for at in range(0, len(each), step)]
        batches = [slices] if sum(map(len, slices)) <= step else [[each] for each in slices]
        table = np.hstack([_sorted_statistics(batch, quantiles, empty) for batch in batches])
        missing, start = rows - table[0].astype(np.int64), 0
        for key, each in flat.items():
            shape, dims = arrays[key].shape[1:], slice(start, start := start + len(each))
            mean, std, low, high, *values = table[1:, dims].reshape(-1, *shape)
            by_quantile = dict(zip(quantiles, values, strict=True))
            non_finite, histograms = missing[dims].reshape(shape), (None,) * len(each)
            summaries[key] = Summary(rows, mean, std, low, high, non_finite, by_quantile, histograms)
    return {key: summaries[key] for key in arrays}


def _sorted_statistics(arrays: Sequence[np.ndarray], quantiles: Sequence[float], empty: float) -> np.ndarray:
    """From `[dims, rows]` arrays, `[5 + quantiles, all dims]`: count, mean, std, min, max and quantiles."""
    filled = [each.astype(float).filled(np.nan) if np.ma.isMaskedArray(each) else each for each in arrays]  # type: ignore[attr-defined]
    values = np.empty((sum(map(len, filled)), filled[0].shape[1]))
    finite = np.isfinite(np.concatenate(filled, out=values))
    counts = finite.sum(axis=1)
    values[~finite] = np.inf
    values.sort(axis=1)
    positions = np.multiply.outer([0, 1, *quantiles], np.maximum(counts - 1, 0))
    below, above = (values[np.arange(len(values)), to(positions).astype(int)] for to in (np.floor, np.ceil))
    counted = True if finite.all() else np.isfinite(values)
    with np.errstate(all="ignore"):
        mean = values.sum(axis=1, where=counted) / counts
        std = np.sqrt(np.square(values - mean[:, None]).sum(axis=1, where=counted) / counts)
    table = np.vstack([counts, mean, std, _interpolate(below, above, positions % 1)])
    table[1:, counts == 0] = empty
    return np.nan_to_num(table, nan=empty)


def _interpolate(low: np.ndarray, high: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Linear interpolation from the nearer end, which agrees with `numpy.quantile` in the last bit."""
    with np.errstate(all="ignore"):
        return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))


def _checked(quantiles: Iterable[float]) -> tuple[float, ...]:
    listed = quantiles if isinstance(quantiles, Iterable) and not isinstance(quantiles, str) else [quantiles]
    try:
        wanted = tuple(sorted({float(quantile) for quantile in listed}))
    except (TypeError, ValueError):
        raise RobolensError(f"Quantiles are numbers, as in [0.01, 0.99], not {quantiles!r}.") from None
    if outside := [quantile for quantile in wanted if not 0 <= quantile <= 1]:
        raise RobolensError(f"Quantiles lie between 0 and 1, as in 0.01,0.99; {outside[0]:g} does not.")
    if len(wanted) > limits.QUANTILES:
        raise RobolensError(f"{len(wanted)} quantiles are past the limit of {limits.QUANTILES}.")
    return wanted


def _ranks(quantile: float, count: int) -> tuple[int, int]:
    position = (count - 1) * quantile
    return math.floor(position), math.ceil(position)


def _search_again(parts: Sequence[Part], searches: Sequence[_Search]) -> None:
    """Move each search to a new tally of just the bin that holds its rank, and fill those."""
    allowance = MemoryBudget.now(first_pass=False)
    ledgers: dict[int, Ledger] = {}
    tallies: dict[tuple[int, int, float, float], tuple[Tally, int]] = {}
    previous = None
    for search in searches:
        low, high, below, count = search.tally.range_of(search.rank)
        search.tally.brackets.clear()
        place = (id(search.ledger), search.dim, low, high)
        if place not in tallies:
            tallies[place] = Tally([], within=(low, high)), count
            ledger = ledgers.setdefault(place[0], Ledger(search.ledger.view))
            ledger.tallies.append((search.dim, tallies[place][0]))
        search.tally, search.rank = tallies[place][0], search.rank - below
        if previous != (place, search.rank - 1):  # neighbours share a bracket
            search.tally.brackets.append(allowance.bracket(search.rank / count, count, 4 * len(searches)))
        previous = None if previous == (place, search.rank - 1) else (place, search.rank)
    sweep(parts, list(ledgers.values()), "Refining quantiles")
    if any(tally.count != count for tally, count in tallies.values()):
        raise RobolensError("The dataset's files changed while they were read. Run again.")


def _summary(ledger: Ledger, quantiles: Sequence[float], neighbours: np.ndarray) -> Summary:
    tallies = [tally for _, tally in ledger.tallies]
    counts = np.array([tally.count for tally in tallies], np.int64)

    def shaped(values: Iterable[float]) -> np.ndarray:
        return np.where(counts > 0, list(values), np.nan).reshape(ledger.shape)

    return Summary(
        count=ledger.rows,
        mean=shaped(tally.mean for tally in tallies),
        std=shaped(math.sqrt(tally.squares / max(tally.count, 1)) for tally in tallies),
        min=shaped(tally.low for tally in tallies),
        max=shaped(tally.high for tally in tallies),
        non_finite=(ledger.rows - counts).reshape(ledger.shape),
        quantiles={
            q: shaped(_interpolate(pair[:, 0], pair[:, 1], (counts - 1) * q % 1))
            for q, pair in zip(quantiles, neighbours, strict=True)
        },
        _histograms=tuple(tally.histogram for tally in tallies),
    )

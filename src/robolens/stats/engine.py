"""The engine behind every statistic: exact summaries of transforms, in bounded memory.

One pass over the rows is nearly always enough. Where a bracket missed its quantile, the histogram shows
which bin holds it, and a further pass looks only at the values of that bin.
"""

import math
import random
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from robolens import limits
from robolens.datasets.block import Block, Part
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings, fold
from robolens.parallel import map_parts, running
from robolens.stats.bracket import MemoryBudget
from robolens.stats.nonfinite import locate_non_finite
from robolens.stats.summary import Summary
from robolens.stats.tally import Tally
from robolens.stats.transforms import Transform, apply_in_pieces

Key = TypeVar("Key", bound=Hashable)
DEFAULT_QUANTILES = (0.01, 0.99)
_TAIL = 0.05  # a quantile this near to 0 or 1 is found faster without sorting
_MOST_APART = 20  # like findings in more episodes than this are folded into one
_VALUES_AT_ONCE = 1 << 19
_TILE_VALUES = 1 << 17  # transposing this many at a time stays within the processor's cache


def summarize_transforms(
    parts: Sequence[Part],
    transforms: Mapping[Key, Transform],
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    histograms: bool = True,
) -> tuple[dict[Key, Summary], Findings]:
    """Summarise each transform over all `parts`, which are read once for all transforms together.

    Quantiles equal `numpy.quantile` of the finite values in float64. The findings are about rows that could
    not be read and values that are not finite. It is faster without `histograms`.
    """
    wanted = _validate_quantiles(quantiles)
    totals = [_TransformTallies(transform) for transform in transforms.values()]
    rows = sum(part.rows for part in parts)
    first_pass = _FirstPass(wanted, histograms, rows, MemoryBudget.for_pass(is_first=True))
    unordered = _fill_tallies(parts, totals, "Summarising", first_pass)
    findings = fold(sorted(unordered, key=lambda each: (each.dataset or "", each.episodes)), _MOST_APART)
    if any(total.shape is None for total in totals):
        causes = [f"{finding.text} {finding.remedy or ''}" for finding in findings[:1]]
        raise RobolensError(" ".join(["None of the selected rows can be read.", *causes]).strip())

    # For each transform, [quantiles, dims, 2]: the two values between which each quantile lies.
    neighbours = [np.full((len(wanted), len(total.tallies), 2), np.nan) for total in totals]
    searches = [
        _RankSearch(total, dim, tally, rank, slots[position, dim, side, ...])
        for total, slots in zip(totals, neighbours, strict=True)
        for dim, tally in total.tallies
        if tally.count
        for position, quantile in enumerate(wanted)
        for side, rank in enumerate(_ranks(quantile, tally.count))
    ]
    while searches := [search for search in searches if not search.fill_slot()]:
        _search_bins(parts, searches)
    summaries = (total.summary(wanted, slots) for total, slots in zip(totals, neighbours, strict=True))
    return dict(zip(transforms, summaries, strict=True)), findings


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


def _validate_quantiles(quantiles: Iterable[float]) -> tuple[float, ...]:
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
    """The ranks of the two sorted values between which a quantile lies."""
    position = (count - 1) * quantile
    return math.floor(position), math.ceil(position)


@dataclass
class _TransformTallies:
    """The tallies of one transform, each with its flat dimension. `shape` is that of one row."""

    transform: Transform
    tallies: list[tuple[int, Tally]] = field(default_factory=list)
    shape: tuple[int, ...] | None = None
    rows: int = 0

    def empty_copy(self) -> "_TransformTallies":
        return _TransformTallies(self.transform, [(dim, tally.empty_copy()) for dim, tally in self.tallies])

    def add(self, block: Block) -> bool:
        """Add the transform of a block. Returns whether any of its values was left out."""
        offered = sum(tally.count for _, tally in self.tallies)
        for values in apply_in_pieces(self.transform, block):
            self.shape = values.shape[1:]
            self.rows += len(values)
            offered += values.size
            by_dimension = _by_dimension(values)
            for dim, tally in self.tallies:
                tally.add(by_dimension[dim])
        return offered > sum(tally.count for _, tally in self.tallies)

    def merge(self, other: "_TransformTallies") -> None:
        if other.shape is None:
            return
        self.shape = other.shape
        self.rows += other.rows
        if not self.tallies:
            self.tallies = other.tallies
            return
        for (_, mine), (_, theirs) in zip(self.tallies, other.tallies, strict=True):
            mine.merge(theirs)

    def summary(self, quantiles: Sequence[float], neighbours: np.ndarray) -> Summary:
        """`neighbours` is `[quantiles, dims, 2]`: the two values between which each quantile lies."""
        tallies = [tally for _, tally in self.tallies]
        counts = np.array([tally.count for tally in tallies], np.int64)

        def as_row(values: Iterable[float]) -> np.ndarray:
            return np.where(counts > 0, list(values), np.nan).reshape(self.shape)

        return Summary(
            count=self.rows,
            mean=as_row(tally.mean for tally in tallies),
            std=as_row(math.sqrt(tally.squares / max(tally.count, 1)) for tally in tallies),
            min=as_row(tally.low for tally in tallies),
            max=as_row(tally.high for tally in tallies),
            non_finite=(self.rows - counts).reshape(self.shape),
            quantiles={
                q: as_row(_interpolate(pair[:, 0], pair[:, 1], (counts - 1) * q % 1))
                for q, pair in zip(quantiles, neighbours, strict=True)
            },
            _histograms=tuple(tally.histogram for tally in tallies),
        )


@dataclass(frozen=True)
class _FirstPass:
    """The settings of a first pass over `rows` frames. Later passes are given their tallies."""

    quantiles: tuple[float, ...]
    histograms: bool
    rows: int
    budget: MemoryBudget

    def create_tallies(self, totals: Sequence[_TransformTallies], block: Block) -> None:
        """Give each transform its tallies. The block's first episode shows how large its rows are."""
        length = int(block.lengths[0])
        columns = {key: column[:length] for key, column in block.columns.items()}
        episode = Block(block.episodes[:1], block.bounds[:2], block.first_frames[:1], columns)
        samples = [_by_dimension(next(apply_in_pieces(total.transform, episode))) for total in totals]
        row_bytes = sum(len(sample) * sample.itemsize for sample in samples)
        # Some transforms give several rows a frame.
        rows = [self.rows * max(math.ceil(sample.shape[1] / length), 1) for sample in samples]
        is_tails = len(self.quantiles) <= 2 and not any(_TAIL < each < 1 - _TAIL for each in self.quantiles)
        sorts = self.histograms or not is_tails  # never by the budget: the order sets a sum's last digits
        for total, sample, count in zip(totals, samples, rows, strict=True):
            tally = Tally(self.budget.brackets(self.quantiles, count, row_bytes), sorts=sorts)
            total.tallies = [(dim, tally.empty_copy()) for dim in range(len(sample))]


@dataclass
class _RankSearch:
    """A rank that is wanted among the values that `tally` counts, and the `slot` for its value."""

    total: _TransformTallies
    dim: int
    tally: Tally
    rank: int
    slot: np.ndarray

    def fill_slot(self) -> bool:
        """Returns False if no bracket of the tally holds the value."""
        value = self.tally.value(self.rank)
        self.slot[...] = value
        return value is not None


def _search_bins(parts: Sequence[Part], searches: Sequence[_RankSearch]) -> None:
    """Move each search to a new tally of only the bin that holds its rank, and fill those tallies."""
    budget = MemoryBudget.for_pass(is_first=False)
    totals: dict[int, _TransformTallies] = {}
    tallies: dict[tuple[int, int, float, float], tuple[Tally, int]] = {}
    previous = None
    for search in searches:
        low, high, below, count = search.tally.range_of(search.rank)
        search.tally.brackets.clear()
        bin = (id(search.total), search.dim, low, high)
        if bin not in tallies:
            tallies[bin] = Tally([], within=(low, high)), count
            total = totals.setdefault(bin[0], _TransformTallies(search.total.transform))
            total.tallies.append((search.dim, tallies[bin][0]))
        search.tally, search.rank = tallies[bin][0], search.rank - below
        if previous != (bin, search.rank - 1):  # neighbouring ranks share a bracket
            search.tally.brackets.append(budget.bracket(search.rank / count, count, 4 * len(searches)))
        previous = None if previous == (bin, search.rank - 1) else (bin, search.rank)
    _fill_tallies(parts, list(totals.values()), "Refining quantiles")
    if any(tally.count != count for tally, count in tallies.values()):
        raise RobolensError("The dataset's files changed while they were read. Run again.")


def _fill_tallies(
    parts: Sequence[Part],
    totals: Sequence[_TransformTallies],
    label: str,
    first_pass: _FirstPass | None = None,
) -> list[Finding]:
    """Make one pass over `parts`, and add their values to `totals`.

    Each part starts from the brackets reached so far, so later parts keep and send back few values. The
    order is a fixed shuffle: early parts are then a fair sample, and sums come out the same each time.
    """
    shuffled = random.Random(0).sample(parts, len(parts))
    jobs = ((part, [total.empty_copy() for total in totals]) for part in shuffled)
    findings = []
    # Beside such a read, a second thread's sums cost more in waits for Python's lock than they save.
    is_serial = all(getattr(part, "reads_in_turn", False) for part in parts)
    with running(workers=1 if is_serial else None):
        for filled, found in map_parts(partial(_tally_part, first_pass), jobs, label, total=len(parts)):
            for total, other in zip(totals, filled, strict=True):
                total.merge(other)
            findings += found
    return findings


def _tally_part(
    first_pass: _FirstPass | None, job: tuple[Part, list[_TransformTallies]]
) -> tuple[list[_TransformTallies], list[Finding]]:
    part, totals = job
    findings: list[Finding] = []
    with np.errstate(all="ignore"):  # values that are not finite are counted and reported
        for block in part.blocks([key for total in totals for key in total.transform.keys]):
            findings += block.findings
            if not block.rows:
                continue
            if first_pass and not any(total.tallies for total in totals):
                first_pass.create_tallies(totals, block)
            suspects = {key for total in totals if total.add(block) for key in total.transform.keys}
            if first_pass:
                findings += [each for key in sorted(suspects) for each in locate_non_finite(block, key)]
    return totals, findings


def _by_dimension(values: np.ndarray) -> np.ndarray:
    """`[rows, ...]` as contiguous floats `[dims, rows]`. float32 stays so, since it sorts twice as fast."""
    dtype = np.result_type(values.dtype, np.float32)
    rows, dims = len(values), math.prod(values.shape[1:])
    if dims == 1 or values.strides[0] == values.itemsize:
        return np.moveaxis(values, 0, -1).reshape(dims, rows).astype(dtype, copy=False)
    flat = values.reshape(rows, dims)
    transposed = np.empty((dims, rows), dtype)
    tile = max(_TILE_VALUES // max(dims, 1), 64)
    for start in range(0, rows, tile):
        transposed[:, start : start + tile] = flat[start : start + tile].T
    return transposed

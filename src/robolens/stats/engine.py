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
from robolens.stats.allowance import Allowance
from robolens.stats.nonfinite import condensed
from robolens.stats.summary import Summary
from robolens.stats.sweep import Ledger, Opening, sweep
from robolens.stats.tally import Tally
from robolens.stats.views import View

Key = TypeVar("Key", bound=Hashable)
DEFAULT_QUANTILES = (0.01, 0.99)
_TAIL = 0.05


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


def summarize_views(
    parts: Sequence[Part],
    views: Mapping[Key, View],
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
    opening = Opening(wanted, sorts, sum(part.rows for part in parts), Allowance.now(first_pass=True))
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
    allowance = Allowance.now(first_pass=False)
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

    def interpolated(quantile: float, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        share = (counts - 1) * quantile % 1
        with np.errstate(all="ignore"):  # from the nearer side, as NumPy does, to agree in the last bit
            return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))

    return Summary(
        count=ledger.rows,
        mean=shaped(tally.mean for tally in tallies),
        std=shaped(math.sqrt(tally.squares / max(tally.count, 1)) for tally in tallies),
        min=shaped(tally.low for tally in tallies),
        max=shaped(tally.high for tally in tallies),
        non_finite=(ledger.rows - counts).reshape(ledger.shape),
        quantiles={
            q: shaped(interpolated(q, *pair.T)) for q, pair in zip(quantiles, neighbours, strict=True)
        },
        _histograms=tuple(tally.histogram for tally in tallies),
    )

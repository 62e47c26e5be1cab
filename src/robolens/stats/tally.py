"""A tally: the running statistics of one dimension. Tallies of different rows merge exactly."""

import math
from dataclasses import dataclass

import numpy as np

from robolens.stats.bracket import Bracket
from robolens.stats.histogram import MergeableHistogram


@dataclass(slots=True)
class Tally:
    """Moments, extremes, a histogram and quantile brackets of the finite values of one dimension.

    Attributes:
        within: A range, without its upper end. Only values in it count.
        sorts: Whether values are sorted as they come, which gives the histogram and feeds any number
            of brackets cheaply. For just the two tails, picking them out is several times faster.
        squares: The sum of squared distances from the mean.
    """

    brackets: list[Bracket]
    within: tuple[float, float] | None = None
    sorts: bool = True
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    histogram: MergeableHistogram | None = None

    def empty_copy(self) -> "Tally":
        """A tally with no values, whose brackets have the ranges of this one's."""
        return Tally([bracket.empty_copy() for bracket in self.brackets], self.within, self.sorts)

    def add(self, values: np.ndarray) -> None:
        """Add `[rows]` floats."""
        if self.within:
            values = values[(values >= np.float64(self.within[0])) & (values < np.float64(self.within[1]))]
        if not (count := len(values)):
            return
        low, high = float(values.min()), float(values.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            self.add(values[np.isfinite(values)])
            return
        self.low, self.high = min(self.low, low), max(self.high, high)
        if self.sorts:
            ordered = np.sort(values)
            exact = ordered.astype(np.float64)
            self._merge_histogram(MergeableHistogram.of(exact, self.low, self.high))
            for bracket in self.brackets:
                bracket.add_sorted(ordered, exact, self.count + count)
        else:
            exact = values.astype(np.float64)
            for bracket in self.brackets:
                bracket.add(values, self.count + count)
        # No value lies further than sqrt(count) stds from the mean, so sums centred on one lose few digits.
        centre = exact.item(count // 2)
        exact -= centre
        shift = float(np.einsum("i->", exact)) / count
        squares = float(np.einsum("i,i->", exact, exact)) - count * shift * shift
        self._merge_moments(count, centre + shift, max(squares, 0.0))

    def merge(self, other: "Tally") -> None:
        """Add the values of `other`. `other` is used up."""
        if not other.count:
            return
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        if other.histogram:
            self._merge_histogram(other.histogram)
        self._merge_moments(other.count, other.mean, other.squares)
        for mine, theirs in zip(self.brackets, other.brackets, strict=True):
            mine.merge(theirs, self.count)

    def range_of(self, rank: int) -> tuple[float, float, int, int]:
        """The narrowest range known to hold the value of this rank, the values below it, and those in it."""
        if self.histogram:
            return self.histogram.bin_of(rank)
        return self.low, math.nextafter(self.high, math.inf), 0, self.count

    def value(self, rank: int) -> float | None:
        """The value with this many before it; None where every bracket missed it."""
        if rank == 0 or self.low == self.high:
            return self.low
        if rank == self.count - 1:
            return self.high
        return next((value for each in self.brackets if (value := each.value(rank)) is not None), None)

    def _merge_histogram(self, other: MergeableHistogram) -> None:
        self.histogram = self.histogram.merge(other, self.low, self.high) if self.histogram else other

    def _merge_moments(self, count: int, mean: float, squares: float) -> None:
        gap, share = mean - self.mean, count / (self.count + count)
        self.squares += squares + (gap * gap * self.count * share if self.count else 0.0)
        self.mean += gap * share
        self.count += count

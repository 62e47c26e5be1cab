"""Everything that is kept about one dimension while its values go by."""

import math
from dataclasses import dataclass

import numpy as np

from robolens.stats.bracket import Bracket
from robolens.stats.histogram import Histogram


@dataclass(slots=True)
class Tally:
    """Moments, extremes, a histogram and quantile brackets of the finite values of one dimension.

    Attributes:
        within: Only values from the first of these up to the second count.
        squares: The sum of squared distances from the mean.
    """

    brackets: list[Bracket]
    within: tuple[float, float] | None = None
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    histogram: Histogram | None = None

    def emptied(self) -> "Tally":
        """A tally that has seen nothing, but starts from the brackets that this one has reached."""
        return Tally([bracket.emptied() for bracket in self.brackets], self.within)

    def add(self, values: np.ndarray) -> None:
        """Take in `[rows]` floats. Sorted, they give all but the moments by a few binary searches."""
        if self.within:
            values = values[(values >= np.float64(self.within[0])) & (values < np.float64(self.within[1]))]
        ordered = np.sort(values)
        if len(ordered) and not (math.isfinite(ordered[0]) and math.isfinite(ordered[-1])):
            ordered = ordered[np.isfinite(ordered)]
        if not (count := len(ordered)):
            return
        exact = ordered.astype(np.float64)
        low, high = min(self.low, exact.item(0)), max(self.high, exact.item(-1))
        self._merge_histogram(Histogram.of(exact, low, high), low, high)
        for bracket in self.brackets:
            bracket.add(ordered, exact, self.count + count)
        # The median is within one std of the mean, so sums centred on it lose no digits.
        median = exact.item(count // 2)
        exact -= median
        shift = float(np.einsum("i->", exact)) / count
        squares = float(np.einsum("i,i->", exact, exact)) - count * shift * shift
        self._merge_moments(count, median + shift, max(squares, 0.0))

    def merge(self, other: "Tally") -> None:
        """Take in what `other` has seen. `other` is used up."""
        if other.histogram is None:
            return
        self._merge_histogram(other.histogram, min(self.low, other.low), max(self.high, other.high))
        self._merge_moments(other.count, other.mean, other.squares)
        for mine, theirs in zip(self.brackets, other.brackets, strict=True):
            mine.merge(theirs, self.count)

    def value(self, rank: int) -> float | None:
        """The value with this many before it; None where every bracket missed it."""
        if rank == 0 or self.low == self.high:
            return self.low
        if rank == self.count - 1:
            return self.high
        return next((value for each in self.brackets if (value := each.value(rank)) is not None), None)

    def _merge_histogram(self, histogram: Histogram, low: float, high: float) -> None:
        self.histogram = self.histogram.merged(histogram, low, high) if self.histogram else histogram
        self.low, self.high = low, high

    def _merge_moments(self, count: int, mean: float, squares: float) -> None:
        gap, share = mean - self.mean, count / (self.count + count)
        self.squares += squares + (gap * gap * self.count * share if self.count else 0.0)
        self.mean += gap * share
        self.count += count

"""Histograms that merge exactly, with no range known beforehand.

Bins are a power of two wide and start at multiples of that width, so a coarser grid is always made
of whole finer bins. The result depends on the values alone, not on how they were split.
"""

import math
from dataclasses import dataclass

import numpy as np

MOST_BINS = 256


@dataclass(frozen=True, slots=True)
class MergeableHistogram:
    """`counts[k]` values lie from `(first + k) * 2**exponent` up to the next edge."""

    exponent: int
    first: int
    counts: np.ndarray

    @classmethod
    def of(cls, ordered: np.ndarray, low: float, high: float) -> "MergeableHistogram":
        """The histogram of sorted float64 values, on the grid for the range from `low` to `high`."""
        exponent = _exponent(low, high)
        first, last = _bin(low, exponent), _bin(high, exponent)
        below = ordered.searchsorted(np.arange(first, last + 2) * 2.0**exponent)
        return cls(exponent, first, below[1:] - below[:-1])

    @property
    def edges(self) -> np.ndarray:
        """`[bins + 1]`."""
        return np.arange(self.first, self.first + len(self.counts) + 1) * 2.0**self.exponent

    def merge(self, other: "MergeableHistogram", low: float, high: float) -> "MergeableHistogram":
        """Both together, given the range of both together."""
        if (self.exponent, self.first, len(self.counts)) == (other.exponent, other.first, len(other.counts)):
            return MergeableHistogram(self.exponent, self.first, self.counts + other.counts)
        exponent = _exponent(low, high)
        first, last = _bin(low, exponent), _bin(high, exponent)
        counts = np.zeros(last - first + 1, np.int64)
        for each in (self.coarsen(exponent), other.coarsen(exponent)):
            counts[each.first - first : each.first - first + len(each.counts)] += each.counts
        return MergeableHistogram(exponent, first, counts)

    def coarsen(self, exponent: int) -> "MergeableHistogram":
        """The same values in bins that are `2**exponent` wide."""
        if exponent <= self.exponent:
            return self
        bins = np.arange(self.first, self.first + len(self.counts)) >> min(exponent - self.exponent, 63)
        return MergeableHistogram(
            exponent, int(bins[0]), np.bincount(bins - bins[0], self.counts).astype(np.int64)
        )

    def bin_of(self, rank: int) -> tuple[float, float, int, int]:
        """The edges of the bin that holds the value of this rank, the values below it, and those in it."""
        up_to = np.cumsum(self.counts)
        at = int(up_to.searchsorted(rank, side="right"))
        low, high = self.edges[at : at + 2].tolist()
        return low, high, int(up_to[at] - self.counts[at]), int(self.counts[at])


def _exponent(low: float, high: float) -> int:
    """The finest grid that covers the range in `MOST_BINS` bins, and whose edges are all floats."""
    exponent = math.frexp(math.ulp(max(abs(low), abs(high))))[1] - 1
    if half_range := high / 2 - low / 2:
        exponent = max(exponent, math.frexp(half_range)[1] - MOST_BINS.bit_length() + 1)
    while _bin(high, exponent) - _bin(low, exponent) >= MOST_BINS:
        exponent += 1
    return exponent


def _bin(value: float, exponent: int) -> int:
    return int(value // 2.0**exponent)

"""The values around one quantile, and exact counts of those on either side.

A bracket starts by keeping everything. Once it holds too much it closes in on the quantile of the
values so far. It can then miss the final quantile, but its counts always show that it has.
"""

import math
from dataclasses import dataclass, field

import numpy as np


@dataclass(slots=True)
class Bracket:
    """Keeps the values strictly between `low` and `high`; those at the two ends are only counted.

    So any number of ties costs nothing once the bracket has closed in on them.

    Attributes:
        width: How many values to keep on closing in, which happens when half as many again are held.
        runs: Sorted arrays of the `held` values.
    """

    quantile: float
    width: int
    low: float = -math.inf
    high: float = math.inf
    below: int = 0
    at_low: int = 0
    held: int = 0
    at_high: int = 0
    runs: list[np.ndarray] = field(default_factory=list)

    def emptied(self) -> "Bracket":
        """A bracket with the same ends that has seen nothing."""
        return Bracket(self.quantile, self.width, self.low, self.high)

    def add(self, ordered: np.ndarray, exact: np.ndarray, seen: int) -> None:
        """Take in sorted values, given also as float64. They bring the count of all values to `seen`."""
        self._take(ordered, exact)
        self._close_in(seen)

    def merge(self, other: "Bracket", seen: int) -> None:
        """Take in what `other` has seen, keeping to where the two overlap. `other` is used up."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        self._restrict(low, high)
        other._restrict(low, high)
        self.below += other.below
        self.at_low += other.at_low
        self.held += other.held
        self.at_high += other.at_high
        self.runs += other.runs
        self._close_in(seen)

    def value(self, rank: int) -> float | None:
        """The value with this many before it among all that were seen; None if the bracket missed it."""
        position = rank - self.below - self.at_low
        if self.low > self.high or not -self.at_low <= position < self.held + self.at_high:
            return None
        if position < 0:
            return self.low
        return float(self._ordered()[position]) if position < self.held else self.high

    def _take(self, ordered: np.ndarray, exact: np.ndarray) -> None:
        if self.low > self.high:
            return
        ends = (self.low, math.nextafter(self.low, math.inf), self.high, math.nextafter(self.high, math.inf))
        below, start, stop, up_to = exact.searchsorted(ends).tolist()
        self.below += below
        self.at_low += start - below
        self.at_high += up_to - max(start, stop)
        if start < stop:
            self.runs.append(ordered[start:stop].copy())
            self.held += stop - start

    def _ordered(self) -> np.ndarray:
        if len(self.runs) > 1:
            self.runs = [np.concatenate(self.runs)]
            self.runs[0].sort()
        return self.runs[0]

    def _close_in(self, seen: int) -> None:
        if self.held <= self.width * 3 // 2:
            return
        ordered = self._ordered()
        centre = round(self.quantile * seen) - self.below - self.at_low
        first = min(max(centre - self.width // 2, 0), self.held - self.width)
        stop = first + self.width
        low = float(ordered[first - 1]) if first else self.low
        self._restrict(low, float(ordered[stop]) if stop < self.held else self.high)

    def _restrict(self, low: float, high: float) -> None:
        """Move the ends inwards. Ends that cross leave a bracket that finds nothing."""
        if (low, high) == (self.low, self.high):
            return
        ends = [(self.low, self.at_low), (self.high, self.at_high)]
        runs = self.runs
        self.low, self.high, self.held, self.runs = low, high, 0, []
        self.below += sum(count for value, count in ends if value < low)
        self.at_low = sum(count for value, count in ends if value == low)
        self.at_high = sum(count for value, count in ends if value == high != low)
        for run in runs:
            self._take(run, run.astype(np.float64, copy=False))

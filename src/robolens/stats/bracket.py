"""The values around one quantile, and exact counts of those on either side.

A bracket starts by keeping everything, and closes in whenever it holds too much. One that keeps to
an end, with room for all values up to its quantile, does not miss. One that closes in from both sides,
or on a sample, may; but its counts always show that it has.
"""

import math
from dataclasses import dataclass, field

import numpy as np

_STRIDE = 16
_REACH, _LEAST_REACH = 10, 8192


@dataclass(slots=True)
class Bracket:
    """Keeps the values strictly between `low` and `high`; those at the two ends are only counted.

    So any number of ties costs nothing once the bracket has closed in on them.

    Attributes:
        aim: The quantile of the values so far on which it closes in. At 0 or 1, it keeps to that end.
        width: How many values to keep on closing in, which happens when half as many again are held.
        runs: The `held` values, in no order.
    """

    aim: float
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
        return Bracket(self.aim, self.width, self.low, self.high)

    def add(self, values: np.ndarray, seen: int) -> None:
        """Take in finite values, which bring the count of all values to `seen`."""
        if self.aim in (0, 1) and self._is_open() and len(values) > 4 * self.width:
            self._close_on_sample(values)
        self._take(values)
        self._close_in(seen)

    def add_sorted(self, ordered: np.ndarray, exact: np.ndarray, seen: int) -> None:
        """The same, but faster, for sorted values that are given as float64 too."""
        if self.low > self.high:
            return
        ends = (self.low, math.nextafter(self.low, math.inf), self.high, math.nextafter(self.high, math.inf))
        below, start, stop, up_to = exact.searchsorted(ends).tolist()
        self.below += below
        self.at_low += start - below
        self.at_high += up_to - max(start, stop)
        self._hold(ordered[start:stop].copy())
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
        return self._held_at(position) if position < self.held else self.high

    def _take(self, values: np.ndarray) -> None:
        if self.low > self.high:
            return
        low, high = _comparable(self.low, values), _comparable(self.high, values)
        count = len(values)
        if self.aim < 0.5 and self.high < math.inf:  # the cut that leaves fewer comes first
            count = len(values := values[values <= high])
        if self.low > -math.inf:
            reaching = len(values := values[values >= low])
            self.below += count - reaching
            self.at_low += reaching - len(values := values[values > low])
        if self.high < math.inf and len(values):
            self.at_high += int(np.count_nonzero(values == high))
            values = values[values < high]
        self._hold(values.copy() if self._is_open() else values)

    def _is_open(self) -> bool:
        return self.low == -math.inf and self.high == math.inf

    def _hold(self, values: np.ndarray) -> None:
        if len(values):
            self.runs.append(values)
            self.held += len(values)

    def _joined(self) -> np.ndarray:
        if len(self.runs) > 1:
            self.runs = [np.concatenate(self.runs)]
        return self.runs[0]

    def _held_at(self, position: int) -> float:
        self._joined().partition(position)
        return self.runs[0].item(position)

    def _close_on_sample(self, values: np.ndarray) -> None:
        """Close in before the values come, with a margin for the sample's error."""
        sample = np.sort(values[::_STRIDE])
        reach = min(self.width * 5 // 4 // _STRIDE + 8, len(sample) - 1)
        self._restrict(
            *((self.low, sample.item(reach)) if self.aim == 0 else (sample.item(~reach), self.high))
        )

    def _close_in(self, seen: int) -> None:
        width = self.width
        if 0 < self.aim < 1:  # early on, its full width would reach far past any likely answer
            width = min(width, max(int(_REACH * min(self.aim, 1 - self.aim) * seen), _LEAST_REACH))
        if self.held <= width * 3 // 2:
            return
        centre = round(self.aim * seen) - self.below - self.at_low
        first = min(max(centre - width // 2, 0), self.held - width)
        stop = first + width
        high = self._held_at(stop) if stop < self.held else self.high
        self._restrict(self._held_at(first - 1) if first else self.low, high)

    def _restrict(self, low: float, high: float) -> None:
        """Move the ends inwards. Ends that cross leave a bracket that finds nothing."""
        if low == self.low and high == self.high:
            return
        if low != self.low:
            self.below += self.at_low
            self.at_low = self.at_high if low == self.high else 0
        if high != self.high or low == high:
            self.at_high = 0
        held = self._joined() if self.runs else None
        self.low, self.high, self.held, self.runs = low, high, 0, []
        if held is not None:
            self._take(held)


def _comparable(bound: float, values: np.ndarray) -> np.floating:
    """`bound` in the values' own type where that is exact, since comparing is then much faster."""
    cast = values.dtype.type(bound)
    return cast if float(cast) == bound else np.float64(bound)

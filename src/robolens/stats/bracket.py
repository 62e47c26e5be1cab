"""A bracket: the values around one quantile, and exact counts of those below and above them.

A bracket starts by keeping every value, and narrows its range whenever it holds too many. One that stays
at an end, with room for all values up to its quantile, cannot miss the quantile. One that narrows from
both sides, or on a sample, can miss it, but its counts then always show that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from robolens.parallel import settings

_LEAST_WIDTH = 64
_MOST_SENT = 2048  # what a part on a cluster sends back for one bracket from the first pass
_FAR = 0.25  # narrowing brackets that hold this share of the values is slower than keeping all
_STRIDE = 16
_REACH, _LEAST_REACH = 10, 8192


@dataclass(slots=True)
class Bracket:
    """Keeps the values strictly between `low` and `high`; those at the two ends are only counted.

    So any number of ties costs nothing once the bracket has narrowed to them.

    Attributes:
        target: The quantile of the values so far around which it narrows. At 0 or 1, it stays at that end.
        width: How many values to keep on narrowing, which happens when 1.5 times as many are held.
        runs: The `held` values, in no order unless `is_sorted`.
    """

    target: float
    width: int
    low: float = -math.inf
    high: float = math.inf
    below: int = 0
    at_low: int = 0
    held: int = 0
    at_high: int = 0
    runs: list[np.ndarray] = field(default_factory=list)
    is_sorted: bool = False

    def empty_copy(self) -> "Bracket":
        """A bracket with the same ends that holds nothing."""
        return Bracket(self.target, self.width, self.low, self.high)

    def add(self, values: np.ndarray, total: int) -> None:
        """Add finite values, which bring the count of all values to `total`."""
        if self.target in (0, 1) and self._is_open() and len(values) > 4 * self.width:
            self._narrow_on_sample(values)
        self._take(values)
        self._narrow(total)

    def add_sorted(self, ordered: np.ndarray, exact: np.ndarray, total: int) -> None:
        """The same, but faster, for sorted values that are given as float64 too."""
        if self.low > self.high:
            return
        ends = (self.low, math.nextafter(self.low, math.inf), self.high, math.nextafter(self.high, math.inf))
        below, start, stop, up_to = exact.searchsorted(ends).tolist()
        self.below += below
        self.at_low += start - below
        self.at_high += up_to - max(start, stop)
        self._hold(ordered[start:stop].copy())
        self._narrow(total)

    def merge(self, other: "Bracket", total: int) -> None:
        """Add the values of `other`, within the range where the two overlap. `other` is used up."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        self._restrict(low, high)
        other._restrict(low, high)
        self.below += other.below
        self.at_low += other.at_low
        self.held += other.held
        self.at_high += other.at_high
        self.runs += other.runs
        self.is_sorted = False
        self._narrow(total)

    def value(self, rank: int) -> float | None:
        """The value with this many before it among all that were added; None if the bracket missed it."""
        position = rank - self.below - self.at_low
        if self.low > self.high or not -self.at_low <= position < self.held + self.at_high:
            return None
        if position < 0:
            return self.low
        if position >= self.held:
            return self.high
        if not self.is_sorted:
            self._held_values().sort()
            self.is_sorted = True
        return self.runs[0].item(position)

    def _take(self, values: np.ndarray) -> None:
        if self.low > self.high:
            return
        low, high = _cast_bound(self.low, values), _cast_bound(self.high, values)
        count = len(values)
        if self.target < 0.5 and self.high < math.inf:  # the cut that leaves fewer comes first
            count = len(values := values.compress(values <= high))
        if self.low > -math.inf:
            reaching = len(values := values.compress(values >= low))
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
            self.is_sorted = False

    def _held_values(self) -> np.ndarray:
        if len(self.runs) > 1:
            self.runs = [np.concatenate(self.runs)]
        return self.runs[0]

    def _held_at(self, position: int) -> float:
        self._held_values().partition(position)
        return self.runs[0].item(position)

    def _narrow_on_sample(self, values: np.ndarray) -> None:
        """Narrow before the values come, with a margin for the sample's error."""
        sample = np.sort(values[::_STRIDE])
        reach = min(self.width * 5 // 4 // _STRIDE + 8, len(sample) - 1)
        self._restrict(
            *((self.low, sample.item(reach)) if self.target == 0 else (sample.item(~reach), self.high))
        )

    def _narrow(self, total: int) -> None:
        width = self.width
        if 0 < self.target < 1:  # early on, its full width would reach far past any likely answer
            width = min(width, max(int(_REACH * min(self.target, 1 - self.target) * total), _LEAST_REACH))
        if self.held <= width * 3 // 2:
            return
        centre = round(self.target * total) - self.below - self.at_low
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
        held = self._held_values() if self.runs else None
        self.low, self.high, self.held, self.runs = low, high, 0, []
        if held is not None:
            self._take(held)


def _cast_bound(bound: float, values: np.ndarray) -> np.floating:
    """`bound` in the values' own type where that is exact, since comparing is then much faster."""
    cast = values.dtype.type(bound)
    return cast if float(cast) == bound else np.float64(bound)


@dataclass(frozen=True)
class MemoryBudget:
    """The memory for the brackets of one pass.

    Attributes:
        bytes: What those of one part share.
        most: The values that one bracket may keep.
        in_all: The bytes for all parts together.
    """

    bytes: int
    most: int
    in_all: int

    @classmethod
    def for_pass(cls, is_first: bool) -> "MemoryBudget":
        """Every running part has its own brackets, which may hold 1.5 times their width."""
        current = settings()
        most = _MOST_SENT if is_first and current.client is not None else current.memory
        return cls(current.memory // 3 // (current.workers + 2), most, current.memory // 3)

    def brackets(self, quantiles: Sequence[float], rows: int, row_bytes: int) -> list[Bracket]:
        """One for each quantile; or one that keeps every value, where that fits and saves work.

        `row_bytes` is what one value of every dimension takes.
        """
        reaches_far = sum(min(each, 1 - each) for each in quantiles) > _FAR
        if reaches_far and rows <= self.most and rows * row_bytes <= self.in_all:
            return [Bracket(0, rows)]
        return [self.bracket(each, rows, len(quantiles) * row_bytes) for each in quantiles]

    def bracket(self, quantile: float, rows: int, row_bytes: int) -> Bracket:
        """A bracket over about `rows` values, where one value in every bracket takes `row_bytes`.

        If the budget allows, it keeps all values from the nearer end to the quantile, and so cannot miss.
        """
        affordable = max(min(self.bytes // max(row_bytes, 1), self.most), _LEAST_WIDTH)
        to_the_end = int(min(quantile, 1 - quantile) * rows) + 3
        if to_the_end <= affordable:
            return Bracket(round(quantile), max(to_the_end, _LEAST_WIDTH))
        return Bracket(quantile, affordable)

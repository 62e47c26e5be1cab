"""How many values each quantile's bracket may keep."""

from dataclasses import dataclass

from robolens.parallel import settings
from robolens.stats.bracket import Bracket

_LEAST_WIDTH = 64
_MOST_SENT = 2048  # what a part on a cluster sends back for one bracket from the first pass


@dataclass(frozen=True)
class MemoryBudget:
    """The `bytes` that the brackets of one pass share, and the `most` values that one may keep."""

    bytes: int
    most: int

    @classmethod
    def now(cls, first_pass: bool) -> "MemoryBudget":
        """Every part under way has brackets of its own, and may hold half as much again before closing in."""
        current = settings()
        most = _MOST_SENT if first_pass and current.client is not None else current.memory
        return cls(current.memory // 3 // (current.workers + 2), most)

    def bracket(self, quantile: float, rows: int, row_bytes: int) -> Bracket:
        """A bracket over about `rows` values, where one value in every bracket takes `row_bytes`.

        It keeps to the nearer end, and so cannot miss, wherever that can be afforded.
        """
        affordable = max(min(self.bytes // max(row_bytes, 1), self.most), _LEAST_WIDTH)
        to_the_end = int(min(quantile, 1 - quantile) * rows) + 3
        if to_the_end <= affordable:
            return Bracket(round(quantile), max(to_the_end, _LEAST_WIDTH))
        return Bracket(quantile, affordable)

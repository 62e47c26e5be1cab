"""Statistics that a minority of bad episodes cannot move."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

LEAST_COHORT = 6
_MOST_REFERENCES = 128

Size = np.ndarray | float


def quantiles(values: np.ndarray, *shares: float, axis: int = 0) -> list[np.ndarray]:
    """Order statistics, rounded towards the middle so that a few values give no extreme."""
    ordered, last = np.sort(values, axis=axis), values.shape[axis] - 1
    positions = (np.floor(q * last + 1e-9) if q >= 0.5 else np.ceil(q * last - 1e-9) for q in shares)
    return [ordered.take(int(position), axis=axis) for position in positions]


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    return quantiles(values, 0.5, axis=axis)[0]


def spread_out(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, all over the range, and in step with no cycle of tasks."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    return edges[:-1] + (np.arange(most) * 0.6180339887 % 1 * np.diff(edges)).astype(int)


@dataclass(frozen=True, eq=False)
class Cohorts:
    """Who is compared with whom: an episode with those of its task, or with all if they are few.

    Attributes:
        groups: For each cohort, the positions of those judged and of those they are judged against.
        caution: `[episodes]`, from 1 up: how much further a habit must stray before it counts,
            because the comparison is with few episodes or with other tasks.
    """

    groups: tuple[tuple[np.ndarray, np.ndarray], ...]
    caution: np.ndarray

    @classmethod
    def of(cls, tasks: Sequence[Hashable]) -> "Cohorts":
        members: dict[Hashable, list[int]] = {}
        for position, task in enumerate(tasks):
            members.setdefault(task, []).append(position)
        groups = [(np.array(each), np.array(each)) for each in members.values() if len(each) >= LEAST_COHORT]
        caution = np.empty(len(tasks), np.float32)
        if rest := sorted(at for each in members.values() if len(each) < LEAST_COHORT for at in each):
            groups.append((np.array(rest), np.arange(len(tasks))))
        for judged, against in groups:
            caution[judged] = (1 + 3 / len(against)) * (2 if 2 * len(judged) < len(against) else 1)
        return cls(tuple(groups), caution)

    def usual(self, values: np.ndarray, share: float = 0.5) -> np.ndarray:
        """For each episode, its cohort's median, or another quantile. Shapes are `[episodes, ...]`."""
        if len(self.groups) == 1:
            return np.broadcast_to(quantiles(values, share)[0], values.shape)
        result = np.empty_like(values)
        for judged, against in self.groups:
            result[judged] = quantiles(values[against], share)[0]
        return result

    def excess(self, sizes: np.ndarray, floor: Size, gross: Size = np.inf, times: float = 2.5) -> np.ndarray:
        """Each size over the most that passes for normal, so that 1 is the line.

        The line is `times` what four in five episodes stay under, and at least `floor`. A size
        that is `gross` in itself, and far above the median, is past it however many share it.
        """
        if len(sizes) == 1:
            return sizes / np.maximum(gross, floor)
        upper = self.usual(sizes, 0.8)
        if len(self.groups) > 1:  # a small cohort may be quiet by chance
            upper = np.maximum(upper, median(upper))
        line = np.minimum(times * upper, np.maximum(gross, 4 * times * self.usual(sizes)))
        return sizes / np.maximum(line, floor)

    def spread(self, deviations: np.ndarray) -> np.ndarray:
        """The like of a std, for deviations from `usual`."""
        sizes = np.abs(deviations)
        spread = np.minimum(self.usual(sizes, 0.75) / 1.15, 4 * self.usual(sizes))
        return np.maximum(spread, median(spread)) if len(self.groups) > 1 else spread

    def isolation(self, points: np.ndarray) -> np.ndarray:
        """`[episodes]`, the rms distance of `[episodes, dims]` points from their near neighbours.

        It is small wherever a few others do the same, so a task may be done in several ways.
        """
        result = np.zeros(len(points), np.float32)
        for judged, against in self.groups:
            others = points[against[spread_out(len(against), _MOST_REFERENCES)]].astype(np.float64)
            own = points[judged].astype(np.float64)
            squares = (own**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * own @ others.T
            near = min(len(others) - 1, 2 + len(others) // 12)
            result[judged] = np.sqrt(np.sort(squares, axis=1)[:, near].clip(0) / max(points.shape[1], 1))
        return result

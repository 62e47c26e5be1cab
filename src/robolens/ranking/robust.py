"""Robust comparison of episodes: a minority of bad episodes cannot move these estimates.

They only set thresholds, from small arrays in memory. Statistics of a dataset come from `robolens.stats`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

MIN_PEERS = 6
NEARLY_ALL = 0.8
_MAX_REFERENCES = 128

Size = np.ndarray | float


def quantiles(values: np.ndarray, *shares: float, axis: int = 0) -> list[np.ndarray]:
    """The sorted values at `shares` of the way along `axis`. Indices are rounded towards the middle.

    So a few values give no extreme. NaN counts as the largest value, so a few 0 / 0 spoil nothing.
    With `np.quantile`, a ranking takes 1.15 times as long for one task, and 1.4 to 1.8 times as long for
    tasks of ten episodes (`python -m benchmarks.plumbing_quantiles`).
    """
    ordered, last = np.sort(values, axis=axis), values.shape[axis] - 1
    positions = (np.floor(q * last + 1e-9) if q >= 0.5 else np.ceil(q * last - 1e-9) for q in shares)
    return [ordered.take(int(position), axis=axis) for position in positions]


def quantile(values: np.ndarray, share: float, axis: int = 0) -> np.ndarray:
    return quantiles(values, share, axis=axis)[0]


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The lower median."""
    return quantile(values, 0.5, axis)


def in_nearly_all(holds: np.ndarray) -> np.ndarray:
    """Whether `[episodes, ...]` is true in nearly all episodes. It takes at least three episodes."""
    return (holds.mean(axis=0) >= NEARLY_ALL) & (len(holds) > 2)


def sample_indices(count: int, limit: int) -> np.ndarray:
    """At most `limit` indices, spread over `range(count)`. Uneven gaps avoid following a cycle of tasks."""
    if count <= limit:
        return np.arange(count)
    edges = np.arange(limit + 1) * count // limit
    return edges[:-1] + (np.arange(limit) * 0.6180339887 % 1 * np.diff(edges)).astype(int)


@dataclass(frozen=True, eq=False)
class Peers:
    """The episodes that each episode is compared with: those of its task, or all if the task has too few.

    The methods take and return arrays of the shape `[episodes, ...]`.

    Attributes:
        groups: For each group, the indices of its members and the indices of their peers.
        margin: `[episodes]`, a factor from 1 up for thresholds on how a task is done. It is larger where
            the peers are few or belong to other tasks.
    """

    groups: tuple[tuple[np.ndarray, np.ndarray], ...]
    margin: np.ndarray

    @classmethod
    def by_task(cls, tasks: Sequence[Hashable]) -> "Peers":
        by_task: dict[Hashable, list[int]] = {}
        for index, task in enumerate(tasks):
            by_task.setdefault(task, []).append(index)
        groups = [(np.array(each), np.array(each)) for each in by_task.values() if len(each) >= MIN_PEERS]
        if rest := sorted(index for each in by_task.values() if len(each) < MIN_PEERS for index in each):
            groups.append((np.array(rest), np.arange(len(tasks))))
        margin = np.empty(len(tasks), np.float32)
        for members, peers in groups:
            margin[members] = (1 + 3 / len(peers)) * (2 if 2 * len(members) < len(peers) else 1)
        return cls(tuple(groups), margin)

    def quantile(self, values: np.ndarray, share: float) -> np.ndarray:
        """For each episode, that quantile of its peers' values."""
        if len(self.groups) == 1:
            return np.broadcast_to(quantile(values, share), values.shape)
        result = np.empty_like(values)
        for members, peers in self.groups:
            result[members] = quantile(values[peers], share)
        return result

    def median(self, values: np.ndarray) -> np.ndarray:
        return self.quantile(values, 0.5)

    def robust_std(self, deviations: np.ndarray) -> np.ndarray:
        """An estimate of the standard deviation, given deviations from the peers' median."""
        sizes = np.abs(deviations)
        std = np.minimum(self.quantile(sizes, 0.75) / 1.15, 4 * self.median(sizes))
        return np.maximum(std, median(std)) if len(self.groups) > 1 else std

    def ratio(self, sizes: np.ndarray, floor: Size, severe: Size = np.inf, times: float = 2.5) -> np.ndarray:
        """Each size divided by its threshold, which is `times` the peers' 80th percentile.

        The threshold is at least `floor`. A size that is over `severe`, and far above the peers' median,
        is over the threshold however many episodes have it.
        """
        if len(sizes) == 1:
            return sizes / np.maximum(severe, floor)
        upper = self.quantile(sizes, 0.8)
        if len(self.groups) > 1:  # a small group may have small sizes by chance
            upper = np.maximum(upper, median(upper))
        threshold = np.minimum(times * upper, np.maximum(severe, 4 * times * self.median(sizes)))
        return sizes / np.maximum(threshold, floor)

    def neighbour_distance(self, points: np.ndarray) -> np.ndarray:
        """`[episodes]`, the rms distance from each of the points `[episodes, dims]` to its k-th nearest peer.

        It is small if a few peers are close, so a task may be done in several ways.
        """
        result = np.zeros(len(points), np.float32)
        for members, peers in self.groups:
            others = points[peers[sample_indices(len(peers), _MAX_REFERENCES)]].astype(np.float64)
            own = points[members].astype(np.float64)
            squares = (own**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * own @ others.T
            k = min(len(others) - 1, 2 + len(others) // 12)
            result[members] = np.sqrt(np.sort(squares, axis=1)[:, k].clip(0) / max(points.shape[1], 1))
        return result

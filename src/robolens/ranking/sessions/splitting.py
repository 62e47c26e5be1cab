"""Finds groups and steps in one number for each episode. Neither drift nor spread is one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robolens.ranking.robust import median

MIN_SESSION = 3

Split = tuple[np.ndarray, np.ndarray]

_NEIGHBOURS = 8
_STRAY_COST = 12  # in log likelihood, for an episode among those of the other group
_WINDOWS = (MIN_SESSION, 6, 12)
_STEP_STDS = 6
_EARLIER_SESSIONS = 4


def lie_apart(one: np.ndarray, other: np.ndarray, *, share: float = 0.9) -> bool:
    """Whether one group's value is the larger in this `share` of all pairs, and in more than by chance."""
    larger = float(np.sign(np.subtract.outer(one, other)).mean())
    chance = ((len(one) + len(other) + 1) / (3 * len(one) * len(other))) ** 0.5  # Mann and Whitney's std
    return abs(larger) >= max(2 * share - 1, min(3 * chance, 1)) and 1.7 * chance < 1


def groups_by_gaps(values: np.ndarray, least: float) -> list[np.ndarray]:
    """The indices of each group of values, in any order of episodes. There are none without a gap.

    A gap is at least `least` wide, and wider than the nearest few values on each side of it are spread.
    """
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    edges = [0, *(np.flatnonzero(np.diff(ordered) >= least) + 1).tolist(), len(values)]
    runs = [(start, stop) for start, stop in pairwise(edges) if stop - start >= MIN_SESSION]
    groups = [order[start:stop] for start, stop in runs[:1]]
    for (first, end), (start, stop) in pairwise(runs):
        below, above = ordered[first:end][-_NEIGHBOURS:], ordered[start:stop][:_NEIGHBOURS]
        if above[0] - below[-1] > 0.7 * max(np.ptp(below), np.ptp(above)):
            groups.append(order[start:stop])
        else:
            groups[-1] = np.concatenate([groups[-1], order[start:stop]])
    covers_most = sum(map(len, groups)) >= 0.75 * len(values)
    return [np.sort(each) for each in groups] if len(groups) > 1 and covers_most else []


def propose_splits(points: np.ndarray, least: float) -> Iterator[Split]:
    """Pairs of groups that `[episodes, columns]` may fall into. Most are chance, so each must be tested.

    They start from the best step in time, and from each column's two clusters and its gaps of `least`.
    """
    count = len(points)
    if count < 2 * MIN_SESSION:
        return
    ranks = points.argsort(axis=0).argsort(axis=0).astype(float)
    starts: list[Sequence[np.ndarray]] = [np.split(np.arange(count), [_best_cut(ranks)])]
    for column in points.T:
        order = np.argsort(column, kind="stable")
        starts.append(np.split(order, [_best_cut(column[order, None])]))
        starts += pairwise(groups_by_gaps(column, least))
    tried = set()
    for one, other in starts:
        if (key := np.sort(other).tobytes()) not in tried:
            tried.add(key)
            if split := _settle(points, one, other, least / 10):
                yield split


def _best_cut(values: np.ndarray) -> int:
    """Where to cut `[episodes, columns]` so that the two means differ most, for their sizes."""
    sizes = np.arange(MIN_SESSION, len(values) - MIN_SESSION + 1)
    sums = np.cumsum(values - values.mean(axis=0), axis=0, dtype=float)[sizes - 1]
    return int(sizes[((sums**2).sum(axis=1) / (sizes * (len(values) - sizes))).argmax()])


def _settle(points: np.ndarray, one: np.ndarray, other: np.ndarray, least_spread: float) -> Split | None:
    """Move each episode to the group that it fits better. One that fits neither is left out."""
    columns = np.ascontiguousarray(points.T, np.float32)
    for _ in range(3):
        groups = [columns[:, each[:: -(-len(each) // 128)]] for each in (one, other)]
        centres = np.array([median(each, axis=1) for each in groups], np.float32)
        deviations = (np.abs(each - centre[:, None]) for each, centre in zip(groups, centres, strict=True))
        spreads = np.array([1.5 * median(each, axis=1) + least_spread for each in deviations], np.float32)
        squares = np.square((columns - centres[..., None]) / spreads[..., None])
        costs = 3 * np.log(1 + squares / 4).sum(axis=1) + np.log(spreads).sum(axis=1)[:, None]  # Student's t
        is_other, fits = _prefer_one_step(costs[0] - costs[1]), squares.min(axis=(0, 1)) < 6**2
        before, one, other = (one, other), np.flatnonzero(fits & ~is_other), np.flatnonzero(fits & is_other)
        if min(len(one), len(other)) < MIN_SESSION:
            return None
        if np.array_equal(before[0], one) and np.array_equal(before[1], other):
            break
    is_apart = np.abs(centres[0] - centres[1]) > 1.5 * sum(spreads)
    return (one, other) if is_apart.sum() >= 2 else None


def _prefer_one_step(gains: np.ndarray) -> np.ndarray:
    """`gains > 0`, unless a single step in time is nearly as good. Sessions follow each other."""
    free, sums = gains > 0, np.cumsum(np.r_[0, gains])
    late, early = sums[-1] - sums.min(), sums.max()
    step = np.arange(len(gains)) >= sums.argmin() if late > early else np.arange(len(gains)) < sums.argmax()
    loss = gains[free].sum() - max(late, early)
    return (
        step if loss < _STRAY_COST * np.count_nonzero(free != step) and (free == step).mean() > 0.8 else free
    )


def find_steps(values: np.ndarray, least: float) -> list[int]:
    """The indices from which the level of a series is another one, by at least `least`."""
    if len(values) < 2 * MIN_SESSION:
        return []
    noise = max(float(np.median(np.abs(np.diff(values)))) / 0.954, least / 20)
    steps: list[int] = []
    for width in (each for each in _WINDOWS if 2 * each <= len(values)):
        levels = np.median(sliding_window_view(values, width), axis=1)
        sizes = np.abs(levels[width:] - levels[:-width])
        for at in (
            np.flatnonzero(sizes > max(least, _STEP_STDS * noise * 1.6 / width**0.5)) + width
        ).tolist():
            is_new = all(abs(at - other) >= width for other in steps)
            around = values[at - width : at + width]
            steps += [at] * (is_new and _is_step(around) and _best_step(around) == width)
        steps.sort()
    return [at for before, at in pairwise([0, *steps]) if at - before >= MIN_SESSION]


def _best_step(values: np.ndarray) -> int:
    """Where two constant levels fit best."""
    errors = [
        sum(np.abs(side - np.median(side)).sum() for side in (values[:at], values[at:]))
        for at in range(1, len(values))
    ]
    return int(np.argmin(errors)) + 1


def _is_step(both: np.ndarray) -> bool:
    """Whether the two halves lie apart, and two levels fit them better than a slope does."""
    (before, after), index, width = np.split(both, 2), np.arange(len(both)), len(both) // 2
    is_high = both > (np.median(before) + np.median(after)) / 2
    strays = min((is_high != side).sum() for side in (index < width, index >= width))
    slope_error = np.abs(both - np.polyval(np.polyfit(index, both, 1), index)).sum()
    step_error = np.abs(before - np.median(before)).sum() + np.abs(after - np.median(after)).sum()
    return bool(strays <= width // 4 and step_error < 0.85 * slope_error)


def label_sessions(count: int, steps: Sequence[int], differ: Callable[[slice, slice], bool]) -> np.ndarray:
    """`[count]` sessions from 0 up. A stretch between steps joins an earlier one that it is like."""
    sessions = np.zeros(count, int)
    firsts: list[slice] = []
    for stretch in (slice(*ends) for ends in pairwise([0, *steps, count])):
        earlier = {0, *range(len(firsts))[-_EARLIER_SESSIONS:]} if firsts else ()
        session = next((each for each in sorted(earlier) if not differ(firsts[each], stretch)), len(firsts))
        firsts += [stretch] * (session == len(firsts))
        sessions[stretch] = session
    return sessions


def sessions_by_level(values: np.ndarray, least: float) -> np.ndarray:
    """`[episodes]` sessions, from the steps in any column of `[episodes, columns]`."""

    def differ(one: slice, other: slice) -> bool:
        return bool(
            (np.abs(np.median(values[one], axis=0) - np.median(values[other], axis=0)) > 0.7 * least).any()
        )

    steps = sorted({at for column in values.T for at in find_steps(column, least)})
    steps = [at for before, at in pairwise([0, *steps]) if at - before >= MIN_SESSION]
    return label_sessions(len(values), steps, differ)

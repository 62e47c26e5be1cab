"""Measures on a few episodes how a state dimension moves with an action dimension."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Dimension

MAX_COMPARISONS = 256 * 256  # of one action with one state; with more, the values are not compared
_MAX_EPISODES = 12
_ENOUGH_EPISODES = 4
_MAX_FRAMES = 2_000  # of each episode
_MAX_VALUES = 4_000_000
_SPREAD_UP_TO = 200_000  # frames; a larger dataset gives its first episodes, which are quicker to reach
_LAGS = (0, 0.035, 0.07, 0.14, 0.27, 0.5)  # seconds by which the state may follow the action
_MAX_RATE_LAG = 0.15  # seconds; with more, an oscillating position looks like a velocity

_Pair = tuple[np.ndarray, np.ndarray]


class Relation(IntEnum):
    """What the values show about an action and a state."""

    STILL = 0  # the action does not move, so the values show nothing
    FOLLOWS = 1  # the state follows the action as a position
    UNRELATED = 2
    CONTRADICTS = 3  # the action is in other units, or is the state's velocity or delta


@dataclass(frozen=True)
class FrameSample:
    """A bounded number of frames of the features `keys`, read when first needed."""

    dataset: Dataset
    keys: tuple[str, ...]

    def values(self, dimensions: Sequence[Dimension]) -> list[np.ndarray]:
        """`[frames, dimensions]` for each episode."""
        return [np.stack([each[key][:, dim] for key, dim in dimensions], axis=1) for each in self._episodes]

    def relations(self, actions: Sequence[Dimension], states: Sequence[Dimension]) -> list[Relation]:
        """For each action of one group and its state, the relation in most episodes. A few may be faulty."""
        if not actions:
            return []
        votes = np.zeros((len(Relation), len(actions)))
        for action, state in self._pairs(actions, states):
            votes[_relations(action, state, self._lags(len(action))), np.arange(len(actions))] += 1
        votes[Relation.STILL] /= 4  # a joint that is used in only some episodes is judged by those
        return [Relation(each) for each in votes.argmax(axis=0)]

    def distances(self, actions: Sequence[Dimension], states: Sequence[Dimension]) -> np.ndarray:
        """`[actions, states]`: 0 where the state is the action a moment later; 1 or more if unrelated."""
        each = [_distances(a, s, self._lags(len(a))) for a, s in self._pairs(actions, states)]
        if not each:
            return np.full((len(actions), len(states)), np.inf)
        return np.nan_to_num(_median(each), nan=np.inf)

    def fit_rates(
        self, actions: Sequence[Dimension], states: Sequence[Dimension]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit each state's change per frame to each action, at the lag that fits best.

        Returns:
            Three `[actions, states]` arrays: the correlation, the slope, and whether the action is more like
            the state's position. The correlation is 0 in that case, and is reduced for very few episodes.
        """
        episodes = [(action, state) for action, state in self._pairs(actions, states) if len(action) > 8]
        if not episodes:
            nothing = np.zeros((len(actions), len(states)))
            return nothing, nothing, nothing > 0
        longest = max(1, _MAX_RATE_LAG * self.dataset.fps)
        lags = [lag for lag in self._lags(min(len(a) for a, _ in episodes)) if lag <= longest]
        fits = [
            _median([_fit_rate(a[: -1 - lag], np.diff(s[lag:], axis=0)) for a, s in episodes]) for lag in lags
        ]
        by_lag = np.nan_to_num(fits)  # [lags, 2, actions, states]
        [[correlation, slope]] = np.take_along_axis(by_lag, by_lag[:, :1].argmax(axis=0)[None], axis=0)
        level = _median([_cosines(_centred(a), _centred(s)) for a, s in episodes])
        is_position = level > np.maximum(correlation - 0.2, 0.5)
        # In one or two episodes, unrelated smooth motions often correlate by chance.
        correlation = 1 - (1 - correlation) * max(1, _ENOUGH_EPISODES / len(episodes))
        return np.where(is_position, 0, correlation), slope, is_position

    def _pairs(self, actions: Sequence[Dimension], states: Sequence[Dimension]) -> Iterator[_Pair]:
        return zip(self.values(actions), self.values(states), strict=True)

    def _lags(self, frames: int) -> list[int]:
        lags = {round(seconds * self.dataset.fps) for seconds in _LAGS} | {1}
        return sorted(lag for lag in lags if lag <= frames // 8) if self.dataset.has_episodes else [0]

    @cached_property
    def _episodes(self) -> list[dict[str, np.ndarray]]:
        ids = self._choose_episodes()
        episodes = []
        for part in self.dataset.parts(ids) if ids else ():
            for block in part.blocks(self.keys):
                for _, rows in block.spans():
                    kept = slice(rows.start, min(rows.stop, rows.start + _MAX_FRAMES))
                    columns = {key: block.flat(key)[kept].astype(np.float64) for key in self.keys}
                    episodes.append({key: _fill_unusable(column) for key, column in columns.items()})
        return [each for each in episodes if len(each[self.keys[0]])]

    def _choose_episodes(self) -> list[int]:
        ids = list(self.dataset.episodes)
        stride = math.ceil(len(ids) / _MAX_EPISODES) if self.dataset.frames <= _SPREAD_UP_TO else 1
        width = sum(self.dataset.features[key].width for key in self.keys)
        # A shard of samples is slow to read because of its pictures, and one shard is enough.
        wanted = ids[:: stride or 1][: _MAX_EPISODES if self.dataset.has_episodes else 1]
        values = np.cumsum([self.dataset.episodes[id].length * width for id in wanted])
        return wanted[: max(1, int((values <= _MAX_VALUES).sum()))]


def _fill_unusable(values: np.ndarray) -> np.ndarray:
    """`values` with each column's mean in place of NaN, infinite and huge values."""
    usable = np.abs(values) < 1e30
    if usable.all():
        return values
    means = np.where(usable, values, 0).sum(axis=0) / np.maximum(usable.sum(axis=0), 1)
    return np.where(usable, values, means)


def _median(episodes: Sequence[np.ndarray]) -> np.ndarray:
    """The lower median over the episodes, skipping the NaN of a dimension that did not move."""
    ordered = np.sort(episodes, axis=0)
    middle = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0) // 2
    return np.take_along_axis(ordered, middle[None], axis=0)[0]


def _fit_rate(action: np.ndarray, change: np.ndarray) -> np.ndarray:
    """`[2, actions, states]`: the correlation and the slope of `change` against `action`, for one episode.

    An action of 0 must mean no change, so the correlation is at most that of a line through the origin.
    """
    slope = action.T @ change / np.maximum((action * action).sum(axis=0), 1e-300)[:, None]
    correlation = np.minimum(_cosines(action, change), _cosines(_centred(action), _centred(change)))
    fit = np.stack([correlation, slope])
    fit[:, np.ptp(action, axis=0) == 0] = np.nan
    return fit


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0)


def _cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine between each column of `first` and each of `second`. For centred ones, their correlation."""
    sizes = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
    return first.T @ second / np.maximum(sizes, 1e-300)


def _spread(values: np.ndarray) -> np.ndarray:
    """The mean absolute deviation, which a spike or a wrapped angle changes less than the std."""
    return np.abs(_centred(values)).mean(axis=0)


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = _centred(first), _centred(second)
    sizes = np.sqrt((first * first).sum(axis=0) * (second * second).sum(axis=0))
    return (first * second).sum(axis=0) / np.maximum(sizes, 1e-300)


def _relations(action: np.ndarray, state: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """`[dims]` relations from one episode's `[frames, dims]`."""
    frames = len(action)
    commanded, measured = _spread(action), _spread(state)
    larger, smaller = np.maximum(commanded, measured), np.minimum(commanded, measured)
    error = np.min([_spread(action[: frames - lag] - state[lag:]) for lag in lags], axis=0)
    near = np.abs(action - state).mean(axis=0) < 0.1 * np.abs(state).mean(axis=0)
    other_units = smaller < larger / 4
    level = _correlation(action, state)
    rate = _correlation(action[:-1], np.diff(state, axis=0)) if frames > 8 else np.zeros_like(level)
    # A velocity looks like its position a quarter period later, so only an exact match outweighs this.
    is_rate = (rate > 0.5) & (rate > level + 0.2) & (error > 0.05 * larger)
    follows = near | (~is_rate & ((error < 0.55 * larger) | ((level > 0.8) & ~other_units)))
    at_zero = (np.abs(action) + np.abs(state)).mean(axis=0) < 0.05 * np.median(measured)
    still = (np.ptp(action, axis=0) == 0) | at_zero
    apart = np.abs(action.mean(axis=0) - state.mean(axis=0)) > 3 * larger
    return np.select(
        [follows, still, other_units | apart | is_rate],
        [Relation.FOLLOWS, Relation.STILL, Relation.CONTRADICTS],
        Relation.UNRELATED,
    )


def _distances(action: np.ndarray, state: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """`[actions, states]` from one episode: the RMS difference over the std, plus a little for an offset."""
    frames = len(action)
    offset = np.abs(action.mean(axis=0)[:, None] - state.mean(axis=0))
    size = np.maximum(action.std(axis=0)[:, None], state.std(axis=0))
    size[np.ptp(action, axis=0) == 0] = np.nan
    gaps = []
    for lag in lags:
        before, after = _centred(action[: frames - lag]), _centred(state[lag:])
        squares = (before * before).sum(axis=0)[:, None] + (after * after).sum(axis=0) - 2 * before.T @ after
        gaps.append(np.sqrt(np.maximum(squares, 0) / len(before)))
    return np.min(gaps, axis=0) / size + 0.2 * np.minimum(offset / size, 1)

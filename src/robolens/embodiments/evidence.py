"""What a few episodes show about which state follows which action."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Dimension

_EPISODES = 12
_FRAMES = 2_000  # of each episode
_VALUES = 4_000_000
_SPREAD_UP_TO = 200_000  # frames; in more, the middle of a huge row group is too far to go
_LAGS = (0, 0.035, 0.07, 0.14, 0.27, 0.5)  # seconds


class Relation(IntEnum):
    """How a state relates to an action. CONTRADICTS: the action is in other units, or is its rate."""

    SILENT = 0
    FOLLOWS = 1
    UNRELATED = 2
    CONTRADICTS = 3


@dataclass(frozen=True)
class FrameSample:
    """A bounded number of frames of the features `keys`, read when first needed."""

    dataset: Dataset
    keys: tuple[str, ...]

    def values(self, places: Sequence[Dimension]) -> list[np.ndarray]:
        """`[frames, places]` for each episode."""
        return [np.stack([each[key][:, dim] for key, dim in places], axis=1) for each in self._episodes]

    def relations(self, actions: Sequence[Dimension], states: Sequence[Dimension]) -> list[Relation]:
        """For each action of one group and its state, what most episodes say: a few may be faulty."""
        if not actions:
            return []
        votes = np.zeros((len(Relation), len(actions)))
        for action, state in zip(self.values(actions), self.values(states), strict=True):
            votes[_relations(action, state, self._lags(len(action))), np.arange(len(actions))] += 1
        votes[Relation.SILENT] /= 4  # a joint that is used in only some episodes is judged by those
        return [Relation(each) for each in votes.argmax(axis=0)]

    def distances(self, actions: Sequence[Dimension], states: Sequence[Dimension]) -> np.ndarray:
        """`[actions, states]`: 0 where the state is the action a moment later; 1 or more if unrelated."""
        each = [
            _distances(action, state, self._lags(len(action)))
            for action, state in zip(self.values(actions), self.values(states), strict=True)
        ]
        if not each:
            return np.full((len(actions), len(states)), np.inf)
        ordered = np.sort(each, axis=0)  # NaN, for an action that stood still, goes last
        middle = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0) // 2
        return np.nan_to_num(np.take_along_axis(ordered, middle[None], axis=0)[0], nan=np.inf)

    def _lags(self, frames: int) -> list[int]:
        lags = {round(seconds * self.dataset.fps) for seconds in _LAGS} | {1}
        return sorted(lag for lag in lags if lag <= frames // 8) if self.dataset.has_episodes else [0]

    @cached_property
    def _episodes(self) -> list[dict[str, np.ndarray]]:
        ids = self._chosen()
        episodes = []
        for part in self.dataset.parts(ids) if ids else ():
            for block in part.blocks(self.keys):
                for _, rows in block.spans():
                    kept = slice(rows.start, min(rows.stop, rows.start + _FRAMES))
                    columns = {key: block.flat(key)[kept].astype(np.float64) for key in self.keys}
                    episodes.append({key: _mended(column) for key, column in columns.items()})
        return [each for each in episodes if len(each[self.keys[0]])]

    def _chosen(self) -> list[int]:
        ids = list(self.dataset.episodes)
        stride = math.ceil(len(ids) / _EPISODES) if self.dataset.frames <= _SPREAD_UP_TO else 1
        width = sum(self.dataset.features[key].width for key in self.keys)
        # A pack's shard has to be read past its pictures, and one says as much as many.
        wanted = ids[:: stride or 1][: _EPISODES if self.dataset.has_episodes else 1]
        values = np.cumsum([self.dataset.episodes[id].length * width for id in wanted])
        return wanted[: max(1, int((values <= _VALUES).sum()))]


def _mended(values: np.ndarray) -> np.ndarray:
    """`values` with each column's mean in place of what isn't a usable number."""
    usable = np.abs(values) < 1e30
    if usable.all():
        return values
    means = np.where(usable, values, 0).sum(axis=0) / np.maximum(usable.sum(axis=0), 1)
    return np.where(usable, values, means)


def _spread(values: np.ndarray) -> np.ndarray:
    """The mean absolute deviation, which a spike or a wrap moves less than it does the std."""
    return np.abs(values - values.mean(axis=0)).mean(axis=0)


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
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
    # A velocity looks like its position a quarter of a swing later, so only an exact match outweighs this.
    is_rate = (rate > 0.5) & (rate > level + 0.2) & (error > 0.05 * larger)
    follows = near | (~is_rate & ((error < 0.55 * larger) | ((level > 0.8) & ~other_units)))
    at_zero = (np.abs(action) + np.abs(state)).mean(axis=0) < 0.05 * np.median(measured)
    idle = (np.ptp(action, axis=0) == 0) | at_zero
    apart = np.abs(action.mean(axis=0) - state.mean(axis=0)) > 3 * larger
    return np.select(
        [follows, idle, other_units | apart | is_rate],
        [Relation.FOLLOWS, Relation.SILENT, Relation.CONTRADICTS],
        Relation.UNRELATED,
    )


def _distances(action: np.ndarray, state: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """`[actions, states]` from one episode: the gap over the motion, with a little for a steady offset."""
    frames = len(action)
    offset = np.abs(action.mean(axis=0)[:, None] - state.mean(axis=0))
    size = np.maximum(action.std(axis=0)[:, None], state.std(axis=0))
    size[np.ptp(action, axis=0) == 0] = np.nan
    gaps = []
    for lag in lags:
        before, after = action[: frames - lag], state[lag:]
        before, after = before - before.mean(axis=0), after - after.mean(axis=0)
        squares = (before * before).sum(axis=0)[:, None] + (after * after).sum(axis=0) - 2 * before.T @ after
        gaps.append(np.sqrt(np.maximum(squares, 0) / len(before)))
    return np.min(gaps, axis=0) / size + 0.2 * np.minimum(offset / size, 1)

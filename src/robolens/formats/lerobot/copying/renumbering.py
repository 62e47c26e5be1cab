"""Where a source's episodes, frames, times and tasks are in the copy."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.check import CheckContext, RowScan
from robolens.datasets.dataset import Dataset
from robolens.formats.writer import CopySource

_SAME_SECONDS = 1e-4  # a time this near to a frame's time is that frame's
_GRID_SECONDS = 2e-5  # a timestamp this near to frame / fps differs only by rounding


@dataclass(frozen=True)
class _BlockNumbering:
    """What one block's bookkeeping columns show. See `Renumbering`."""

    time_shifts: Mapping[int, float] = field(default_factory=dict)
    offset_episodes: tuple[int, ...] = ()


class _NumberingScan(RowScan[_BlockNumbering]):
    """Finds the episodes whose timestamps or frame numbers differ from those that the copy gives them."""

    def __init__(self, context: CheckContext) -> None:
        self.keys, self._fps = context.scalar_keys("timestamp", "frame_index"), context.dataset.fps

    def scan(self, block: Block) -> Iterator[_BlockNumbering]:
        starts = block.bounds[:-1]
        if "frame_index" in self.keys:
            is_offset = block.flat("frame_index")[starts, 0] != block.first_frames
            yield _BlockNumbering(offset_episodes=tuple(block.episodes[is_offset].tolist()))
        if "timestamp" in self.keys:
            nominal = (
                np.arange(block.rows) - np.repeat(starts - block.first_frames, block.lengths)
            ) / self._fps
            shifts = np.abs(block.flat("timestamp")[:, 0] - nominal)
            is_irregular = ~np.logical_and.reduceat(shifts <= _GRID_SECONDS + nominal * 2.0**-23, starts)
            largest = np.maximum.reduceat(np.where(np.isfinite(shifts), shifts, 0), starts)[is_irregular]
            yield _BlockNumbering(
                dict(zip(block.episodes[is_irregular].tolist(), largest.tolist(), strict=True))
            )


class Renumbering:
    """The copy counts episodes, frames and tasks from 0, and its timestamps are frame / fps.

    Attributes:
        episodes: The new id of each kept episode.
        tasks: The new id of each task.
        time_shifts: For each episode whose timestamps are not frame / fps, the largest difference in seconds.
        offset_episodes: The episodes whose `frame_index` does not count from 0.
    """

    def __init__(self, source: CopySource, tasks: Mapping[int, int]) -> None:
        self.dataset, self.selection = source.dataset, source.selection
        self.episodes, self.tasks = source.new_ids, tasks
        blocks = source.checks.scanned(_NumberingScan)
        self.time_shifts = {id: shift for each in blocks for id, shift in each.time_shifts.items()}
        self.offset_episodes = {id for each in blocks for id in each.offset_episodes}

    @cached_property
    def moves_episodes(self) -> bool:
        """Whether an episode is left out or gets another id."""
        return self.episodes != {id: id for id in self.dataset.episodes}

    @cached_property
    def moves_frames(self) -> bool:
        """Whether an episode is trimmed, or its frames were not counted from 0."""
        return bool(self.offset_episodes or self.selection.trims)

    @cached_property
    def moves_tasks(self) -> bool:
        """Whether a task gets another id."""
        return any(old != new for old, new in self.tasks.items())

    @property
    def moves_anything(self) -> bool:
        return self.moves_episodes or self.moves_frames or self.moves_tasks

    def kept_frames(self, episode: int) -> "KeptFrames":
        """The frames that the copy has of an episode."""
        length = self.dataset.episodes[episode].length
        first, last = self.selection.trims.get(episode, (0, length - 1))
        is_irregular, is_offset = episode in self.time_shifts, episode in self.offset_episodes
        return KeptFrames(self.dataset, episode, first, last, length, is_irregular, is_offset)


@dataclass(frozen=True)
class KeptFrames:
    """The frames from `first` to `last` of an episode that has `length` frames in the source.

    Attributes:
        is_irregular: Whether its timestamps are not frame / fps.
        is_offset: Whether its `frame_index` does not count from 0.
    """

    dataset: Dataset
    episode: int
    first: int
    last: int
    length: int
    is_irregular: bool
    is_offset: bool

    @property
    def count(self) -> int:
        return self.last - self.first + 1

    @property
    def rows(self) -> slice:
        """These frames among all rows of the episode."""
        return slice(self.first, self.last + 1)

    @property
    def is_trimmed(self) -> bool:
        return self.count < self.length

    @property
    def moves_times(self) -> bool:
        """Whether a time in the source can mean another frame in the copy, or none."""
        return self.is_trimmed or self.is_irregular

    def frame_in_copy(self, seconds: float) -> float:
        """A time of the source as a frame of the copy: a fraction between frames, negative before them."""
        return self.frame_in_source(seconds) - self.first

    def frame_in_source(self, seconds: float) -> float:
        """A time of the source as a frame of the source."""
        if not math.isfinite(seconds):
            return seconds
        times = self._times
        within = min(max(seconds, times[0]), times[-1])
        after = int(np.searchsorted(times, within))
        if abs(times[after] - seconds) < _SAME_SECONDS:
            return after
        if after and seconds - times[after - 1] < _SAME_SECONDS:
            return after - 1
        between = (times[after] - within) / (times[after] - times[after - 1]) if after else 0
        return float(after - between + (seconds - within) * self.dataset.fps)

    @cached_property
    def _times(self) -> np.ndarray:
        """`[length]` seconds: the timestamps if they rise, else frame / fps."""
        if self.is_irregular:
            times = self.dataset.timestamps(self.episode)
            if np.isfinite(times).all() and (np.diff(times) > 0).all():
                return times
        return np.arange(self.length) / self.dataset.fps

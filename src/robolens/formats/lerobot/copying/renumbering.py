"""Where a source's frames, times and tasks are in the copy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.check import CheckContext, RowScan
from robolens.datasets.dataset import Dataset
from robolens.datasets.interpolation import Clock

_SAME_SECONDS = 1e-4  # a time this near to a frame's time is that frame's
_GRID_SECONDS = 2e-5  # a timestamp this near to frame / fps differs only by rounding


class NumberingScan(RowScan[tuple[str, int, float]]):
    """Finds the episodes whose `timestamp` or `frame_index` differs from what the copy gives them.

    An item is that key, the episode, and for `timestamp` the largest difference in seconds.
    """

    def __init__(self, context: CheckContext) -> None:
        self.keys, self._fps = context.scalar_keys("timestamp", "frame_index"), context.dataset.fps

    def scan(self, block: Block) -> Iterator[tuple[str, int, float]]:
        starts, ids = block.bounds[:-1], block.episodes.tolist()
        if "frame_index" in self.keys:
            is_offset = block.flat("frame_index")[starts, 0] != block.first_frames
            yield from (("frame_index", ids[at], 0.0) for at in np.flatnonzero(is_offset))
        if "timestamp" in self.keys:
            frames = np.arange(block.rows) - np.repeat(starts - block.first_frames, block.lengths)
            nominal = frames / self._fps
            shifts = np.abs(block.flat("timestamp")[:, 0] - nominal)
            is_regular = np.logical_and.reduceat(shifts <= _GRID_SECONDS + nominal * 2.0**-23, starts)
            largest = np.maximum.reduceat(np.where(np.isfinite(shifts), shifts, 0), starts).tolist()
            yield from (("timestamp", ids[at], largest[at]) for at in np.flatnonzero(~is_regular))


@dataclass(frozen=True)
class KeptFrames:
    """The frames from `first` to `last` of an episode that has `length` frames in the source.

    Attributes:
        is_irregular: Whether its timestamps are not frame / fps.
        is_offset: Whether its `frame_index` does not count from 0.
        clock: Where the copy's frames lie among these; None if they are these.
    """

    dataset: Dataset
    episode: int
    first: int
    last: int
    length: int
    is_irregular: bool
    is_offset: bool
    clock: Clock | None = None

    @property
    def count(self) -> int:
        """The frames of the copy."""
        return self.clock.count if self.clock else self.last - self.first + 1

    @property
    def fps(self) -> float:
        """The copy's frame rate."""
        return self.clock.fps if self.clock else self.dataset.fps

    @property
    def rows(self) -> slice | np.ndarray:
        """For each frame of the copy, the nearest among all rows of the episode."""
        return self.first + self.clock.nearest if self.clock else slice(self.first, self.last + 1)

    @property
    def moves_frames(self) -> bool:
        """Whether it is trimmed or resampled."""
        return self.last - self.first + 1 < self.length or self.clock is not None

    @property
    def moves_times(self) -> bool:
        """Whether a time in the source can mean another frame in the copy, or none."""
        return self.moves_frames or self.is_irregular

    def has_row_per_frame(self, array: np.ndarray) -> bool:
        return array.shape[:1] == (self.length,)

    def frame_in_copy(self, seconds: float) -> float:
        """A time of the source as a frame of the copy: a fraction between frames, negative before them."""
        frame = self.frame_in_source(seconds) - self.first
        return self.clock.tick_at(frame) if self.clock and math.isfinite(frame) else frame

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


class TaskTable:
    """The copy's tasks, counted from 0 as LeRobot needs them.

    Attributes:
        texts: The text of each task id. It grows when rows have a task that their source does not list.
        merges_equal_texts: Whether listed tasks that have the same text get the same id.
    """

    def __init__(self, merges_equal_texts: bool) -> None:
        self.texts: list[str] = []
        self.merges_equal_texts = merges_equal_texts
        self._ids: dict[str, int] = {}

    def add(self, text: str, is_listed: bool = False) -> int:
        """The id of a task. `is_listed` is whether its source lists it under an id of its own."""
        text = valid_unicode(text)
        if text in self._ids and (self.merges_equal_texts or not is_listed):
            return self._ids[text]
        self._ids.setdefault(text, len(self.texts))
        self.texts.append(text)
        return len(self.texts) - 1


def valid_unicode(text: str) -> str:
    """JSON can hold half of a surrogate pair, and parquet cannot."""
    return text.encode(errors="replace").decode()

"""Where the source's episodes, frames, times and tasks are in the copy."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robolens.datasets.selection import Selection
from robolens.export.row_scan import RowScan
from robolens.formats.lerobot.reader import LeRobotDataset

_SAME_SECONDS = 1e-4  # a time this near to a frame's is that frame's


class Renumbering:
    """The copy counts episodes and tasks from 0, and its frames lie on an even clock.

    Attributes:
        episodes: The new id of each kept episode.
        tasks: The new id of each task.
    """

    def __init__(self, dataset: LeRobotDataset, selection: Selection, scan: RowScan) -> None:
        self.dataset, self.selection, self._scan = dataset, selection, scan
        self.episodes = {old: new for new, old in enumerate(selection.episodes)}
        self.tasks = {old: new for new, old in enumerate(sorted(dataset.tasks))}

    @cached_property
    def moves_episodes(self) -> bool:
        """Whether an episode is left out or gets another id."""
        return list(self.episodes) != list(range(len(self.dataset.episodes)))

    @cached_property
    def moves_frames(self) -> bool:
        """Whether an episode is trimmed, or its frames were not counted from 0."""
        return bool(self._scan.offset) or any(self.cut(id).is_trimmed for id in self.selection.trims)

    @cached_property
    def moves_tasks(self) -> bool:
        """Whether a task gets another id."""
        return any(old != new for old, new in self.tasks.items())

    @property
    def moves_anything(self) -> bool:
        return self.moves_episodes or self.moves_frames or self.moves_tasks

    def cut(self, episode: int) -> "Cut":
        """What the copy has of a kept episode."""
        length = self.dataset.episodes[episode].length
        first, last = self.selection.trims.get(episode, (0, length - 1))
        irregular, offset = episode in self._scan.irregular, episode in self._scan.offset
        return Cut(self.dataset, episode, first, last, length, irregular, offset)


@dataclass(frozen=True)
class Cut:
    """Frames `first` to `last` of an episode that has `length` frames in the source.

    Attributes:
        is_irregular: Whether its timestamps are other than frame / fps.
        is_offset: Whether its `frame_index` does not start at 0.
    """

    dataset: LeRobotDataset
    episode: int
    first: int
    last: int
    length: int
    is_irregular: bool
    is_offset: bool

    @property
    def frames(self) -> int:
        """How many frames are kept."""
        return self.last - self.first + 1

    @property
    def is_trimmed(self) -> bool:
        return self.frames < self.length

    @property
    def moves_times(self) -> bool:
        """Whether a time in the source can mean another frame in the copy, or none."""
        return self.is_trimmed or self.is_irregular

    def position(self, seconds: float) -> float:
        """A time of the source as a frame of the copy: a fraction between frames, negative before them."""
        return self.source_position(seconds) - self.first

    def source_position(self, seconds: float) -> float:
        """Likewise, as a frame of the source."""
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
        """`[length]` seconds. Where the timestamps do not rise, frame / fps stands in."""
        if self.is_irregular:
            times = self.dataset.read(self.episode, ["timestamp"])["timestamp"].reshape(-1).astype(float)
            if np.isfinite(times).all() and (np.diff(times) > 0).all():
                return times
        return np.arange(self.length) / self.dataset.fps

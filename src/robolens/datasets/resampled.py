"""`Resampled`: a dataset on an even clock."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robolens import limits
from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset, Episode
from robolens.datasets.derived import DerivedDataset
from robolens.datasets.interpolation import Clock, Interpolation, uneven_times
from robolens.display import number
from robolens.errors import RobolensError
from robolens.parallel import map_parts
from robolens.video.pictures import ChosenPictures, Pictures, VideoWindow

Interpolations = Mapping[str, Sequence[Interpolation]]
"""By a feature's key. A dimension that has none takes the nearest frame's value."""

_TIME = "timestamp"
_MOST_DRIFT = 4  # timestamps that run so many times slower or faster than the frame rate are not seconds


class Resampled(DerivedDataset):
    """`source` at `fps` even frames a second, from each episode's first frame to its last.

    Frames are placed by their timestamps, or evenly where those are missing or do not rise. A picture is the
    nearest frame's.

    Attributes:
        uneven: The `[frames]` seconds of each episode whose frames are not even in the source.
    """

    def __init__(self, source: Dataset, fps: float, interpolations: Interpolations) -> None:
        super().__init__([source])
        self.source, self.fps, self.interpolations = source, fps, interpolations
        self.features, self.tasks = source.features, source.tasks
        self.uneven: dict[int, np.ndarray] = {}
        if _TIME in source.numeric_keys:
            for found in map_parts(partial(_find_uneven, source.fps), source.parts(), "Reading timestamps"):
                self.uneven |= found
        for id, times in self.uneven.items():
            if not 1 / _MOST_DRIFT < (step := float(np.median(np.diff(times)))) * source.fps < _MOST_DRIFT:
                raise RobolensError(
                    f"The timestamps of episode {id} of {source.name} step by {number(step)}, which is not "
                    f"seconds at {source.fps:g} fps, so it cannot be resampled. Correct the timestamps or "
                    "the frame rate, or drop the episode."
                )
        self._episodes = {id: replace(e, length=self.clock(id).count) for id, e in source.episodes.items()}
        if (longest := max(self._episodes.values(), key=lambda e: e.length)).length > limits.EPISODE_FRAMES:
            raise RobolensError(
                f"At {fps:g} fps, episode {longest.id} of {source.name} would have {longest.length:,} "
                f"frames, past the limit of {limits.EPISODE_FRAMES:,}. Give a lower rate, or drop it."
            )

    @property
    def episodes(self) -> Mapping[int, Episode]:
        return self._episodes

    def clock(self, episode: int) -> Clock:
        """Where the episode's new frames lie among those of the source."""
        return Clock.of(
            self.source.episodes[episode].length, self.uneven.get(episode), self.source.fps, self.fps
        )

    def pictures(self, episode: int, camera: str) -> Pictures:
        return ChosenPictures(self.source.pictures(episode, camera), self.clock(episode).nearest.tolist())

    def video_window(self, episode: int, camera: str) -> VideoWindow | None:
        return None

    def _settings(self) -> object:
        return self.fps, self.interpolations

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        clock = (self.source.fps, self.fps, _TIME in self.source.numeric_keys)
        return [_ResampledPart(part, self.interpolations, *clock) for part in self.source.parts(episodes)]


def _find_uneven(fps: float, part: Part) -> dict[int, np.ndarray]:
    spans = ((id, block[_TIME][rows]) for block in part.blocks([_TIME]) for id, rows in block.spans())
    return {id: times for id, stored in spans if (times := uneven_times(stored, fps)) is not None}


@dataclass(frozen=True)
class _ResampledPart:
    part: Part
    interpolations: Interpolations
    source_fps: float
    fps: float
    has_times: bool

    @property
    def rows(self) -> int:
        return max(1, round(self.part.rows * self.fps / self.source_fps))

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        ways = [way for key in keys for way in self.interpolations.get(key, ())]
        needed = [
            *keys,
            *(state[0] for way in ways for state in way.states if state),
            *[_TIME] * self.has_times,
        ]
        for block in self.part.blocks(list(dict.fromkeys(needed))):
            episodes = [self._episode(block, rows, keys) for _, rows in block.spans()]
            columns = {key: np.concatenate([each[key] for _, each in episodes]) for key in keys if episodes}
            yield replace(block, bounds=np.cumsum([0, *(count for count, _ in episodes)]), columns=columns)

    def _episode(self, block: Block, rows: slice, keys: Sequence[str]) -> tuple[int, dict[str, np.ndarray]]:
        times = uneven_times(block[_TIME][rows], self.source_fps) if self.has_times else None
        clock = Clock.of(rows.stop - rows.start, times, self.source_fps, self.fps)
        columns = {
            key: clock.resample(key, self.interpolations.get(key, ()), lambda key: block[key][rows])
            for key in keys
        }
        if _TIME in columns:
            columns[_TIME] = (np.arange(clock.count)[:, None] / self.fps).astype(np.float32)
        return clock.count, columns

"""The statistics that LeRobot stores for each episode, and for a camera from a sample of its pictures."""

from collections.abc import Iterable, Sequence

import numpy as np

from robolens.datasets.cameras import sample_pixels
from robolens.formats.lerobot.writing.dataset_spec import DatasetSpec
from robolens.formats.writer import NamedStatistics

_PICTURES_PER_EPISODE = 5
_PIXELS_PER_PICTURE = 4_096
_POOLED_PIXELS = 1 << 19


def with_count(statistics: NamedStatistics, frames: int) -> NamedStatistics:
    """Add `count`, as `[1]`. LeRobot weighs episodes by it, so it counts frames, also for a camera."""
    return statistics | {"count": np.array([frames])}


def sampled_frames(length: int) -> list[int]:
    """The frames of an episode whose pictures are sampled."""
    steps = range(_PICTURES_PER_EPISODE)
    return sorted({(2 * step + 1) * length // (2 * _PICTURES_PER_EPISODE) for step in steps})


class CameraStatistics:
    """A camera's statistics, each `[channels, 1, 1]`. It keeps a bounded number of pixels.

    Attributes:
        episodes: The statistics of each episode that was added.
    """

    def __init__(self, spec: DatasetSpec, camera: str) -> None:
        self.episodes: list[NamedStatistics] = []
        self._engine, self._entry = spec.engine, spec.features[camera]
        self._pooled_per_episode = max(1, _POOLED_PIXELS // len(spec.source_ids))
        self._pool: list[np.ndarray] = []
        self._random = np.random.default_rng(0)

    def sample(self, pictures: Iterable[np.ndarray]) -> list[np.ndarray]:
        """`[pixels, channels]` of each picture. Any thread may call it."""
        return [sample_pixels(picture, self._entry, _PIXELS_PER_PICTURE) for picture in pictures]

    def add(self, samples: Sequence[np.ndarray], frames: int) -> None:
        """Add the next episode, given the `sample` of its `sampled_frames`."""
        channels = (self._pool or samples)[0].shape[1]
        pixels = np.concatenate([each[:, np.arange(channels) % each.shape[1]] for each in samples])
        self._pool.append(pixels[self._random.permutation(len(pixels))[: self._pooled_per_episode]])
        self.episodes.append(with_count(self._summarize(pixels), frames))

    def total(self) -> NamedStatistics:
        """The statistics of all episodes. The quantiles are those of the pooled pixels."""
        lows, highs, means, stds, counts = (
            np.stack([each[name] for each in self.episodes])
            for name in ("min", "max", "mean", "std", "count")
        )
        mean = np.average(means, axis=0, weights=counts[:, 0])
        variance = np.average(stds**2 + (means - mean) ** 2, axis=0, weights=counts[:, 0])
        moments = {"min": lows.min(axis=0), "max": highs.max(axis=0), "mean": mean, "std": np.sqrt(variance)}
        return with_count(self._summarize(np.concatenate(self._pool)) | moments, counts.sum())

    def _summarize(self, pixels: np.ndarray) -> NamedStatistics:
        return self._engine.of_arrays({"pixels": pixels[..., None, None]})["pixels"]

"""Cameras' statistics, from a sample of their pictures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.cameras import in_own_units
from robolens.display import counted
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.stats.engine import summarize_transforms
from robolens.stats.fields import statistics_of
from robolens.stats.transforms import Column
from robolens.trainers.plan import Source

FIELDS = ("min", "max", "mean", "std", "count", "q01", "q10", "q50", "q90", "q99")
_QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
_PICTURES = 200
_EPISODES = 40
_PIXELS = 5_000  # of each picture, by stepping over the rest: scaling down would narrow the spread


@dataclass(frozen=True)
class _Pixels:
    """`[pixels, channels, 1, 1]` in memory, as a part."""

    values: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.values)

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        one = np.zeros(1, np.int64)
        yield Block(one, np.array([0, self.rows]), one, {"pixels": self.values})


def sample_cameras(source: Source, cameras: Sequence[str]) -> tuple[dict[str, Any], list[Finding]]:
    """LeRobot's entry for each camera that has pictures: colour on a 0-1 scale, depth in its own units."""
    entries, findings = {}, []
    frames = sum(source.dataset.lengths(source.selection))  # LeRobot weighs by this when it resumes or merges
    for camera in cameras:
        pictures = _sample(source, camera)
        if not pictures:
            findings.append(without_pictures(camera))
            continue
        pixels = np.concatenate([each for each in pictures if each.shape[1] == pictures[0].shape[1]])
        part = _Pixels(pixels[..., None, None])
        summaries, _ = summarize_transforms([part], {camera: Column("pixels")}, _QUANTILES)
        figures = statistics_of(summaries[camera], FIELDS) | {"count": np.array([frames])}
        entries[camera] = {name: values.tolist() for name, values in figures.items()}
        message = f"The statistics of {camera} are from a sample of {counted(len(pictures), 'picture')}."
        findings.append(Finding("camera_sampled", "note", message, feature=camera))
    return entries, findings


def has_pictures(source: Source, camera: str) -> bool:
    """Whether there is anything to sample."""
    return any(_pixels(source, camera, 1, episode) for episode in source.selection.episodes)


def without_pictures(camera: str) -> Finding:
    message = f"{camera} has no statistics, and none of its pictures can be read to sample them."
    remedy = "Fetch its videos and run `robolens norm lerobot` again: the trainer needs the entry."
    return Finding("stats_missing", "warning", message, feature=camera, remedy=remedy)


def _sample(source: Source, camera: str) -> list[np.ndarray]:
    """From episodes spread over the dataset; from their neighbours where those have no pictures."""
    episodes = source.selection.episodes
    stride = math.ceil(len(episodes) / _EPISODES)
    for offset in range(stride):
        chosen = episodes[offset::stride]
        work = partial(_pixels, source, camera, math.ceil(_PICTURES / len(chosen)))
        if found := [
            each for some in map_parts(work, chosen, "Sampling pictures", local=True) for each in some
        ]:
            return found
    return []


def _pixels(source: Source, camera: str, count: int, episode: int) -> list[np.ndarray]:
    """Up to `count` evenly spaced pictures of an episode, each thinned to `[pixels, channels]`."""
    first, last = source.selection.trims.get(episode, (0, source.dataset.episodes[episode].length - 1))
    frames = first + (np.arange(count) + 0.5) * (last - first + 1) // count
    sampled = []
    with source.dataset.pictures(episode, camera) as pictures:
        for frame in dict.fromkeys(map(int, frames)):
            try:
                picture = pictures.picture(frame)
            except RobolensError:
                break
            step = max(1, math.isqrt(picture.shape[0] * picture.shape[1] // _PIXELS))
            thinned = picture[::step, ::step].astype(np.float32)
            if picture.ndim == 3:
                pixels = thinned.reshape(-1, 3) / 255
            else:
                pixels = in_own_units(thinned.reshape(-1, 1), source.dataset.features[camera].declared)
            if np.isfinite(pixels).any():
                sampled.append(pixels)
    return sampled

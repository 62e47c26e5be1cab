"""Statistics as LeRobot stores them: for one episode, and for a camera from a sample of its pictures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from robolens.datasets.cameras import in_own_units

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
Figures = dict[str, np.ndarray]
"""`min`, `max`, `mean`, `std` and the quantiles in one frame's shape, and `count` as `[1]`."""

_FIELDS = ("min", "max", "mean", "std", *QUANTILES)
_VALUES_AT_ONCE = 1 << 19
_PICTURES = 5  # of each episode
_PIXELS = 4_096  # of each picture
_POOLED_PIXELS = 1 << 19


def episode_figures(columns: Mapping[str, np.ndarray], frames: int) -> dict[str, Figures]:
    """The figures of each `[values, *shape]` column of an episode of `frames`, from few sorts of many."""
    figures = {}
    for count in {len(each) for each in columns.values()}:
        alike = {key: each for key, each in columns.items() if len(each) == count}
        dims = [dim for each in alike.values() for dim in each.reshape(count, -1).T]
        step = max(1, _VALUES_AT_ONCE // count)
        batches = (dims[at : at + step] for at in range(0, len(dims), step))
        table = np.hstack([_measured(np.array([_floats(dim) for dim in batch])) for batch in batches])
        ends = np.cumsum([each[0].size for each in alike.values()])
        for (key, column), block in zip(alike.items(), np.split(table, ends[:-1], axis=1), strict=True):
            figures[key] = _named(block.reshape(len(_FIELDS), *column.shape[1:]), frames)
    return {key: figures[key] for key in columns}


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(values.astype(float), np.nan)


def sampled_frames(length: int) -> list[int]:
    """The frames of an episode whose pictures stand for it."""
    return sorted({(2 * step + 1) * length // (2 * _PICTURES) for step in range(_PICTURES)})


def thinned(picture: np.ndarray, entry: Mapping[str, Any]) -> np.ndarray:
    """`[channels, pixels]`: colour from 0 to 1, depth in its units. Scaling down would narrow the spread."""
    step = max(1, math.isqrt(picture.shape[0] * picture.shape[1] // _PIXELS))
    values = picture[step // 2 :: step, step // 2 :: step] if step < min(picture.shape[:2]) else picture
    if picture.ndim == 3:
        return values.reshape(-1, 3).T / 255
    return in_own_units(values.reshape(1, -1).astype(float), entry)


class CameraFigures:
    """Gathers a camera's samples episode by episode, in memory that doesn't grow with the pictures."""

    def __init__(self, episodes: int) -> None:
        self._share = max(1, _POOLED_PIXELS // episodes)
        self._pool: list[np.ndarray] = []
        self._episodes: list[np.ndarray] = []
        self._random = np.random.default_rng(0)

    def add(self, samples: Iterable[np.ndarray]) -> None:
        """Take the next episode's `thinned` pictures."""
        listed = list(samples)
        channels = len(self._pool[0]) if self._pool else len(listed[0])
        pixels = np.concatenate([each[np.arange(channels) % len(each)] for each in listed], axis=1)
        self._pool.append(pixels[:, self._random.permutation(pixels.shape[1])[: self._share]])
        self._episodes.append(_measured(pixels))

    def of_episode(self, episode: int, frames: int) -> Figures:
        """Each figure as `[channels, 1, 1]`. LeRobot weighs episodes by `count`, so that is every frame."""
        return _named(self._episodes[episode][..., None, None], frames)

    def of_all(self, lengths: Sequence[int]) -> Figures:
        """The same for the dataset. Quantiles come from pooled pixels, never from the episodes' quantiles."""
        table = _measured(np.concatenate(self._pool, axis=1))
        lows, highs, means, stds = np.stack(self._episodes, axis=1)[:4]
        mean = np.average(means, axis=0, weights=lengths)
        variance = np.average(stds**2 + (means - mean) ** 2, axis=0, weights=lengths)
        table[:4] = lows.min(axis=0), highs.max(axis=0), mean, np.sqrt(variance)
        return _named(table[..., None, None], sum(lengths))


def _measured(values: np.ndarray) -> np.ndarray:
    """`[fields, dims]` of the finite ones among `[dims, count]` values; zeros where there are none."""
    finite = np.isfinite(values)
    ordered = np.sort(np.where(finite, values, np.inf), axis=1)
    last = np.maximum(finite.sum(axis=1, keepdims=True) - 1, 0)
    ordered[~finite.any(axis=1), 0] = 0
    counted = np.arange(values.shape[1]) <= last
    ranks = last * np.array([0, 1, *QUANTILES.values()])
    below, above = (np.take_along_axis(ordered, at(ranks).astype(int), axis=1) for at in (np.floor, np.ceil))
    with np.errstate(all="ignore"):
        low, high, *quantiles = (below + (above - below) * (ranks % 1)).T
        ordered[~counted] = 0
        moments = ordered.mean(axis=1, where=counted), ordered.std(axis=1, where=counted)
    return np.nan_to_num(np.stack([low, high, *moments, *quantiles]))


def _named(table: np.ndarray, count: int) -> Figures:
    return dict(zip(_FIELDS, table, strict=True)) | {"count": np.array([count])}

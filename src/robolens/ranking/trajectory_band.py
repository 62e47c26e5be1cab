"""The band in which the other episodes of a task lie, at each frame of one episode."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.parallel import map_parts
from robolens.ranking.curve_math import interpolate_non_finite
from robolens.ranking.robust import median, quantiles, sample_indices

_MIN_OTHERS, _MAX_OTHERS = 3, 32
_POINTS = 128
_MAX_STEP = 3  # the points that another episode may advance by while this one advances by one


class TrajectoryBand(NamedTuple):
    """The 10th, 50th and 90th percentile of the other episodes, each `[frames, dims]`."""

    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray


def trajectory_bands(dataset: Dataset, episode: int, keys: Sequence[str]) -> dict[str, TrajectoryBand]:
    """The band for each of `keys`, or none where there are too few other episodes.

    Each other episode is warped in time to match this one, so that the band shows differences
    of path and not of speed.
    """
    own = dataset.read(episode, keys)
    tasks = dataset.episodes[episode].tasks
    others = [each for each in dataset.episodes.values() if each.id != episode]
    same_task = [each for each in others if each.tasks == tasks]
    others = same_task if len(same_task) >= _MIN_OTHERS else others
    if len(others) < _MIN_OTHERS or not own:
        return {}
    parts = dataset.parts([others[index].id for index in sample_indices(len(others), _MAX_OTHERS)])
    read = map_parts(partial(_read_paths, keys=list(own)), parts, "Reading similar episodes", local=True)
    paths = np.array([path for each in read for path in each])
    if len(paths) < _MIN_OTHERS:
        return {}

    columns = [column.reshape(len(column), -1) for column in own.values()]
    frames = len(columns[0])
    matched = _align_in_time(_resample(np.hstack(columns), _POINTS), paths)
    percentiles = quantiles(np.take_along_axis(paths, matched[..., None], axis=1), 0.1, 0.5, 0.9)
    edges = np.cumsum([column.shape[1] for column in columns])[:-1]
    bands = [np.split(_resample(band, frames), edges, axis=1) for band in percentiles]
    return {key: TrajectoryBand(*band) for key, band in zip(own, zip(*bands, strict=True), strict=True)}


def _read_paths(part: Part, keys: list[str]) -> list[np.ndarray]:
    return [
        _resample(np.hstack([block.flat(key)[rows] for key in keys]), _POINTS)
        for block in part.blocks(keys)
        for _, rows in block.spans()
    ]


def _resample(values: np.ndarray, count: int) -> np.ndarray:
    """`[frames, dims]` as `[count, dims]`, interpolated over NaN and infinity."""
    times, curves = np.linspace(0, len(values) - 1, count), interpolate_non_finite(values.T.astype(float))
    return np.stack([np.interp(times, np.arange(len(values)), curve) for curve in curves], axis=1)


def _align_in_time(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`[others, points]`: for each point of `own`, each other's matching point, by dynamic time warping."""
    # A joint counts by how much of its spread is motion, so a parked joint does not affect the match.
    spread = np.ptp(quantiles(others.reshape(-1, own.shape[1]), 0.05, 0.95), axis=0)
    weights = median(others.std(axis=1)) / np.where(spread > 0, spread, np.inf) ** 2
    totals = np.full((_POINTS, len(others), _MAX_STEP + _POINTS), np.inf)
    choices = np.zeros((_POINTS, len(others), _POINTS), int)
    totals[0, :, _MAX_STEP] = np.abs(others[:, 0] - own[0]) @ weights
    for point in range(1, _POINTS):
        earlier = totals[point - 1]
        moves = np.stack([earlier[:, _MAX_STEP - step :][:, :_POINTS] for step in range(_MAX_STEP + 1)])
        moves[[0, 2, 3]] += 0.002 * (weights @ spread) + 1e-12  # on a tie, keep the same speed
        choices[point] = moves.argmin(axis=0)
        totals[point, :, _MAX_STEP:] = np.abs(others - own[point]) @ weights + moves.min(axis=0)
    matched = np.empty((len(others), _POINTS), int)
    matched[:, -1] = totals[-1, :, _MAX_STEP:].argmin(axis=1)  # this episode may stop short of their end
    for point in range(_POINTS - 1, 0, -1):
        matched[:, point - 1] = matched[:, point] - choices[point, np.arange(len(others)), matched[:, point]]
    return matched

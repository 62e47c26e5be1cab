"""Where other episodes of the task are, at each moment of this one."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.parallel import map_parts
from robolens.ranking.batch import bridge
from robolens.ranking.robust import median, quantiles, spread_out

_LEAST_OTHERS, _MOST_OTHERS = 3, 32
_POINTS = 128
_FASTEST = 3  # points of another episode that may pass in one of this


class TrajectoryBand(NamedTuple):
    """Each `[frames, dims]`. Four in five other episodes lie between `low` and `high`."""

    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray


def trajectory_bands(dataset: Dataset, episode: int, keys: Sequence[str]) -> dict[str, TrajectoryBand]:
    """The band for each of `keys`, or none where there are too few other episodes.

    Each other episode is warped in time to keep step with this one, so that the band shows a
    difference of route and not of pace.
    """
    own = dataset.read(episode, keys)
    tasks = dataset.episodes[episode].tasks
    others = [each for each in dataset.episodes.values() if each.id != episode]
    alike = [each for each in others if each.tasks == tasks]
    others = alike if len(alike) >= _LEAST_OTHERS else others
    if len(others) < _LEAST_OTHERS or not own:
        return {}
    parts = dataset.parts([others[at].id for at in spread_out(len(others), _MOST_OTHERS)])
    read = map_parts(partial(_read, keys=list(own)), parts, "Reading similar episodes", local=True)
    paths = np.array([path for each in read for path in each])
    if len(paths) < _LEAST_OTHERS:
        return {}

    columns = [column.reshape(len(column), -1) for column in own.values()]
    frames = len(columns[0])
    aligned = np.take_along_axis(
        paths, _warp(_resampled(np.hstack(columns), _POINTS), paths)[..., None], axis=1
    )
    edges = np.cumsum([column.shape[1] for column in columns])[:-1]
    bands = [np.split(_resampled(band, frames), edges, axis=1) for band in quantiles(aligned, 0.1, 0.5, 0.9)]
    return {key: TrajectoryBand(*band) for key, band in zip(own, zip(*bands, strict=True), strict=True)}


def _read(part: Part, keys: list[str]) -> list[np.ndarray]:
    return [
        _resampled(np.hstack([block.flat(key)[rows] for key in keys]), _POINTS)
        for block in part.blocks(keys)
        for _, rows in block.spans()
    ]


def _resampled(values: np.ndarray, count: int) -> np.ndarray:
    """`[frames, dims]` as `[count, dims]`, passing over what isn't finite."""
    times, curves = np.linspace(0, len(values) - 1, count), values.T.astype(float)
    for at in np.flatnonzero(~np.isfinite(curves).all(axis=1)):
        bridge(curves[at], 0)
    return np.stack([np.interp(times, np.arange(len(values)), curve) for curve in curves], axis=1)


def _warp(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`[others, points]`: the point of each that goes with each of `own`'s, by dynamic time warping."""
    # A joint counts by how much of its spread is motion, so a parked one doesn't steer the match.
    spread = np.ptp(quantiles(others.reshape(-1, own.shape[1]), 0.05, 0.95), axis=0)
    weights = median(others.std(axis=1)) / np.where(spread > 0, spread, np.inf) ** 2
    totals = np.full((_POINTS, len(others), _FASTEST + _POINTS), np.inf)
    choices = np.zeros((_POINTS, len(others), _POINTS), int)
    for point in range(_POINTS):
        cost = np.abs(others - own[point]) @ weights
        if point:
            ways = np.stack(
                [totals[point - 1, :, _FASTEST - step :][:, :_POINTS] for step in range(_FASTEST + 1)]
            )
            ways[[0, 2, 3]] += 0.002 * (weights @ spread) + 1e-12  # all else equal, keep an even pace
            choices[point] = ways.argmin(axis=0)
            cost += ways.min(axis=0)
        else:
            cost[:, 1:] = np.inf
        totals[point, :, _FASTEST:] = cost
    matched = np.empty((len(others), _POINTS), int)
    matched[:, -1] = totals[-1, :, _FASTEST:].argmin(axis=1)  # this episode may stop short of their end
    for point in range(_POINTS - 1, 0, -1):
        matched[:, point - 1] = matched[:, point] - choices[point, np.arange(len(others)), matched[:, point]]
    return matched

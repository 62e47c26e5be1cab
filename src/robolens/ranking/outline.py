"""The few numbers of each episode that many signals compare."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from robolens.ranking.batch import POINTS, Batch, per_pair, weighted_sum


class Outline(NamedTuple):
    """Scaled curves in brief.

    Attributes:
        lengths: `[episodes]`.
        low: `[episodes, curves]`, and likewise `high`.
        sketch: `[episodes, curves, POINTS]`, evenly spaced in time.
        expected: `[episodes, pairs, POINTS]`, the same for where the paired states should be.
        path: `[episodes, measured curves, POINTS]`, evenly spaced in distance, so that pace plays no part.
        path_frames: `[episodes, POINTS]`, the frames of those points.
        travel: `[episodes]`, how far the average moving joint went, in ranges.
    """

    lengths: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sketch: np.ndarray
    expected: np.ndarray
    path: np.ndarray
    path_frames: np.ndarray
    travel: np.ndarray

    @classmethod
    def of(cls, batch: Batch) -> "Outline":
        scales, measured = batch.profile.scales, batch.profile.joints.measured
        values, stride = batch.values[:, measured], max(1, scales.beat // 2)
        weights = np.where(scales.gripper, 0.2, 1)[measured] * scales.moving[measured]
        weights = (weights / max(weights.sum(), 1e-9)).astype(np.float32)
        moved = (  # the measured curves come first, so a slice of all curves fits them too
            weighted_sum(np.abs(np.diff(values[:, curves, ::stride])), weights[curves])
            for curves, _ in batch.by_curves()
        )
        distance = np.cumsum(reduce(np.add, moved), axis=1, dtype=float)
        marks, shares = np.arange(distance.shape[1] + 1) * stride, np.linspace(0, 1 - 1e-6, POINTS)
        times = np.array([np.interp(shares * each[-1], np.r_[0, each], marks) for each in distance])
        times = np.minimum(times, batch.lengths[:, None] - 1)
        frames, rows = times.astype(np.int32), np.arange(len(times))[:, None]
        before, after = values[rows, :, frames], values[rows, :, frames + 1]
        path = before + (after - before) * (times - frames).astype(np.float32)[..., None]
        return cls(
            batch.lengths,
            batch.low,
            batch.high,
            batch.sketch(batch.values),
            _expected_sketch(batch)[0],
            path.transpose(0, 2, 1),
            frames,
            distance[:, -1],
        )


@per_pair
def _expected_sketch(batch: Batch) -> tuple[np.ndarray, ...]:
    return (batch.sketch(batch.expected),)

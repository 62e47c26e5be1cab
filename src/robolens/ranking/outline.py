"""The few numbers of each episode that many signals compare."""

from typing import NamedTuple

import numpy as np

from robolens.ranking.batch import POINTS, Batch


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
        strides = np.abs(np.diff(values[:, :, ::stride]))
        distance = np.einsum("ecf,c->ef", strides, (weights / max(weights.sum(), 1e-9)).astype(np.float32))
        distance = np.cumsum(distance, axis=1, dtype=float)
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
            batch.sketch(batch.expected),
            path.transpose(0, 2, 1),
            frames,
            distance[:, -1],
        )

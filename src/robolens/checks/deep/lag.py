"""Video that leads or lags the joints.

How much the picture changes is, roughly, a sum of how much each visible joint moves. That sum is fitted
at every shift in time, and the shift with the smallest residual is the lag.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from robolens.checks.deep.thumbnails import INTERVALS, ThumbnailMeasures
from robolens.display import counted
from robolens.findings import Fault, Finding
from robolens.video.isolation import report_progress

_REACH_SECONDS, _MOST_REACH = 0.7, 45
_TREND_SECONDS = 0.5
_POWER = 0.7  # change saturates once an edge has moved past its own width
_FRAMES_PER_JOINT, _FEWEST_FRAMES = 4, 24
_MOST_JOINTS = 48
_LEAST_LAG = 2
_NORMAL_SECONDS = 0.12
_GOOD_FIT = 0.6  # the largest residual at which an episode's estimate is used
_CLEAR_IN_ONE = 0.6  # of the residual at the usual lag. With more episodes, a smaller gain is enough

_IN_EPISODE = Fault(
    "video_lag",
    "warning",
    "{feature} leads or lags the joints in {}",
    "Confirm it in the player, then shift the video by that many frames or drop the episode.",
)
_EVERYWHERE = "{feature} leads or lags the joints in the whole dataset"
_LARGE = Fault(
    "video_lag",
    "warning",
    _EVERYWHERE,
    "Confirm it in the player, then shift the video, unless the robot will see the same delay when it runs.",
)
_SMALL = Fault(
    "video_lag", "note", _EVERYWHERE, "Nothing, if the robot will see the same delay when it runs."
)


def fit_lags(measures: ThumbnailMeasures, joints: np.ndarray, fps: float) -> np.ndarray | None:
    """`[2 * reach + 1]`, for each lag the share of the change that the joints do not explain.

    The lags count from `-reach` frames up, and those that the episode is too short for get NaN. The result
    is None if there is too little motion or too few pictures.
    """
    from scipy.optimize import nnls

    full = min(max(round(_REACH_SECONDS * fps), _LEAST_LAG + 1), _MOST_REACH)
    reach = min(full, (len(joints) - max(INTERVALS)) // 5)
    fitted = len(joints) - max(INTERVALS) - 2 * reach
    moving = np.flatnonzero(np.ptp(joints, axis=0))
    if (
        fitted < _FEWEST_FRAMES
        or not len(moving)
        or np.isnan(measures.changes[:, max(INTERVALS) :]).mean() > 0.1
    ):
        return None
    joints = joints[:, moving[:_MOST_JOINTS]]
    joints = joints / np.abs(np.diff(joints, axis=0)).mean(axis=0)
    shares = []
    for interval, change in zip(INTERVALS[1:], measures.changes[1:], strict=True):
        changed = _band_pass(np.nan_to_num(change[interval:], nan=np.nanmedian(change)), fps)
        moved = _band_pass(np.abs(joints[interval:] - joints[:-interval]), fps)[reach:-reach]
        if fitted < _FRAMES_PER_JOINT * moved.shape[1]:
            moved = moved.sum(axis=1, keepdims=True)  # that many weights would fit any shift
        basis, triangle = np.linalg.qr(moved)
        for start in range(2 * reach + 1):
            report_progress()
            target = changed[start : start + len(moved)]
            if (total := target @ target) < 1e-6:
                return None
            within = basis.T @ target
            try:
                shares.append((total - within @ within + nnls(triangle, within)[1] ** 2) / total)
            except RuntimeError:  # it did not converge
                return None
    mean = np.reshape(shares, (len(INTERVALS) - 1, -1)).mean(axis=0).clip(1e-3)
    return np.pad(mean, full - reach, constant_values=np.nan)


def _band_pass(amounts: np.ndarray, fps: float) -> np.ndarray:
    """`[frames, ...]` without its slow trend, which any shift would fit, or its flicker."""
    from scipy.ndimage import gaussian_filter1d as blur

    compressed = amounts.astype(np.float64) ** _POWER
    return blur(compressed, 1, axis=0) - blur(compressed, min(max(_TREND_SECONDS * fps, 3), 60), axis=0)


@dataclass
class LagEstimator:
    """Finds the lag that one camera's episodes share, and the episodes that differ from it."""

    camera: str
    fps: float
    _residuals: dict[int, np.ndarray] = field(default_factory=dict)

    def add(self, episode: int, curve: np.ndarray | None) -> None:
        if curve is not None and np.nanmin(curve) < _GOOD_FIT:
            self._residuals[episode] = curve.astype(np.float32)

    def estimate(self) -> tuple[int, dict[int, int]]:
        """The frames by which the pictures are usually late, and the episodes with another lag."""
        if not self._residuals:
            return 0, {}
        curves = np.array(list(self._residuals.values()))
        zero = curves.shape[1] // 2
        relative = np.nan_to_num(curves / curves[:, zero, None], nan=1)
        typical = np.median(relative, axis=0)
        usual = int(typical.argmin())
        clear = min(1 - (1 - _CLEAR_IN_ONE) / len(curves) ** 0.5, 0.92)
        # One episode may fit a wrong shift by chance; most of several rarely fit the same one.
        if len(curves) < 2 or typical[usual] > clear or usual in (0, 2 * zero):
            usual = zero
        unusual = {}
        for episode, curve in self._residuals.items():
            best = int(np.nanargmin(curve))
            if (
                min(abs(best - usual), abs(best - zero)) >= _LEAST_LAG
                and curve[best] < _CLEAR_IN_ONE * curve[usual]
            ):
                unusual[episode] = best - zero
        return usual - zero, unusual

    def findings(self, usual: int, unusual: dict[int, int]) -> Iterator[Finding]:
        if abs(usual) >= _LEAST_LAG:
            fault = _SMALL if 0 < usual <= _NORMAL_SECONDS * self.fps else _LARGE
            yield fault.of(self.camera).at((), self._describe(usual))
        for episode, lag in unusual.items():
            others = f", and by {usual} in most episodes" if abs(usual) >= _LEAST_LAG else ""
            yield _IN_EPISODE.of(self.camera).at(
                (episode,), self._describe(lag) + others, size=abs(lag - usual)
            )

    def _describe(self, lag: int) -> str:
        amount = f"{counted(abs(lag), 'frame')} ({abs(lag) / self.fps * 1e3:.0f} ms)"
        return f"the pictures {'lag' if lag > 0 else 'lead'} by about {amount}"

"""Video that leads or lags the joints.

How much the picture changes is, roughly, a sum of how much each visible joint moves. That sum is fitted
at every shift, and the shift that leaves the least unexplained is the lag.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from robolens.checks.deep.trace import SPANS, Trace
from robolens.display import counted
from robolens.findings import Fault, Finding
from robolens.video.isolation import alive

_REACH_SECONDS, _MOST_REACH = 0.7, 45
_TREND_SECONDS = 0.5
_POWER = 0.7  # change saturates once an edge has moved past its own width
_FRAMES_PER_JOINT, _LEAST_FRAMES = 4, 24
_MOST_JOINTS = 48
_LEAST_LAG = 2
_NORMAL_SECONDS = 0.12
_FITS = 0.6
_CLEAR_IN_ONE = 0.6  # of the misfit at the usual lag; more episodes make a smaller gain convincing

_ONE = Fault(
    "video_lag",
    "warning",
    "{feature} is out of step with the joints in {}",
    "Confirm it in the player, then shift the video by that many frames or drop the episode.",
)
_ALL = "{feature} is out of step with the joints throughout"
_LARGE = Fault(
    "video_lag",
    "warning",
    _ALL,
    "Confirm it in the player, then shift the video, unless the robot will see the same delay when it runs.",
)
_SMALL = Fault("video_lag", "note", _ALL, "Nothing, if the robot will see the same delay when it runs.")


def misfits(trace: Trace, joints: np.ndarray, fps: float) -> np.ndarray | None:
    """`[2 * reach + 1]`, the unexplained share of the change for each lag from `-reach` frames up.

    It is NaN for lags that the episode is too short for, and None where there is nothing to go by.
    """
    from scipy.optimize import nnls

    full = min(max(round(_REACH_SECONDS * fps), _LEAST_LAG + 1), _MOST_REACH)
    reach = min(full, (len(joints) - max(SPANS)) // 5)
    fitted = len(joints) - max(SPANS) - 2 * reach
    moving = np.flatnonzero(np.ptp(joints, axis=0))
    if fitted < _LEAST_FRAMES or not len(moving) or np.isnan(trace.changes[:, max(SPANS) :]).mean() > 0.1:
        return None
    joints = joints[:, moving[:_MOST_JOINTS]]
    joints = joints / np.abs(np.diff(joints, axis=0)).mean(axis=0)
    shares = []
    for span, change in zip(SPANS[1:], trace.changes[1:], strict=True):
        seen = _detail(np.nan_to_num(change[span:], nan=np.nanmedian(change)), fps)
        moved = _detail(np.abs(joints[span:] - joints[:-span]), fps)[reach:-reach]
        if fitted < _FRAMES_PER_JOINT * moved.shape[1]:
            moved = moved.sum(axis=1, keepdims=True)  # that many weights would fit any shift
        basis, triangle = np.linalg.qr(moved)
        for start in range(2 * reach + 1):
            alive()
            target = seen[start : start + len(moved)]
            if (total := target @ target) < 1e-6:
                return None
            within = basis.T @ target
            try:
                shares.append((total - within @ within + nnls(triangle, within)[1] ** 2) / total)
            except RuntimeError:  # it did not converge
                return None
    mean = np.reshape(shares, (len(SPANS) - 1, -1)).mean(axis=0).clip(1e-3)
    return np.pad(mean, full - reach, constant_values=np.nan)


def _detail(amounts: np.ndarray, fps: float) -> np.ndarray:
    """`[frames, ...]` without its slow trend, which any shift would fit, or its flicker."""
    from scipy.ndimage import gaussian_filter1d as blur

    softened = amounts.astype(np.float64) ** _POWER
    return blur(softened, 1, axis=0) - blur(softened, min(max(_TREND_SECONDS * fps, 3), 60), axis=0)


@dataclass
class LagJudge:
    """Gathers one camera's episodes: first comes the lag that they share, then those that differ."""

    camera: str
    fps: float
    _curves: dict[int, np.ndarray] = field(default_factory=dict)

    def add(self, episode: int, curve: np.ndarray | None) -> None:
        if curve is not None and np.nanmin(curve) < _FITS:
            self._curves[episode] = curve.astype(np.float32)

    def lags(self) -> tuple[int, dict[int, int]]:
        """The frames by which the pictures are usually late, and the same for the episodes that differ."""
        if not self._curves:
            return 0, {}
        curves = np.array(list(self._curves.values()))
        zero = curves.shape[1] // 2
        relative = np.nan_to_num(curves / curves[:, zero, None], nan=1)
        typical = np.median(relative, axis=0)
        usual = int(typical.argmin())
        clear = min(1 - (1 - _CLEAR_IN_ONE) / len(curves) ** 0.5, 0.92)
        # One episode may fit a wrong shift by chance; most of several rarely fit the same one.
        if len(curves) < 2 or typical[usual] > clear or usual in (0, 2 * zero):
            usual = zero
        odd = {}
        for episode, curve in self._curves.items():
            best = int(np.nanargmin(curve))
            if (
                min(abs(best - usual), abs(best - zero)) >= _LEAST_LAG
                and curve[best] < _CLEAR_IN_ONE * curve[usual]
            ):
                odd[episode] = best - zero
        return usual - zero, odd

    def cases(self, usual: int, odd: dict[int, int]) -> Iterator[Finding]:
        if abs(usual) >= _LEAST_LAG:
            fault = _SMALL if 0 < usual <= _NORMAL_SECONDS * self.fps else _LARGE
            yield fault.of(self.camera).at((), self._told(usual))
        for episode, lag in odd.items():
            others = f", and by {usual} in most episodes" if abs(usual) >= _LEAST_LAG else ""
            yield _ONE.of(self.camera).at((episode,), self._told(lag) + others, size=abs(lag - usual))

    def _told(self, lag: int) -> str:
        amount = f"{counted(abs(lag), 'frame')} ({abs(lag) / self.fps * 1e3:.0f} ms)"
        return f"the pictures {'lag' if lag > 0 else 'lead'} by about {amount}"

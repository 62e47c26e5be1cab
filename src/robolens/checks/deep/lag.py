"""Video that leads or lags the joints.

How much the picture changes is, roughly, a sum of how much each visible joint moves. That sum is fitted
at every shift in time, and the shift with the smallest residual is the lag.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from robolens.checks.deep.thumbnails import INTERVALS, Footage
from robolens.display import pluralize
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
_SMALL = Fault("video_lag", "note", _EVERYWHERE, "Nothing, if the robot has the same delay when it runs.")


def fit_lags(footage: Footage) -> np.ndarray | None:
    """`[2 * reach + 1]`, for each lag the share of the change that the joints do not explain.

    The lags count from `-reach` frames up, and those that the episode is too short for get NaN. The result
    is None if there is too little motion or too few pictures.
    """
    from scipy.optimize import nnls

    joints, fps = footage.joints, footage.fps
    full = min(max(round(_REACH_SECONDS * fps), _LEAST_LAG + 1), _MOST_REACH)
    reach = min(full, (len(joints) - max(INTERVALS)) // 5)
    fitted = len(joints) - max(INTERVALS) - 2 * reach
    moving = np.flatnonzero(np.ptp(joints, axis=0))
    is_lost = np.isnan(footage.changes[:, max(INTERVALS) :])
    if fitted < _FEWEST_FRAMES or not len(moving) or is_lost.mean() > 0.1:
        return None
    joints = joints[:, moving[:_MOST_JOINTS]]
    joints = joints / np.abs(np.diff(joints, axis=0)).mean(axis=0)
    shares = []
    for interval, change in zip(INTERVALS[1:], footage.changes[1:], strict=True):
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


def estimate_lags(residuals: Mapping[int, np.ndarray | None]) -> tuple[int, dict[int, int]]:
    """The frames by which a camera is usually late, and the episodes with another lag. See `fit_lags`."""
    fits = {id: each for id, each in residuals.items() if each is not None and np.nanmin(each) < _GOOD_FIT}
    if not fits:
        return 0, {}
    curves = np.array(list(fits.values()))
    zero = curves.shape[1] // 2
    typical = np.median(np.nan_to_num(curves / curves[:, zero, None], nan=1), axis=0)
    usual = int(typical.argmin())
    clear = min(1 - (1 - _CLEAR_IN_ONE) / len(curves) ** 0.5, 0.92)
    # One episode may fit a wrong shift by chance; most of several rarely fit the same one.
    if len(curves) < 2 or typical[usual] > clear or usual in (0, 2 * zero):
        usual = zero
    unusual = {}
    for episode, curve in fits.items():
        best = int(np.nanargmin(curve))
        is_far = min(abs(best - usual), abs(best - zero)) >= _LEAST_LAG
        if is_far and curve[best] < _CLEAR_IN_ONE * curve[usual]:
            unusual[episode] = best - zero
    return usual - zero, unusual


def check_lags(camera: str, usual: int, unusual: Mapping[int, int], fps: float) -> Iterator[Finding]:
    """The findings for what `estimate_lags` gives."""

    def describe(lag: int) -> str:
        amount = f"{pluralize(abs(lag), 'frame')} ({abs(lag) / fps * 1e3:.0f} ms)"
        return f"the pictures {'lag' if lag > 0 else 'lead'} by about {amount}"

    others = ""
    if abs(usual) >= _LEAST_LAG:
        others = f", and by {usual} in most episodes"
        yield (_SMALL if 0 < usual <= _NORMAL_SECONDS * fps else _LARGE).of(camera).at((), describe(usual))
    for episode, lag in unusual.items():
        yield _IN_EPISODE.of(camera).at([episode], describe(lag) + others, size=abs(lag - usual))

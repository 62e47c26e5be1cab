"""Each curve's range and noise, and which curves move or grasp, from a sample of episodes.

Nothing here compares one curve with another, so each joint may have units of its own.
"""

import numpy as np

from robolens.ranking.joints import Joints
from robolens.ranking.profile import Scales
from robolens.ranking.robust import median, quantiles

_POINTS = 64


def fit_scales(episodes: list[np.ndarray], joints: Joints) -> Scales:
    """Each episode is `[curves, frames]`, in the dataset's units."""
    points = np.array(
        [each[:, np.arange(_POINTS) * (each.shape[1] - 1) // (_POINTS - 1)] for each in episodes], float
    )
    lows, highs = quantiles(points, 0.015, 0.985, axis=2)  # one short of the extremes, which spikes own
    leap, bend, pace = np.stack(
        [_steps(each, used) for each, used in zip(episodes, highs - lows, strict=True)], axis=1
    )
    # A gripper is open or shut nearly all the time, though how far it shuts depends on what it holds.
    at_ends = np.abs(points - (lows + highs)[..., None] / 2) >= 0.42 * (highs - lows)[..., None]
    # Where a curve that is usually smooth leaps, its ends say nothing about its range.
    torn = (leap > 0.5) & (median(leap) < 0.25)
    lows, highs = np.where(torn, median(lows), lows), np.where(torn, median(highs), highs)

    low, high = quantiles(lows, 0.1)[0], quantiles(highs, 0.9)[0]
    centre, span = (low + high) / 2, high - low
    varies = span > 1e-6 * np.abs(centre)
    used = varies & (quantiles(highs - lows, 0.8)[0] > 0.3 * span)
    length = int(median(np.array([each.shape[1] for each in episodes])))
    moving = _moving(varies, used, median(pace / (points.std(axis=2) + 1e-9 * span + 1e-300)), length, joints)
    gripper = joints.named_gripper | (moving & (median(at_ends.mean(axis=2)) > 0.9))
    for one, other in ((joints.followers, joints.leaders), (joints.leaders, joints.followers)):
        gripper[one] |= gripper[other]

    # A joint that few episodes use is measured by those few, and a constant by its neighbours.
    rare = np.max([np.ptp(each, axis=1) for each in episodes], axis=0)
    span = np.where(varies, span, np.where(rare > 1e-6 * np.abs(centre), rare, 0))
    for side in joints.sides.values():
        span[side] = np.where(span[side] > 0, span[side], span[side].max() or np.abs(centre[side]).max() or 1)
    noise = np.where(moving, *quantiles(bend, 0.5, 0.95)) / span  # a parked joint flickers only now and then
    arm = np.flatnonzero((moving & ~gripper)[joints.measured])
    tempo = _tempo([each[arm] / span[arm, None] for each in episodes], length)
    return Scales(centre, span, noise.astype(np.float32), moving, gripper, tempo)


def _steps(curves: np.ndarray, used: np.ndarray) -> np.ndarray:
    """`[3, curves]`: the largest step over the range `used`, the mean change of step, and the rms step."""
    steps, count = np.diff(curves), max(curves.shape[1] - 1, 1)
    bend = np.abs(np.diff(steps)).sum(axis=1) / count
    leap = np.abs(steps, out=steps).max(axis=1, initial=0) / used
    np.minimum(steps, np.where(used > 0, used, np.inf).astype(steps.dtype)[:, None], out=steps)
    return np.array([leap, bend, np.sqrt(np.einsum("cf,cf->c", steps, steps, dtype=float) / count)])


def _moving(
    varies: np.ndarray, used: np.ndarray, roughness: np.ndarray, length: int, joints: Joints
) -> np.ndarray:
    """A parked joint varies between episodes more than within them, only flickers, or is never commanded."""
    # An action with no state may be a delta or a torque, which is rough by nature.
    free = np.arange(len(varies)) >= joints.states
    free[joints.leaders] = False
    smooth = max(0.3, 15 / length)
    moving = used & (roughness < np.where(free, 1.2, np.where(joints.named_gripper, 2 * smooth, smooth)))
    moving[joints.followers] &= varies[joints.leaders]
    moving[joints.leaders] = np.where(
        varies[joints.followers], moving[joints.followers], moving[joints.leaders]
    )
    for side in joints.sides.values():
        moving[side] = moving[side] if moving[side].any() else varies[side]
    return moving


def _tempo(arms: list[np.ndarray], length: int) -> int:
    speeds = np.concatenate([np.abs(each[:, 3::3] - each[:, :-3:3]) / 3 for each in arms], axis=1)
    brisk = float(median(quantiles(speeds, 0.95, axis=1)[0])) if speeds.size else 0
    return max(8, min(round(0.5 / brisk) if brisk > 1e-6 else length, length // 8))

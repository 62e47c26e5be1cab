"""Each curve's range and noise, which curves move or are grippers, and how fast the robot moves.

No curve's values are compared with another's, so each joint may have its own units.
"""

from dataclasses import dataclass

import numpy as np

from robolens.ranking.curves import CurveLayout
from robolens.ranking.robust import median, quantile, quantiles

_POINTS = 64


@dataclass(frozen=True, eq=False)
class CurveScales:
    """The arrays are `[curves]`. `centre` and `range` are in the dataset's units, and `noise` is scaled.

    Attributes:
        moving: Whether the curve takes part in the motion. A parked arm or a constant does not.
        gripper: Whether it is a gripper, going by its name or by its values.
        rate: Whether it is a velocity, a delta or an effort. These are rough, and 0 at rest.
        move_time: The frames in which a fast joint crosses half its range: usually 0.5 to 1 s.
    """

    centre: np.ndarray
    range: np.ndarray
    noise: np.ndarray
    moving: np.ndarray
    gripper: np.ndarray
    rate: np.ndarray
    move_time: int

    @property
    def arm(self) -> np.ndarray:
        """`[curves]`, whether it moves and is not a gripper."""
        return self.moving & ~self.gripper

    @property
    def positions(self) -> np.ndarray:
        """`[curves]`, whether it moves and is not a rate."""
        return self.moving & ~self.rate

    @property
    def window(self) -> int:
        """The frames of the windows that curves are summed over."""
        return max(4, round(self.move_time / 4))


def fit_scales(episodes: list[np.ndarray], layout: CurveLayout) -> CurveScales:
    """Each episode is `[curves, frames]`, in the dataset's units."""
    points = np.array(
        [each[:, np.arange(_POINTS) * (each.shape[1] - 1) // (_POINTS - 1)] for each in episodes], float
    )
    lows, highs = quantiles(points, 0.015, 0.985, axis=2)  # not the extremes, which may be spikes
    max_step, acceleration, rms_step, resolution = np.stack(
        [_step_sizes(each, span) for each, span in zip(episodes, highs - lows, strict=True)], axis=1
    )
    # A gripper is open or closed nearly all the time, though how far it closes depends on what it holds.
    at_ends = np.abs(points - (lows + highs)[..., None] / 2) >= 0.42 * (highs - lows)[..., None]
    # Where a curve that is usually smooth jumps, its extremes say nothing about its range.
    jumps = (max_step > 0.5) & (median(max_step) < 0.25)
    lows, highs = np.where(jumps, median(lows), lows), np.where(jumps, median(highs), highs)

    low, high = quantile(lows, 0.1), quantile(highs, 0.9)
    centre, span = (low + high) / 2, high - low
    varies = span > 1e-6 * np.abs(centre)
    used = varies & (quantile(highs - lows, 0.8) > 0.3 * span)
    length = int(median(np.array([each.shape[1] for each in episodes])))
    roughness = median(rms_step / (points.std(axis=2) + 1e-9 * span + 1e-300))
    is_switch = median(at_ends.mean(axis=2)) > 0.9
    # A sensor that creeps through a few of its smallest steps is on a joint that stands still.
    creeps = (median(resolution) > 1 / 15) & ~is_switch & ~layout.has_gripper_name
    used[: layout.state_count] &= ~creeps[: layout.state_count]
    moving = _find_moving(varies, used, roughness, length, layout)
    rate = _find_rates(points, span * varies, is_switch, layout)
    # A command from a keyboard or a joystick is at its ends most of the time too.
    gripper = layout.has_gripper_name | (moving & ~rate & is_switch)
    gripper[layout.paired_states] |= gripper[layout.paired_actions]
    gripper[layout.paired_actions] |= gripper[layout.paired_states]
    gripper &= ~rate
    if layout.state_count:  # an action around 0 that no state follows is most likely a rate too
        rate |= _is_unpaired_action(layout) & (low < 0) & (high > 0) & ~gripper

    # A joint that few episodes use gets its range from those few, and a constant gets its side's largest.
    rare = np.max([np.ptp(each, axis=1) for each in episodes], axis=0)
    span = np.where(varies, span, np.where(rare > 1e-6 * np.abs(centre), rare, 0))
    for side in layout.sides.values():
        span[side] = np.where(span[side] > 0, span[side], span[side].max() or np.abs(centre[side]).max() or 1)
    # A parked joint's reading changes only now and then, so its noise comes from the noisiest episodes.
    noise = np.where(moving, *quantiles(acceleration, 0.5, 0.95)) / span
    arm = np.flatnonzero((moving & ~gripper)[layout.pose_curves])
    move_time = _move_time([each[arm] / span[arm, None] for each in episodes], length)
    return CurveScales(centre, span, noise.astype(np.float32), moving, gripper, rate, move_time)


def _step_sizes(curves: np.ndarray, span: np.ndarray) -> np.ndarray:
    """`[4, curves]`: the largest step as a share of `span`, the mean change of step, and the rms step.

    Last, the smallest step of a curve that stands exactly still most of the time, as a share of `span`.
    """
    steps, count = np.diff(curves), max(curves.shape[1] - 1, 1)
    acceleration = np.abs(np.diff(steps)).sum(axis=1) / count
    largest = np.abs(steps, out=steps).max(axis=1, initial=0) / span
    np.minimum(steps, np.where(span > 0, span, np.inf).astype(steps.dtype)[:, None], out=steps)
    rms = np.sqrt(np.einsum("cf,cf->c", steps, steps, dtype=float) / count)
    smallest = steps.min(axis=1, where=steps > 0, initial=np.inf) / span
    return np.array([largest, acceleration, rms, np.where(2 * (steps == 0).sum(axis=1) > count, smallest, 0)])


def _find_rates(
    points: np.ndarray, span: np.ndarray, is_switch: np.ndarray, layout: CurveLayout
) -> np.ndarray:
    """By their pair or their name, or because most curves of their side keep coming back to 0."""
    rate = layout.has_rate_name.copy()
    near_zero = median((np.abs(points) < 0.1 * span[:, None]).mean(axis=2)) > 0.4
    has_both_signs = (points.min(axis=(0, 2)) < 0) & (points.max(axis=(0, 2)) > 0)
    for side in layout.sides.values():
        if (near_zero & has_both_signs)[side].sum() > max(0.6 * np.count_nonzero(span[side]), 2):
            rate[side] |= ~is_switch[side]
    rate[layout.paired_states], rate[layout.paired_actions] = False, layout.is_rate_pair
    return rate


def _is_unpaired_action(layout: CurveLayout) -> np.ndarray:
    unpaired = np.arange(layout.width) >= layout.state_count
    unpaired[layout.paired_actions] = False
    return unpaired


def _find_moving(
    varies: np.ndarray, used: np.ndarray, roughness: np.ndarray, length: int, layout: CurveLayout
) -> np.ndarray:
    """A joint is parked if it varies more between episodes than within them, is noise, or has no command."""
    states, actions = layout.paired_states, layout.paired_actions
    # An action with no state may be a delta or a torque, which is rough by nature.
    unpaired = _is_unpaired_action(layout)
    smooth = max(0.3, 15 / length)
    limit = np.where(unpaired, 1.2, np.where(layout.has_gripper_name, 2 * smooth, smooth))
    moving = used & (roughness < limit)
    moving[states] &= varies[actions] | ~varies[layout.state_count :].any()
    moving[actions] = np.where(varies[states], moving[states], moving[actions])
    for side in layout.sides.values():
        moving[side] = moving[side] if moving[side].any() else varies[side]
    return moving


def _move_time(arms: list[np.ndarray], length: int) -> int:
    speeds = np.concatenate([np.abs(each[:, 3::3] - each[:, :-3:3]) / 3 for each in arms], axis=1)
    fast = float(median(quantile(speeds, 0.95, axis=1))) if speeds.size else 0
    return max(8, min(round(0.5 / fast) if fast > 1e-6 else length, length // 8))

"""What is normal for a dataset. It takes the place of units and of the frame rate in every signal."""

from dataclasses import dataclass, replace

import numpy as np

from robolens.ranking.columns import Columns
from robolens.ranking.joints import Joints


@dataclass(frozen=True, eq=False)
class Rotations:
    """Curves whose numbers can leap while the robot does not.

    Attributes:
        angles: For each curve that wraps: its position, a full turn, and its usual value.
        quaternions: For each: the position of its first curve, and its usual direction `[4]`.
    """

    angles: tuple[tuple[int, float, float], ...] = ()
    quaternions: tuple[tuple[int, np.ndarray], ...] = ()


@dataclass(frozen=True, eq=False)
class Scales:
    """Each `[curves]`. Signals see `(value - centre) / range`, and `noise` is in those terms.

    Attributes:
        moving: Whether it takes part in the motion, as a parked arm or a constant doesn't.
        gripper: Whether it switches or grasps, by its name or by its values.
        tempo: The frames in which a brisk joint crosses half its range: a second or a little less.
    """

    centre: np.ndarray
    range: np.ndarray
    noise: np.ndarray
    moving: np.ndarray
    gripper: np.ndarray
    tempo: int

    @property
    def beat(self) -> int:
        """The frames of the stretches that curves are summed over."""
        return max(4, round(self.tempo / 4))


@dataclass(frozen=True, eq=False)
class Following:
    """How each state follows its action: `clip(gain * action[frame - lag] + shift, low, high)`.

    Each is `[pairs]`. `fit` is the correlation of their speeds, and 0 for a pair that doesn't move.
    """

    lag: np.ndarray
    gain: np.ndarray
    shift: np.ndarray
    low: np.ndarray
    high: np.ndarray
    fit: np.ndarray

    @property
    def usual_lag(self) -> int | None:
        """The lag of the middle pair among those that move."""
        lags = np.sort(self.lag[self.fit > 0] if self.fit.any() else self.lag)
        return int(lags[len(lags) // 2]) if len(lags) else None


@dataclass(frozen=True, eq=False)
class Profile:
    joints: Joints
    fps: float
    rotations: Rotations
    scales: Scales
    following: Following

    def subset(self, curves: np.ndarray, pairs: slice = slice(0)) -> "Profile":
        """The profile of just those curves. With `pairs`, they must be those pairs' states, then actions."""
        following = Following(**{name: values[pairs] for name, values in vars(self.following).items()})
        by_curve = {name: values[curves] for name, values in vars(self.scales).items() if name != "tempo"}
        columns, paired = self.joints.columns, np.arange(len(following.lag))
        joints = Joints(
            Columns(tuple(columns.places[at] for at in curves), tuple(columns.labels[at] for at in curves)),
            int((curves < self.joints.states).sum()),
            paired,
            paired + len(paired),
            self.joints.named_gripper[curves],
        )
        return Profile(joints, self.fps, Rotations(), replace(self.scales, **by_curve), following)

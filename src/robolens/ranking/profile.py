"""What is normal for a dataset. It takes the place of units and of the frame rate in every signal."""

from dataclasses import dataclass

import numpy as np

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

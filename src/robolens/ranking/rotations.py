"""Finding angles that wrap and quaternions that flip sign, and making them continuous."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robolens.ranking.robust import median, quantile


@dataclass(frozen=True, eq=False)
class RotationCurves:
    """Curves whose values can jump while the robot moves smoothly.

    Attributes:
        angles: For each angle that wraps: its curve, a full turn, and its typical first value.
        quaternions: For each quaternion: its first curve, and its typical first value `[4]`.
    """

    angles: tuple[tuple[int, float, float], ...] = ()
    quaternions: tuple[tuple[int, np.ndarray], ...] = ()

    def make_continuous(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Remove wraps and sign flips from `[episodes, curves, frames]`, in place.

        Returns:
            The steps at which they were: `[episodes, angles, frames - 1]`, and likewise for quaternions.
        """
        wraps = np.empty((len(values), len(self.angles), values.shape[2] - 1), bool)
        flips = np.empty((len(values), len(self.quaternions), values.shape[2] - 1), bool)
        for index, (curve, turn, start) in enumerate(self.angles):
            turns = np.round(np.diff(values[:, curve], prepend=start) / turn)
            values[:, curve] -= turn * np.cumsum(turns, axis=-1)
            wraps[:, index] = turns[:, 1:] != 0
        for index, (curve, direction) in enumerate(self.quaternions):
            quaternion = values[:, curve : curve + 4]
            before, after = quaternion[..., :-1], quaternion[..., 1:]
            flips[:, index] = (before * after).sum(axis=1) < -0.35 * (before**2 + after**2).sum(axis=1)
            after *= np.where(np.cumsum(flips[:, index], axis=-1) % 2, -1, 1)[:, None]
            quaternion *= np.where(quaternion[..., 0] @ direction < 0, -1, 1)[:, None, None]
        return wraps, flips


def find_rotations(episodes: Sequence[np.ndarray]) -> RotationCurves:
    """Recognise rotations by their values, in any units. Each episode is `[curves, frames]`."""
    low, high = (np.array([end(each, axis=1) for each in episodes]) for end in (np.min, np.max))
    max_step = np.array([np.abs(np.diff(each)).max(axis=1, initial=0) for each in episodes])
    quaternions = _find_quaternions(episodes)
    taken = {first + offset for first, _ in quaternions for offset in range(4)}
    angles = []
    for curve in np.flatnonzero((max_step > 0.9 * (high - low)).any(axis=0)).tolist():
        end_to_end = max_step[:, curve] > 0.9 * (high[:, curve].max() - low[:, curve].min())
        is_candidate = curve not in taken and end_to_end.sum() >= 2
        if is_candidate and (angle := _fit_angle([each[curve] for each in episodes])):
            angles.append((curve, *angle))
    return RotationCurves(tuple(angles), quaternions)


def _find_quaternions(episodes: Sequence[np.ndarray]) -> tuple[tuple[int, np.ndarray], ...]:
    """Four consecutive curves that vary continuously while their norm stays constant."""
    squares = np.hstack([each[:, :: max(1, each.shape[1] // 16)] for each in episodes]).astype(float) ** 2
    if len(squares) < 4:
        return ()
    norm_variation = _variation(squares[:-3] + squares[1:-2] + squares[2:-1] + squares[3:])
    is_continuous = (np.diff(np.sort(squares)) > 0).mean(axis=1) > 0.2 if squares.shape[1] > 1 else False
    own_variation = np.sort(sliding_window_view(_variation(squares) * is_continuous, 4))[:, -2]
    misfit = np.where(own_variation > 0, norm_variation / own_variation, np.inf)
    found: list[tuple[int, np.ndarray]] = []
    for first in np.argsort(misfit, kind="stable")[: np.count_nonzero(misfit < 0.01)].tolist():
        if all(abs(first - other) >= 4 for other, _ in found):
            starts = np.array([each[first : first + 4, 0] for each in episodes], float)
            axis = np.linalg.eigh(starts.T @ starts)[1][:, -1]
            found.append((first, axis if median(starts @ axis) >= 0 else -axis))
    return tuple(found)


def _variation(curves: np.ndarray) -> np.ndarray:
    """`[curves]`, the upper quartile of each curve's distance from its median."""
    return quantile(np.abs(curves - median(curves, axis=1)[:, None]), 0.75, axis=1)


def _fit_angle(curves: list[np.ndarray]) -> tuple[float, float] | None:
    """A full turn and the typical first value, if the curve jumps from end to end and is otherwise smooth."""
    pooled = np.concatenate(curves).astype(float)
    low, high = pooled.min(), pooled.max()
    steps = np.abs(np.concatenate([np.diff(each) for each in curves])) / (high - low)
    has_angle_range = min(abs(low + high), abs(low)) < 0.02 * (high - low)  # centred on 0, or starts at 0
    # A gripper jumps from end to end too, but always to the same values.
    targets = np.concatenate([each[1:] for each in curves])[steps > 0.85]
    keeps_moving = (steps > 0).mean() > 0.3 and 2 * len(set(targets.tolist())) > min(len(targets), 8)
    is_smooth = np.mean((steps > 0.15) & (steps < 0.85)) < 0.1 * np.mean(steps > 0.85)
    if not (has_angle_range and keeps_moving and is_smooth):
        return None
    turn = 2 * max(-low, high) if abs(low + high) < abs(low) else high
    starts = np.array([each[0] for each in curves], float)
    return turn, float(np.angle(np.exp(2j * np.pi * starts / turn).mean()) * turn / (2 * np.pi))

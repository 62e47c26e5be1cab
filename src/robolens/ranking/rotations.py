"""Finding angles that wrap and quaternions that flip, and making them continuous again."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robolens.ranking.profile import Rotations
from robolens.ranking.robust import median, quantiles


def find_rotations(episodes: Sequence[np.ndarray]) -> Rotations:
    """Tell them by their values, in any units. Each episode is `[curves, frames]`."""
    low, high = (np.array([end(each, axis=1) for each in episodes]) for end in (np.min, np.max))
    leaps = np.array([np.abs(np.diff(each)).max(axis=1, initial=0) for each in episodes])
    quaternions = _quaternions(episodes)
    taken = {first + at for first, _ in quaternions for at in range(4)}
    angles = []
    for curve in np.flatnonzero((leaps > 0.9 * (high - low)).any(axis=0)).tolist():
        leaping = leaps[:, curve] > 0.9 * (high[:, curve].max() - low[:, curve].min())
        if (
            curve not in taken
            and leaping.sum() >= 2
            and (angle := _angle([each[curve] for each in episodes]))
        ):
            angles.append((curve, *angle))
    return Rotations(tuple(angles), quaternions)


def unwrap(values: np.ndarray, turn: float, usual: float) -> np.ndarray:
    """Make `[..., frames]` continuous in place, starting near `usual`. Returns where it wrapped."""
    turns = np.round(np.diff(values, prepend=usual) / turn)
    values -= turn * np.cumsum(turns, axis=-1)
    return turns[..., 1:] != 0


def unflip(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Give `[..., 4, frames]` one sign in place, that of `usual`. Returns where the sign changed."""
    before, after = values[..., :-1], values[..., 1:]
    flips = (before * after).sum(axis=-2) < -0.35 * (before**2 + after**2).sum(axis=-2)
    after *= np.where(np.cumsum(flips, axis=-1) % 2, -1, 1)[..., None, :]
    values *= np.where(values[..., 0] @ usual < 0, -1, 1)[..., None, None]
    return flips


def _quaternions(episodes: Sequence[np.ndarray]) -> tuple[tuple[int, np.ndarray], ...]:
    """Four neighbours that vary smoothly, and make up for each other so that their length doesn't."""
    squares = np.hstack([each[:, :: max(1, each.shape[1] // 16)] for each in episodes]).astype(float) ** 2
    if len(squares) < 4:
        return ()
    wobble = _wobble(squares[:-3] + squares[1:-2] + squares[2:-1] + squares[3:])
    graded = (np.diff(np.sort(squares)) > 0).mean(axis=1) > 0.2 if squares.shape[1] > 1 else False
    varies = np.sort(sliding_window_view(_wobble(squares) * graded, 4))[:, -2]
    misfit = np.where(varies > 0, wobble / varies, np.inf)
    found: list[tuple[int, np.ndarray]] = []
    for first in np.argsort(misfit, kind="stable")[: np.count_nonzero(misfit < 0.01)].tolist():
        if all(abs(first - other) >= 4 for other, _ in found):
            starts = np.array([each[first : first + 4, 0] for each in episodes], float)
            axis = np.linalg.eigh(starts.T @ starts)[1][:, -1]
            found.append((first, axis if median(starts @ axis) >= 0 else -axis))
    return tuple(found)


def _wobble(curves: np.ndarray) -> np.ndarray:
    return quantiles(np.abs(curves - median(curves, axis=1)[:, None]), 0.75, axis=1)[0]


def _angle(curves: list[np.ndarray]) -> tuple[float, float] | None:
    """A full turn and the usual value, if the curve leaps from end to end and is smooth on a circle."""
    pooled = np.concatenate(curves).astype(float)
    low, high = pooled.min(), pooled.max()
    steps = np.abs(np.concatenate([np.diff(each) for each in curves])) / (high - low)
    on_a_circle = min(abs(low + high), abs(low)) < 0.02 * (high - low)
    # A gripper leaps from end to end too, but always lands on the same values.
    landings = np.concatenate([each[1:] for each in curves])[steps > 0.85]
    keeps_moving = (steps > 0).mean() > 0.3 and 2 * len(set(landings.tolist())) > min(len(landings), 8)
    if not (
        on_a_circle
        and keeps_moving
        and np.mean((steps > 0.15) & (steps < 0.85)) < 0.1 * np.mean(steps > 0.85)
    ):
        return None
    turn = 2 * max(-low, high) if abs(low + high) < abs(low) else high
    starts = np.array([each[0] for each in curves], float)
    return turn, float(np.angle(np.exp(2j * np.pi * starts / turn).mean()) * turn / (2 * np.pi))

"""Telling joints that move from joints that only tremble."""

import numpy as np

_SMOOTHNESS = 6  # white noise spans about three of its mean second differences
_LEAST_STEPS = 4  # an encoder flickers by a count or two


def moving_joints(state: np.ndarray) -> np.ndarray:
    """`[frames, joints]` in float64, with those that don't really move set to 0."""
    with np.errstate(all="ignore"):
        joints = state.reshape(len(state), -1).astype(np.float64)
        if len(joints) < 3:
            return np.zeros_like(joints)
        known = np.abs(joints) < 1e100
        latest = np.maximum.accumulate(np.where(known, np.arange(len(joints))[:, None], 0))
        joints = np.take_along_axis(joints, np.maximum(latest, known.argmax(axis=0)), axis=0)
        span, steps = np.ptp(joints, axis=0), np.abs(np.diff(joints, axis=0))
        smooth = span > _SMOOTHNESS * np.abs(np.diff(joints, 2, axis=0)).mean(axis=0)
        fine = span >= _LEAST_STEPS * np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.where(smooth & fine & known.any(axis=0), joints, 0)

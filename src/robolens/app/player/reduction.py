"""Curves cut down to what a screen can show, with every spike kept."""

from collections.abc import Sequence

import numpy as np

_MOST_POINTS = 3_000
_LEAST_POINTS = 256
_MOST_VALUES = 1_000_000  # keeps a message well inside what a websocket takes


def most_points(curves: int) -> int:
    """How many points each of so many curves may have in one message."""
    return max(_LEAST_POINTS, min(_MOST_POINTS, _MOST_VALUES // max(curves, 1)))


def reduced(curves: Sequence[np.ndarray], first: int, last: int) -> tuple[int, np.ndarray]:
    """A step in frames, and float32 `[curves, points]` for the frames from `first` to `last`.

    With a step of 1 the points are the values. Otherwise each step gives two: its lowest and its
    highest. What isn't finite, or lies past a curve's end, is NaN.
    """
    frames, most = last - first + 1, most_points(len(curves))
    step = 1 if frames <= most else -(-frames // (most // 2))
    starts = np.arange(0, frames, step)
    points = np.empty((len(curves), len(starts), 1 if step == 1 else 2), np.float32)
    for row, curve in zip(points, curves, strict=True):
        values = np.full(frames, np.nan, np.float32)
        part = curve[first : last + 1]
        with np.errstate(over="ignore"):
            values[: len(part)] = part
        values[np.isinf(values)] = np.nan
        row[:, 0], row[:, -1] = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    return step, points.reshape(len(curves), points.shape[1] * points.shape[2])

"""A gripper's strokes. A stroke is one opening or one closing."""

from typing import NamedTuple

import numpy as np

from robolens.ranking.curve_math import as_slice
from robolens.ranking.scales import CurveScales


class Strokes(NamedTuple):
    """`[strokes]` each, by episode, then gripper, then time.

    Attributes:
        owner: The index in `[episodes, grippers]`, flattened.
        frame: The frame at which it has crossed the middle of its range.
    """

    owner: np.ndarray
    frame: np.ndarray

    @classmethod
    def find(cls, values: np.ndarray, low: np.ndarray, high: np.ndarray, scales: CurveScales) -> "Strokes":
        """In scaled `[episodes, curves, frames]`, with the `[episodes, curves]` extremes of each."""
        grippers = np.flatnonzero(scales.gripper)
        values, low, high = values[:, as_slice(grippers)], low[:, grippers, None], high[:, grippers, None]
        # A stroke crosses the middle quarter of the episode's range. No encoder step falls on 0.1273 of it.
        middle = (low + high) / 2
        margin = np.maximum(0.1273 * (high - low), np.where(scales.moving, 0.12, 1.5)[grippers, None])
        side = (values > middle + margin).view(np.int8) - (values < middle - margin).view(np.int8)
        flat, frames = side.reshape(-1), side.shape[2]
        changes = flat != np.roll(flat, 1)
        changes[::frames] = True  # each curve's first frame
        entries = np.flatnonzero((flat != 0) & changes)
        owner = entries // frames
        strokes = entries[1:][(flat[entries[1:]] != flat[entries[:-1]]) & (owner[1:] == owner[:-1])]
        return cls(*np.divmod(strokes, frames))

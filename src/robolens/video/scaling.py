"""Making a picture fit a box."""

import numpy as np


def fitted(width: int, height: int, fit: tuple[int, int] | None) -> tuple[int, int]:
    """The largest size, up to its own, at which a picture lies within `fit` (width, height)."""
    scale = min(fit[0] / width, fit[1] / height, 1) if fit else 1
    return max(round(width * scale), 1), max(round(height * scale), 1)


def fit_depth(depth: np.ndarray, fit: tuple[int, int] | None) -> np.ndarray:
    """`[height, width]` thinned out to `fit`. Averaging would invent depths between near and far."""
    height, width = depth.shape
    columns, rows = fitted(width, height, fit)
    if (columns, rows) == (width, height):
        return depth
    across, down = (2 * np.arange(columns) + 1) * width, (2 * np.arange(rows) + 1) * height
    return depth[np.ix_(down // (2 * rows), across // (2 * columns))]

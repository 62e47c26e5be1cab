"""Scaling pictures, and measuring how two of them differ."""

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


def resized(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A uint8 RGB picture at `size` (width, height). Each new pixel is the mean of those that it covers."""
    from PIL import Image

    if picture.shape[1::-1] == size:
        return picture
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BOX, reducing_gap=1))


def absolute_difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`abs(one - other)`, without the overflow of unsigned types."""
    return np.maximum(one, other) - np.minimum(one, other)


def squared_error(one: np.ndarray, other: np.ndarray) -> float:
    """The mean squared difference of two pictures of the same shape."""
    difference = np.subtract(one, other, dtype=np.float32).ravel()
    return float(np.einsum("i,i", difference, difference)) / len(difference)

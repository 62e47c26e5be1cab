"""Which of two raw pictures a converted one was made from.

A mean difference drowns a moving hand, or a few coloured things, in a still grey room. So pictures
are shrunk, which averages away sensor and codec noise, and judged only where the two candidates differ.
"""

import numpy as np

MOST_MEAN_DIFFERENCE = 10
FAINT = 10  # levels of 255: the least difference that is told from noise
_WIDEST = 192
_ENOUGH = 12  # values
_CLEARLY = 0.35  # the ratio of squared errors


def mean_difference(one: np.ndarray, other: np.ndarray) -> float:
    """The mean absolute difference of two pictures of one shape."""
    return float(difference(one, other).mean(dtype=np.float64))


def difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The absolute difference of each value, which unsigned types take without wrapping."""
    return np.maximum(one, other) - np.minimum(one, other)


def small_size(picture: np.ndarray) -> tuple[int, int]:
    """The (width, height) to judge it at: less by a power of two, at which JPEG decodes fastest."""
    height, width = picture.shape[:2]
    factor = 2
    while width > factor * _WIDEST:
        factor *= 2
    return max(1, width // factor), max(1, height // factor)


def shrunk(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An RGB picture as int16 `[height, width, 3]` at `size` (width, height)."""
    from PIL import Image

    if picture.shape[1::-1] != size:
        picture = np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BOX, reducing_gap=1))
    return picture.astype(np.int16)


def stands_out(got: np.ndarray, raw: np.ndarray, levels: int = FAINT // 2) -> bool:
    """Whether enough values differ by more than `levels`. If not, no other candidate can be nearer."""
    return int(np.count_nonzero(np.abs(got - raw) > levels)) >= _ENOUGH


def error_ratio(got: np.ndarray, expected: np.ndarray, other: np.ndarray, levels: int = FAINT) -> float:
    """The error of `got` from `other` over that from `expected`, where those differ; 1 if they don't."""
    where = np.flatnonzero(np.abs(expected - other) > levels)
    if len(where) < _ENOUGH:
        return 1.0
    values = got.take(where).astype(np.float32)
    from_other, from_expected = (
        float(np.square(values - each.take(where)).mean()) for each in (other, expected)
    )
    return (from_other + 1) / (from_expected + 1)


def vote(got: np.ndarray, expected: np.ndarray, other: np.ndarray, levels: int = FAINT) -> int:
    """1 where `got` clearly shows `other`, -1 where it clearly shows `expected`, else 0."""
    ratio = error_ratio(got, expected, other, levels)
    return (ratio < _CLEARLY) - (ratio > 1 / _CLEARLY)


def squared_error(got: np.ndarray, raw: np.ndarray) -> float:
    return float(np.square(got - raw, dtype=np.float32).mean())

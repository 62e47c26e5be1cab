"""The converted and the source pictures of one camera, and the measures by which they are compared.

A mean difference cannot see a moving hand or a few coloured objects in a still, grey room. So the
pictures are shrunk to thumbnails, which averages out sensor and codec noise. To decide between two
candidate source pictures, only the values in which the candidates differ are used.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from robolens.errors import MissingPictureError
from robolens.video.pictures import Pictures

NOISE_LEVELS = 10  # of 255: a smaller difference between thumbnails may be noise
_MAX_THUMBNAIL_WIDTH = 192
_MAX_CACHED = 128
_MIN_VALUES = 12  # fewer differing values decide nothing
_CLEAR_RATIO = 0.35  # of squared errors


@dataclass(frozen=True)
class FrameComparison:
    """One frame at full size. `mean_difference` is in levels of 255, and None if the shapes differ."""

    converted_shape: tuple[int, ...]
    source_shape: tuple[int, ...]
    mean_difference: float | None


@dataclass
class CameraPair:
    """One camera of one episode on both sides. Each picture is decoded once, and its thumbnail is cached.

    Attributes:
        frames: The number of frames that both sides have.
        comparisons: The frames that have been loaded, and have a picture on both sides.
        converted_failures, source_failures: Why a frame's picture could not be decoded.
        size: The (width, height) of the thumbnails.
        thumbnails: The converted side of the loaded frames, each int16 `[height, width, 3]`.
    """

    converted: Pictures
    source: Pictures
    frames: int
    source_frames: int
    comparisons: dict[int, FrameComparison] = field(default_factory=dict)
    converted_failures: dict[int, str] = field(default_factory=dict)
    source_failures: dict[int, str] = field(default_factory=dict)
    size: tuple[int, int] | None = None
    thumbnails: dict[int, np.ndarray] = field(default_factory=dict)
    _source_thumbnails: dict[tuple[int, tuple[int, int]], np.ndarray] = field(default_factory=dict)

    def load(self, frames: Iterable[int], keep_thumbnails: bool = True) -> list[int]:
        """Decode and compare those frames. Returns, in rising order, the ones that are in `thumbnails`."""
        wanted = sorted({frame for frame in frames if 0 <= frame < self.frames})
        for frame in wanted:
            if frame not in self.thumbnails and frame not in self.converted_failures:
                self._load(frame, keep_thumbnails)
        return [frame for frame in wanted if frame in self.thumbnails]

    def source_thumbnail(self, frame: int, size: tuple[int, int] | None = None) -> np.ndarray | None:
        """The source's picture at `size`, by default that of `thumbnails`. None if it has no RGB picture."""
        size = size or self.size
        if size is None or not 0 <= frame < self.source_frames or frame in self.source_failures:
            return None
        if (frame, size) not in self._source_thumbnails:
            try:
                picture = self.source.picture(frame, size if size == self.size else None)
            except MissingPictureError as error:
                self.source_failures[frame] = str(error)
                return None
            if picture.ndim != 3:
                return None
            self._cache_source(frame, size, picture)
        return self._source_thumbnails[frame, size]

    def _load(self, frame: int, keep_thumbnails: bool) -> None:
        pictures = []
        for side, failures in [
            (self.converted, self.converted_failures),
            (self.source, self.source_failures),
        ]:
            try:
                pictures.append(side.picture(frame))
            except MissingPictureError as error:
                failures[frame] = str(error)
        if len(pictures) < 2:
            return
        converted, source = pictures
        mean = None
        if converted.shape == source.shape:
            mean = float(absolute_difference(converted, source).mean(dtype=np.float64))
        self.comparisons[frame] = FrameComparison(converted.shape, source.shape, mean)
        if keep_thumbnails and converted.ndim == source.ndim == 3:
            self.size = self.size or _thumbnail_size(converted)
            self.thumbnails[frame] = _thumbnail(converted, self.size)
            self._cache_source(frame, self.size, source)

    def _cache_source(self, frame: int, size: tuple[int, int], picture: np.ndarray) -> None:
        if len(self._source_thumbnails) >= _MAX_CACHED:
            del self._source_thumbnails[next(iter(self._source_thumbnails))]
        self._source_thumbnails[frame, size] = _thumbnail(picture, size)


def absolute_difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`abs(one - other)`, without the overflow of unsigned types."""
    return np.maximum(one, other) - np.minimum(one, other)


def squared_error(one: np.ndarray, other: np.ndarray) -> float:
    """The mean squared difference of two thumbnails."""
    return float(np.square(one - other, dtype=np.float32).mean())


def differs(one: np.ndarray, other: np.ndarray, levels: int = NOISE_LEVELS // 2) -> bool:
    """Whether enough values of two thumbnails differ by more than `levels`."""
    return int(np.count_nonzero(np.abs(one - other) > levels)) >= _MIN_VALUES


def error_ratio(
    actual: np.ndarray, expected: np.ndarray, other: np.ndarray, levels: int = NOISE_LEVELS
) -> float:
    """The squared error of `actual` from `other`, divided by that from `expected`.

    Only the values count in which the two candidates differ by more than `levels`. Without any, it is 1.
    """
    where = np.flatnonzero(np.abs(expected - other) > levels)
    if len(where) < _MIN_VALUES:
        return 1.0
    values = actual.take(where).astype(np.float32)
    from_other, from_expected = (squared_error(values, each.take(where)) for each in (other, expected))
    return (from_other + 1) / (from_expected + 1)


def vote(actual: np.ndarray, expected: np.ndarray, other: np.ndarray, levels: int = NOISE_LEVELS) -> int:
    """1 if `actual` clearly shows `other`, -1 if it clearly shows `expected`, and otherwise 0."""
    ratio = error_ratio(actual, expected, other, levels)
    return (ratio < _CLEAR_RATIO) - (ratio > 1 / _CLEAR_RATIO)


def _thumbnail_size(picture: np.ndarray) -> tuple[int, int]:
    """(width, height), smaller by a power of two, because JPEG decodes fastest at those sizes."""
    height, width = picture.shape[:2]
    factor = 2
    while width > factor * _MAX_THUMBNAIL_WIDTH:
        factor *= 2
    return max(1, width // factor), max(1, height // factor)


def _thumbnail(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    from PIL import Image

    if picture.shape[1::-1] != size:
        picture = np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BOX, reducing_gap=1))
    return picture.astype(np.int16)

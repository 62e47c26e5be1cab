"""One camera of one episode, raw and converted, as small pictures that are each decoded once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from robolens.errors import MissingPictureError
from robolens.verification.likeness import mean_difference, shrunk, small_size
from robolens.video.pictures import Pictures

_MOST_KEPT = 128


@dataclass(frozen=True)
class Shot:
    """One frame on both sides. `mean` is their mean difference, or None where their shapes differ."""

    got_shape: tuple[int, ...]
    raw_shape: tuple[int, ...]
    mean: float | None


@dataclass
class Footage:
    """The first `frames` frames, which both sides have.

    Attributes:
        shots: The frames looked at so far that have a picture on both sides.
        lost, broken: Why a frame has no converted picture, and why it has no raw one.
    """

    converted: Pictures
    recorded: Pictures
    frames: int
    raw_frames: int
    shots: dict[int, Shot] = field(default_factory=dict)
    lost: dict[int, str] = field(default_factory=dict)
    broken: dict[int, str] = field(default_factory=dict)
    size: tuple[int, int] | None = None
    _got: dict[int, np.ndarray] = field(default_factory=dict)
    _raw: dict[tuple[int, tuple[int, int]], np.ndarray] = field(default_factory=dict)

    def look(self, frames: Iterable[int], keep: bool = True) -> list[int]:
        """Measure those frames. Returns, in order, the ones whose small pictures `got` now gives."""
        wanted = sorted({frame for frame in frames if 0 <= frame < self.frames})
        for frame in wanted:
            if frame not in self._got and frame not in self.lost:
                self._look(frame, keep)
        return [frame for frame in wanted if frame in self._got]

    def got(self, frame: int) -> np.ndarray:
        """The converted picture of a frame that was looked at."""
        return self._got[frame]

    def raw(self, frame: int, size: tuple[int, int] | None = None) -> np.ndarray | None:
        """The raw picture at `size`, by default that of the converted ones. None where there is none."""
        size = size or self.size
        if size is None or not 0 <= frame < self.raw_frames or frame in self.broken:
            return None
        if (frame, size) not in self._raw:
            try:
                picture = self.recorded.picture(frame, size if size == self.size else None)
            except MissingPictureError as error:
                self.broken[frame] = str(error)
                return None
            if picture.ndim != 3:
                return None
            self._keep_raw(frame, size, picture)
        return self._raw[frame, size]

    def _look(self, frame: int, keep: bool) -> None:
        pictures = []
        for source, reasons in [(self.converted, self.lost), (self.recorded, self.broken)]:
            try:
                pictures.append(source.picture(frame))
            except MissingPictureError as error:
                reasons[frame] = str(error)
        if len(pictures) < 2:
            return
        got, raw = pictures
        mean = mean_difference(got, raw) if got.shape == raw.shape else None
        self.shots[frame] = Shot(got.shape, raw.shape, mean)
        if keep and got.ndim == raw.ndim == 3:
            self.size = self.size or small_size(got)
            self._got[frame] = shrunk(got, self.size)
            self._keep_raw(frame, self.size, raw)

    def _keep_raw(self, frame: int, size: tuple[int, int], picture: np.ndarray) -> None:
        if len(self._raw) >= _MOST_KEPT:
            del self._raw[next(iter(self._raw))]
        self._raw[frame, size] = shrunk(picture, size)

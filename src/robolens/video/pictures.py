"""`Pictures`: one camera's pictures of one episode, wherever they are stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from robolens.errors import MissingPictureError
from robolens.video.pixels import fitted, resized


class Pictures(ABC):
    """One camera's pictures for one episode. Safe to share between threads; close it after use."""

    @abstractmethod
    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        """Exactly that frame: uint8 RGB `[height, width, 3]`, or depth `[height, width]` as stored.

        With `fit` (width, height), a larger picture is scaled down to lie within it. Rising frames
        are the fastest order. Raises `MissingPictureError` rather than give any other picture.
        """

    @property
    def is_video(self) -> bool:
        """Whether they come from a video file. They can then be pickled, and decoded in another process."""
        return False

    def stored_count(self) -> int | None:
        """How many pictures there are, where they are in an array whose length may differ from the rows."""
        return None

    def close(self) -> None:  # noqa: B027 - most sources hold nothing open
        """Close its files and decoders."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@dataclass(frozen=True)
class NoPictures(Pictures):
    """Stands in where a camera has nothing for an episode, and says why."""

    reason: str

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        raise MissingPictureError(self.reason)


def require_frame(frame: int, count: int) -> None:
    """Raise `MissingPictureError` unless `frame` is one of `count`."""
    if not 0 <= frame < count:
        raise MissingPictureError(f"There is no frame {frame}: the last is {count - 1}.")


@dataclass(frozen=True)
class ArrayPictures(Pictures):
    """The pictures of `count` frames, from anything that can be indexed like `[frames, height, width, 3]`."""

    count: int
    stored: Any

    def stored_count(self) -> int | None:
        return len(self.stored) if isinstance(self.stored, Sized) else None

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        require_frame(frame, self.count)
        try:
            count = len(self.stored)
            picture = np.array(self.stored[frame]) if frame < count else None
        except Exception as error:  # the user's own code may load it
            raise MissingPictureError(
                f"The picture cannot be loaded ({type(error).__name__}: {error})."
            ) from None
        if picture is None:
            raise MissingPictureError(f"There are {count:,} pictures for {self.count:,} frames.")
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,):
            raise MissingPictureError(f"The picture is {picture.dtype} {list(picture.shape)}, not uint8 RGB.")
        return resized(picture, fitted(picture.shape[1], picture.shape[0], fit))


@dataclass(frozen=True)
class ChosenPictures(Pictures):
    """These `frames` of `source`, counted from 0."""

    source: Pictures
    frames: Sequence[int]

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        require_frame(frame, len(self.frames))
        return self.source.picture(self.frames[frame], fit)

    @property
    def is_video(self) -> bool:
        return self.source.is_video

    def close(self) -> None:
        self.source.close()


class HeldPicture(Pictures):
    """One `frame` of the pictures that `open` gives, whichever frame is asked for."""

    def __init__(self, open: Callable[[], Pictures], frame: int) -> None:
        self._source, self._frame = open(), frame

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        return self._source.picture(self._frame, fit)

    def close(self) -> None:
        self._source.close()


@dataclass(frozen=True)
class VideoWindow:
    """Where an episode's pictures lie: from `start` up to `stop` seconds, or to the file's end.

    `earliest` is the start of the first window that any episode has in that file.
    """

    path: Path
    start: float = 0.0
    stop: float | None = None
    earliest: float = field(default=0.0, compare=False)

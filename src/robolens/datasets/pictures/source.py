"""What every source of pictures offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from robolens.errors import MissingPictureError


class Pictures(ABC):
    """One camera's pictures for one episode. Safe to share between threads; close it after use."""

    @abstractmethod
    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        """Exactly that frame: uint8 RGB `[height, width, 3]`, or depth `[height, width]` as stored.

        With `fit` (width, height), a larger picture is scaled down to lie within it. Rising frames
        are the fastest order. Raises `MissingPictureError` rather than give any other picture.
        """

    def close(self) -> None:  # noqa: B027 - most sources hold nothing open
        """Let go of files and decoders."""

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


@dataclass(frozen=True)
class VideoWindow:
    """Where an episode's pictures lie: from `start` up to `stop` seconds, or to the file's end.

    `earliest` is the start of the first window that any episode has in that file.
    """

    path: Path
    start: float = 0.0
    stop: float | None = None
    earliest: float = field(default=0.0, compare=False)

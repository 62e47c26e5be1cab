"""`StoredEpisode`: where a recording keeps one episode, and how to read its arrays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from robolens import limits
from robolens.datasets.dataset import Episode
from robolens.errors import RobolensError
from robolens.files.reading import LFS_POINTER
from robolens.findings import Fault

if TYPE_CHECKING:
    from robolens.formats.recordings.pictures import ReadPicture

ReadArrays = Callable[[Any], Mapping[str, np.ndarray]]

COPY_AGAIN = "Copy or download it again. Until then, the other episodes are used."
DAMAGED_FILE = Fault("damaged_file", "error", "The file of {} cannot be read", COPY_AGAIN)
DAMAGED_EPISODE = Fault(
    "damaged_episode", "error", "The rows of {} cannot be read", "Copy the recording again, or mark it drop."
)


@dataclass(frozen=True)
class StoredEpisode(ABC):
    """It pickles, and holds no open file.

    Attributes:
        path: The file or folder that holds it, perhaps with other episodes.
    """

    episode: Episode
    path: Path

    @property
    def decodes_in_parallel(self) -> bool:
        """Whether threads gain by reading side by side. Many small calls only fight over Python's lock."""
        return False

    @classmethod
    @abstractmethod
    def reader(cls, episodes: Sequence[Self], names: Sequence[str]) -> AbstractContextManager[ReadArrays]:
        """Open the one `path` of `episodes`, for a function that gives each one's arrays, `[frames, ...]`.

        That is called for each of `episodes` in turn. Both may raise anything over a damaged file.
        """

    @abstractmethod
    def camera(self, name: str) -> AbstractContextManager[tuple[int, "ReadPicture"]]:
        """Open a camera: the number of its pictures, and the function that reads one."""

    def frame_tasks(self) -> Sequence[str]:
        """The text of each frame, for an episode with several tasks."""
        raise NotImplementedError


def require_size(name: str, shape: Sequence[int]) -> None:
    """Raise before an episode's array of this shape is read, if it is past the limit."""
    if math.prod(shape) > limits.EPISODE_VALUES:
        raise RobolensError(f"{name} has more values than the limit of {limits.EPISODE_VALUES:,}")


def cause_of(error: Exception) -> str:
    """A library's error in a few words, without a full stop."""
    text = (
        error.strerror if isinstance(error, OSError) and error.strerror else "".join(map(str, error.args[:1]))
    )
    return " ".join(text.split())[:160].rstrip(".") or type(error).__name__


def why_unreadable(path: Path, error: Exception) -> str:
    """The cause for a file that its library refuses, as in "x.bag is empty"."""
    if isinstance(error, BlockingIOError):
        return f"{path.name} is still being written"
    try:
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER))
    except IsADirectoryError:
        return f"{path.name} is damaged or cut short ({cause_of(error)})"
    except OSError as refusal:
        return f"{path.name} cannot be opened ({refusal.strerror})"
    if start == LFS_POINTER:
        return f"{path.name} is a Git LFS pointer, so run `git lfs pull`"
    return f"{path.name} is damaged or cut short ({cause_of(error)})" if start else f"{path.name} is empty"

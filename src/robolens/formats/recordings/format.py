"""The base class of formats whose reader is in an extra."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.errors import RobolensError
from robolens.formats.format import Format


class RecordingFormat(Format):
    """It detects its files without its library, so that a missing extra can be named.

    Attributes:
        extra: The extra that installs its `libraries`.
    """

    order, is_container = 110, True
    extra: str
    libraries: Sequence[str]

    @abstractmethod
    def read(self, path: Path, options: OpenOptions) -> Dataset:
        """The dataset at `path`. The libraries are installed."""

    def open(self, path: Path) -> Dataset:
        return self.open_with(path, OpenOptions())

    def open_with(self, path: Path, options: OpenOptions) -> Dataset:
        if missing := [name for name in self.libraries if not find_spec(name)]:
            raise RobolensError(
                f"{path} is in the format {self.label}, which needs {missing[0]}. "
                f'In the robolens folder, run: pip install ".[{self.extra}]"'
            )
        return self.read(path, options)


def entry_names(folder: Path, is_wanted: Callable[[str], object] = bool) -> list[str]:
    """The wanted names in a folder that are not hidden, with 9 before 10. None if it cannot be listed."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 - a Path for each is slow in a large folder
    except (OSError, ValueError):
        return []
    return sorted((name for name in names if name[0] != "." and is_wanted(name)), key=natural_order)


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `demo_9` before `demo_10`."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split("([0-9]{1,18})", name))]

"""The base class of formats."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from robolens.datasets.check import Check
from robolens.datasets.dataset import Dataset
from robolens.registry import Plugin, built_in, registered


class Format(Plugin):
    """A way to store a dataset. Its module is imported whenever a dataset opens, so it imports little.

    Attributes:
        versions: What its datasets have as `Dataset.format`, where that is not its name.
        checks: The checks that only its datasets need. They are not registered.
    """

    kind = "format"
    package = "robolens.formats"
    versions: Sequence[str] = ()
    checks: Sequence[type[Check]] = ()

    @abstractmethod
    def detect(self, path: Path) -> bool:
        """Whether the file or folder `path` is a dataset in this format. It must be quick."""

    @abstractmethod
    def open(self, path: Path) -> Dataset:
        """The dataset at a path that `detect` has accepted. Opening changes nothing."""


def format_of(dataset: Dataset) -> Format | None:
    """The format that opened `dataset`; None for one in memory and for a derived one."""
    formats = (each for among in (built_in, registered) for each in among(Format))
    return next((each for each in formats if dataset.format in (each.name, *each.versions)), None)

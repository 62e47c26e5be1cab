"""The base class of formats."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from robolens.datasets.check import Check
from robolens.datasets.dataset import Dataset
from robolens.registry import Plugin, built_in, registered


class Format(Plugin):
    """A way to store a dataset. Its module is imported whenever a dataset opens, so it imports little.

    Attributes:
        versions: What its datasets have as `Dataset.format`, where that is not its name.
        checks: The checks that only its datasets need. They are not registered.
        writes: The versions that `export` can write, each with a sentence on who reads it. The last one
            is the default.
    """

    kind = "format"
    package = "robolens.formats"
    versions: Sequence[str] = ()
    checks: Sequence[type[Check]] = ()
    writes: Mapping[str, str] = {}

    @abstractmethod
    def detect(self, path: Path) -> bool:
        """Whether the file or folder `path` is a dataset in this format. It must be quick."""

    @abstractmethod
    def open(self, path: Path) -> Dataset:
        """The dataset at a path that `detect` has accepted. Opening changes nothing."""

    def nearest_version(self, dataset: Dataset) -> str | None:
        """For a stored dataset in this format, the one of `writes` that is most like it."""
        return dataset.format if dataset.format in self.writes else None


def writable_formats() -> dict[str, str]:
    """The values that `export --format` takes, each with a sentence on who reads it."""
    return {version: readers for each in built_in(Format) for version, readers in each.writes.items()}


def default_output_format(dataset: Dataset) -> str:
    """The format of a copy of `dataset` unless another is asked for: its own, if that can be written."""
    stored = dataset.stored_datasets[0]
    own = format_of(stored)
    return (own and own.nearest_version(stored)) or list(writable_formats())[-1]


def format_of(dataset: Dataset) -> Format | None:
    """The format that opened `dataset`; None for one in memory and for a derived one."""
    formats = (each for among in (built_in, registered) for each in among(Format))
    return next((each for each in formats if dataset.format in (each.name, *each.versions)), None)

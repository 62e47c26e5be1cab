"""The base class of formats."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from robolens.datasets.check import Check
from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.formats.writer import CopySource, Writer
from robolens.registry import Plugin, built_in, registered


class Format(Plugin):
    """A way to store a dataset. Its module is imported whenever a dataset opens, so it imports little.

    A plug-in defines `detect` and `open`, and may set `expects` and `checks`. The rest is internal.

    Attributes:
        expects: What `detect` looks for, in a few words, for the message that a path is not a dataset.
        checks: The checks that only its datasets need. They are not registered.
        is_container: Whether its files may have a layout that only a plug-in reads. Those are asked first.
        versions: What its datasets have as `Dataset.format`, where that is not its name.
        file_pattern: A regular expression for the paths within a dataset that belong to it. robolens never
            writes an output at such a path.
        owns_folder: Whether any file of rows, video or pictures in a dataset's folder belongs to it too.
            False for a format whose files may lie in any folder, among others.
        folders: The folders of a dataset whose whole content is read. No output folder is made in them.
        inner_paths: Glob patterns for paths within a dataset that may be given in place of it.
        writes: The versions that `export` can write, oldest first, each with a sentence on who reads it.
    """

    kind = "format"
    package = "robolens.formats"
    expects: str = ""
    checks: Sequence[type[Check]] = ()
    is_container: bool = False
    versions: Sequence[str] = ()
    file_pattern: str = ".*"
    owns_folder: bool = True
    folders: Sequence[str] = ()
    inner_paths: Sequence[str] = ()
    writes: Mapping[str, str] = {}

    @abstractmethod
    def detect(self, path: Path) -> bool:
        """Whether the file or folder `path` is a dataset in this format. It must be quick."""

    @abstractmethod
    def open(self, path: Path) -> Dataset:
        """The dataset at a path that `detect` has accepted. Opening changes nothing."""

    def open_with(self, path: Path, options: OpenOptions) -> Dataset:
        """`open`, for a format that needs the user's options. It keeps those it uses in `open_options`."""
        return self.open(path)

    def writer(self, dataset: Dataset, sources: Sequence[CopySource], version: str) -> Writer:
        """What writes any dataset, usually a derived one, as `version`. A format with `writes` defines it."""
        raise NotImplementedError

    def delete_command(self, dataset: Dataset, episodes: Sequence[int]) -> list[str] | None:
        """The words of its own tool's command for a copy without `episodes`; None if it has no such tool."""
        return None


def writable_formats() -> dict[str, str]:
    """The values that `export --format` takes, each with a sentence on who reads it."""
    return {version: readers for each in built_in(Format) for version, readers in each.writes.items()}


def format_that_writes(version: str) -> Format:
    """The format of one of the `writable_formats`."""
    return next(each for each in built_in(Format) if version in each.writes)


def default_output_format(dataset: Dataset) -> str:
    """The version of a copy unless another is asked for: the nearest to its own, or else the newest."""
    stored = dataset.stored_datasets[0]
    if (own := format_of(stored)) and own.writes:
        return stored.format if stored.format in own.writes else next(iter(own.writes))
    return list(writable_formats())[-1]


def each_format() -> Iterator[Format]:
    """The formats in the order in which they are asked. Plug-ins load only if the iteration gets that far."""
    yield from (each for each in built_in(Format) if not each.is_container)
    yield from (each for each in registered(Format) if not each.is_built_in)
    yield from (each for each in built_in(Format) if each.is_container)


def format_of(dataset: Dataset) -> Format | None:
    """The format that opened `dataset`; None for one in memory and for a derived one."""
    return next((each for each in each_format() if dataset.format in (each.name, *each.versions)), None)

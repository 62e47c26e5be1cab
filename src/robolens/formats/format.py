"""The base class of formats."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from robolens.datasets.check import Check, PackOptions
from robolens.datasets.dataset import Dataset
from robolens.findings import Finding
from robolens.formats.writer import CopySource, Writer
from robolens.registry import Plugin, built_in, registered


class Format(Plugin):
    """A way to store a dataset. Its module is imported whenever a dataset opens, so it imports little.

    Attributes:
        versions: What its datasets have as `Dataset.format`, where that is not its name.
        expects: What `detect` looks for, in a few words, for the message that a path is not a dataset.
        file_pattern: A regular expression for the paths within a dataset that belong to it. robolens never
            writes an output at such a path. Files of rows, video and pictures always belong to it.
        folders: The folders of a dataset whose whole content is read. No output folder is made in them.
        inner_paths: Glob patterns for paths within a dataset that may be given in place of it.
        checks: The checks that only its datasets need. They are not registered.
        writes: The versions that `export` can write, each with a sentence on who reads it. The last one
            is the default.
    """

    kind = "format"
    package = "robolens.formats"
    versions: Sequence[str] = ()
    expects: str = ""
    file_pattern: str = ".*"
    folders: Sequence[str] = ()
    inner_paths: Sequence[str] = ()
    checks: Sequence[type[Check]] = ()
    writes: Mapping[str, str] = {}

    @abstractmethod
    def detect(self, path: Path) -> bool:
        """Whether the file or folder `path` is a dataset in this format. It must be quick."""

    @abstractmethod
    def open(self, path: Path) -> Dataset:
        """The dataset at a path that `detect` has accepted. Opening changes nothing."""

    @property
    def takes_fps(self) -> bool:
        """Whether it stores no frame rate, so that its datasets depend on `--fps`."""
        return type(self).open_with_fps is not Format.open_with_fps

    def open_with_fps(self, path: Path, fps: float) -> Dataset:
        """`open` with the frame rate that the user gave. Only a format that stores none uses it."""
        return self.open(path)

    def reopen(self, dataset: Dataset) -> Dataset | None:
        """One of its datasets as it is on disk now, if that takes more than opening its root again."""
        return None

    def open_repo(self, repo_id: str, revision: str | None, force_download: bool) -> Dataset | None:
        """The dataset with a repo id, downloaded if necessary; None if the format has no repos."""
        return None

    def download_folder(self) -> Path | None:
        """Where `open_repo` keeps its datasets."""
        return None

    def find_downloaded(self, repo_id: str) -> Path | None:
        """The folder of a repo that is on disk already. It must not use the network."""
        return None

    def writer(self, dataset: Dataset, sources: Sequence[CopySource], version: str) -> Writer:
        """What writes any dataset, usually a derived one, as `version`. A format with `writes` defines it."""
        raise NotImplementedError

    def describe_pack(self, dataset: Dataset, opened: int) -> str | None:
        """For a format of training packs: the pack's sizes in a line, with the number of `opened` samples."""
        return None

    def check_batches(
        self, datasets: Sequence[Dataset], options: PackOptions, sound: bool
    ) -> list[Finding] | None:
        """For a format of training packs: what prevents batches of all `datasets`. Else None.

        Batches are made only if the packs are `sound`, which means that their own checks found no error.
        """
        return None

    def delete_command(self, dataset: Dataset, episodes: Sequence[int]) -> list[str] | None:
        """The words of its own tool's command for a copy without `episodes`; None if it has no such tool."""
        return None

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


def each_format() -> Iterator[Format]:
    """robolens' own formats, and then the plug-ins, which are loaded only if the iteration gets that far."""
    yield from built_in(Format)
    yield from (each for each in registered(Format) if not each.is_built_in)


def format_of(dataset: Dataset) -> Format | None:
    """The format that opened `dataset`; None for one in memory and for a derived one."""
    return next((each for each in each_format() if dataset.format in (each.name, *each.versions)), None)

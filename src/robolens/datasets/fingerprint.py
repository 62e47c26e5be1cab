"""Telling whether a dataset's files have changed, from their names, sizes and times."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from robolens.errors import CancelledError, DatasetChangedError

if TYPE_CHECKING:
    from robolens.datasets.dataset import Dataset

VERDICTS_FILE = "review.jsonl"


@dataclass(frozen=True)
class Fingerprint:
    """The state of some files and folders at one moment.

    Attributes:
        stamps: For each path within `root`, a number that changes when it does; None if it is absent.
    """

    root: Path
    stamps: Mapping[str, int | None]

    @classmethod
    def take(cls, root: Path, paths: Iterable[str]) -> "Fingerprint":
        """The present state of `paths`. A folder stands for all that is in it."""
        folder = os.fspath(root)
        return cls(root, {path: _stamp(f"{folder}/{path}") for path in paths})

    def including(self, paths: Iterable[str]) -> "Fingerprint":
        """This fingerprint, with the present state of those `paths` that it lacks."""
        more = Fingerprint.take(self.root, (path for path in paths if path not in self.stamps))
        return Fingerprint(self.root, {**self.stamps, **more.stamps})

    def first_change(self, paths: Iterable[str]) -> str | None:
        """The first of `paths` that has changed, appeared or disappeared since; None if none has."""
        folder = os.fspath(self.root)
        return next((path for path in paths if _stamp(f"{folder}/{path}") != self.stamps.get(path)), None)

    def require_unchanged(self) -> None:
        """Raise `DatasetChangedError` if any of its paths has changed."""
        if path := self.first_change(self.stamps):
            raise DatasetChangedError.of(self.root, path)

    @cached_property
    def digest(self) -> str:
        """One text for the folder and all stamps, to use in the key of a cache."""
        return hashlib.sha256(ascii((str(self.root), sorted(self.stamps.items()))).encode()).hexdigest()


class ChangeGuard:
    """Raises `DatasetChangedError`, now and in `confirm`, unless the datasets' files are as they were opened.

    Args:
        every_file: Also hold the videos and the other files to their present state.
    """

    def __init__(self, *datasets: "Dataset", every_file: bool = False) -> None:
        self._stored = list(dict.fromkeys(each for dataset in datasets for each in dataset.stored_datasets))
        self._other_files: list[Fingerprint] = []
        self.confirm()
        if every_file:
            self._other_files = [Fingerprint.take(d.fingerprint.root, d.other_files()) for d in self._stored]

    def confirm(self) -> None:
        """Call it before a result is published."""
        for dataset in self._stored:
            dataset.require_unchanged()
        for fingerprint in self._other_files:
            fingerprint.require_unchanged()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """If the block fails and the files have changed, raise `DatasetChangedError`: that is the cause."""
        try:
            yield
        except (CancelledError, DatasetChangedError):
            raise
        except Exception:
            self.confirm()
            raise


@contextmanager
def unchanged(*datasets: "Dataset", every_file: bool = False) -> Iterator[None]:
    """A `ChangeGuard` around a block, which confirms at its end. Publish a result only after the block."""
    guard = ChangeGuard(*datasets, every_file=every_file)
    with guard.explaining_errors():
        yield
    guard.confirm()


def _stamp(path: str, parents: tuple[int, ...] = ()) -> int | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of 100,000 files costs a second
        if not stat.S_ISDIR(status.st_mode):
            # Tools that restore a file's modification time cannot restore its change time.
            return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        if status.st_ino and status.st_ino in parents:  # a link that leads in a circle
            return None
        # Hidden files are temporary or a tool's own. Verdicts are given while other work runs.
        names = sorted(n for n in os.listdir(path) if n[0] != "." and n != VERDICTS_FILE)  # noqa: PTH208
    except (OSError, ValueError):
        return None
    stamps = [(name, _stamp(f"{path}/{name}", (*parents, status.st_ino))) for name in names]
    return int.from_bytes(hashlib.sha256(ascii(stamps).encode()).digest()[:8])

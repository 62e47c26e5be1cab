"""Where a dataset's verdicts are kept, and which of them came with a download."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from robolens.datasets.dataset import META_FOLDER, Dataset, readable_metadata_folder
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.errors import RobolensError
from robolens.files import as_float, data_folder, is_inside, read_text
from robolens.formats.hub_snapshot import find_hub_snapshot
from robolens.verdicts.digests import content_digest
from robolens.verdicts.records import VerdictFile

_HUB_FOLDER = ".cache/huggingface"  # `huggingface_hub` describes there each file that it puts in a folder
_MOST_ENDS_TRIED = 64


@dataclass(frozen=True)
class VerdictLocation:
    """The files of one dataset's verdicts.

    Attributes:
        root: The dataset's folder or file, with links followed; None for a dataset in memory.
        shared: The `review.jsonl` in the dataset, or the file that the user named.
        private: The user's own file for this dataset or Hub repo. None if the user named a file.
        is_private_only: Whether nothing may be written into the dataset.
    """

    root: Path | None
    shared: Path | None
    private: Path | None
    is_private_only: bool = False

    @classmethod
    def of(cls, dataset: Dataset, named: Path | None = None) -> "VerdictLocation":
        """The files of a stored dataset, or only the file `named`."""
        root = dataset.root and Path(os.path.realpath(dataset.root))
        if named is not None:
            return cls(root, named, None)
        snapshot = find_hub_snapshot(root)
        if snapshot:  # all revisions of a repo share one file: the digests say which verdicts still hold
            name = "--".join([snapshot.repo_folder, *snapshot.subfolders])
        elif root:
            name = f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
        else:
            name = f"in-memory-{content_digest(dataset)}"
        private = data_folder() / "reviews" / f"{re.sub(r'[^A-Za-z0-9._-]', '_', name)[-120:]}.jsonl"
        # A dataset without a metadata folder may still hold a verdict file, which counts but is only read.
        folder = readable_metadata_folder(dataset)
        return cls(
            root, folder and folder / VERDICTS_FILE, private, bool(snapshot) or not dataset.metadata_folder
        )

    def files_to_write(self) -> list[Path]:
        """The files that get a change. It is saved once it is in the first."""
        private, shared = (list(filter(None, [each])) for each in (self.private, self.shared))
        if not private:
            return shared
        if self.is_private_only or not self.is_in_dataset or not _is_writable(shared[0]):
            return private
        # The next download into this folder may replace the shared file.
        return private + shared if self._download_folder else shared

    @property
    def is_in_dataset(self) -> bool:
        """Whether the shared file lies within the dataset, also when links are followed."""
        return bool(self.shared and self.root and is_inside(self.shared, self.root))

    @property
    def _download_folder(self) -> Path | None:
        folder = self.root and self.root / _HUB_FOLDER
        return folder if folder and os.path.isdir(folder) else None  # noqa: PTH112 - never raises

    def files_to_read(self) -> list[Path]:
        """`shared`, and all the user's private files: any may be about this dataset under another path."""
        shared = [self.shared] if self.shared else []
        if self.private is None:
            return shared
        try:
            return shared + sorted(path for path in self.private.parent.iterdir() if path.suffix == ".jsonl")
        except (FileNotFoundError, NotADirectoryError):
            return shared
        except OSError as error:
            raise RobolensError(
                f"{self.private.parent} may hold verdicts, but cannot be read: {error.strerror}. Check its "
                "permissions, or set ROBOLENS_DATA to another folder."
            ) from None

    def published_lines(self, file: VerdictFile) -> int | None:
        """How many of the first lines of the shared `file` came with a download; None for all of them."""
        if self.private is None:
            return 0
        if find_hub_snapshot(self.root):
            return None
        if not (folder := self._download_folder):
            return 0
        described = folder / "download" / META_FOLDER / f"{VERDICTS_FILE}.metadata"
        if os.path.isfile(described):  # noqa: PTH113 - never raises
            with suppress(RobolensError, OSError):
                return _downloaded_lines(file, read_text(described).split())
            return None
        # If other files are described and this one is not, it was made here.
        return 0 if any(folder.rglob("*.metadata")) else None


def _downloaded_lines(file: VerdictFile, description: Sequence[str]) -> int | None:
    """How many of the file's first lines have the downloaded file's hash; None if that is not found.

    `description` is the commit, the hash of the file as it came, and the time of the download.
    """
    if len(description) < 3:
        return None
    downloaded = (as_float(description[2]) or 0) - 1
    lines = file.path.read_bytes().splitlines(keepends=True)
    ends = [record.line - 1 for record in file.records if record.time.timestamp() >= downloaded]
    for end in ends[:_MOST_ENDS_TRIED]:
        start = b"".join(lines[:end])
        for data in (start, start.removesuffix(b"\n")):
            as_git = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False)
            if description[1] in (as_git.hexdigest(), hashlib.sha256(data).hexdigest()):
                return end
    return None


def _is_writable(file: Path) -> bool:
    # The mode is checked too, because an administrator may write to what is meant to be read-only.
    paths = [file.parent, file] if os.path.lexists(file) else [file.parent]
    return not file.is_symlink() and all(os.access(p, os.W_OK) and p.stat().st_mode & 0o222 for p in paths)

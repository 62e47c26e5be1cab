"""Where a dataset's verdicts are kept, and which of them came with a download."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.errors import RobolensError
from robolens.files import as_float, data_folder, is_inside, read_text
from robolens.verdicts.records import VerdictFile

_HUB_FOLDER = ".cache/huggingface"  # `huggingface_hub` describes there each file that it puts in a folder
_MOST_ENDS_TRIED = 64


@dataclass(frozen=True)
class VerdictLocation:
    """The files of one dataset's verdicts.

    Attributes:
        root: The dataset's folder, with links followed.
        shared: The dataset's `meta/review.jsonl`, or the file that the user named.
        private: The user's own file for this folder or Hub repo. None where the user named a file.
    """

    root: Path
    shared: Path
    private: Path | None

    @classmethod
    def of(cls, dataset: Dataset, named: Path | None = None) -> "Location":
        """The dataset's own files, or only the file `named`."""
        root = Path(os.path.realpath(dataset.root))
        if named is not None:
            return cls(root, named, None)
        # Every revision of a repo shares one file: the digests say which verdicts still hold.
        name = cached_repo(root) or f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
        private = data_folder() / "reviews" / f"{re.sub(r'[^A-Za-z0-9._-]', '_', name)[-120:]}.jsonl"
        return cls(root, dataset.root / "meta" / VERDICTS_FILE, private)

    def files_to_write(self) -> list[Path]:
        """The files that get a change. It is saved once it is in the first."""
        if self.private is None:
            return [self.shared]
        if cached_repo(self.root) or not (_is_writable(self.shared) and is_inside(self.shared, self.root)):
            return [self.private]
        # The next download into this folder may replace the shared file.
        return [self.private, self.shared] if os.path.isdir(self.root / _HUB_FOLDER) else [self.shared]  # noqa: PTH112

    def files_to_read(self) -> list[Path]:
        """`shared`, and all the user's private files: any may be about this dataset under another path."""
        if self.private is None:
            return [self.shared]
        try:
            return [self.shared, *sorted(p for p in self.private.parent.iterdir() if p.suffix == ".jsonl")]
        except (FileNotFoundError, NotADirectoryError):
            return [self.shared]
        except OSError as error:
            raise RobolensError(
                f"{self.private.parent} may hold verdicts, but cannot be read: {error.strerror}. Check its "
                "permissions, or set ROBOLENS_DATA to another folder."
            ) from None

    def published_lines(self, file: VerdictFile) -> int | None:
        """How many of the first lines of the shared `file` came with a download; None for all of them."""
        if self.private is None:
            return 0
        if cached_repo(self.root):
            return None
        folder = self.root / _HUB_FOLDER
        described = folder / "download" / "meta" / f"{VERDICTS_FILE}.metadata"
        if os.path.isfile(described):  # noqa: PTH113 - never raises
            with suppress(RobolensError, OSError):
                return _downloaded_lines(file, read_text(described).split())
            return None
        # Where other files are described and this one is not, it was made here.
        return None if os.path.isdir(folder) and not any(folder.rglob("*.metadata")) else 0  # noqa: PTH112


def cached_repo(folder: Path) -> str | None:
    """A name for the Hub repo that `folder` is a snapshot of: `datasets--OWNER--NAME/snapshots/COMMIT`."""
    parts = Path(os.path.realpath(folder)).parts
    for at in range(len(parts) - 2):
        if parts[at].startswith("datasets--") and parts[at + 1] == "snapshots":
            return "--".join([parts[at], *parts[at + 3 :]])
    return None


def _downloaded_lines(file: VerdictFile, description: Sequence[str]) -> int | None:
    """`description` is the commit, the hash of the file as it came, and the time of the download."""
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
    # The mode is asked as well, because an administrator may write to what is meant to be read-only.
    paths = [file.parent, file] if os.path.lexists(file) else [file.parent]
    return not file.is_symlink() and all(os.access(p, os.W_OK) and p.stat().st_mode & 0o222 for p in paths)

"""Where a dataset's verdicts are kept."""

import hashlib
import os
import re
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.files import data_folder, is_inside


def review_files(dataset: Dataset) -> tuple[Path, ...]:
    """The files to read, in order. The last is the one to write to."""
    own = dataset.root / "meta" / "review.jsonl"
    root = Path(os.path.realpath(dataset.root))
    repo = _cached_repo(root)
    # Every revision of a repo shares one file: the digests say which verdicts still hold.
    name = repo or f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
    users = data_folder() / "reviews" / f"{re.sub(r'[^A-Za-z0-9._-]', '_', name)[-120:]}.jsonl"
    if repo or os.path.exists(users) or not (_is_writable(own) and is_inside(own, root)):  # noqa: PTH110
        return own, users
    return (own,)


def _cached_repo(root: Path) -> str | None:
    """The Hub cache keeps a repo's files under `datasets--OWNER--NAME/snapshots/COMMIT`."""
    for at in range(len(root.parts) - 2):
        if root.parts[at].startswith("datasets--") and root.parts[at + 1] == "snapshots":
            return "--".join([root.parts[at], *root.parts[at + 3 :]])
    return None


def _is_writable(file: Path) -> bool:
    # The mode is asked as well, because an administrator may write to what is meant to be read-only.
    paths = [file.parent, file] if os.path.lexists(file) else [file.parent]
    return not file.is_symlink() and all(os.access(p, os.W_OK) and p.stat().st_mode & 0o222 for p in paths)

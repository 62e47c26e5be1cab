"""Why a file cannot be read, in words that say what to do."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from robolens.display import episodes_named
from robolens.files.reading import LFS_POINTER
from robolens.findings import Finding, Severity

_COPY_AGAIN = "Copy or download it again."


def diagnose(path: Path, error: Exception | None = None) -> tuple[str, str]:
    """What is wrong with a file that failed to open, as in "is empty", and the remedy."""
    if not os.path.lexists(path):
        return "is missing", _COPY_AGAIN
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return "is not a file", _COPY_AGAIN
        if not status.st_size:
            return "is empty", _COPY_AGAIN
        with path.open("rb") as file:
            head = file.read(len(LFS_POINTER))
            file.seek(max(0, status.st_size - 4))
            tail = file.read(4)
    except FileNotFoundError:
        return "is a broken link", "Copy the dataset again, following links."
    except OSError as refusal:
        return f"cannot be read ({refusal.strerror})", "Check its permissions."
    if head == LFS_POINTER:
        return "is a Git LFS pointer, not the file", "Run `git lfs pull` in the dataset's folder."
    if head[:4] == b"PAR1" != tail:
        return "is cut short: it has no parquet footer", f"{_COPY_AGAIN} Its writer may not have finished."
    detail = "".join(str(error or "").strip().splitlines()[:1])[:160].rstrip(".")
    return f"is damaged{f' ({detail})' if detail else ''}", _COPY_AGAIN


def unreadable(
    root: Path,
    file: str,
    episodes: Sequence[int] = (),
    error: Exception | None = None,
    severity: Severity = "error",
) -> Finding:
    """The finding for a `file` under `root` that cannot be read, and so costs `episodes`."""
    cause, remedy = diagnose(root / file, error)
    cost = f", so rows of {episodes_named(episodes)} cannot be read" if episodes else ""
    check = "missing_file" if cause == "is missing" else "damaged_file"
    return Finding(
        check, severity, f"{file} {cause}{cost}.", episodes=tuple(episodes), path=file, remedy=remedy
    )

"""Opening one parquet file, and explaining why a file cannot be read."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from robolens.display import episodes_text
from robolens.files.reading import LFS_POINTER
from robolens.findings import Finding, Severity

READ_ERRORS = (OSError, pa.ArrowException, ValueError, TypeError, LookupError, OverflowError)
"""What reading a damaged file can raise."""

_STREAM_BYTES, _LARGE_BYTES = 1 << 20, 16 << 20


@contextmanager
def open_parquet(path: Path | str, *, stream: bool = False) -> Iterator[pq.ParquetReader]:
    """The file's reader. With `stream`, it reads pages as they are needed, not whole columns.

    `ParquetFile` wraps this reader but is noticeably slower over thousands of small files.
    """
    with pa.OSFile(str(path)) as file:
        reader, footer = pq.ParquetReader(), None
        if file.size() > _LARGE_BYTES:
            status = os.fstat(file.fileno())
            footer = _footer(
                str(path), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            )
        reader.open(file, metadata=footer, buffer_size=_STREAM_BYTES if stream else 0, pre_buffer=False)
        yield reader


@lru_cache(maxsize=2)
def _footer(path: str, state: tuple[int, ...]) -> pq.FileMetaData:
    """Each of a large file's parts needs it, and one with a row group for each episode is slow to parse."""
    with pa.OSFile(path) as file:
        return pq.read_metadata(file)


def leaf_columns(reader: pq.ParquetReader) -> dict[str, list[int]]:
    """For each column, the positions of the parquet leaves that make it up."""
    positions: dict[str, list[int]] = {}
    for position, path in enumerate(reader.column_paths):
        positions.setdefault(path[0], []).append(position)
    return positions


_COPY_AGAIN = "Copy or download it again."


def _diagnose(path: Path, error: Exception | None = None) -> tuple[str, str]:
    """Why a file cannot be read, as in "is empty", and the remedy."""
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
    except OSError as cause:
        return f"cannot be read ({cause.strerror})", "Check its permissions."
    if head == LFS_POINTER:
        return "is a Git LFS pointer, not the file", "Run `git lfs pull` in the dataset's folder."
    if head[:4] == b"PAR1" != tail:
        return "is cut short: it has no parquet footer", f"{_COPY_AGAIN} Its writer may not have finished."
    detail = "".join(str(error or "").strip().splitlines()[:1])[:80].rstrip(".")
    return f"is damaged{f' ({detail})' if detail else ''}", _COPY_AGAIN


def unreadable_file(
    root: Path,
    file: str,
    episodes: Sequence[int] = (),
    error: Exception | None = None,
    severity: Severity = "error",
) -> Finding:
    """The finding for a `file` under `root` that cannot be read, which holds rows of `episodes`."""
    cause, remedy = _diagnose(root / file, error)
    effect = f", so rows of {episodes_text(episodes)} cannot be read" if episodes else ""
    check = "missing_file" if cause == "is missing" else "damaged_file"
    return Finding(
        check, severity, f"{file} {cause}{effect}.", episodes=tuple(episodes), path=file, remedy=remedy
    )

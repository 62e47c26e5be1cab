"""Opening one parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

READ_ERRORS = (OSError, pa.ArrowException, ValueError, TypeError, LookupError, OverflowError)
"""What reading a damaged file can raise."""

_STREAM_BYTES = 1 << 20


@contextmanager
def open_parquet(path: Path | str, *, stream: bool = False) -> Iterator[pq.ParquetReader]:
    """The file's reader. With `stream`, it fetches pages as they are needed, not whole columns.

    `ParquetFile` wraps this reader at a cost that shows over thousands of small files.
    """
    with pa.OSFile(str(path)) as file:
        reader = pq.ParquetReader()
        reader.open(file, buffer_size=_STREAM_BYTES if stream else 0, pre_buffer=False)
        yield reader


def leaf_columns(reader: pq.ParquetReader) -> dict[str, list[int]]:
    """For each column, the positions of the parquet leaves that make it up."""
    positions: dict[str, list[int]] = {}
    for position, path in enumerate(reader.column_paths):
        positions.setdefault(path[0], []).append(position)
    return positions

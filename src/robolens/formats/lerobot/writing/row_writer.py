"""Writes episodes' rows into parquet files, with the types that LeRobot needs."""

import json
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robolens.formats.lerobot.writing.dataset_spec import FILE_MB, DatasetSpec

IMAGE_TYPE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])

_GROUP_BYTES = 4 << 20
# A dictionary of measurements or pictures slows writing and reading, and saves no space.
_DICTIONARY_COLUMNS = ["timestamp", "frame_index", "episode_index", "task_index"]


class EpisodeRows(NamedTuple):
    """The rows of one episode that is to be written.

    Attributes:
        columns: Numbers as `[frames, *shape]` of their declared dtype, and anything else as Arrow.
        task_ids: `[frames]`, positions in `DatasetSpec.tasks`.
        tasks: The texts that the episode table lists for it.
    """

    columns: dict[str, Any]
    task_ids: np.ndarray
    tasks: tuple[str, ...]


class RowWriter:
    """Writes episodes in order. A thread writes one row group while the next is collected."""

    def __init__(self, spec: DatasetSpec) -> None:
        self._spec, self._number = spec, -1
        self._open: tuple[pa.NativeFile, pq.ParquetWriter] | None = None
        self._buffer: list[pa.Table] = []
        self._buffer_bytes = self._file_bytes = self._writing_bytes = 0
        self._thread = ThreadPoolExecutor(1, "robolens")
        self._writing: Future[int] | None = None
        # Without this mark, `datasets` gives the bytes rather than the picture.
        images = {key: {"_type": "Image"} for key in spec.image_keys}
        self._metadata = {"huggingface": json.dumps({"info": {"features": images}})} if images else None

    def add(self, columns: Mapping[str, Any]) -> int:
        """Write all columns of an episode, and return the number of the file that has them."""
        lists = () if self._spec.shares_files else self._spec.list_columns  # v3.0 needs scalars
        stored = {key: _to_arrow(column, key in lists) for key, column in columns.items()}
        table = pa.table(stored, metadata=self._metadata)
        size = table.nbytes
        if not self._spec.shares_files or self._number < 0 or self._would_overflow(size):
            self._flush(ends_file=True)
            self._number += 1
        self._buffer.append(table)
        self._buffer_bytes += size
        if self._buffer_bytes > _GROUP_BYTES:
            self._flush(ends_file=False)
        return self._number

    def close(self) -> None:
        """Complete the last file."""
        try:
            self._flush(ends_file=True)
            self._wait()
        finally:
            self._thread.shutdown()
            if self._open:
                self._open[0].close()

    def _would_overflow(self, size: int) -> bool:
        """It waits for the thread only if the file might be full even without compression."""
        room = (FILE_MB["data"] << 20) - self._buffer_bytes - size
        if self._file_bytes + 2 * self._writing_bytes > room:
            self._wait()
        return self._file_bytes > room

    def _flush(self, ends_file: bool) -> None:
        self._wait()
        self._writing = self._thread.submit(self._write, self._buffer, self._number, ends_file)
        self._buffer, self._buffer_bytes, self._writing_bytes = [], 0, self._buffer_bytes

    def _wait(self) -> None:
        writing, self._writing, self._writing_bytes = self._writing, None, 0
        if writing:
            self._file_bytes = writing.result()

    def _write(self, tables: list[pa.Table], number: int, ends_file: bool) -> int:
        """On the thread: add a row group to a file. Returns the size of the file that is open then."""
        if tables:
            table = pa.concat_tables(tables)
            if self._open is None:
                sink = pa.OSFile(str(self._spec.new_file(number)), "wb")
                self._open = sink, pq.ParquetWriter(sink, table.schema, use_dictionary=_DICTIONARY_COLUMNS)
            # The writer holds a whole row group, so a very long episode gets several.
            self._open[1].write_table(
                table, row_group_size=max(1, len(table) * 2 * _GROUP_BYTES // table.nbytes)
            )
        if self._open and ends_file:
            (sink, writer), self._open = self._open, None
            with sink:
                writer.close()
        return self._open[0].tell() if self._open else 0


def _to_arrow(column: np.ndarray | pa.ChunkedArray, keeps_lists: bool) -> pa.Array | pa.ChunkedArray:
    """`[rows, *shape]` as lists within lists, of a fixed size where there is one level.

    The shape `[1]` gives scalars, unless `keeps_lists`.
    """
    if not isinstance(column, np.ndarray):
        return column
    mask = np.ma.getmaskarray(column).reshape(-1) if np.ma.is_masked(column) else None
    array, shape = pa.array(np.ma.getdata(column).reshape(-1), mask=mask), column.shape[1:]
    if shape == (1,) and not keeps_lists:
        return array
    if len(shape) == 1:
        return pa.FixedSizeListArray.from_arrays(array, shape[0])
    for size in reversed(shape):
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype=np.int32), array)
    return array

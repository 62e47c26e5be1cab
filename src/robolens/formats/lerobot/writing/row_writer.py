"""Writes episodes' rows into parquet files, with the numbering and the types that LeRobot needs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robolens.formats.lerobot.writing.dataset_spec import DATA_FILE_MB, DatasetSpec

BOOKKEEPING_TYPES = {
    "timestamp": "float32",
    "frame_index": "int64",
    "episode_index": "int64",
    "index": "int64",
    "task_index": "int64",
}
IMAGE_TYPE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])

_GROUP_BYTES = 4 << 20
# A dictionary of measurements or pictures slows writing and reading, and saves no space.
_DICTIONARY_COLUMNS = ["timestamp", "frame_index", "episode_index", "task_index"]


@dataclass(frozen=True)
class EpisodeRows:
    """The rows of one episode that is to be written.

    Attributes:
        columns: Numbers as `[frames, *shape]` of their declared dtype, and anything else as Arrow.
        task_ids: `[frames]`, positions in `DatasetSpec.tasks`.
        tasks: The texts that the episode table lists for it.
    """

    columns: Mapping[str, np.ndarray | pa.ChunkedArray]
    task_ids: np.ndarray
    tasks: tuple[str, ...]

    def with_bookkeeping(self, episode: int, first_index: int, fps: float) -> dict[str, Any]:
        """The columns, followed by the timestamps and the indices. `index` counts from `first_index`."""
        frames = np.arange(len(self.task_ids))[:, None]
        values = (
            frames / fps,
            frames,
            np.full_like(frames, episode),
            frames + first_index,
            self.task_ids[:, None],
        )
        typed = zip(BOOKKEEPING_TYPES.items(), values, strict=True)
        return {**self.columns, **{key: column.astype(dtype) for (key, dtype), column in typed}}


def _to_arrow(values: np.ndarray) -> pa.Array:
    """`[rows, ...]` as lists within lists, of a fixed size where there is one level."""
    data = np.ma.getdata(values).reshape(-1)
    array = pa.array(data, mask=np.ma.getmaskarray(values).reshape(-1) if np.ma.is_masked(values) else None)
    if values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(array, values.shape[1])
    for size in reversed(values.shape[1:]):
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype=np.int32), array)
    return array


class RowWriter:
    """Writes episodes in order, and keeps at most one row group in memory."""

    def __init__(self, folder: Path, spec: DatasetSpec) -> None:
        self._folder, self._spec = folder, spec
        self._number = -1
        self._open: tuple[pa.NativeFile, pq.ParquetWriter] | None = None
        self._buffer: list[pa.Table] = []
        self._buffer_bytes = 0
        # Without this mark, `datasets` gives the bytes rather than the picture.
        images = {key: {"_type": "Image"} for key in spec.image_keys}
        self._metadata = {"huggingface": json.dumps({"info": {"features": images}})} if images else None

    def add(self, columns: Mapping[str, Any]) -> int:
        """Write all columns of an episode, and return the number of the file that has them."""
        lists = () if self._spec.shares_files else self._spec.list_columns  # v3.0 needs scalars
        stored = {key: _stored_column(column, key in lists) for key, column in columns.items()}
        table = pa.table(stored, metadata=self._metadata)
        size = table.nbytes
        if self._open and (
            not self._spec.shares_files
            or self._open[0].tell() + self._buffer_bytes + size > DATA_FILE_MB << 20
        ):
            self.finish()
        if self._open is None:
            self._number += 1
            path = self._folder / self._spec.data_file(self._number)
            path.parent.mkdir(parents=True, exist_ok=True)
            sink = pa.OSFile(str(path), "wb")
            self._open = sink, pq.ParquetWriter(sink, table.schema, use_dictionary=_DICTIONARY_COLUMNS)
        self._buffer.append(table)
        self._buffer_bytes += size
        if self._buffer_bytes > _GROUP_BYTES:
            self._flush()
        return self._number

    def finish(self) -> None:
        """Complete the open file."""
        self._flush()
        self.close()

    def close(self) -> None:
        if self._open:
            (sink, writer), self._open = self._open, None
            with sink:
                writer.close()

    def _flush(self) -> None:
        if self._open and self._buffer:
            table = pa.concat_tables(self._buffer)
            # The writer holds a whole row group, so a very long episode gets several.
            self._open[1].write_table(
                table, row_group_size=max(1, len(table) * 2 * _GROUP_BYTES // table.nbytes)
            )
        self._buffer, self._buffer_bytes = [], 0


def _stored_column(column: np.ndarray | pa.ChunkedArray, as_list: bool) -> pa.Array | pa.ChunkedArray:
    if not isinstance(column, np.ndarray):
        return column
    return _to_arrow(column[:, 0] if column.shape[1:] == (1,) and not as_list else column)

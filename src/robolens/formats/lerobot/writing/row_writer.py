"""Episodes' rows into parquet files, numbered and typed as LeRobot wants them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robolens.formats.lerobot.writing.dataset_spec import DATA_FILE_MB, Blueprint

BOOKKEEPING_TYPES = {
    "timestamp": "float32",
    "frame_index": "int64",
    "episode_index": "int64",
    "index": "int64",
    "task_index": "int64",
}
IMAGE_TYPE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])

_GROUP_BYTES = 4 << 20
# A dictionary of measurements or pictures costs time both ways and saves nothing.
_REPEATING = ["timestamp", "frame_index", "episode_index", "task_index"]


@dataclass(frozen=True)
class Rows:
    """One episode, to be written.

    Attributes:
        columns: Numbers as `[frames, *shape]` of their declared dtype, and anything else as Arrow.
        task_ids: `[frames]`, positions in the blueprint's tasks.
        tasks: The texts that the episode table lists for it.
    """

    columns: Mapping[str, np.ndarray | pa.ChunkedArray]
    task_ids: np.ndarray
    tasks: tuple[str, ...]


def numbered(rows: Rows, episode: int, first_index: int, fps: float) -> dict[str, Any]:
    """The episode's columns with its timestamps and indices, which count on from `first_index`."""
    frames = np.arange(len(rows.task_ids))[:, None]
    values = (
        frames / fps,
        frames,
        np.full_like(frames, episode),
        frames + first_index,
        rows.task_ids[:, None],
    )
    typed = zip(BOOKKEEPING_TYPES.items(), values, strict=True)
    return {**rows.columns, **{key: column.astype(dtype) for (key, dtype), column in typed}}


def to_arrow(values: np.ndarray) -> pa.Array:
    """`[rows, ...]` as lists within lists, of a fixed size where there is one level."""
    data = np.ma.getdata(values).reshape(-1)
    array = pa.array(data, mask=np.ma.getmaskarray(values).reshape(-1) if np.ma.is_masked(values) else None)
    if values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(array, values.shape[1])
    for size in reversed(values.shape[1:]):
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype=np.int32), array)
    return array


class RowFiles:
    """Takes episodes in order, and holds no more than a row group of them."""

    def __init__(self, folder: Path, blueprint: Blueprint) -> None:
        self._folder, self._blueprint = folder, blueprint
        self._number = -1
        self._open: tuple[pa.NativeFile, pq.ParquetWriter] | None = None
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        # Without this mark, `datasets` gives the bytes rather than the picture.
        images = {
            key: {"_type": "Image"} for key, entry in blueprint.features.items() if entry["dtype"] == "image"
        }
        self._metadata = {"huggingface": json.dumps({"info": {"features": images}})} if images else None

    def add(self, columns: Mapping[str, Any]) -> int:
        """Write an episode's `numbered` columns, and return the number of the file that has them."""
        lists = () if self._blueprint.shares_files else self._blueprint.list_columns  # v3.0 needs scalars
        stored = {key: _stored(column, key in lists) for key, column in columns.items()}
        table = pa.table(stored, metadata=self._metadata)
        size = table.nbytes
        if self._open and (
            not self._blueprint.shares_files
            or self._open[0].tell() + self._held_bytes + size > DATA_FILE_MB << 20
        ):
            self.finish()
        if self._open is None:
            self._number += 1
            path = self._folder / self._blueprint.data_file(self._number)
            path.parent.mkdir(parents=True, exist_ok=True)
            sink = pa.OSFile(str(path), "wb")
            self._open = sink, pq.ParquetWriter(sink, table.schema, use_dictionary=_REPEATING)
        self._held.append(table)
        self._held_bytes += size
        if self._held_bytes > _GROUP_BYTES:
            self._flush()
        return self._number

    def finish(self) -> None:
        """Complete the file in hand."""
        self._flush()
        self.close()

    def close(self) -> None:
        if self._open:
            (sink, writer), self._open = self._open, None
            with sink:
                writer.close()

    def _flush(self) -> None:
        if self._open and self._held:
            table = pa.concat_tables(self._held)
            # The writer holds a whole row group, so a very long episode gets several.
            self._open[1].write_table(
                table, row_group_size=max(1, len(table) * 2 * _GROUP_BYTES // table.nbytes)
            )
        self._held, self._held_bytes = [], 0


def _stored(column: np.ndarray | pa.ChunkedArray, as_list: bool) -> pa.Array | pa.ChunkedArray:
    if not isinstance(column, np.ndarray):
        return column
    return to_arrow(column[:, 0] if column.shape[1:] == (1,) and not as_list else column)

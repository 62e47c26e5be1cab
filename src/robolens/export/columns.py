"""A source's rows, made fit for the writer: one type for each column, and tasks counted from 0."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import number_dtype, row_shape, to_ids, to_numpy
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.datasets.lerobot.layout import inside
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.datasets.selection import Selection
from robolens.errors import RobolensError
from robolens.export.rows import IMAGE_TYPE, Rows
from robolens.export.tasks import TaskTable
from robolens.findings import Finding

_STORABLE = {np.dtype(code).name for code in "?bhiqBHIQefd"}


@dataclass(frozen=True)
class _Column:
    """`entry` is its feature in the copy. `type` is set where it holds neither numbers nor pictures."""

    entry: Mapping[str, Any]
    type: pa.DataType | None = None
    as_json: bool = False


class SourceRows:
    """The selected episodes as `Rows`, one at a time. The first episode settles each column's type.

    Attributes:
        uneven: The episodes given so far whose `frame_index` skips or repeats.
    """

    def __init__(self, dataset: LeRobotDataset, selection: Selection, cameras: Collection[str]) -> None:
        self._dataset, self._selection = dataset, selection
        self._left_out = {
            *BOOKKEEPING,
            *(key for key in dataset.cameras if key not in cameras or dataset.features[key].dtype == "video"),
        }
        self.tasks = TaskTable(dataset)
        self.findings: list[Finding] = []
        self.uneven: list[int] = []
        self._tables = dataset.tables(selection.episodes)
        self._first = next(self._tables)
        first = self._first[1]
        keys = [key for key in dataset.features if key in first.column_names or key in cameras]
        keys += [key for key in first.column_names if key not in dataset.features]
        self._columns = {
            key: _planned(dataset.features.get(key), first[key] if key in first.column_names else None)
            for key in keys
            if self._is_wanted(key)
        }

    @property
    def features(self) -> dict[str, Mapping[str, Any]]:
        """The entries of `info.json` for these columns."""
        return {key: column.entry for key, column in self._columns.items()}

    def __iter__(self) -> Iterator[Rows]:
        for id, table in chain([self._first], self._tables):
            first, last = self._selection.trims.get(id, (0, len(table) - 1))
            table = table.slice(first, last - first + 1)
            columns = {key: self._converted(id, key, table, first) for key in self._columns}
            for key in filter(self._is_wanted, set(table.column_names) - set(columns)):
                message = f"Only some episodes have the column {key}, so the copy leaves it out."
                self.findings.append(Finding("column_left_out", "warning", message, feature=key))
            frames = _ids(table, "frame_index") if "frame_index" in self._dataset.numeric_keys else None
            if frames is not None and (np.diff(frames) != 1).any():
                self.uneven.append(id)
            tasks = _ids(table, "task_index")
            yield self.tasks.applied(id, columns, np.full(len(table), -1) if tasks is None else tasks)

    def _is_wanted(self, key: str) -> bool:
        return key not in self._left_out and not key.startswith("__index_level_")

    def _converted(self, id: int, key: str, table: pa.Table, first: int) -> np.ndarray | pa.ChunkedArray:
        column = self._columns[key]
        try:
            if key not in table.column_names:
                raise ValueError("its rows have no such column")
            if column.entry["dtype"] == "image":
                return pa.chunked_array([self._embedded(chunk) for chunk in table[key].chunks], IMAGE_TYPE)
            if column.type is None:
                return _numbers(table[key].combine_chunks(), column.entry)
            if column.as_json:
                texts = [json.dumps(value, default=str) for value in table[key].to_pylist()]
                return pa.chunked_array([texts], column.type)
            stored = table[key].cast(column.type)
            is_language = column.entry["dtype"] == "language"
            return _earlier(stored, first / self._dataset.fps) if first and is_language else stored
        except (pa.ArrowException, ValueError, TypeError, OSError) as error:
            raise RobolensError(
                f"{key} cannot be copied for episode {id} of {self._dataset.name}: {error}. "
                f"Mend those rows, or leave them out with `robolens mark DATASET {id} drop`."
            ) from error

    def _embedded(self, chunk: pa.Array) -> pa.Array:
        """Pictures as `{bytes, path}`, with those that are only named read from their files."""
        if chunk.type == IMAGE_TYPE and not chunk.null_count and not chunk.field("bytes").null_count:
            return chunk
        pictures = []
        for stored in chunk.to_pylist():
            fields = (
                stored
                if isinstance(stored, dict)
                else {"path" if isinstance(stored, str) else "bytes": stored}
            )
            data, path = fields.get("bytes"), fields.get("path")
            if not data and (file := inside(path or "")) and (self._dataset.root / file).is_file():
                data = (self._dataset.root / file).read_bytes()
            if not data:
                raise ValueError("a frame has no picture")
            pictures.append({"bytes": data, "path": path})
        return pa.array(pictures, IMAGE_TYPE)


def _ids(table: pa.Table, key: str) -> np.ndarray | None:
    return to_ids(table[key].combine_chunks()) if key in table.column_names else None


def _planned(feature: Feature | None, stored: pa.ChunkedArray | None) -> _Column:
    declared = dict(feature.declared) if feature else {}
    if stored is None or (feature and feature.dtype == "image"):
        return _Column(declared | {"dtype": "image"})
    entry: dict[str, Any] = {"dtype": "string", "shape": [1], "names": None} | declared
    dtype = number_dtype(stored.type)
    if feature and feature.dtype == "language":
        return _Column(entry, stored.type)
    if dtype is None and feature and feature.is_numeric:
        dtype = "float32"  # other episodes hold numbers, so this one is at fault
    if dtype is None or (feature and feature.dtype == "string"):
        is_text = stored.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null())
        if is_text or pa.types.is_dictionary(stored.type):
            return _Column(entry | {"dtype": "string", "shape": [1]}, pa.string())
        # LeRobot loads only what is declared, and has no way to declare this.
        return _Column(entry, stored.type) if declared else _Column(entry, pa.string(), as_json=True)
    shape = feature.shape if feature else row_shape(stored.combine_chunks()) or (1,)
    if not all(shape):
        return _Column(entry | {"dtype": dtype, "shape": list(shape)}, stored.type)
    # The declared type stands unless the stored values need more.
    if feature and feature.dtype in _STORABLE and np.can_cast(dtype, feature.dtype):
        dtype = feature.dtype
    fits = declared.get("shape") == list(shape) or (feature is not None and bool(feature.names))
    return _Column(entry | {"dtype": dtype, "shape": list(shape), "names": entry["names"] if fits else None})


def _numbers(stored: pa.Array, entry: Mapping[str, Any]) -> np.ndarray:
    """`[frames, *shape]` of the entry's dtype. A null is NaN among floats, and masked among others."""
    values, ragged = to_numpy(stored, tuple(entry["shape"]))
    if ragged is not None:
        raise ValueError(f"{int(ragged.sum()):,} of its rows are not of the shape {entry['shape']}")
    with np.errstate(all="ignore"):
        typed = values.astype(entry["dtype"])
    if typed.dtype.kind == "f":
        return typed
    absent = np.isnan(values)
    if absent.any() and (np.abs(values[~absent]) >= 2**53).any():
        raise ValueError("it has nulls among whole numbers too large to copy exactly beside them")
    if (typed != values)[~absent].any():
        raise ValueError(f"it has values that {entry['dtype']} cannot hold")
    return np.ma.masked_array(typed, absent) if absent.any() else typed


def _earlier(column: pa.ChunkedArray, seconds: float) -> pa.ChunkedArray:
    """Language rows that carry their own times, moved with the frames that a trim brought forward."""
    lists = column.combine_chunks()
    if not isinstance(lists, pa.ListArray) or not isinstance(rows := lists.values, pa.StructArray):
        return column
    fields = [
        pa.array(np.maximum(values.to_numpy(zero_copy_only=False) - seconds, 0), field.type)
        if field.name == "timestamp"
        else values
        for field, values in zip(rows.type, rows.flatten(), strict=True)
    ]
    moved = pa.StructArray.from_arrays(fields, fields=list(rows.type))
    offsets = pa.array(lists.offsets.to_numpy())
    return pa.chunked_array([pa.ListArray.from_arrays(offsets, moved, lists.type, mask=lists.is_null())])

"""The rows of one LeRobot source, read from its parquet files with every column that they have."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import number_dtype, row_shape, to_ids, to_numpy
from robolens.datasets.block import Part
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.findings import Finding
from robolens.formats.lerobot.checks.columns import shared_schemas
from robolens.formats.lerobot.copying.annotations import move_language_lines
from robolens.formats.lerobot.copying.episode_files import EPISODE_IN_TEXT
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, MAY_BE_OUTDATED, ItemKind, ItemNotice
from robolens.formats.lerobot.copying.numeric_columns import STORABLE_DTYPES, NumericColumns
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.side_files import SideFiles
from robolens.formats.lerobot.copying.tasks import TaskTable
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.row_writer import IMAGE_TYPE, EpisodeRows
from robolens.formats.writer import CopySource
from robolens.parallel import map_parts

StoredTypes = Mapping[str, Mapping[pa.DataType, Sequence[int]]]
"""For each column, the types in which it is stored, each with the episodes that have that type."""

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.null())
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_ONLY_IN_SOME = ItemNotice("Left behind, because only some episodes have them", KEEP_SOURCE)
_ROW_LABELS = ItemNotice("Left behind, as row labels from pandas that LeRobot refuses", severity="note")
_WRONG_NAMES = ItemNotice(
    "Left behind, because the rows have another shape than was declared", "See that no dimension is missing."
)
_VIDEO_COLUMN = ItemNotice("Left behind, because LeRobot finds a video's pictures by time", severity="note")
_NO_DATA = ItemNotice("Left behind, because the copy has no column or files for them", KEEP_SOURCE)


@dataclass(frozen=True)
class _ColumnPlan:
    """How the copy stores a column.

    Attributes:
        entry: Its feature in `info.json`; None if LeRobot cannot declare it.
        type: Its Arrow type; None for numbers and images, which are converted.
    """

    entry: Mapping[str, Any] | None
    type: pa.DataType | None = None


def stored_types(dataset: LeRobotDataset, source: CopySource) -> StoredTypes:
    """The column types of the selected episodes, from their files' footers."""
    episodes = defaultdict(list)
    for id in source.selection.episodes:
        for file in dict.fromkeys(piece.file for piece in dataset.index.pieces[id]):
            episodes[file].append(id)
    types: dict[str, dict[pa.DataType, list[int]]] = {}
    for schema, files in source.checks.shared(shared_schemas):
        ids = [id for file in files for id in episodes[file]]
        for field in schema:
            types.setdefault(field.name, {}).setdefault(field.type, []).extend(ids)
    return types


class StoredRows:
    """The kept frames, one episode at a time. Each column has one type that holds all its values.

    It copies the features that are pending in the source's inventory.

    Attributes:
        features: The copy's entries of `info.json`, cameras included.
        list_columns: The features of shape `[1]` that the source stores as lists.
    """

    def __init__(
        self,
        dataset: LeRobotDataset,
        types: StoredTypes,
        numbers: NumericColumns,
        tasks: TaskTable,
        files: SideFiles,
    ) -> None:
        self._dataset, self._numbers, self._tasks, self._files = dataset, numbers, tasks, files
        self._renumbering, self._inventory = numbers.renumbering, numbers.inventory
        self._columns: dict[str, _ColumnPlan] = {}
        self.features: dict[str, Mapping[str, Any]] = {}
        inventory, declared, ragged = self._inventory, dataset.info["features"], self._find_ragged_columns()
        for key in inventory.pending(ItemKind.FEATURE):
            feature = dataset.features.get(key)
            if key in BOOKKEEPING:
                self._declare(key, None)
            elif feature and feature.dtype == "video":
                self._declare(key, {**feature.declared, "dtype": "video"})
                if key in types:
                    inventory.leave_behind(ItemKind.FEATURE, [f"{key} as a column"], _VIDEO_COLUMN)
            elif key.startswith("__index_level_"):
                inventory.leave_behind(ItemKind.FEATURE, [key], _ROW_LABELS)
            elif key in types or (feature and feature.is_camera):
                self._add_column(key, feature, types.get(key, {}), key in ragged)
            elif feature and not feature.is_numeric and files.has_files_of(key):
                self._declare(key, feature.declared)
            else:
                inventory.leave_behind(ItemKind.FEATURE, [key], _NO_DATA)
        self.features |= {key: declared[key] for key in BOOKKEEPING if isinstance(declared.get(key), dict)}
        self.list_columns = {
            key for key in self._columns if any(isinstance(each, _LIST_TYPES) for each in types[key])
        }

    @property
    def findings(self) -> Iterator[Finding]:
        """A warning for each column that stays undeclared."""
        for key in (key for key, column in self._columns.items() if column.entry is None):
            message = f"The column {key} stays undeclared, because LeRobot has no feature of its type."
            remedy = "LeRobot refuses an undeclared column. Remove it from the copy to train there."
            yield Finding("undeclared_column", "warning", message, feature=key, remedy=remedy)

    def __iter__(self) -> Iterator[EpisodeRows]:
        for id, table in self._dataset.tables(self._renumbering.selection.episodes):
            kept = self._renumbering.kept_frames(id)
            columns = {key: self._copy_column(key, table[key], kept) for key in self._columns}
            has_ids = "task_index" in table.column_names
            ids = to_ids(table["task_index"].combine_chunks()) if has_ids else np.full(len(table), -1)
            yield EpisodeRows(columns, *self._tasks.episode_tasks(kept, ids, self._renumbering.tasks))

    def _declare(self, key: str, entry: Mapping[str, Any] | None) -> None:
        self._inventory.mark_copied(ItemKind.FEATURE, [key])
        if entry is not None:
            self.features[key] = entry

    def _find_ragged_columns(self) -> set[str | None]:
        """The undeclared numeric columns whose rows differ in size."""
        dataset = self._dataset
        if not (
            keys := [
                key for key in dataset.numeric_keys if key not in (*dataset.info["features"], *BOOKKEEPING)
            ]
        ):
            return set()
        parts = dataset.parts(self._renumbering.selection.episodes)
        return set().union(*map_parts(partial(_ragged_in_part, keys), parts, "Reading undeclared columns"))

    def _add_column(
        self, key: str, feature: Feature | None, types: Mapping[pa.DataType, Sequence[int]], is_ragged: bool
    ) -> None:
        if lacking := sorted(set(self._renumbering.episodes).difference(*types.values())):
            if key in self._dataset.info["features"]:
                raise self._numbers.cannot_copy(key, lacking[0], "its rows have no such column")
            self._inventory.leave_behind(ItemKind.FEATURE, [key], _ONLY_IN_SOME)
            return
        try:
            column = (
                _ColumnPlan(None, _common_type(types))
                if is_ragged
                else self._plan_column(key, feature, types)
            )
        except pa.ArrowException as error:
            rarest = min(types.values(), key=len)
            raise self._numbers.cannot_copy(
                key, rarest[0], "its type differs from the other episodes'"
            ) from error
        self._columns[key] = column
        self._declare(key, column.entry)
        if feature and feature.declared.get("names") and column.entry and not column.entry.get("names"):
            self._inventory.leave_behind(ItemKind.INFO_FIELD, [f"features/{key}/names"], _WRONG_NAMES)
        has_nested_numbers = column.type is not None and bool(
            re.search("int|float|double|<", str(column.type))
        )
        self._numbers.note_references(key, has_nested_numbers and not _is_language(key, column))

    def _plan_column(self, key: str, feature: Feature | None, types: Collection[pa.DataType]) -> _ColumnPlan:
        """How the copy stores a column, given all its stored `types`."""
        declared = dict(feature.declared) if feature else {}
        if feature and feature.dtype == "image":
            return _ColumnPlan(declared | {"dtype": "image"})
        entry: dict[str, Any] = {"dtype": "string", "shape": [1], "names": None} | declared
        non_null = [each for each in types if each != pa.null()] or list(types)
        dtypes = [dtype for each in non_null if (dtype := number_dtype(each))]
        is_stored_as_numbers = len(dtypes) == len(non_null) and "null" not in str(non_null[0])
        is_numeric = is_stored_as_numbers or (feature is not None and feature.is_numeric)
        if not is_numeric or (feature and feature.dtype in ("string", "language")):
            plain = [each.value_type if pa.types.is_dictionary(each) else each for each in types]
            if entry["dtype"] != "language" and all(each in _TEXT_TYPES for each in plain):
                text_type = pa.large_string() if plain == [pa.large_string()] else pa.string()
                return _ColumnPlan(entry | {"dtype": "string", "shape": [1]}, text_type)
            return _ColumnPlan(entry if declared else None, _common_type(types))
        dtype = np.result_type(*(dtypes or ["float32"])).name
        if (shape := feature.shape if feature else self._stored_shape(key)) is None:
            return _ColumnPlan(None, _common_type(types))
        if not all(shape) or any("decimal" in str(each) for each in types):
            return _ColumnPlan(entry | {"dtype": dtype, "shape": list(shape)}, _common_type(types))
        # The declared type stays, unless the stored values need a wider one.
        if feature and feature.dtype in STORABLE_DTYPES and np.can_cast(dtype, feature.dtype):
            dtype = feature.dtype
        names_fit = declared.get("shape") == list(shape) or (feature is not None and bool(feature.names))
        return _ColumnPlan(
            entry | {"dtype": dtype, "shape": list(shape), "names": entry["names"] if names_fit else None}
        )

    def _stored_shape(self, key: str) -> tuple[int, ...] | None:
        first_episode = self._dataset.table(self._renumbering.selection.episodes[0], [key])
        return row_shape(first_episode[key].combine_chunks())

    def _copy_column(
        self, key: str, stored: pa.ChunkedArray, kept: KeptFrames
    ) -> np.ndarray | pa.ChunkedArray:
        """The kept frames of one episode's column, as the copy has them."""
        column, values = self._columns[key], stored.slice(kept.first, kept.count)
        try:
            if column.type is not None:
                values = values if values.type == column.type else _cast(values, column.type)
                if _is_language(key, column):
                    return move_language_lines(values, kept) if kept.moves_times else values
                return self._update_paths(key, values) if column.type in _TEXT_TYPES else values
            assert column.entry is not None
            if (dtype := column.entry["dtype"]) == "image":
                return pa.chunked_array([self._embed_images(chunk) for chunk in values.chunks], IMAGE_TYPE)
            shape = column.entry["shape"]
            read_all = partial(_to_array, stored, shape)
            return self._numbers.copy_values(key, dtype, kept, _to_array(values, shape), read_all)
        except (pa.ArrowException, ValueError, TypeError, OSError) as error:
            raise self._numbers.cannot_copy(key, kept.episode, error) from error

    def _update_paths(self, key: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        """A text that is the path of a copied file gets that file's new path."""
        if not self._renumbering.moves_anything:
            return texts
        new_paths, distinct = self._files.new_paths, texts.unique().drop_null().to_pylist()
        if any(each not in new_paths and EPISODE_IN_TEXT.search(each) for each in distinct):
            self._inventory.mark_uncertain(ItemKind.FEATURE, [key], MAY_BE_OUTDATED)
        if new_paths.keys().isdisjoint(distinct):
            return texts
        return pa.chunked_array([[new_paths.get(each, each) for each in texts.to_pylist()]], texts.type)

    def _embed_images(self, chunk: pa.Array) -> pa.Array:
        """Images as `{bytes, path}`. One that has only a path is read from its file."""
        if chunk.type == IMAGE_TYPE and not chunk.null_count and not chunk.field("bytes").null_count:
            return chunk
        images = []
        for stored in chunk.to_pylist():
            if not isinstance(stored, dict):
                stored = {"path" if isinstance(stored, str) else "bytes": stored}
            data, path = stored.get("bytes"), stored.get("path")
            if not data and (file := safe_path(path or "")) and (self._dataset.root / file).is_file():
                data = (self._dataset.root / file).read_bytes()
            if not data:
                raise ValueError("a frame has no picture")
            images.append({"bytes": data, "path": self._files.new_paths.get(path or "", path)})
        return pa.array(images, IMAGE_TYPE)


def _ragged_in_part(keys: Sequence[str], part: Part) -> set[str | None]:
    return {
        each.feature for block in part.blocks(keys) for each in block.findings if each.check == "ragged_rows"
    }


def _is_language(key: str, column: _ColumnPlan) -> bool:
    return column.entry["dtype"] == "language" if column.entry else key.startswith("language_")


def _common_type(types: Collection[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema({"column": each}) for each in types]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def _cast(column: pa.ChunkedArray, type: pa.DataType) -> pa.ChunkedArray:
    with suppress(pa.ArrowException):
        (cast := column.cast(type)).validate()
        return cast
    return pa.chunked_array([column.to_pylist()], type)  # Arrow cannot cast fields that are always null


def _to_array(stored: pa.ChunkedArray, shape: Sequence[int]) -> np.ndarray:
    """`[frames, *shape]`, with NaN for a null."""
    values, ragged = to_numpy(stored.combine_chunks(), tuple(shape))
    if ragged is not None:
        raise ValueError(f"{int(ragged.sum()):,} of its rows are not of the shape {shape}")
    return values

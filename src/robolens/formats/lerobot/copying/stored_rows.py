"""The rows of one LeRobot source, read from its parquet files with every column that they have."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import LIST_TYPES, number_dtype, release_free_memory, row_shape, to_ids, to_numpy
from robolens.datasets.block import Part
from robolens.datasets.features import BOOKKEEPING, Feature, StoredFeature
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.copying.annotations import move_language_lines, resample_events
from robolens.formats.lerobot.copying.episode_files import EPISODE_IN_TEXT
from robolens.formats.lerobot.copying.inventory import MAY_BE_OUTDATED, Notice
from robolens.formats.lerobot.copying.lerobot_source import LeRobotSource
from robolens.formats.lerobot.copying.numeric_columns import STORABLE_DTYPES, NumericColumns
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.source import SourceCopy
from robolens.formats.lerobot.writing.row_writer import IMAGE_TYPE, EpisodeRows
from robolens.parallel import map_parts

_LONG_ROWS = 100_000
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.null())
_ONLY_IN_SOME = Notice("Left behind, because only some episodes have them")
_ROW_LABELS = Notice("Left behind, as row labels from pandas that LeRobot refuses", None, "note")
_WRONG_NAMES = Notice(
    "Left behind, because the rows have another shape than was declared", "See that no dimension is missing."
)
_VIDEO_COLUMN = Notice("Left behind, because LeRobot finds a video's pictures by time", None, "note")
_NO_DATA = Notice("Left behind, because the copy has no column or files for them")


class _ColumnPlan(NamedTuple):
    """How the copy stores a column.

    Attributes:
        entry: Its feature in `info.json`; empty if LeRobot cannot declare it.
        type: Its Arrow type; None for numbers and images, which are converted.
    """

    entry: Mapping[str, Any]
    type: pa.DataType | None = None


class StoredRows:
    """The kept frames, one episode at a time. Each column has one type that holds all its values.

    It is a `SourceRows`, with the features that are pending in the source's inventory.

    Args:
        features: The copy's.
        new_paths: The path in the copy of each other file that is copied.
        from_clips: The copy's type of each camera, by its key there, whose column is not copied.

    Attributes:
        findings: A warning for each column that stays undeclared.
    """

    def __init__(
        self,
        source: LeRobotSource,
        features: Mapping[str, Feature],
        new_paths: Mapping[str, str],
        from_clips: Mapping[str, str],
    ) -> None:
        self.source: SourceCopy = source
        self._source, self._dataset, self._new_paths = source, source.dataset, new_paths
        self._numbers = NumericColumns(source)
        self._columns: dict[str, _ColumnPlan] = {}
        self._entries: dict[str, Mapping[str, Any]] = {}
        self.findings: list[Finding] = []
        items, types, ragged = source.inventory.features, source.stored_types, self._find_ragged_columns()
        for key in (key for key in items.pending if key not in BOOKKEEPING):
            feature = self._dataset.features.get(key)
            if feature and source.new_keys[key] in from_clips:
                self._entries[key] = {**feature.declared, "dtype": from_clips[source.new_keys[key]]}
                if key in types and feature.dtype == "video":
                    items.leave_behind(_VIDEO_COLUMN, f"{key} as a column")
            elif key.startswith("__index_level_"):
                items.leave_behind(_ROW_LABELS, key)
            elif key in types or (feature and feature.is_camera):
                self._add_column(key, feature, types.get(key, {}), key in ragged)
            elif feature and not feature.is_numeric and any(key in file for file in new_paths):
                self._entries[key] = feature.declared
            else:
                items.leave_behind(_NO_DATA, key)
        items.mark_copied(*BOOKKEEPING, *self._entries, *self._columns)
        declared = self._dataset.info["features"]
        self._entries |= {key: declared[key] for key in BOOKKEEPING if isinstance(declared.get(key), dict)}
        self._keys = {key: source.new_keys.get(key, key) for key in (*self._entries, *self._columns)}
        if twice := [key for key, count in Counter(self._keys.values()).items() if count > 1]:
            raise RobolensError(
                f"The rows of {self._dataset.name} have a column {twice[0]}. Choose another name."
            )
        self.features = {
            self._keys[key]: self._edited_entry(key, features.get(self._keys[key])) for key in self._entries
        }
        self.types = {self._keys[key]: column.type for key, column in self._columns.items()}
        self.list_columns: Collection[str] = {
            self._keys[key]
            for key in self._columns
            if any(isinstance(each, LIST_TYPES) for each in types[key])
        }

    def __iter__(self) -> Iterator[EpisodeRows]:
        for id, table in self._dataset.tables(self._source.selection.episodes):
            kept = self._source.kept_frames(id)
            ids = to_ids(table["task_index"].combine_chunks()) if "task_index" in table.column_names else None
            columns = {}
            for key in self._columns:
                columns[self._keys[key]] = self._copy_column(key, table, kept)
                if len(table) > _LONG_ROWS and not kept.clock:  # or the episode would be held twice
                    table = table.drop_columns(key)
                    release_free_memory()
            del table
            yield EpisodeRows(columns, *self._source.tasks_of_rows(kept, ids))

    def _edited_entry(self, key: str, edited: Feature | None) -> Mapping[str, Any]:
        entry, stored = self._entries[key], self._dataset.features.get(key)
        if (
            not (stored and edited and stored.is_numeric)
            or key in BOOKKEEPING
            or (edited.shape, edited.names) == (stored.shape, stored.names)
        ):
            return entry
        return {
            **entry,
            "shape": [*edited.shape],
            "names": [*edited.names] or None,
            **edited.declared,
            "dtype": entry["dtype"],
        }

    def _find_ragged_columns(self) -> set[str | None]:
        """The undeclared numeric columns whose rows differ in size."""
        declared = {*self._dataset.info["features"], *BOOKKEEPING}
        if not (keys := [key for key in self._dataset.numeric_keys if key not in declared]):
            return set()
        parts = self._dataset.parts(self._source.selection.episodes)
        return set().union(*map_parts(partial(_ragged_in_part, keys), parts, "Reading undeclared columns"))

    def _add_column(
        self, key: str, feature: Feature | None, types: Mapping[pa.DataType, Sequence[int]], is_ragged: bool
    ) -> None:
        source = self._source
        if lacking := set(source.new_ids).difference(*types.values()):
            if key in self._dataset.info["features"]:
                raise source.cannot_copy(key, min(lacking), "its rows have no such column")
            source.inventory.features.leave_behind(_ONLY_IN_SOME, key)
            return
        try:
            plan = _undeclared(types) if is_ragged else self._plan_column(key, feature, types)
        except pa.ArrowException as error:
            rarest = min(types.values(), key=len)
            raise source.cannot_copy(key, rarest[0], "its type differs from the other episodes'") from error
        if plan.type is not None and feature and source.features[source.new_keys[key]].dims:
            raise RobolensError(
                f"{key} of {self._dataset.name} is stored as {plan.type}, "
                f"whose dimensions cannot be dropped or put in another order. Give --drop-feature {key}."
            )
        self._columns[key] = plan
        if plan.entry:
            self._entries[key] = plan.entry
            if feature and feature.declared.get("names") and not plan.entry.get("names"):
                source.inventory.info_fields.leave_behind(_WRONG_NAMES, f"features/{key}/names")
        else:
            message = f"The column {key} stays undeclared, because LeRobot has no feature of its type."
            remedy = "LeRobot refuses an undeclared column. Remove it from the copy to train there."
            self.findings.append(Finding("undeclared_column", "warning", message, feature=key, remedy=remedy))
        has_nested_numbers = bool(re.search("int|float|double|<", str(plan.type)))
        self._numbers.note_references(key, has_nested_numbers and not _is_language(key, plan))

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
            return _ColumnPlan(entry if declared else {}, common_type(types))
        dtype = np.result_type(*(dtypes or ["float32"])).name
        if (shape := feature.shape if feature else self._stored_shape(key)) is None:
            return _undeclared(types)
        if not all(shape) or any("decimal" in str(each) for each in types):
            return _ColumnPlan(entry | {"dtype": dtype, "shape": list(shape)}, common_type(types))
        # The declared type stays, unless the stored values need a wider one.
        if feature and feature.dtype in STORABLE_DTYPES and np.can_cast(dtype, feature.dtype):
            dtype = feature.dtype
        names_fit = declared.get("shape") == list(shape) or (feature is not None and bool(feature.names))
        names = entry["names"] if names_fit else None
        return _ColumnPlan(entry | {"dtype": dtype, "shape": list(shape), "names": names})

    def _stored_shape(self, key: str) -> tuple[int, ...] | None:
        first_episode = self._dataset.table(self._source.selection.episodes[0], [key])
        return row_shape(first_episode[key].combine_chunks())

    def _copy_column(self, key: str, table: pa.Table, kept: KeptFrames) -> Any:
        """One episode's column, as `EpisodeRows.columns` has it."""
        column, trimmed = self._columns[key], table.slice(kept.first, kept.last - kept.first + 1)
        try:
            if column.type is None and column.entry["dtype"] != "image":
                return self._copy_numbers(key, table, trimmed, kept)
            values = trimmed[key]
            if column.type is not None:
                values = values if values.type == column.type else cast_column(values, column.type)
            if _is_language(key, column) and (events := resample_events(values, kept)) is not None:
                return events
            values = values.take(kept.clock.nearest) if kept.clock else values
            if column.type is None:
                return pa.chunked_array([self._embed_images(chunk) for chunk in values.chunks], IMAGE_TYPE)
            if _is_language(key, column):
                return move_language_lines(values, kept) if kept.moves_times else values
            return self._update_texts(key, values, kept) if column.type in _TEXT_TYPES else values
        except (pa.ArrowException, ValueError, TypeError, OSError) as error:
            raise self._source.cannot_copy(key, kept.episode, error) from error

    def _copy_numbers(self, key: str, table: pa.Table, trimmed: pa.Table, kept: KeptFrames) -> np.ndarray:
        source, entry = self._source, self._columns[key].entry
        stored = source.features.get(self._keys[key]) or StoredFeature(key)

        def read(name: str, rows: pa.Table = trimmed) -> np.ndarray:
            return _to_array(
                rows[name], entry["shape"] if name == key else self._dataset.features[name].shape
            )

        if kept.clock and source.resampled:
            values = kept.clock.resample(key, source.resampled.interpolations.get(key, ()), read)
        else:
            values = read(key)
        return self._numbers.copy_values(
            key, entry["dtype"], kept, stored.values(values), lambda: stored.values(read(key, table))
        )

    def _update_texts(self, key: str, texts: pa.ChunkedArray, kept: KeptFrames) -> pa.ChunkedArray:
        """A text that is the path of a copied file gets that file's new path, and a task its new text."""
        tasks = self._source.new_texts(kept.episode)
        if not (self._source.moves_anything or tasks):
            return texts
        distinct = texts.unique().drop_null().to_pylist()
        new = {text: known[text] for known in (tasks, self._new_paths) for text in distinct if text in known}
        if self._source.moves_anything and any(e not in new and EPISODE_IN_TEXT.search(e) for e in distinct):
            self._source.inventory.features.mark_uncertain(MAY_BE_OUTDATED, key)
        if not new:
            return texts
        return pa.chunked_array([[new.get(each, each) for each in texts.to_pylist()]], texts.type)

    def _embed_images(self, chunk: pa.Array) -> pa.Array:
        """Images as `{bytes, path}`. One that has only a path is read from its file."""
        if chunk.type == IMAGE_TYPE and not chunk.null_count and not chunk.field("bytes").null_count:
            return chunk
        images = []
        for stored in chunk.to_pylist():
            data, path = self._dataset.stored_image(stored)
            if not data:
                raise ValueError("a frame has no picture")
            images.append({"bytes": data, "path": self._new_paths.get(path or "", path)})
        return pa.array(images, IMAGE_TYPE)


def _ragged_in_part(keys: Sequence[str], part: Part) -> set[str | None]:
    return {
        each.feature for block in part.blocks(keys) for each in block.findings if each.check == "ragged_rows"
    }


def _is_language(key: str, column: _ColumnPlan) -> bool:
    return column.entry["dtype"] == "language" if column.entry else key.startswith("language_")


def _undeclared(types: Collection[pa.DataType]) -> _ColumnPlan:
    return _ColumnPlan({}, common_type(types))


def common_type(types: Collection[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema({"column": each}) for each in types]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def cast_column(column: pa.ChunkedArray, type: pa.DataType) -> pa.ChunkedArray:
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

"""A source's rows, made fit for the writer: one type for each column, trimmed, with the new task ids."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import number_dtype, row_shape, to_ids, to_numpy
from robolens.datasets.batching import by_count
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.datasets.selection import Selection
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.copying.annotations import move_lines
from robolens.formats.lerobot.copying.end_marks import is_mark, loses_only_mark, trim_mark
from robolens.formats.lerobot.copying.episode_files import EPISODE_IN_TEXT
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, MAY_BE_OLD, Inventory, Kind, Reason
from robolens.formats.lerobot.copying.renumbering import Cut, Renumbering
from robolens.formats.lerobot.copying.side_files import SideFiles
from robolens.formats.lerobot.copying.tasks import TaskTable
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.parquet import open_parquet
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.row_writer import IMAGE_TYPE, Rows
from robolens.parallel import map_parts

StoredTypes = Mapping[str, Mapping[pa.DataType, Sequence[int]]]
"""For each column, the types in which it is stored, each with the episodes that have it so."""

_FILES_AT_ONCE = 256
_STORABLE = {np.dtype(code).name for code in "?bhiqBHIQefd"}
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.null())
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_OF_FRAMES = re.compile(
    r"(?!.*task_i|(observation|action)\W(?!.*(time|step|progress)))"
    r".*(frame|step|time|index|idx|progress|remaining|return|to_go|start|end$|duration|length).*"
)
_OF_EPISODES = re.compile(r"(?!.*task_i).*(episode.*|index)")
_PARTIAL = Reason("Left behind, since only some episodes have them", KEEP_SOURCE)
_ROW_LABELS = Reason("Left behind, as row labels from pandas that LeRobot refuses", severity="note")
_MISFIT_NAMES = Reason(
    "Left behind, since the rows have another shape than was declared", "See that no dimension is missing."
)
_VIDEO_COLUMN = Reason("Left behind, since LeRobot finds a video's pictures by their times", severity="note")
_MARK_CUT = Reason(
    "A trim cut away the only frames of an episode in which these differ",
    "If that marked how the episode ended, move the trim or set it in the copy.",
    "note",
)
_NO_DATA = Reason("Left behind, since the copy has no column or files for them", KEEP_SOURCE)


@dataclass(frozen=True)
class _Column:
    """`entry` is its feature in the copy, if LeRobot can declare it. `type` is set where it stays Arrow."""

    entry: Mapping[str, Any] | None
    type: pa.DataType | None = None


def stored_types(dataset: LeRobotDataset, selection: Selection) -> StoredTypes:
    """The columns of the selected episodes, from their files' footers."""
    episodes = defaultdict(list)
    for id in selection.episodes:
        for file in dict.fromkeys(piece.file for piece in dataset.index.pieces[id]):
            episodes[file].append(id)
    batches = by_count(list(episodes), _FILES_AT_ONCE)
    found = map_parts(partial(_schemas, dataset.root), batches, "Reading schemas", local=True)
    types: dict[str, dict[pa.DataType, list[int]]] = {}
    for ids, schema in zip(episodes.values(), chain.from_iterable(found), strict=True):
        for field in schema:
            types.setdefault(field.name, {}).setdefault(field.type, []).extend(ids)
    return types


def _schemas(root: Path, files: Sequence[str]) -> Iterator[pa.Schema]:
    schemas = []
    for file in files:
        with open_parquet(root / file) as reader:
            schemas.append(reader.schema_arrow)
    return iter(schemas)


class SourceRows:
    """The kept frames as `Rows`, an episode at a time. Each column has one type that holds all its values.

    Attributes:
        features: The entries of `info.json` for the copy, cameras included.
        list_columns: The features of shape `[1]` that the source stores as lists.
    """

    def __init__(
        self,
        renumbering: Renumbering,
        types: StoredTypes,
        cameras: Collection[str],
        ragged: Collection[str],
        tasks: TaskTable,
        files: SideFiles,
        inventory: Inventory,
    ) -> None:
        dataset = renumbering.dataset
        self._dataset, self._renumbering, self._tasks = dataset, renumbering, tasks
        self._files, self._inventory = files, inventory
        self._moved_marks: dict[str, list[int]] = defaultdict(list)
        self._columns: dict[str, _Column] = {}
        self.features: dict[str, Mapping[str, Any]] = {}
        for key in inventory.pending(Kind.FEATURE):
            feature = dataset.features.get(key)
            if key in BOOKKEEPING:
                inventory.carry(Kind.FEATURE, [key])
            elif key in cameras and feature and feature.dtype == "video":
                self._declare(key, {**feature.declared, "dtype": "video"})
                inventory.leave(Kind.FEATURE, [f"{key} as a column"] * (key in types), _VIDEO_COLUMN)
            elif key not in types and key not in cameras:
                if feature and not feature.is_numeric and files.has_files_of(key):
                    self._declare(key, feature.declared)
                else:
                    inventory.leave(Kind.FEATURE, [key], _NO_DATA)
            elif key.startswith("__index_level_"):
                inventory.leave(Kind.FEATURE, [key], _ROW_LABELS)
            else:
                self._plan(key, feature, types.get(key, {}), key in ragged)
        declared = dataset.info["features"]
        self.features |= {key: declared[key] for key in BOOKKEEPING if isinstance(declared.get(key), dict)}
        self.list_columns = {
            key for key in self._columns if any(isinstance(each, _LIST_TYPES) for each in types[key])
        }

    @property
    def findings(self) -> Iterator[Finding]:
        """What was done to the rows that have been given so far."""
        for key, ids in self._moved_marks.items():
            where = episodes_named(ids)
            message = f"A trim cut away the mark in {key}, which moved to the nearest kept frame in {where}."
            yield Finding("mark_moved", "note", message, episodes=tuple(ids), feature=key)
        for key in (key for key, column in self._columns.items() if column.entry is None):
            message = (
                f"The column {key} is copied undeclared, as it was, since LeRobot has no feature of its type."
            )
            remedy = "LeRobot refuses an undeclared column. Remove it from the copy to train there."
            yield Finding("undeclared_column", "warning", message, feature=key, remedy=remedy)

    def __iter__(self) -> Iterator[Rows]:
        for id, table in self._dataset.tables(self._renumbering.selection.episodes):
            cut = self._renumbering.cut(id)
            columns = {key: self._converted(key, table, cut) for key in self._columns}
            has_ids = "task_index" in table.column_names
            ids = to_ids(table["task_index"].combine_chunks()) if has_ids else np.full(len(table), -1)
            yield Rows(columns, *self._tasks.of_episode(id, ids, slice(cut.first, cut.last + 1)))

    def _declare(self, key: str, entry: Mapping[str, Any] | None) -> None:
        self._inventory.carry(Kind.FEATURE, [key])
        if entry is not None:
            self.features[key] = entry

    def _plan(
        self, key: str, feature: Feature | None, types: Mapping[pa.DataType, Sequence[int]], is_ragged: bool
    ) -> None:
        moved = self._renumbering
        if lacking := sorted(set(moved.episodes).difference(*types.values())):
            if key in self._dataset.info["features"]:
                raise self._cannot_copy(key, lacking[0], "its rows have no such column")
            self._inventory.leave(Kind.FEATURE, [key], _PARTIAL)
            return
        try:
            column = _planned(
                None if is_ragged else feature, list(types), is_ragged, partial(self._first_rows, key)
            )
        except pa.ArrowException as error:
            rarest = min(types.values(), key=len)
            raise self._cannot_copy(key, rarest[0], "its type there is unlike the other episodes'") from error
        self._columns[key] = column
        self._declare(key, column.entry)
        if feature and feature.declared.get("names") and column.entry and not column.entry.get("names"):
            self._inventory.leave(Kind.INFO_FIELD, [f"features/{key}/names"], _MISFIT_NAMES)
        is_nested = column.type is not None and re.search("int|float|double|<", str(column.type))
        is_unknown = is_nested and not _is_language(key, column)
        if (moved.moves_frames and (is_unknown or _OF_FRAMES.fullmatch(key))) or (
            moved.moves_episodes and _OF_EPISODES.fullmatch(key)
        ):
            self._inventory.doubt(Kind.FEATURE, [key], MAY_BE_OLD)

    def _first_rows(self, key: str) -> pa.Array:
        return self._dataset.table(self._renumbering.selection.episodes[0], [key])[key].combine_chunks()

    def _converted(self, key: str, table: pa.Table, cut: Cut) -> np.ndarray | pa.ChunkedArray:
        column, kept = self._columns[key], table[key].slice(cut.first, cut.frames)
        try:
            if column.type is not None:
                kept = kept if kept.type == column.type else _cast(kept, column.type)
                if _is_language(key, column):
                    return move_lines(kept, cut) if cut.moves_times else kept
                return self._with_new_paths(key, kept) if column.type in _TEXT_TYPES else kept
            assert column.entry is not None
            if column.entry["dtype"] == "image":
                return pa.chunked_array([self._embedded(chunk) for chunk in kept.chunks], IMAGE_TYPE)
            if cut.is_trimmed and (is_mark(key) or column.entry["dtype"] == "bool"):
                return self._trimmed_marks(key, _numbers(table[key].combine_chunks(), column.entry), cut)
            return self._tasks.renumbered(key, _numbers(kept.combine_chunks(), column.entry))
        except (pa.ArrowException, ValueError, TypeError, OSError) as error:
            raise self._cannot_copy(key, cut.episode, error) from error

    def _cannot_copy(self, key: str, episode: int, cause: object) -> RobolensError:
        return RobolensError(
            f"{key} cannot be copied for episode {episode} of {self._dataset.name}: {cause}. "
            f"Mend those rows, or leave them out with `robolens mark DATASET {episode} drop`."
        )

    def _trimmed_marks(self, key: str, values: np.ndarray, cut: Cut) -> np.ndarray:
        kept, has_moved = (values[cut.first : cut.last + 1], False)
        if is_mark(key):
            kept, has_moved = trim_mark(key, values, cut)
        if has_moved:
            self._moved_marks[key].append(cut.episode)
        elif loses_only_mark(values, kept):
            self._inventory.doubt(Kind.FEATURE, [key], _MARK_CUT)
        return kept

    def _with_new_paths(self, key: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        """A text that is the path of a carried file follows that file."""
        if not self._renumbering.moves_anything:
            return texts
        moves, distinct = self._files.moves, texts.unique().drop_null().to_pylist()
        if any(each not in moves and EPISODE_IN_TEXT.search(each) for each in distinct):
            self._inventory.doubt(Kind.FEATURE, [key], MAY_BE_OLD)
        if moves.keys().isdisjoint(distinct):
            return texts
        return pa.chunked_array([[moves.get(each, each) for each in texts.to_pylist()]], texts.type)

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
            if not data and (file := safe_path(path or "")) and (self._dataset.root / file).is_file():
                data = (self._dataset.root / file).read_bytes()
            if not data:
                raise ValueError("a frame has no picture")
            pictures.append({"bytes": data, "path": self._files.moves.get(path or "", path)})
        return pa.array(pictures, IMAGE_TYPE)


def _is_language(key: str, column: _Column) -> bool:
    return column.entry["dtype"] == "language" if column.entry else key.startswith("language_")


def _planned(
    feature: Feature | None, types: Sequence[pa.DataType], is_ragged: bool, first_rows: Callable[[], pa.Array]
) -> _Column:
    """How a column is stored in the copy, given all its stored `types`."""
    declared = dict(feature.declared) if feature else {}
    if feature and feature.dtype == "image":
        return _Column(declared | {"dtype": "image"})
    entry: dict[str, Any] = {"dtype": "string", "shape": [1], "names": None} | declared
    filled = [each for each in types if each != pa.null()] or types
    dtypes = [dtype for each in filled if (dtype := number_dtype(each))]
    is_numbers = (len(dtypes) == len(filled) and "null" not in str(filled[0])) or (
        feature is not None and feature.is_numeric
    )
    if is_ragged or not is_numbers or (feature and feature.dtype in ("string", "language")):
        plain = [each.value_type if pa.types.is_dictionary(each) else each for each in types]
        if entry["dtype"] != "language" and all(each in _TEXT_TYPES for each in plain):
            return _Column(
                entry | {"dtype": "string", "shape": [1]},
                pa.large_string() if plain == [pa.large_string()] else pa.string(),
            )
        return _Column(entry if declared else None, _common_type(types))
    dtype = np.result_type(*(dtypes or ["float32"])).name
    if (shape := feature.shape if feature else row_shape(first_rows())) is None:
        return _Column(None, _common_type(types))
    if not all(shape) or any("decimal" in str(each) for each in types):
        return _Column(entry | {"dtype": dtype, "shape": list(shape)}, _common_type(types))
    # The declared type stands unless the stored values need more.
    if feature and feature.dtype in _STORABLE and np.can_cast(dtype, feature.dtype):
        dtype = feature.dtype
    fits = declared.get("shape") == list(shape) or (feature is not None and bool(feature.names))
    return _Column(entry | {"dtype": dtype, "shape": list(shape), "names": entry["names"] if fits else None})


def _common_type(types: Sequence[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema({"column": each}) for each in types]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def _cast(column: pa.ChunkedArray, type: pa.DataType) -> pa.ChunkedArray:
    with suppress(pa.ArrowException):
        (cast := column.cast(type)).validate()
        return cast
    return pa.chunked_array([column.to_pylist()], type)  # Arrow cannot cast fields that are always null


def _numbers(stored: pa.Array, entry: Mapping[str, Any]) -> np.ndarray:
    """`[frames, *shape]` of the entry's dtype. A null is NaN among floats, and masked among others."""
    values, ragged = to_numpy(stored, tuple(entry["shape"]))
    if ragged is not None:
        raise ValueError(f"{int(ragged.sum()):,} of its rows are not of the shape {entry['shape']}")
    with np.errstate(all="ignore"):
        typed = values.astype(entry["dtype"], copy=False)
        if (
            typed.dtype.kind == "f"
            and values.dtype.kind in "iu"
            and (typed.astype(values.dtype) != values).any()
        ):
            raise ValueError(f"it has whole numbers that {entry['dtype']} cannot hold")
    if typed.dtype.kind == "f":
        return typed
    absent = np.isnan(values)
    if absent.any() and (np.abs(values[~absent]) >= 2**53).any():
        raise ValueError("it has nulls among whole numbers too large to copy exactly beside them")
    if (typed != values)[~absent].any():
        raise ValueError(f"it has values that {entry['dtype']} cannot hold")
    return np.ma.masked_array(typed, absent) if absent.any() else typed

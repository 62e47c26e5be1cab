"""Writes the episode table, the episodes' statistics and the task table, in v2.1 or v3.0."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robolens.formats.lerobot.writing.dataset_spec import DatasetSpec, Fields, file_pointer
from robolens.formats.writer import NamedStatistics

_EPISODES_PER_GROUP = 500


class WrittenEpisode(NamedTuple):
    """An episode as it was written.

    Attributes:
        rows: Its values of `index`.
        file: The number of its file of rows.
        videos: For each camera, the file's number and the position of the episode's first picture there.
    """

    id: int
    tasks: tuple[str, ...]
    rows: range
    file: int
    videos: Mapping[str, tuple[int, int]]
    statistics: Mapping[str, NamedStatistics]

    def common_fields(self) -> dict[str, Any]:
        """The fields that the episode table has in every version."""
        return {"episode_index": self.id, "tasks": list(self.tasks), "length": len(self.rows)}


def write_tables(spec: DatasetSpec, episodes: Iterator[WrittenEpisode]) -> None:
    """Write the tables into `meta/`, taking the episodes one by one."""
    (meta := spec.folder / "meta").mkdir()
    (_write_v3 if spec.shares_files else _write_v2)(meta, spec, episodes)


def write_json(path: Path, value: Any, indent: int = 4) -> None:
    """Write a file in a staged folder, where it needs no atomic write of its own."""
    path.write_bytes(f"{json.dumps(value, indent=indent)}\n".encode())


def fields_stored_as_text(spec: DatasetSpec, entries: Mapping[int, Fields]) -> Iterator[str]:
    """The fields of `entries` for whose values the format has no type."""
    for name, values in _field_values(entries, len(entries)).items():
        known = spec.field_types.get(name)
        if _typed_array(values, known) is None if spec.shares_files else _is_not_json(values):
            yield name


def _write_v2(meta: Path, spec: DatasetSpec, episodes: Iterator[WrittenEpisode]) -> None:
    with (meta / "episodes.jsonl").open("wb") as table, (meta / "episodes_stats.jsonl").open("wb") as stats:
        for episode in episodes:
            table.write(_json_line({**episode.common_fields(), **spec.episode_fields.get(episode.id, {})}))
            statistics = {key: _v2_statistics(key, each) for key, each in episode.statistics.items()}
            stats.write(_json_line({"episode_index": episode.id, "stats": statistics}))
    with (meta / "tasks.jsonl").open("wb") as table:
        for id, text in enumerate(spec.tasks):
            table.write(_json_line({"task_index": id, "task": text, **spec.task_fields.get(id, {})}))


def _v2_statistics(key: str, statistics: NamedStatistics) -> dict[str, Any]:
    listed = {name: statistics[name].tolist() for name in ("min", "max", "mean", "std")}
    if "image" in key and statistics["min"].shape == (1, 1, 1):
        # LeRobot 0.3 does not open a dataset unless every such key has three channels here, depth or not.
        listed = {name: values * 3 for name, values in listed.items()}
    return listed | {"count": statistics["count"].tolist()}


def _write_v3(meta: Path, spec: DatasetSpec, episodes: Iterator[WrittenEpisode]) -> None:
    import pandas as pd

    path = meta / "episodes" / "chunk-000" / "file-000.parquet"
    path.parent.mkdir(parents=True)
    fields = _field_columns(spec, spec.episode_fields, len(spec.source_ids))
    groups = iter(lambda: [_v3_row(each, spec.fps) for each in islice(episodes, _EPISODES_PER_GROUP)], [])
    tables = (_with_columns(pa.Table.from_pylist(rows), fields, rows[0]["episode_index"]) for rows in groups)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    # LeRobot takes the text from the index that pandas's metadata describes.
    index = pd.Index(spec.tasks, name="task", dtype=object)
    tasks = pa.Table.from_pandas(pd.DataFrame({"task_index": np.arange(len(index))}, index=index))
    fields = _field_columns(spec, spec.task_fields, len(index))
    pq.write_table(_with_columns(tasks, fields), meta / "tasks.parquet")


def _v3_row(episode: WrittenEpisode, fps: float) -> dict[str, Any]:
    row = episode.common_fields() | file_pointer("data", episode.file)
    row |= {"dataset_from_index": episode.rows.start, "dataset_to_index": episode.rows.stop}
    for camera, (file, start) in episode.videos.items():
        row |= file_pointer(f"videos/{camera}", file)
        row[f"videos/{camera}/from_timestamp"] = start / fps
        row[f"videos/{camera}/to_timestamp"] = (start + len(episode.rows)) / fps
    for key, statistics in episode.statistics.items():
        row |= {f"stats/{key}/{name}": values.tolist() for name, values in statistics.items()}
    return row | file_pointer("meta/episodes", 0)


def _with_columns(table: pa.Table, columns: Mapping[str, pa.Array], first_row: int = 0) -> pa.Table:
    for name, values in columns.items():
        table = table.append_column(name, values.slice(first_row, len(table)))
    return table


def _field_values(entries: Mapping[int, Fields], count: int) -> dict[str, list[Any]]:
    """For each field, its values for the ids below `count`, with None where an entry lacks it."""
    names = dict.fromkeys(name for entry in entries.values() for name in entry)
    return {name: [entries.get(id, {}).get(name) for id in range(count)] for name in names}


def _field_columns(spec: DatasetSpec, entries: Mapping[int, Fields], count: int) -> dict[str, pa.Array]:
    """A column of `count` values for each field; as JSON text where they have no type in common."""
    columns = {}
    for name, values in _field_values(entries, count).items():
        typed = _typed_array(values, spec.field_types.get(name))
        columns[name] = pa.array([json.dumps(v, default=str) for v in values]) if typed is None else typed
    return columns


def _typed_array(values: Sequence[Any], known: pa.DataType | None) -> pa.Array | None:
    """The values as an array that parquet can store without changing them, else None."""
    for type in dict.fromkeys([known, None]):
        with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            array = pa.array(values, type)
            pq.write_table(pa.table({"trial": array.slice(0, 1)}), pa.BufferOutputStream())
            # Arrow truncates a moved time such as 0.5 to fit a column of whole seconds.
            if type is None or "int" not in str(type) or array.to_pylist() == list(values):
                return array
    return None


def _is_not_json(values: Sequence[Any]) -> bool:
    with suppress(TypeError, ValueError):
        json.dumps(values)
        return False
    return True


def _json_line(value: Fields) -> bytes:
    return f"{json.dumps(value, default=str)}\n".encode()

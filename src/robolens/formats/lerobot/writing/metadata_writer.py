"""Writes the episode table, the episodes' statistics and the task table, in v2.1 or v3.0."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robolens.formats.lerobot.writing.dataset_spec import DatasetSpec, file_pointer
from robolens.formats.writer import NamedStatistics

_BATCH = 500  # episodes in a row group


@dataclass(frozen=True)
class WrittenEpisode:
    """An episode as it was written.

    Attributes:
        rows: Its values of `index`.
        file: The number of its file of rows.
        videos: For each camera, the file's number and the position of the episode's first picture there.
    """

    episode: int
    tasks: tuple[str, ...]
    rows: range
    file: int
    videos: Mapping[str, tuple[int, int]]
    statistics: Mapping[str, NamedStatistics]


def write_tables(meta: Path, spec: DatasetSpec, entries: Iterable[WrittenEpisode]) -> None:
    """Write the tables into the folder `meta`, reading the entries one by one."""
    (_write_v3 if spec.shares_files else _write_v2)(meta, spec, iter(entries))


def fields_stored_as_text(spec: DatasetSpec, entries: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """The fields of `entries` for whose values the format has no type."""
    for name in dict.fromkeys(name for entry in entries for name in entry):
        values = [entry.get(name) for entry in entries]
        known = spec.field_types.get(name)
        if _typed_array(values, known) is None if spec.shares_files else not _is_json(values):
            yield name


def _write_v2(meta: Path, spec: DatasetSpec, entries: Iterator[WrittenEpisode]) -> None:
    with (
        (meta / "episodes.jsonl").open("wb") as episodes,
        (meta / "episodes_stats.jsonl").open("wb") as stats,
    ):
        for entry in entries:
            episodes.write(
                _json_line({**_common_fields(entry), **_fields_at(spec.episode_fields, entry.episode)})
            )
            statistics = {key: _v2_statistics(key, each) for key, each in entry.statistics.items()}
            stats.write(_json_line({"episode_index": entry.episode, "stats": statistics}))
    tasks = (
        _json_line({"task_index": id, "task": text, **_fields_at(spec.task_fields, id)})
        for id, text in enumerate(spec.tasks)
    )
    (meta / "tasks.jsonl").write_bytes(b"".join(tasks))


def _v2_statistics(key: str, statistics: NamedStatistics) -> dict[str, Any]:
    listed = {name: statistics[name].tolist() for name in ("min", "max", "mean", "std")}
    if "image" in key and statistics["min"].shape == (1, 1, 1):
        # LeRobot 0.3 does not open a dataset unless every such key has three channels here, depth or not.
        listed = {name: values * 3 for name, values in listed.items()}
    return listed | {"count": statistics["count"].tolist()}


def _write_v3(meta: Path, spec: DatasetSpec, entries: Iterator[WrittenEpisode]) -> None:
    import pandas as pd

    path = meta / "episodes" / "chunk-000" / "file-000.parquet"
    path.parent.mkdir(parents=True)
    extras = _field_columns(spec, spec.episode_fields, len(spec.episode_fields))
    batches = iter(lambda: list(islice(entries, _BATCH)), [])
    tables = (_v3_table(batch, spec.fps, extras) for batch in batches)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    # LeRobot takes the text from the index that pandas's metadata describes.
    index = pd.Index(spec.tasks, name="task", dtype=object)
    table = pa.Table.from_pandas(pd.DataFrame({"task_index": np.arange(len(index))}, index=index))
    for name, values in _field_columns(spec, spec.task_fields, len(index)).items():
        table = table.append_column(name, values)
    pq.write_table(table, meta / "tasks.parquet")


def _v3_table(batch: list[WrittenEpisode], fps: float, extras: Mapping[str, pa.Array]) -> pa.Table:
    table = pa.Table.from_pylist([_v3_row(entry, fps) for entry in batch])
    for name, values in extras.items():
        table = table.append_column(name, values.slice(batch[0].episode, len(batch)))
    return table


def _v3_row(entry: WrittenEpisode, fps: float) -> dict[str, Any]:
    row = _common_fields(entry) | file_pointer("data", entry.file)
    row |= {"dataset_from_index": entry.rows.start, "dataset_to_index": entry.rows.stop}
    for camera, (file, start) in entry.videos.items():
        row |= file_pointer(f"videos/{camera}", file)
        row[f"videos/{camera}/from_timestamp"] = start / fps
        row[f"videos/{camera}/to_timestamp"] = (start + len(entry.rows)) / fps
    for key, statistics in entry.statistics.items():
        row |= {f"stats/{key}/{name}": values.tolist() for name, values in statistics.items()}
    return row | file_pointer("meta/episodes", 0)


def _common_fields(entry: WrittenEpisode) -> dict[str, Any]:
    return {"episode_index": entry.episode, "tasks": list(entry.tasks), "length": len(entry.rows)}


def _fields_at(entries: Sequence[Mapping[str, Any]], at: int) -> Mapping[str, Any]:
    return entries[at] if at < len(entries) else {}


def _field_columns(
    spec: DatasetSpec, entries: Sequence[Mapping[str, Any]], count: int
) -> dict[str, pa.Array]:
    """A column of `count` values for each field; as JSON text where they have no type in common."""
    columns = {}
    for name in dict.fromkeys(name for entry in entries for name in entry):
        values = [_fields_at(entries, at).get(name) for at in range(count)]
        typed = _typed_array(values, spec.field_types.get(name))
        columns[name] = (
            pa.array([json.dumps(each, default=str) for each in values]) if typed is None else typed
        )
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


def _is_json(values: Sequence[Any]) -> bool:
    try:
        json.dumps(values)
    except (TypeError, ValueError):
        return False
    return True


def _json_line(value: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(value, default=str)}\n".encode()

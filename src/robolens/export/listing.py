"""The episode and task tables, in either format."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robolens.export.blueprint import Blueprint, pointer
from robolens.export.figures import Figures

_BATCH = 500


@dataclass(frozen=True)
class Entry:
    """An episode as it was written.

    Attributes:
        rows: Its values of `index`.
        file: The number of its file of rows.
        videos: For each camera, the file's number and the episode's first picture there.
    """

    episode: int
    tasks: tuple[str, ...]
    rows: range
    file: int
    videos: Mapping[str, tuple[int, int]]
    figures: Mapping[str, Figures]


def write_listing(meta: Path, blueprint: Blueprint, entries: Iterable[Entry]) -> None:
    """Write the tables into the folder `meta`, taking the entries as they come."""
    (_write_v3 if blueprint.shares_files else _write_v2)(meta, blueprint, iter(entries))


def _write_v2(meta: Path, blueprint: Blueprint, entries: Iterator[Entry]) -> None:
    with (
        (meta / "episodes.jsonl").open("wb") as episodes,
        (meta / "episodes_stats.jsonl").open("wb") as stats,
    ):
        for entry in entries:
            extras = {name: values[entry.episode] for name, values in blueprint.extras.items()}
            episodes.write(_line(_common(entry) | extras))
            figures = {key: _v2_figures(key, each) for key, each in entry.figures.items()}
            stats.write(_line({"episode_index": entry.episode, "stats": figures}))
    tasks = (_line({"task_index": id, "task": text}) for id, text in enumerate(blueprint.tasks))
    (meta / "tasks.jsonl").write_bytes(b"".join(tasks))


def _v2_figures(key: str, figures: Figures) -> dict[str, Any]:
    listed = {name: figures[name].tolist() for name in ("min", "max", "mean", "std")}
    if "image" in key and figures["min"].shape == (1, 1, 1):
        # LeRobot 0.3 won't open a dataset unless every such key has three channels here, depth or not.
        listed = {name: values * 3 for name, values in listed.items()}
    return listed | {"count": figures["count"].tolist()}


def _write_v3(meta: Path, blueprint: Blueprint, entries: Iterator[Entry]) -> None:
    import pandas as pd

    path = meta / "episodes" / "chunk-000" / "file-000.parquet"
    path.parent.mkdir(parents=True)
    extras = {name: _typed(values) for name, values in blueprint.extras.items()}
    batches = iter(lambda: list(islice(entries, _BATCH)), [])
    tables = (_v3_table(batch, blueprint.fps, extras) for batch in batches)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    # LeRobot takes the text from the index that pandas's metadata describes.
    index = pd.Index(blueprint.tasks, name="task", dtype=object)
    pd.DataFrame({"task_index": np.arange(len(index))}, index=index).to_parquet(meta / "tasks.parquet")


def _v3_table(batch: list[Entry], fps: float, extras: Mapping[str, pa.Array]) -> pa.Table:
    table = pa.Table.from_pylist([_v3_row(entry, fps) for entry in batch])
    for name, values in extras.items():
        table = table.append_column(name, values.slice(batch[0].episode, len(batch)))
    return table


def _v3_row(entry: Entry, fps: float) -> dict[str, Any]:
    row = _common(entry) | pointer("data", entry.file)
    row |= {"dataset_from_index": entry.rows.start, "dataset_to_index": entry.rows.stop}
    for camera, (file, start) in entry.videos.items():
        row |= pointer(f"videos/{camera}", file)
        row[f"videos/{camera}/from_timestamp"] = start / fps
        row[f"videos/{camera}/to_timestamp"] = (start + len(entry.rows)) / fps
    for key, figures in entry.figures.items():
        row |= {f"stats/{key}/{name}": values.tolist() for name, values in figures.items()}
    return row | pointer("meta/episodes", 0)


def _common(entry: Entry) -> dict[str, Any]:
    return {"episode_index": entry.episode, "tasks": list(entry.tasks), "length": len(entry.rows)}


def _typed(values: Iterable[Any]) -> pa.Array:
    """A column of JSON values; as JSON text where they have no type in common."""
    try:
        array = pa.array(values)
        pq.write_table(pa.table({"trial": array.slice(0, 1)}), pa.BufferOutputStream())
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return pa.array([json.dumps(value, default=str) for value in values])
    return array


def _line(value: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(value, default=str)}\n".encode()

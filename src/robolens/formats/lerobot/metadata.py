"""The episode and task tables: what the metadata claims, right or wrong."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens import limits
from robolens.datasets.features import Feature
from robolens.errors import RobolensError
from robolens.files import as_float, as_int, read_json, read_json_lines
from robolens.findings import Finding
from robolens.formats.lerobot.damage import unreadable
from robolens.formats.lerobot.layout import walk_files
from robolens.formats.lerobot.parquet import READ_ERRORS, leaf_columns, open_parquet

_MOST_BAD_LINES = 5
Entries = Iterator[tuple[str, str, Any]]  # the file, the place in it, and the entry there


@dataclass(frozen=True, slots=True)
class EpisodeEntry:
    """One entry of the episode table. `fields` has all of it but the statistics."""

    length: int | None
    tasks: tuple[str, ...]
    fields: Mapping[str, Any]


def read_episodes(root: Path, format: str) -> tuple[dict[int, EpisodeEntry], list[Finding]]:
    """The listed episodes by id, in stored order. Rows are readable without them, so faults only warn."""
    findings: list[Finding] = []
    if format == "v3.0":
        files = sorted(walk_files(root, "meta/episodes", ".parquet")) or ["meta/episodes"]
        entries: Entries = (entry for file in files for entry in _table(root, file, findings))
    else:
        entries = _lines(root, "meta/episodes.jsonl", findings)
    listed = {
        id: EpisodeEntry(as_int(entry.get("length")), _texts(entry.get("tasks")), entry)
        for id, entry in _by_id(entries, "episode_index", findings).items()
    }
    return listed, findings


def read_tasks(root: Path, format: str) -> tuple[dict[int, str], dict[int, dict[str, Any]], list[Finding]]:
    """The text of each task id, and its further fields."""
    findings: list[Finding] = []
    files = ["meta/tasks.parquet", "meta/tasks.jsonl"][:: 1 if format == "v3.0" else -1]
    file = next((each for each in files if (root / each).exists()), files[0])
    entries = (_table if file.endswith(".parquet") else _lines)(root, file, findings)
    tasks, fields = {}, {}
    for id, entry in _by_id(entries, "task_index", findings).items():
        names = ("task", "__index_level_0__", *entry)
        if (name := next((each for each in names if isinstance(entry.get(each), str)), None)) is not None:
            tasks[id] = entry[name]
            own = (name, "task", "task_index", "__index_level_0__")
            fields[id] = {each: value for each, value in entry.items() if each not in own}
        elif len(findings) < _MOST_BAD_LINES:
            findings.append(_fault(file, f"{file} has no text for task {id}."))
    return tasks, fields, findings


def read_field_types(root: Path) -> dict[str, Any]:
    """The Arrow type of each column of a v3.0 dataset's episode and task tables."""
    types: dict[str, Any] = {}
    for file in ["meta/tasks.parquet", *sorted(walk_files(root, "meta/episodes", ".parquet"))]:
        with suppress(*READ_ERRORS), open_parquet(root / file) as reader:
            types |= {field.name: field.type for field in reader.schema_arrow}
    return types


def _by_id(entries: Entries, key: str, findings: list[Finding]) -> dict[int, dict[str, Any]]:
    by_id: dict[int, dict[str, Any]] = {}
    for file, place, entry in entries:
        id = as_int(entry.get(key)) if isinstance(entry, dict) else None
        if id is not None and id >= 0 and id not in by_id:
            by_id[id] = entry
        elif len(findings) < _MOST_BAD_LINES:
            if isinstance(entry, RobolensError):
                cause = "is not valid JSON"
            else:
                cause = f"repeats {key} {id}" if id in by_id else f"has no whole number for {key}"
            findings.append(_fault(file, f"{file}, {place}, {cause} and is passed over."))
    return by_id


def _lines(root: Path, file: str, findings: list[Finding]) -> Entries:
    try:
        for number, entry in read_json_lines(root / file):
            yield file, f"line {number}", entry
    except RobolensError as error:
        exists = (root / file).exists()
        findings.append(_fault(file, str(error)) if exists else unreadable(root, file, severity="warning"))


def _table(root: Path, file: str, findings: list[Finding]) -> Entries:
    try:
        with open_parquet(root / file) as reader:
            wanted = [
                at
                for name, ats in leaf_columns(reader).items()
                if not name.startswith("stats/")
                for at in ats
            ]
            columns = reader.read_all(wanted, use_threads=False).to_pydict()
    except READ_ERRORS as error:
        findings.append(unreadable(root, file, error=error, severity="warning"))
        return
    for number, values in enumerate(zip(*columns.values(), strict=True)):
        yield file, f"row {number}", dict(zip(columns, values, strict=True))


def _texts(tasks: Any) -> tuple[str, ...]:
    return tuple(task for task in (tasks if isinstance(tasks, list) else [tasks]) if isinstance(task, str))


def _fault(file: str, message: str) -> Finding:
    remedy = "Mend the file, or write a sound copy of the dataset with `robolens export`."
    return Finding("damaged_metadata", "warning", message, path=file, remedy=remedy)


_ALIASES = {"float": "float64", "double": "float64", "half": "float16", "int": "int64", "boolean": "bool"}
_MOST_AXES = 8


def read_info(path: Path) -> dict[str, Any]:
    """The file's content, known to have a table of features and a frame rate."""
    info = read_json(path)
    if not isinstance(info, dict) or not isinstance(info.get("features"), dict):
        version = info.get("codebase_version") if isinstance(info, dict) else None
        raise RobolensError(
            f'{path} has no table of "features"{f" (it says {version!r})" if version else ""}. '
            "robolens reads LeRobot v2.0, v2.1 and v3.0: restore the file, or convert the dataset."
        )
    if (storage := info.get("storage_format") or "lerobot") != "lerobot":
        raise RobolensError(
            f'{path} gives {storage!r:.40} for "storage_format", and robolens cannot read that format. '
            "Open a copy in LeRobot's default format (parquet and MP4), such as the one it was made from."
        )
    if len(info["features"]) > limits.FEATURES:
        raise RobolensError(f"{path} has more features than the limit of {limits.FEATURES:,}.")
    if not 1e-3 <= (as_float(info.get("fps")) or 0) <= 1e6:
        raise RobolensError(
            f'{path} gives {info.get("fps")!r} for "fps". Set it to the frames per second, such as 30.'
        )
    return info


def declared_feature(key: str, entry: Any) -> Feature:
    """A feature as `entry` declares it. What makes no sense is left for the rows to settle."""
    entry = entry if isinstance(entry, dict) else {}
    dtype = str(entry.get("dtype", "unknown")).strip().lower()
    shape = _shape(entry.get("shape"))
    return Feature(key, _ALIASES.get(dtype, dtype), shape, names_for(entry, shape), entry)


def names_for(entry: Any, shape: tuple[int, ...]) -> tuple[str, ...]:
    """The entry's names, flattened, where there is exactly one for each dimension of `shape`."""
    names = _flatten(entry.get("names"))
    return tuple(names) if len(names) == math.prod(shape) else ()


def _shape(declared: Any) -> tuple[int, ...]:
    sizes = [as_int(size) for size in (declared if isinstance(declared, list) else [declared])]
    known = tuple(size for size in sizes if size is not None and size >= 0)
    return known if 0 < len(known) == len(sizes) <= _MOST_AXES else (1,)


def _flatten(names: Any) -> list[str]:
    if isinstance(names, dict):
        if all(isinstance(position, int) for position in names.values()):
            return sorted(names, key=names.__getitem__)
        names = list(names.values())
    if isinstance(names, list):
        return [name for each in names for name in _flatten(each)]
    return [] if names is None else [str(names)]

"""Reading `meta/`: `info.json`, the episode table and the task table, as they are declared."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens import limits
from robolens.datasets.features import Feature
from robolens.display import id_ranges
from robolens.errors import RobolensError
from robolens.files import as_float, as_int, read_json, read_json_lines
from robolens.findings import EXPORT_COPY, Finding
from robolens.formats.lerobot.layout import walk_files
from robolens.formats.lerobot.parquet import READ_ERRORS, open_parquet, unreadable_file

_MAX_EXAMPLES = 5
_MAX_AXES = 8
_ALIASES = {"float": "float64", "double": "float64", "half": "float16", "int": "int64", "boolean": "bool"}
_Entries = Iterator[tuple[str, Any]]  # the position in the file, as in "line 3", and the entry there


@dataclass(frozen=True, slots=True)
class EpisodeEntry:
    """One entry of the episode table. `fields` has all of it except the statistics."""

    length: int | None
    tasks: tuple[str, ...]
    fields: Mapping[str, Any]


def episode_table_files(root: Path, format: str) -> list[str]:
    """The files of the episode table, or the path at which it is missing."""
    if format == "v3.0":
        return sorted(walk_files(root, "meta/episodes", ".parquet")) or ["meta/episodes"]
    return ["meta/episodes.jsonl"]


def task_table_file(root: Path, format: str) -> str:
    """The file of the task table: that of the version, unless only the other one is there."""
    files = ["meta/tasks.parquet", "meta/tasks.jsonl"][:: 1 if format == "v3.0" else -1]
    return next((each for each in files if (root / each).exists()), files[0])


def read_episodes(root: Path, format: str) -> tuple[dict[int, EpisodeEntry], list[Finding]]:
    """The episode table by id, in stored order. Rows can be read without it, so its faults are warnings."""
    findings: list[Finding] = []
    episodes = {
        id: EpisodeEntry(as_int(entry.get("length")), _task_texts(entry.get("tasks")), entry)
        for id, entry in _read_by_id(
            root, episode_table_files(root, format), "episode_index", findings
        ).items()
    }
    return episodes, findings


def read_tasks(root: Path, format: str) -> tuple[dict[int, str], dict[int, dict[str, Any]], list[Finding]]:
    """The text of each task id, its other fields, and the faults of the task table."""
    findings: list[Finding] = []
    file = task_table_file(root, format)
    entries, tasks, fields = _read_by_id(root, [file], "task_index", findings), {}, {}
    for id, entry in entries.items():
        names = ("task", "__index_level_0__", *entry)
        if (name := next((each for each in names if isinstance(entry.get(each), str)), None)) is not None:
            tasks[id] = entry[name]
            own = (name, "task", "task_index", "__index_level_0__")
            fields[id] = {each: value for each, value in entry.items() if each not in own}
    if ids := entries.keys() - tasks.keys():
        findings.append(_damaged(file, f"{file} has no text for task {id_ranges(ids, 6)}."))
    return tasks, fields, findings


def read_field_types(root: Path) -> dict[str, Any]:
    """The Arrow type of each column of a v3.0 dataset's episode and task tables."""
    types: dict[str, Any] = {}
    for file in ["meta/tasks.parquet", *sorted(walk_files(root, "meta/episodes", ".parquet"))]:
        with suppress(*READ_ERRORS), open_parquet(root / file) as reader:
            types |= {field.name: field.type for field in reader.schema_arrow}
    return types


def _read_by_id(root: Path, files: Sequence[str], key: str, findings: list[Finding]) -> dict[int, Any]:
    """The entries of a table by their `key`. Each file with invalid entries gets one finding."""
    by_id: dict[int, dict[str, Any]] = {}
    for file in files:
        examples, invalid = [], 0
        for position, entry in (_read_lines if file.endswith(".jsonl") else _read_rows)(root, file, findings):
            id = as_int(entry.get(key)) if isinstance(entry, dict) else None
            if id is not None and id >= 0 and id not in by_id:
                by_id[id] = entry
            elif (invalid := invalid + 1) <= _MAX_EXAMPLES:
                if isinstance(entry, RobolensError):
                    cause = "is not valid JSON"
                else:
                    cause = f"repeats {key} {id}" if id in by_id else f"has no whole number for {key}"
                examples.append(f"{file}, {position}, {cause} and is skipped.")
        if examples:
            total = [f"{invalid:,} entries are skipped in all."] if invalid > _MAX_EXAMPLES else []
            findings.append(_damaged(file, *examples, *total))
    return by_id


def _read_lines(root: Path, file: str, findings: list[Finding]) -> _Entries:
    try:
        for number, entry in read_json_lines(root / file):
            yield f"line {number}", entry
    except RobolensError as error:
        if (root / file).exists():
            findings.append(_damaged(file, str(error)))
        else:
            findings.append(unreadable_file(root, file, severity="warning"))


def _read_rows(root: Path, file: str, findings: list[Finding]) -> _Entries:
    try:
        with open_parquet(root / file) as reader:
            wanted = [at for at, path in enumerate(reader.column_paths) if not path[0].startswith("stats/")]
            columns = reader.read_all(wanted, use_threads=False).to_pydict()
    except READ_ERRORS as error:
        findings.append(unreadable_file(root, file, error=error, severity="warning"))
        return
    for number, values in enumerate(zip(*columns.values(), strict=True)):
        yield f"row {number}", dict(zip(columns, values, strict=True))


def _task_texts(tasks: Any) -> tuple[str, ...]:
    return tuple(task for task in (tasks if isinstance(tasks, list) else [tasks]) if isinstance(task, str))


def _damaged(file: str, message: str, *details: str) -> Finding:
    remedy = "Correct the file, or export a copy of the dataset."
    return Finding(
        "damaged_metadata", "warning", message, path=file, remedy=remedy, details=details, action=EXPORT_COPY
    )


def read_info(path: Path) -> dict[str, Any]:
    """The content of `info.json`. Raises unless it has a table of features and a frame rate."""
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
    """A feature as `entry` declares it. An invalid dtype or shape is later corrected from the rows."""
    entry = entry if isinstance(entry, dict) else {}
    dtype = str(entry.get("dtype", "unknown")).strip().lower()
    shape = _parse_shape(entry.get("shape"))
    return Feature(key, _ALIASES.get(dtype, dtype), shape, dimension_names(entry, shape), entry)


def dimension_names(entry: Any, shape: tuple[int, ...]) -> tuple[str, ...]:
    """The entry's names, flattened, where there is exactly one for each dimension of `shape`."""
    names = _flatten_names(entry.get("names"))
    return tuple(names) if len(names) == math.prod(shape) else ()


def _parse_shape(declared: Any) -> tuple[int, ...]:
    sizes = [as_int(size) for size in (declared if isinstance(declared, list) else [declared])]
    known = tuple(size for size in sizes if size is not None and size >= 0)
    return known if 0 < len(known) == len(sizes) <= _MAX_AXES else (1,)


def _flatten_names(names: Any) -> list[str]:
    if isinstance(names, dict):
        if all(isinstance(position, int) for position in names.values()):
            return sorted(names, key=names.__getitem__)
        names = list(names.values())
    if isinstance(names, list):
        return [name for each in names for name in _flatten_names(each)]
    return [] if names is None else [str(names)]

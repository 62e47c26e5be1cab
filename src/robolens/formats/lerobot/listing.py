"""The episode and task tables: what the metadata claims, right or wrong."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens.errors import RobolensError
from robolens.files import as_int, read_json_lines
from robolens.findings import Finding
from robolens.formats.lerobot.damage import unreadable
from robolens.formats.lerobot.layout import walk
from robolens.formats.lerobot.parquet import UNREADABLE, leaves, opened

_MOST_BAD_LINES = 5
Entries = Iterator[tuple[str, str, Any]]  # the file, the place in it, and the entry there


@dataclass(frozen=True, slots=True)
class Listed:
    """One entry of the episode table. `fields` has all of it but the statistics."""

    length: int | None
    tasks: tuple[str, ...]
    fields: Mapping[str, Any]


def read_episodes(root: Path, format: str) -> tuple[dict[int, Listed], list[Finding]]:
    """The listed episodes by id, in stored order. Rows are readable without them, so faults only warn."""
    findings: list[Finding] = []
    if format == "v3.0":
        files = sorted(walk(root, "meta/episodes", ".parquet")) or ["meta/episodes"]
        entries: Entries = (entry for file in files for entry in _table(root, file, findings))
    else:
        entries = _lines(root, "meta/episodes.jsonl", findings)
    listed = {
        id: Listed(as_int(entry.get("length")), _texts(entry.get("tasks")), entry)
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
    for file in ["meta/tasks.parquet", *sorted(walk(root, "meta/episodes", ".parquet"))]:
        with suppress(*UNREADABLE), opened(root / file) as reader:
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
        with opened(root / file) as reader:
            wanted = [
                at for name, ats in leaves(reader).items() if not name.startswith("stats/") for at in ats
            ]
            columns = reader.read_all(wanted, use_threads=False).to_pydict()
    except UNREADABLE as error:
        findings.append(unreadable(root, file, error=error, severity="warning"))
        return
    for number, values in enumerate(zip(*columns.values(), strict=True)):
        yield file, f"row {number}", dict(zip(columns, values, strict=True))


def _texts(tasks: Any) -> tuple[str, ...]:
    return tuple(task for task in (tasks if isinstance(tasks, list) else [tasks]) if isinstance(task, str))


def _fault(file: str, message: str) -> Finding:
    remedy = "Mend the file, or write a sound copy of the dataset with `robolens export`."
    return Finding("damaged_metadata", "warning", message, path=file, remedy=remedy)

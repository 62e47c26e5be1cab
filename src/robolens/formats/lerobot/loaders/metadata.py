"""Metadata that robolens understands, and a trainer's stricter parser does not."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from robolens import limits
from robolens.errors import RobolensError
from robolens.files import read_json_lines
from robolens.findings import EXPORT_COPY, Finding
from robolens.formats.lerobot.checks import INFO
from robolens.formats.lerobot.reader import LeRobotDataset

EPISODES, TASKS, STATS = "meta/episodes.jsonl", "meta/tasks.jsonl", "meta/stats.json"


@dataclass(frozen=True)
class FieldType:
    """The values that a trainer accepts in a field."""

    description: str
    accepts: Callable[[Any], bool]
    is_optional: bool = False

    def or_absent(self) -> "FieldType":
        return replace(self, is_optional=True)


TEXT = FieldType("text in quotes", lambda value: isinstance(value, str))
NUMBER = FieldType("a number without quotes", lambda value: type(value) in (int, float))
POSITIVE = FieldType("a number above 0", lambda value: NUMBER.accepts(value) and value > 0)
INTEGER = FieldType("an integer without quotes or a decimal point", lambda value: type(value) is int)
COUNT = FieldType("an integer above 0", lambda value: type(value) is int and value > 0)
SHAPE = FieldType(
    "a list of integers", lambda value: isinstance(value, list) and set(map(type, value)) == {int}
)
TEMPLATE = FieldType(
    "a path with forward slashes and no outer spaces",
    lambda value: not isinstance(value, str) or ("\\" not in value and value == value.strip()),
)


def check_text(root: Path, trainer: str, *files: str, takes_bom: bool = False) -> Iterator[Finding]:
    """Each JSON or JSON Lines file must be there, in plain UTF-8, and the latter without blank lines."""
    for file in files:
        if not (root / file).is_file():
            message = f"There is no {file}, which {trainer} needs."
            remedy = "Copy it again, or export a copy of the dataset."
            yield Finding("missing_file", "error", message, path=file, remedy=remedy, action=EXPORT_COPY)
        elif fault := _text_fault(root / file, takes_bom):
            remedy = "Save it as UTF-8, with no byte-order mark and no blank lines."
            message = f"{file} {fault}, which {trainer} cannot read."
            yield Finding("metadata_text", "error", message, path=file, remedy=remedy)


def check_fields(
    entry: Mapping[str, Any],
    types: Mapping[str, FieldType],
    trainer: str,
    file: str = INFO,
    feature: str | None = None,
) -> Iterator[Finding]:
    """The fields of one JSON object in `file`: the whole file, one line, or the entry of `feature`."""
    for name, expected in types.items():
        if (name in entry or not expected.is_optional) and not expected.accepts(value := entry.get(name)):
            given = "nothing" if value is None else f"{json.dumps(value, default=str):.40}"
            field = f'"{name}" of {feature:.40}' if feature else f'"{name}"'
            message = f"{file} gives {given} for {field}, which {trainer} cannot use."
            remedy = f"Write it as {expected.description}."
            yield Finding("metadata_field", "error", message, feature=feature, path=file, remedy=remedy)


def check_v2_fields(dataset: LeRobotDataset, trainer: str) -> Iterator[Finding]:
    """The fields with which a v2 loader finds an episode's files and its task."""
    fields = {"chunks_size": COUNT, "data_path": TEMPLATE}
    yield from check_fields(dataset.info, fields | video_fields(dataset), trainer)
    tables = {
        EPISODES: {"episode_index": INTEGER, "length": INTEGER},
        TASKS: {"task_index": NUMBER, "task": TEXT},
    }
    for file, types in tables.items():
        for line in readable_lines(dataset.root / file):
            if wrong := list(check_fields(line, types, trainer, file)):
                yield from wrong
                break


def video_fields(dataset: LeRobotDataset) -> dict[str, FieldType]:
    """The fields of `info.json` that are used only if the dataset has video."""
    return {"video_path": TEMPLATE} if has_video(dataset) else {}


def has_video(dataset: LeRobotDataset) -> bool:
    return any(feature.dtype == "video" for feature in dataset.features.values())


def readable_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The objects in a JSON Lines file. The general checks report what else is there."""
    with suppress(RobolensError):
        yield from (line for _, line in read_json_lines(path) if isinstance(line, dict))


def shape_of_numbers(value: Any) -> tuple[int, ...] | None:
    """The shape of a JSON value as an array; None if it is ragged or holds anything but numbers."""
    try:
        array = np.array(value)
    except ValueError:
        return None
    return array.shape if array.dtype.kind in "biuf" else None


def _text_fault(path: Path, takes_bom: bool) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # the general checks report an unreadable file
        encoding = json.detect_encoding(file.peek(4))
        if encoding == "utf-8-sig" and not takes_bom:
            return "starts with a byte-order mark"
        if not encoding.startswith("utf-8"):
            return f"is {encoding.upper()} text"
        if path.suffix == ".jsonl" and not all(
            line.strip() for line in iter(lambda: file.readline(limits.JSON_BYTES), b"")
        ):
            return "has a blank line"
    return None

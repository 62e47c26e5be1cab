"""Reading a pack's `manifest.json` and `tasks.json`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from robolens import limits
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.files import as_float, as_int, read_json
from robolens.findings import Finding
from robolens.formats.webdataset import layout

_DEFAULT_SIZE = (256, 256)
_DEFAULT_FPS = 30.0


@dataclass(frozen=True)
class Manifest:
    """A value that cannot be read is None, and `findings` says why. `picture_size` is (height, width)."""

    chunk: int | None
    samples: int | None
    episodes: int | None
    picture_size: tuple[int, int]
    fps: float
    tasks: Mapping[int, str] | None
    findings: tuple[Finding, ...]


def read_manifest(root: Path, on_disk: Sequence[str]) -> Manifest:
    """The content of both files. The manifest's list of shards is compared with those `on_disk`."""
    findings: list[Finding] = []
    path = root / layout.MANIFEST
    entries = _read_object(path, "pack_manifest", findings)
    tasks = _read_tasks(root / layout.TASKS, findings)
    if entries is None:
        return Manifest(None, None, None, _DEFAULT_SIZE, _DEFAULT_FPS, tasks, tuple(findings))

    def report_invalid(name: str, wanted: str) -> None:
        problem = f"{str(entries[name])[:40]!r} for {name!r}" if name in entries else f"no {name!r}"
        findings.append(_error("pack_manifest", f"{path.name} has {problem}, which must be {wanted}.", path))

    def read_count(name: str, minimum: int, maximum: int | None = None) -> int | None:
        value = as_int(entries.get(name))
        if value is not None and minimum <= value <= (maximum or value):
            return value
        report_invalid(name, f"a whole number from {minimum}" + (f" to {maximum:,}" if maximum else " up"))
        return None

    counts = read_count("chunk", 1, limits.HORIZON), read_count("samples", 0), read_count("episodes", 0)
    size = _parse_size(entries.get("image_size", _DEFAULT_SIZE[0]))
    if size is None:
        report_invalid(
            "image_size", f"a side in pixels or [height, width], within {limits.PICTURE_PIXELS:,} pixels"
        )
    listed = _parse_shard_names(entries.get("shards"))
    if listed is not None:
        findings += _compare_shards(root, listed, on_disk)
    elif (number := as_int(entries.get("shards"))) is None:
        report_invalid("shards", "a list of file names")
    elif number != len(on_disk):
        report_invalid("shards", f"{len(on_disk)}, the number of shards on disk")
    fps = as_float(entries.get("fps"))
    return Manifest(
        *counts, size or _DEFAULT_SIZE, fps if fps and fps > 0 else _DEFAULT_FPS, tasks, tuple(findings)
    )


def _read_object(path: Path, check: str, findings: list[Finding]) -> dict[str, Any] | None:
    try:
        if isinstance(value := read_json(path), dict):
            return value
        findings.append(_error(check, f"{path.name} must hold one JSON object, in braces.", path))
    except RobolensError as error:
        message, _, remedy = str(error).replace(str(path), path.name).partition(". ")
        findings.append(_error(check, f"{message.rstrip('.')}.", path, remedy))
    return None


def _read_tasks(path: Path, findings: list[Finding]) -> dict[int, str] | None:
    entries = _read_object(path, "pack_tasks_file", findings)
    if entries is None:
        return None
    tasks: dict[int, str] = {}
    for key, text in entries.items():
        id = as_int(key)
        if id is None or not isinstance(text, str) or tasks.setdefault(id, text) != text:
            message = f"{path.name} has an invalid entry {key[:40]!r}."
            findings.append(
                _error("pack_tasks_file", message, path, 'Give each task once, as in "0": "text".')
            )
            return None
    return tasks


def _parse_size(value: object) -> tuple[int, int] | None:
    sides = [as_int(each) or 0 for each in (value if isinstance(value, list) else [value, value])]
    if len(sides) == 2 and min(sides) > 0 and sides[0] * sides[1] <= limits.PICTURE_PIXELS:
        return sides[0], sides[1]
    return None


def _parse_shard_names(value: object) -> list[str] | None:
    """Only file names count: a path in a manifest is never followed."""
    if not isinstance(value, list):
        return None
    names = [
        next((each[key] for key in ("name", "file", "path", "url") if key in each), None)
        if isinstance(each, dict)
        else each
        for each in value
    ]
    texts = [PureWindowsPath(name.strip()).name for name in names if isinstance(name, str)]
    return texts if len(texts) == len(names) else None


def _compare_shards(root: Path, listed: Sequence[str], on_disk: Sequence[str]) -> Iterator[Finding]:
    def error(check: str, names: Sequence[str], problem: str, remedy: str) -> Finding:
        more = f", like {pluralize(len(names) - 1, 'more shard')} up to {names[-1]}" if names[1:] else ""
        return _error(check, f"{names[0]} {problem}{more}.", root / names[0], remedy)

    times, present = Counter(listed), set(on_disk)
    if names := [name for name in times if name not in present]:
        problem = "is listed in manifest.json but is not among the shards on disk"
        yield error("pack_missing_shard", names, problem, "Copy it again, or write the pack again.")
    if names := [name for name in on_disk if name not in times]:
        remedy = "Remove it if it is left over from an earlier pack; else write the pack again."
        yield error("pack_unlisted_shard", names, "is not listed in manifest.json", remedy)
    if names := [name for name in times if times[name] > 1]:
        yield error("pack_manifest", names, "is listed more than once in manifest.json", "List it once.")


def _error(check: str, message: str, path: Path, remedy: str = "") -> Finding:
    return Finding(check, "error", message, path=str(path), remedy=remedy or "Correct the file.")

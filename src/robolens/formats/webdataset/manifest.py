"""What a pack says of itself, in `manifest.json` and `tasks.json`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from robolens import limits
from robolens.display import counted
from robolens.errors import RobolensError
from robolens.files import as_float, as_int, read_json
from robolens.findings import Finding
from robolens.formats.webdataset import layout

_SIZE = (256, 256)
_FPS = 30.0


@dataclass(frozen=True)
class Manifest:
    """None stands where a value could not be read; `findings` says why. `size` is (height, width)."""

    chunk: int | None
    samples: int | None
    episodes: int | None
    size: tuple[int, int]
    fps: float
    tasks: Mapping[int, str] | None
    findings: tuple[Finding, ...]


def read_manifest(root: Path, on_disk: Sequence[str]) -> Manifest:
    """Both files, with the manifest's list of shards held against those `on_disk`."""
    findings: list[Finding] = []
    path = root / layout.MANIFEST
    given = _read_object(path, "pack_manifest", findings)
    tasks = _read_tasks(root / layout.TASKS, findings)
    if given is None:
        return Manifest(None, None, None, _SIZE, _FPS, tasks, tuple(findings))

    def wrong(name: str, wanted: str) -> None:
        problem = f"has no {name!r}" if name not in given else f"has {str(given[name])[:40]!r} for {name!r}"
        message = f"{path} {problem}, which must be {wanted}."
        findings.append(Finding("pack_manifest", "error", message, path=str(path), remedy="Mend the file."))

    def count(name: str, least: int, most: int | None = None) -> int | None:
        value = as_int(given.get(name))
        if value is not None and least <= value <= (most or value):
            return value
        wrong(name, f"a whole number from {least}" + (f" to {most:,}" if most else " up"))
        return None

    counts = count("chunk", 1, limits.HORIZON), count("samples", 0), count("episodes", 0)
    size = _size(given.get("image_size", _SIZE[0]))
    if size is None:
        wrong("image_size", f"a side in pixels or [height, width], within {limits.PICTURE_PIXELS:,} pixels")
    listed = _shard_list(given.get("shards"))
    if listed is not None:
        findings += _against_disk(root, listed, on_disk)
    elif (number := as_int(given.get("shards"))) is None:
        wrong("shards", "a list of file names")
    elif number != len(on_disk):
        wrong("shards", f"{len(on_disk)}, the number of shards on disk")
    fps = as_float(given.get("fps"))
    return Manifest(*counts, size or _SIZE, fps if fps and fps > 0 else _FPS, tasks, tuple(findings))


def _read_object(path: Path, check: str, findings: list[Finding]) -> dict[str, Any] | None:
    try:
        value = read_json(path)
        if isinstance(value, dict):
            return value
        message = f"{path} must hold one JSON object, in braces. Mend the file."
    except RobolensError as error:
        message = str(error)
    findings.append(Finding(check, "error", message, path=str(path)))
    return None


def _read_tasks(path: Path, findings: list[Finding]) -> dict[int, str] | None:
    given = _read_object(path, "pack_tasks_file", findings)
    if given is None:
        return None
    tasks: dict[int, str] = {}
    for key, text in given.items():
        id = as_int(key)
        if id is None or not isinstance(text, str) or tasks.setdefault(id, text) != text:
            message = f'{path} has a wrong entry {key[:40]!r}. Give each task once, as in "0": "text".'
            findings.append(Finding("pack_tasks_file", "error", message, path=str(path)))
            return None
    return tasks


def _size(value: object) -> tuple[int, int] | None:
    sides = [as_int(each) or 0 for each in (value if isinstance(value, list) else [value, value])]
    if len(sides) == 2 and min(sides) > 0 and sides[0] * sides[1] <= limits.PICTURE_PIXELS:
        return sides[0], sides[1]
    return None


def _shard_list(value: object) -> list[str] | None:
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


def _against_disk(root: Path, listed: Sequence[str], on_disk: Sequence[str]) -> list[Finding]:
    times, present = Counter(listed), set(on_disk)
    kinds = [
        (
            "pack_missing_shard",
            [name for name in times if name not in present],
            "is listed in manifest.json but is not among the shards on disk",
            "Copy it again, or write the pack anew.",
        ),
        (
            "pack_unlisted_shard",
            [name for name in on_disk if name not in times],
            "is not listed in manifest.json",
            "Remove it if it is left over from an earlier pack; else write the pack anew.",
        ),
        (
            "pack_manifest",
            [name for name in times if times[name] > 1],
            "is listed more than once in manifest.json",
            "List each shard once.",
        ),
    ]
    findings = []
    for check, names, what, remedy in kinds:
        if names:
            more = f" Likewise {counted(len(names) - 1, 'more shard')}, up to {names[-1]}."
            message = f"{root / names[0]} {what}.{more if len(names) > 1 else ''}"
            findings.append(Finding(check, "error", message, path=str(root / names[0]), remedy=remedy))
    return findings

"""GR00T's `modality.json`, which names slices of the state and the action."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset, readable_metadata_folder
from robolens.datasets.features import BOOKKEEPING, StoredFeature
from robolens.errors import RobolensError, unknown
from robolens.files import as_int, read_json
from robolens.findings import Finding, Findings

MODALITY_FILE = "modality.json"
DEFAULT_KEYS = {"state": "observation.state", "action": "action"}
_KEY_PREFIXES = {"video": "observation.images.", "annotation": "annotation."}


def modality_path(dataset: Dataset) -> Path | None:
    """Where GR00T looks for the file; None for a dataset that is no folder.

    A derived dataset uses the file of its first stored dataset.
    """
    folder = readable_metadata_folder(dataset.stored_datasets[0])
    return folder / MODALITY_FILE if folder and folder.parent.is_dir() else None


def has_modality_file(dataset: Dataset) -> bool:
    """Whether the dataset comes with a modality file."""
    path = modality_path(dataset)
    return path is not None and path.exists()


@dataclass(frozen=True)
class ModalityFile:
    """A modality file's content. Each entry is checked against `dataset` when it is asked for."""

    dataset: Dataset
    path: Path
    content: Mapping[str, Any]

    @classmethod
    def read(cls, dataset: Dataset, path: Path | None = None) -> "ModalityFile":
        """The file at `path`, else the dataset's own, which follows a derived dataset's edits."""
        is_own, path = path is None, path or modality_path(dataset)
        if path is None:
            raise RobolensError(
                f"{dataset.name} ({dataset.format_label}) has no {MODALITY_FILE}. "
                "Export it to LeRobot v2.1 first, or use a saved embodiment."
            )
        content = read_json(path)
        if not isinstance(content, dict) or not (content.get("state") or content.get("action")):
            raise RobolensError(
                f'{path} names no groups. It needs "state" and "action", each as in '
                '{"arm": {"start": 0, "end": 7}}.'
            )
        if is_own and (stored := dataset.stored_datasets[0]) is not dataset:
            first = next(iter(dataset.episodes))
            content = move_modality(
                content, stored, {k: dataset.stored_feature(first, k) for k in dataset.features}
            )
        return cls(dataset, path, content)

    def entries(self, section: str) -> Mapping[str, Any]:
        """The entries of `state`, `action`, `video` or `annotation`, by name."""
        entries = self.content.get(section) or {}
        if not isinstance(entries, dict):
            raise RobolensError(f"In {self.path}, {section!r} must be an object that maps names to entries.")
        return entries

    def locate(self, side: str, name: str) -> tuple[str, tuple[int, ...]]:
        """The feature and the flat positions of a `state` or `action` group. A slice is never cut to fit."""
        if name not in self.entries(side):
            raise unknown(f"{side} group", name, self.entries(side), str(self.path))
        entry, about = self.entries(side)[name], f"In {self.path}, the {side} group {name!r}"
        if not isinstance(entry, dict):
            raise RobolensError(f'{about} must be written as in {{"start": 0, "end": 7}}.')
        key = entry.get("original_key") or DEFAULT_KEYS[side]
        feature = self.dataset.features.get(key) if isinstance(key, str) else None
        if feature is None or not feature.is_numeric:
            raise RobolensError(_unknown_key(about, "numeric feature", key, self.dataset.numeric_keys))
        if feature.width == 1:
            return key, (0,)
        start, end = as_int(entry.get("start")), as_int(entry.get("end"))
        if start is None or end is None:
            raise RobolensError(
                f'{about} needs whole numbers as "start" and "end", but has {entry.get("start")!r} '
                f"and {entry.get('end')!r}."
            )
        if not 0 <= start < end <= feature.shape[0]:
            fault = "empty" if start >= end else "out of range"
            raise RobolensError(
                f"{about} is the slice {start}:{end}, which is {fault}: "
                f"{key} has {feature.shape[0]} dimensions. Give a slice within 0:{feature.shape[0]}."
            )
        inner = math.prod(feature.shape[1:])
        return key, tuple(range(start * inner, end * inner))


def move_modality(content: Any, stored: Dataset, features: Mapping[str, StoredFeature]) -> Any:
    """The content of the file of `stored`, for a dataset that has these `features` of it.

    An entry goes with its feature, and so does a group that is empty or no longer one slice.
    """
    if not isinstance(content, dict):
        return content
    new_keys, moved = {each.key: key for key, each in features.items()}, dict(content)

    def move(section: str, name: str, entry: Any) -> Any:
        usual = DEFAULT_KEYS.get(section) or _KEY_PREFIXES[section] + name
        old = (entry.get("original_key") or usual) if isinstance(entry, dict) else None
        if not isinstance(old, str) or old not in stored.features or old in BOOKKEEPING:
            return entry
        if (key := new_keys.get(old)) is None:
            return None
        entry = entry | ({"original_key": key} if key != old else {})
        start, end, dims = as_int(entry.get("start")), as_int(entry.get("end")), features[key].dims
        if dims is None or start is None or end is None or len(stored.features[old].shape) > 1:
            return entry
        places = [at for at, dim in enumerate(dims) if start <= dim < end]
        if not places or len(places) <= places[-1] - places[0]:
            return None
        if [dims[at] for at in places] != list(range(start, end)):  # it is no longer that rotation
            entry.pop("rotation_type", None)
        return entry | {"start": places[0], "end": places[-1] + 1}

    for section in (*DEFAULT_KEYS, *_KEY_PREFIXES):
        if isinstance(entries := content.get(section), dict):
            pairs = ((name, entry, move(section, name, entry)) for name, entry in entries.items())
            moved[section] = {name: new for name, old, new in pairs if new is not None or old is None}
    return moved


def modality_findings(dataset: Dataset) -> Findings:
    """An error for each wrong entry in the dataset's modality file, if it has one."""
    path = modality_path(dataset)
    if path is None or not os.path.lexists(path):
        return Findings()
    remedy = "Correct the entry, or export a new file from the explorer's Embodiment view."
    findings = []
    for text in _faults(dataset):
        short = text.replace(str(path), f"{path.parent.name}/{path.name}")
        message, *details = re.split(r"(?<=\.) ", short, maxsplit=1)
        findings.append(
            Finding("modality", "error", message, details=tuple(details), path=str(path), remedy=remedy)
        )
    return Findings(findings)


def _faults(dataset: Dataset) -> Iterator[str]:
    try:
        file = ModalityFile.read(dataset)
        sections = {name: file.entries(name) for name in (*DEFAULT_KEYS, *_KEY_PREFIXES)}
    except RobolensError as error:
        yield str(error)
        return
    for side in DEFAULT_KEYS:
        for name in sections[side]:
            try:
                file.locate(side, name)
            except RobolensError as error:
                yield str(error)
    for section, kind, known in (
        ("video", "camera", dataset.cameras),
        ("annotation", "feature", [*dataset.features, "task_index"]),
    ):
        for name, entry in sections[section].items():
            key = (entry.get("original_key") if isinstance(entry, dict) else None) or _KEY_PREFIXES[
                section
            ] + name
            if key not in known:
                about = f"In {file.path}, the {section} entry {name!r}"
                yield _unknown_key(about, kind, key, dict.fromkeys(known))


def _unknown_key(entry: str, kind: str, key: object, known: Iterable[str]) -> str:
    return (
        f'{entry} needs another "original_key": {str(unknown(kind, key, known)).replace("There", "there", 1)}'
    )

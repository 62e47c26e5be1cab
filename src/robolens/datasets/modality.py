"""GR00T's `modality.json`, which names slices of the state and the action."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset, readable_metadata_folder
from robolens.errors import RobolensError, unknown
from robolens.files import as_int, read_json
from robolens.findings import Finding, Findings

MODALITY_FILE = "modality.json"
DEFAULT_KEYS = {"state": "observation.state", "action": "action"}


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
        """The file at `path`, else the dataset's own."""
        path = path or modality_path(dataset)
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
        sections = {name: file.entries(name) for name in (*DEFAULT_KEYS, "video", "annotation")}
    except RobolensError as error:
        yield str(error)
        return
    for side in DEFAULT_KEYS:
        for name in sections[side]:
            try:
                file.locate(side, name)
            except RobolensError as error:
                yield str(error)
    for section, prefix, kind, known in (
        ("video", "observation.images.", "camera", dataset.cameras),
        ("annotation", "annotation.", "feature", [*dataset.features, "task_index"]),
    ):
        for name, entry in sections[section].items():
            key = (entry.get("original_key") if isinstance(entry, dict) else None) or prefix + name
            if key not in known:
                about = f"In {file.path}, the {section} entry {name!r}"
                yield _unknown_key(about, kind, key, dict.fromkeys(known))


def _unknown_key(entry: str, kind: str, key: object, known: Iterable[str]) -> str:
    return (
        f'{entry} needs another "original_key": {str(unknown(kind, key, known)).replace("There", "there", 1)}'
    )

"""A trainer's statistics file: where it is, what is stored in it, and which entries it is to hold."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, concatenate
from robolens.errors import RobolensError
from robolens.files import read_json
from robolens.findings import Action, Finding, Severity
from robolens.trainers.entries import StatsEntry

FINGERPRINTS = "__fingerprints__"
WRITE_AGAIN = "Write the statistics again."
JsonEntries = dict[str, Any]
"""`{entry: {field: numbers}}`, as in a file. A stored one may hold anything else too."""


@dataclass(frozen=True, eq=False)
class StatsFile:
    """A JSON file of statistics, or one top-level key of it, whose entries all describe the same frames.

    Attributes:
        section: That top-level key.
        original: The dataset's own file of this name. A write starts from it while there is none at `path`.
        shared: Whether the file also holds other datasets' sections. It is then not replaced if damaged.
        indent, tidy: The trainer's layout. Tidy is sorted keys, unescaped text and a last newline.
        subsets: The frames that it describes, for each dataset. Only the first `max_episodes` count.
        settings: What a later comparison must know to compute the same statistics.
        replaces_other_configs: Whether entries with another fingerprint are replaced without asking.
        remedy, action: What to do if the stored file is wrong.
    """

    path: Path
    section: str | None = None
    original: Path | None = None
    shared: bool = False
    indent: int = 4
    tidy: bool = False
    subsets: tuple[Subset, ...] = ()
    max_episodes: int | None = None
    entries: tuple[StatsEntry, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    replaces_other_configs: bool = False
    remedy: str = WRITE_AGAIN
    action: Action | None = None

    @classmethod
    def of_dataset(cls, dataset: Dataset, name: str, folder: Path | None = None) -> Self:
        """A file that belongs in the dataset's `metadata_folder`: there, or else in `folder`."""
        original = dataset.metadata_folder / name if dataset.metadata_folder else None
        path = folder / name if folder else original
        if path is None:
            raise RobolensError(f"{dataset.name} ({dataset.format_label}) has no folder for {name}.")
        return cls(path, original=original)

    @property
    def datasets(self) -> list[Dataset]:
        return [subset.source for subset in self.subsets]

    @cached_property
    def pooled(self) -> Dataset:
        """The frames that count, as one dataset."""
        if self.max_episodes is None:
            return concatenate(self.subsets)
        return concatenate([Subset(s, s.selection.episodes[: self.max_episodes]) for s in self.subsets])

    @property
    def is_in_dataset(self) -> bool:
        """Whether it lies in a dataset's `metadata_folder`, and so can be of no other dataset."""
        own = self.original
        return own is not None and os.path.realpath(own.parent) == os.path.realpath(self.path.parent)

    def read(self) -> JsonEntries:
        """The entries at `path`. Raises if the file is absent or damaged."""
        document = _read_object(self.path)
        entries = document if self.section is None else document.get(self.section, {})
        if not isinstance(entries, dict):
            raise RobolensError(f"{self.section!r} in {self.path} should be a JSON object.")
        return entries

    def stored_document(self) -> dict[str, Any]:
        """The whole file that a write starts from. It is empty where the file is absent or damaged."""
        path = self.path if os.path.lexists(self.path) else self.original or self.path
        try:
            return _read_object(path)
        except RobolensError as error:
            if self.shared and os.path.isfile(path) and path.stat().st_size > 4:  # noqa: PTH113 - never raises
                raise RobolensError(
                    f"{error} It may hold other datasets' statistics, so it was left as it is. "
                    "Delete it to start again."
                ) from None
            return {}

    def stored_entries(self) -> JsonEntries:
        """The entries in `stored_document`."""
        document = self.stored_document()
        return document if self.section is None else fields_of(document, self.section)

    def merge(self, stored: JsonEntries, fresh: JsonEntries) -> JsonEntries:
        """The entries to write: `stored` with the fields of `fresh`, and without NaN or infinity."""
        entries = {key: entry for key, entry in stored.items() if key in fresh or is_finite(entry)}
        for key, fields in fresh.items():
            old = fields_of(entries, key).items()
            entries[key] = {name: each for name, each in old if name in fields or is_finite(each)} | fields
        return entries

    def sample_cameras(self) -> tuple[JsonEntries, list[Finding]]:
        """Further entries that a write takes from the pictures, and findings on them."""
        return {}, []

    def encode(self, document: dict[str, Any]) -> bytes:
        text = json.dumps(
            document, indent=self.indent, sort_keys=self.tidy, ensure_ascii=not self.tidy, allow_nan=False
        )
        return (text + "\n" * self.tidy).encode(errors="backslashreplace")

    def fault(self, check: str, severity: Severity, message: str, **fields: Any) -> Finding:
        """A finding on the stored file, with its remedy."""
        finding = Finding(check, severity, message, path=str(self.path), **fields)
        return replace(finding, remedy=self.remedy, action=self.action)

    def read_or_report(self, findings: list[Finding], severity: Severity = "warning") -> JsonEntries | None:
        """The entries at `path`; or None, with the reason added to `findings`."""
        try:
            return self.read()
        except RobolensError as error:
            if self.path.exists():
                findings.append(self.fault("stats_unreadable", severity, str(error)))
            else:
                findings.append(self.fault("stats_missing", severity, f"There is no {self.path}."))
            return None


def dropped_episodes(subset: Subset) -> tuple[int, ...]:
    """The episodes of its source that a subset does not have."""
    return tuple(sorted(subset.source.episodes.keys() - set(subset.selection.episodes)))


def group_by_frames(files: Sequence[StatsFile]) -> list[list[StatsFile]]:
    """The files with entries, in groups that describe the same frames and so can share one read."""
    frames = [(file.max_episodes, [(s.source, s.selection) for s in file.subsets]) for file in files]
    groups: dict[int, list[StatsFile]] = {}
    for file, its_frames in zip(files, frames, strict=True):
        if file.entries:
            groups.setdefault(frames.index(its_frames), []).append(file)
    return list(groups.values())


def fields_of(stored: Mapping[str, Any], key: str) -> dict[str, Any]:
    """The JSON object under `key`. It is empty where there is none, or something else."""
    value = stored.get(key)
    return value if isinstance(value, dict) else {}


def parse_numbers(value: Any) -> np.ndarray | None:
    """A stored field as float64, where it is a number or regular nested lists of them. A null is NaN."""
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None


def is_finite(value: Any) -> bool:
    """Whether a JSON value holds no NaN or infinity anywhere."""
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return True


def _read_object(path: Path) -> dict[str, Any]:
    document = read_json(path)
    if not isinstance(document, dict):
        raise RobolensError(f"{path} should hold a JSON object, in curly brackets.")
    return document

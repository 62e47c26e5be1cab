"""A trainer's statistics file: where it is, what is stored in it, and which entries it is to hold."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, concatenate
from robolens.datasets.features import Feature
from robolens.errors import RobolensError
from robolens.files import read_json
from robolens.findings import Finding
from robolens.stats.transforms import Transform
from robolens.trainers.scaling import Scheme

FINGERPRINTS = "__fingerprints__"
RUN_NORM = "Run `robolens norm` for your trainer; with --check it lists every difference."
JsonEntries = dict[str, Any]
"""`{entry: {field: numbers}}`, as in a file. A stored one may hold anything else too."""


@dataclass(frozen=True)
class OutlierProbe:
    """A cheaper form of an entry's transform, by which its extreme values are traced to their frames.

    Attributes:
        transform: Gives `[rows, steps, dims]` or `[rows, dims]`.
        lookahead: An episode gives a row for each frame but the last `lookahead`.
    """

    transform: Transform
    steps: tuple[int, ...] = (0,)
    lookahead: int = 0

    def frames(self, row: int, step: int) -> tuple[int, int]:
        """The frames of the state and of the action that make an episode's `row` at `step`."""
        state = row + max(self.steps[0], 0)
        return state, state + step - self.steps[0]


@dataclass(frozen=True)
class StatsEntry:
    """One key of a trainer's file: a transform, and the `fields` of its statistics that are stored.

    Attributes:
        dims: The positions in `feature` of its dimensions.
        inputs: Those of its dimensions that reach the network, counted within the entry. Each has the
            scheme that the trainer always uses for it, or None where the user chooses.
        steps: The horizon's steps, where the statistics are `[steps, ...]`.
        relative: Whether a state has been subtracted.
        probe: Needed where `transform` gives more than one row or step for a frame.
        rows_per_count: How many rows of the transform the trainer counts as one.
    """

    name: str
    transform: Transform
    fields: tuple[str, ...]
    feature: Feature
    dims: tuple[int, ...]
    inputs: Mapping[int, Scheme | None] = field(default_factory=dict)
    is_action: bool = False
    steps: tuple[int, ...] = ()
    relative: bool = False
    probe: OutlierProbe | None = None
    fingerprint: str | None = None
    rows_per_count: int = 1

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.feature.labels[dim] for dim in self.dims)

    @property
    def title(self) -> str:
        """Its name in a sentence."""
        return f"relative {self.name}" if self.relative else self.name

    def by_step(self, values: np.ndarray) -> np.ndarray:
        """A statistic as `[steps, dims]`, with one step where it has none."""
        return np.reshape(values, (-1, len(self.dims)))


def merge_entries(stored: JsonEntries, fresh: JsonEntries) -> JsonEntries:
    """`stored` with the fields of `fresh`. Of the rest, only what holds NaN or infinity is left out."""
    entries = {key: entry for key, entry in stored.items() if key in fresh or is_finite(entry)}
    for key, fields in fresh.items():
        old = fields_of(entries, key)
        entries[key] = {
            name: each for name, each in old.items() if name in fields or is_finite(each)
        } | fields
    return entries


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
        merge: Makes the entries to write from the stored ones and the fresh ones.
        sample_cameras: Makes further entries, and findings, from pictures. Only a write calls it.
        replaces_other_configs: Whether entries with another fingerprint are replaced without asking.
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
    merge: Callable[[JsonEntries, JsonEntries], JsonEntries] = merge_entries
    sample_cameras: Callable[[], tuple[JsonEntries, list[Finding]]] | None = None
    replaces_other_configs: bool = False

    @classmethod
    def of_dataset(cls, dataset: Dataset, name: str, folder: Path | None = None) -> "StatsFile":
        """A file that belongs in the dataset's `metadata_folder`: there, or else in `folder`."""
        original = dataset.metadata_folder / name if dataset.metadata_folder else None
        path = folder / name if folder else original
        if path is None:
            raise RobolensError(f"{dataset.name} ({dataset.format_label}) has no folder for {name}.")
        return cls(path, original=original)

    @property
    def datasets(self) -> list[Dataset]:
        """The datasets that it describes."""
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
        """The entries at `path`, or an error that says why there are none."""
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
                    "Delete it to start afresh."
                ) from None
            return {}

    def stored_entries(self) -> JsonEntries:
        """The entries in `stored_document`."""
        document = self.stored_document()
        return document if self.section is None else fields_of(document, self.section)

    def encode(self, document: dict[str, Any]) -> bytes:
        """The file's content."""
        text = json.dumps(
            document, indent=self.indent, sort_keys=self.tidy, ensure_ascii=not self.tidy, allow_nan=False
        )
        return (text + "\n" * self.tidy).encode(errors="backslashreplace")


class StoredFile(NamedTuple):
    """A file that `robolens check` compares with the frames, what it holds, and what to do if it is wrong."""

    file: StatsFile
    content: JsonEntries
    remedy: str = RUN_NORM


def dropped_episodes(subset: Subset) -> tuple[int, ...]:
    """The episodes of its source that a subset does not have."""
    return tuple(sorted(subset.source.episodes.keys() - set(subset.selection.episodes)))


def group_by_frames(files: Sequence[StatsFile]) -> list[list[StatsFile]]:
    """The files in groups that describe the same frames, and so can share one read."""
    frames = [(file.max_episodes, [(s.source, s.selection) for s in file.subsets]) for file in files]
    groups: dict[int, list[StatsFile]] = {}
    for file, its_frames in zip(files, frames, strict=True):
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

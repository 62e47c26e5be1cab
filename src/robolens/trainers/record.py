"""`robolens_norm.json`: the settings and the datasets that stored statistics were made from."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.keys import find_keys
from robolens.datasets.selection import Selection
from robolens.display import episodes_text, pluralize
from robolens.errors import RobolensError
from robolens.files import as_int, read_json
from robolens.registry import built_in
from robolens.trainers.entries import BASIC_FIELDS
from robolens.trainers.stats_file import JsonEntries, StatsFile, dropped_episodes, fields_of, parse_numbers
from robolens.trainers.trainer import Trainer

RECORD_FILE = "robolens_norm.json"
VERSION = 2
_IDENTIFYING_EPISODES = 8
_SETTING_TYPES: dict[str, type] = {
    "horizon": int,
    "exclude": list,
    "delta_mask": str,
    "max_episodes": int,
    "state_key": str,
    "action_key": str,
    "allow_partial": bool,
    "kept": bool,
    "accept": list,
}


class NewerRecordError(RobolensError):
    """The record is from a later robolens, and must be left alone."""


@dataclass(frozen=True)
class DatasetIdentity:
    """What a dataset is recognised by, also after it has grown or moved.

    Attributes:
        folder: Where it was; empty for one in memory and for a derived one.
        episodes: Digests of the state and action of its first episodes.
    """

    folder: str
    episodes: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset) -> "DatasetIdentity":
        keys = [key for key in find_keys(dataset) if key]
        keys = keys or [key for key in dataset.numeric_keys if key not in BOOKKEEPING]
        episodes = (
            b"".join(block[key][rows].astype("<f8").tobytes() for key in keys)
            for part in dataset.parts(list(islice(dataset.episodes, _IDENTIFYING_EPISODES)))
            for block in part.blocks(keys)
            for _, rows in block.spans()
        )
        digests = tuple(hashlib.sha256(values).hexdigest()[:16] for values in episodes)
        return cls(os.path.realpath(dataset.root) if dataset.root else "", digests)

    def matches(self, dataset: Dataset, recorded_name: str) -> bool:
        """Whether `dataset` has the same folder or repo id, or shares an episode if that folder is gone."""
        is_same_repo = "/" in recorded_name and recorded_name == dataset.name
        if is_same_repo or (dataset.root and self.folder == os.path.realpath(dataset.root)):
            return True
        is_gone = not os.path.exists(self.folder)  # noqa: PTH110 - never raises
        return is_gone and not set(self.episodes).isdisjoint(DatasetIdentity.of(dataset).episodes)


@dataclass(frozen=True)
class RecordedDataset:
    """One dataset, and what its statistics leave out: whole episodes, and all but `trims` of others.

    `origin` is None in the dataset's own folder, and in version 1. Only version 1 has `trims`.
    """

    name: str
    dropped: frozenset[int]
    trims: Mapping[int, tuple[int, int]]
    origin: DatasetIdentity | None = None

    def selection(self, dataset: Dataset) -> Selection:
        """The rest of `dataset` as it is now, whose episodes may have changed since."""
        kept = tuple(id for id in dataset.episodes if id not in self.dropped) or tuple(dataset.episodes)
        fitting = {id: self.trims[id] for id in kept if id in self.trims}
        return Selection(kept, {id: t for id, t in fitting.items() if t[1] < dataset.episodes[id].length})


@dataclass(frozen=True)
class NormRecord:
    """How one `StatsFile` was made. `digests` are of its entries as written."""

    file: str
    section: str | None
    trainer: str
    settings: Mapping[str, Any]
    datasets: tuple[RecordedDataset, ...]
    digests: Mapping[str, str]

    def is_for(self, file: StatsFile) -> bool:
        return (self.file, self.section) == (file.path.name, file.section)

    def describes(self, stored: JsonEntries) -> bool:
        """Whether any entry is still as written. If none is, another tool has replaced the file."""
        return any(_digest(fields_of(stored, name)) == digest for name, digest in self.digests.items())

    @property
    def description(self) -> str:
        """As in "with horizon 16, without episode 3". Empty for all rows with no settings."""
        given = describe_settings({name: value for name, value in self.settings.items() if name != "kept"})
        phrases = [f"with {given}"] if given else []
        for each in self.datasets:
            of = f" of {each.name}" if len(self.datasets) > 1 else ""
            phrases += [f"without {episodes_text(sorted(each.dropped))}{of}"] if each.dropped else []
            phrases += [f"with {pluralize(len(each.trims), 'episode')}{of} trimmed"] if each.trims else []
        return ", ".join(phrases)

    @property
    def has_identities(self) -> bool:
        return all(each.origin for each in self.datasets)

    def other_datasets(self, datasets: Sequence[Dataset]) -> list[str]:
        """The folders, or else the names, of the recorded datasets that are not among `datasets`."""
        return [
            each.origin.folder or each.name
            for each in self.datasets
            if each.origin and not any(each.origin.matches(dataset, each.name) for dataset in datasets)
        ]

    def selections(self, datasets: Sequence[Dataset]) -> list[Selection]:
        """Each dataset's frames. They go by position, unless the same names come in another order."""
        recorded = list(self.datasets)
        names = [dataset.name for dataset in datasets]
        if len(set(names)) == len(names) and sorted(names) == sorted(each.name for each in recorded):
            recorded.sort(key=lambda each: names.index(each.name))
        if len(recorded) != len(datasets):
            return [dataset.select() for dataset in datasets]
        return [each.selection(dataset) for each, dataset in zip(recorded, datasets, strict=True)]


def make_record(
    trainer: str,
    file: StatsFile,
    settings: Mapping[str, Any],
    written: JsonEntries,
    identities: Mapping[Dataset, DatasetIdentity],
) -> NormRecord | None:
    """The record of a write. Statistics of all rows with no settings, in their own dataset, need none."""
    datasets = tuple(
        RecordedDataset(each.name, frozenset(dropped_episodes(each)), {}, identities.get(each.source))
        for each in file.subsets
    )
    settings = {**settings, **({"kept": True} if any(each.dropped for each in datasets) else {})}
    if not settings and file.is_in_dataset:
        return None
    # The statistics of time and index columns can be the same whoever writes them, so they prove nothing.
    entries = [entry for entry in file.entries if entry.inputs] or file.entries
    digests = {entry.name: _digest(fields_of(written, entry.name)) for entry in entries}
    return NormRecord(file.path.name, file.section, trainer, settings, datasets, digests)


def valid_record(file: StatsFile) -> NormRecord | None:
    """The record of the entries that are now in `file`, if there is one that can be read."""
    record = next((each for each in usable_records(file.path.parent) if each.is_for(file)), None)
    return record if record and file.path.exists() and record.describes(file.stored_entries()) else None


def entries_to_extend(file: StatsFile) -> JsonEntries:
    """The stored entries that a write adds to. Those of another dataset are not mixed in."""
    record = None if file.is_in_dataset else valid_record(file)
    if record and record.other_datasets(file.datasets):
        return StatsFile(file.original).stored_entries() if file.original else {}
    return file.stored_entries()


def describe_settings(settings: Mapping[str, Any]) -> str:
    """As in "horizon 16 and exclude gripper"."""
    values = {name: (",".join(v) or "nothing") if isinstance(v, list) else v for name, v in settings.items()}
    return " and ".join(name.replace("_", " ") + ("" if v is True else f" {v}") for name, v in values.items())


def usable_records(folder: Path, on_damage: Callable[[str], None] | None = None) -> list[NormRecord]:
    """The records of the files in `folder`. A damaged file gives none, and `on_damage` is told why."""
    if not os.path.lexists(path := folder / RECORD_FILE):
        return []
    try:
        document = read_json(path)
        if (version := _parse_count(document["version"], least=1)) <= VERSION:
            return [_parse_record(each) for each in document["records"]]
    except (RobolensError, AttributeError, KeyError, TypeError, ValueError) as error:
        if on_damage:
            on_damage(
                str(error) if isinstance(error, RobolensError) else f"{path} is not as robolens wrote it."
            )
        return []
    raise NewerRecordError(
        f"{path} has version {version}, and this robolens reads up to {VERSION}. Upgrade robolens."
    )


def encode_records(records: Sequence[NormRecord]) -> bytes:
    """The file's content. Its keys are the fields of `NormRecord`."""
    listed = [asdict(each) for each in sorted(records, key=lambda each: (each.file, each.section or ""))]
    for dataset in (dataset for record in listed for dataset in record["datasets"]):
        dataset["dropped"] = sorted(dataset["dropped"])
        if dataset["origin"] is None:
            del dataset["origin"]
    return (json.dumps({"version": VERSION, "records": listed}, indent=2, default=int) + "\n").encode()


def _digest(entry: Mapping[str, Any]) -> str:
    """Of the numbers alone, so that reformatting the file does not change it."""
    digest = hashlib.sha256()
    for name in BASIC_FIELDS:
        if name in entry and (values := parse_numbers(entry[name])) is not None:
            digest.update(values.astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def _parse_record(value: dict[str, Any]) -> NormRecord:
    settings = {n: _parse_count(v) if _SETTING_TYPES[n] is int else v for n, v in value["settings"].items()}
    for name, setting in settings.items():
        words = setting if isinstance(setting, list) else []
        if not isinstance(setting, _SETTING_TYPES[name]) or not all(isinstance(word, str) for word in words):
            raise TypeError
    if value["trainer"] not in [trainer.name for trainer in built_in(Trainer)]:
        raise ValueError
    section = None if value.get("section") is None else str(value["section"])
    datasets = tuple(map(_parse_dataset, value["datasets"]))
    return NormRecord(
        str(value["file"]), section, value["trainer"], settings, datasets, dict(value["digests"])
    )


def _parse_dataset(value: dict[str, Any]) -> RecordedDataset:
    trims, origin = {}, None
    for id, (first, last) in value["trims"].items():
        trims[_parse_count(id)] = _parse_count(first), _parse_count(last, least=_parse_count(first))
    if "origin" in value:
        origin = DatasetIdentity(str(value["origin"]["folder"]), tuple(map(str, value["origin"]["episodes"])))
    return RecordedDataset(str(value["name"]), frozenset(map(_parse_count, value["dropped"])), trims, origin)


def _parse_count(value: Any, least: int = 0) -> int:
    if (number := as_int(value)) is None or number < least:
        raise ValueError
    return number

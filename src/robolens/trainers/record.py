"""`robolens_norm.json`: the settings and the datasets that stored statistics were made from."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.errors import RobolensError
from robolens.files import as_int, read_json
from robolens.trainers.origin import Origin, is_same_dataset
from robolens.trainers.place import Place, numbers
from robolens.trainers.plan import Sheet
from robolens.trainers.scaling import TRAINERS

NAME = "robolens_norm.json"
VERSION = 2
_SETTINGS: dict[str, type] = {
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
class RecordedDataset:
    """One dataset, and what its statistics leave out: whole episodes, and all but `trims` of others.

    `origin` is None in the dataset's own folder, and in version 1. Only version 1 has `trims`.
    """

    name: str
    dropped: frozenset[int]
    trims: Mapping[int, tuple[int, int]]
    origin: Origin | None = None

    def selection(self, dataset: Dataset) -> Selection:
        """The rest of `dataset` as it is now, whose episodes may have changed since."""
        kept = tuple(id for id in dataset.episodes if id not in self.dropped) or tuple(dataset.episodes)
        fitting = {id: self.trims[id] for id in kept if id in self.trims}
        return Selection(kept, {id: t for id, t in fitting.items() if t[1] < dataset.episodes[id].length})


@dataclass(frozen=True)
class Record:
    """How one sheet was made. `digests` are of its entries as written."""

    file: str
    section: str | None
    trainer: str
    settings: Mapping[str, Any]
    datasets: tuple[RecordedDataset, ...]
    digests: Mapping[str, str]

    def is_for(self, place: Place) -> bool:
        return (self.file, self.section) == (place.path.name, place.section)

    def describes(self, stored: Mapping[str, Any]) -> bool:
        """Whether any entry is still as written. If none is, another tool has replaced the file."""
        return any(_digest(stored.get(name)) == digest for name, digest in self.digests.items())

    @property
    def has_origins(self) -> bool:
        return all(each.origin for each in self.datasets)

    def other_folders(self, datasets: Sequence[Dataset]) -> list[str]:
        """The folders of the recorded datasets that are known not to be among `datasets`."""
        return [
            each.origin.folder
            for each in self.datasets
            if each.origin and not any(is_same_dataset(each.name, each.origin, one) for one in datasets)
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


def record_of(
    trainer: str, sheet: Sheet, written: Mapping[str, Any], origins: Mapping[Dataset, Origin]
) -> Record | None:
    """The record of `sheet`. Statistics of all rows as they are, in their own dataset, need none."""
    datasets = tuple(
        RecordedDataset(each.dataset.name, frozenset(each.dropped), {}, origins.get(each.dataset))
        for each in sheet.sources
    )
    settings = {**sheet.settings, **({"kept": True} if any(each.dropped for each in datasets) else {})}
    if not settings and sheet.place.is_in_dataset:
        return None
    # The bookkeeping's statistics can be the same whoever writes them, so they tell nothing.
    telling = [entry for entry in sheet.entries if entry.inputs] or sheet.entries
    digests = {entry.name: _digest(written.get(entry.name)) for entry in telling}
    return Record(sheet.place.path.name, sheet.place.section, trainer, settings, datasets, digests)


def valid_record(place: Place) -> Record | None:
    """The record of the entries that are now at `place`, if there is one that can be read."""
    record = next((each for each in usable_records(place.path.parent) if each.is_for(place)), None)
    return record if record and place.path.exists() and record.describes(place.entries()) else None


def starting_entries(place: Place, datasets: Sequence[Dataset]) -> dict[str, Any]:
    """The stored entries that a write for `datasets` adds to. Those of another dataset are not mixed in."""
    record = None if place.is_in_dataset else valid_record(place)
    if record and record.other_folders(datasets):
        return Place(place.original).entries() if place.original else {}
    return place.entries()


def settings_text(settings: Mapping[str, Any]) -> str:
    """As in "horizon 16 and exclude gripper"."""
    values = {name: (",".join(v) or "nothing") if isinstance(v, list) else v for name, v in settings.items()}
    return " and ".join(name.replace("_", " ") + ("" if v is True else f" {v}") for name, v in values.items())


def usable_records(folder: Path) -> list[Record]:
    """`read_records`, with none for a damaged file."""
    try:
        return read_records(folder)
    except NewerRecordError:
        raise
    except RobolensError:
        return []


def read_records(folder: Path) -> list[Record]:
    """The records of the files in `folder`."""
    path = folder / NAME
    if not os.path.lexists(path):
        return []
    document = read_json(path)
    version = as_int(document.get("version")) if isinstance(document, dict) else None
    if version is not None and version > VERSION:
        raise NewerRecordError(
            f"{path} has version {version}, and this robolens reads up to {VERSION}. Upgrade robolens."
        )
    try:
        if version is None or version < 1:
            raise ValueError
        return [_parse(each) for each in document["records"]]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise RobolensError(f"{path} is not as `robolens norm` wrote it.") from None


def encode_records(records: Sequence[Record]) -> bytes:
    """The file's content."""
    listed = [
        {
            "file": record.file,
            "section": record.section,
            "trainer": record.trainer,
            "settings": dict(record.settings),
            "datasets": [
                {
                    "name": each.name,
                    "dropped": sorted(each.dropped),
                    "trims": dict(sorted(each.trims.items())),
                }
                | ({"origin": asdict(each.origin)} if each.origin else {})
                for each in record.datasets
            ],
            "digests": dict(record.digests),
        }
        for record in sorted(records, key=lambda record: (record.file, record.section or ""))
    ]
    return (json.dumps({"version": VERSION, "records": listed}, indent=2, default=int) + "\n").encode()


def _digest(entry: Any) -> str:
    """Of the numbers alone, so that laying the file out anew doesn't change it."""
    digest = hashlib.sha256()
    for name in ("mean", "std", "min", "max"):
        if isinstance(entry, dict) and name in entry and (values := numbers(entry[name])) is not None:
            digest.update(values.astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def _parse(value: dict[str, Any]) -> Record:
    given = value["settings"]
    settings: dict[str, Any] = {n: _whole(each) if _SETTINGS[n] is int else each for n, each in given.items()}
    if not all(isinstance(each, _SETTINGS[name]) for name, each in settings.items()):
        raise TypeError
    if not all(isinstance(word, str) for name in ("exclude", "accept") for word in settings.get(name, [])):
        raise TypeError
    if value["trainer"] not in TRAINERS:
        raise ValueError
    datasets = tuple(
        RecordedDataset(
            str(each["name"]),
            frozenset(map(_whole, each["dropped"])),
            {_whole(id): (_whole(first), _whole(last)) for id, (first, last) in each["trims"].items()},
            _origin(each["origin"]) if "origin" in each else None,
        )
        for each in value["datasets"]
    )
    if any(first > last for each in datasets for first, last in each.trims.values()):
        raise ValueError
    section = None if value.get("section") is None else str(value["section"])
    return Record(
        str(value["file"]), section, str(value["trainer"]), settings, datasets, dict(value["digests"])
    )


def _origin(value: dict[str, Any]) -> Origin:
    return Origin(str(value["folder"]), tuple(map(str, value["episodes"])))


def _whole(value: Any) -> int:
    number = as_int(value)
    if number is None or number < 0:
        raise ValueError
    return number

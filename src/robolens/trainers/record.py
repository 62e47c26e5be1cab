"""`robolens_norm.json`: the settings behind statistics that aren't of all frames as they are."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.errors import RobolensError
from robolens.files import as_int, read_json
from robolens.trainers.place import Place, numbers
from robolens.trainers.plan import Sheet, Source

NAME = "robolens_norm.json"
VERSION = 1
_SETTINGS: dict[str, type] = {
    "horizon": int,
    "exclude": list,
    "delta_mask": str,
    "max_episodes": int,
    "state_key": str,
    "action_key": str,
    "allow_partial": bool,
}


class NewerRecordError(RobolensError):
    """The record is from a later robolens, and must be left alone."""


@dataclass(frozen=True)
class LeftOut:
    """What one dataset's statistics leave out: whole episodes, and all but `trims` of others."""

    name: str
    dropped: frozenset[int]
    trims: Mapping[int, tuple[int, int]]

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
    datasets: tuple[LeftOut, ...]
    digests: Mapping[str, str]

    def is_for(self, place: Place) -> bool:
        return (self.file, self.section) == (place.path.name, place.section)

    def describes(self, stored: Mapping[str, Any]) -> bool:
        """Whether any entry is still as written. If none is, another tool has replaced the file."""
        return any(_digest(stored.get(name)) == digest for name, digest in self.digests.items())

    def selections(self, datasets: Sequence[Dataset]) -> list[Selection]:
        """Each dataset's frames. They go by position, unless the same names come in another order."""
        recorded = list(self.datasets)
        names = [dataset.name for dataset in datasets]
        if len(set(names)) == len(names) and sorted(names) == sorted(each.name for each in recorded):
            recorded.sort(key=lambda each: names.index(each.name))
        if len(recorded) != len(datasets):
            return [dataset.select() for dataset in datasets]
        return [each.selection(dataset) for each, dataset in zip(recorded, datasets, strict=True)]


def record_of(trainer: str, sheet: Sheet, written: Mapping[str, Any]) -> Record | None:
    """The record that `sheet` needs, if it needs one."""
    datasets = tuple(map(_left_out, sheet.sources))
    if not sheet.entries or not (sheet.settings or any(each.dropped or each.trims for each in datasets)):
        return None
    # The bookkeeping's statistics can be the same whoever writes them, so they tell nothing.
    telling = [entry for entry in sheet.entries if entry.inputs] or sheet.entries
    digests = {entry.name: _digest(written.get(entry.name)) for entry in telling}
    return Record(sheet.place.path.name, sheet.place.section, trainer, sheet.settings, datasets, digests)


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
        if version != VERSION:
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
                for each in record.datasets
            ],
            "digests": dict(record.digests),
        }
        for record in sorted(records, key=lambda record: (record.file, record.section or ""))
    ]
    return (json.dumps({"version": VERSION, "records": listed}, indent=2, default=int) + "\n").encode()


def _left_out(source: Source) -> LeftOut:
    dropped = frozenset(source.dataset.episodes).difference(source.selection.episodes)
    return LeftOut(source.dataset.name, dropped, dict(source.selection.trims))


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
    if not all(isinstance(word, str) for word in settings.get("exclude", [])):
        raise TypeError
    datasets = tuple(
        LeftOut(
            str(each["name"]),
            frozenset(map(_whole, each["dropped"])),
            {_whole(id): (_whole(first), _whole(last)) for id, (first, last) in each["trims"].items()},
        )
        for each in value["datasets"]
    )
    if any(first > last for each in datasets for first, last in each.trims.values()):
        raise ValueError
    section = None if value.get("section") is None else str(value["section"])
    return Record(
        str(value["file"]), section, str(value["trainer"]), settings, datasets, dict(value["digests"])
    )


def _whole(value: Any) -> int:
    number = as_int(value)
    if number is None or number < 0:
        raise ValueError
    return number

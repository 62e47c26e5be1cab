"""`meta/robolens_export.json`: where a copy's episodes came from, and which faults were accepted in it."""

from collections.abc import Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from robolens.datasets.dataset import ExportOrigin
from robolens.datasets.open_options import OpenOptions
from robolens.datasets.selection import Selection
from robolens.display import episodes_text
from robolens.errors import RobolensError
from robolens.files import as_int, read_json
from robolens.findings import Finding

RECORD_FILE = "meta/robolens_export.json"
RECORD_VERSION = 1


class AcceptedFault(NamedTuple):
    """An error that `check` found in a source and cannot see in the copy. `episodes` has the copy's ids."""

    check: str
    episodes: tuple[int, ...]
    source: str
    message: str

    def renumbered(self, new_ids: Mapping[int, int]) -> "AcceptedFault | None":
        """This fault with the ids of a further copy; None if that copy has none of its episodes."""
        episodes = tuple(new_ids[id] for id in self.episodes if id in new_ids)
        return self._replace(episodes=episodes) if episodes or not self.episodes else None


def read_record(root: Path) -> dict[str, Any] | None:
    """The record of the dataset in `root`, or None if robolens did not export it."""
    if not (path := root / RECORD_FILE).exists():
        return None
    record = read_json(path)
    if not isinstance(record, dict) or (version := as_int(record.get("version"))) is None:
        raise RobolensError(f"{path} has no version. Restore it from the original, or remove it.")
    if version > RECORD_VERSION:
        raise RobolensError(
            f"{path} is in version {version} of its format, and this robolens reads version "
            f"{RECORD_VERSION}. Upgrade robolens."
        )
    return record


def export_origin(root: Path) -> ExportOrigin | None:
    """`Dataset.exported_from` for the dataset in `root`. None also if its record is damaged."""
    try:
        record = read_record(root) or {}
        trims = {int(id): (int(first), int(last)) for id, (first, last) in record.get("trims", {}).items()}
        selection = Selection(tuple(sorted(map(int, record["episodes"]))), trims)
        split, is_edited = dict(record.get("split", {})), bool(record.get("edits") or record.get("tasks"))
        part, options = split.pop("part", None), OpenOptions.of(**record.get("opened_with", {}))
        origin = ExportOrigin(str(record["source"]), selection, is_edited, part, split, options)
        return origin if all(0 <= first <= last for first, last in trims.values()) else None
    except (RobolensError, TypeError, KeyError, ValueError, OverflowError, AttributeError):
        return None


def accepted_faults(record: Mapping[str, Any], root: Path) -> list[AcceptedFault]:
    """The accepted faults in the record of the dataset in `root`."""
    try:
        return [
            AcceptedFault(str(check), tuple(map(int, ids)), str(source), str(message))
            for check, ids, source, message in map(
                itemgetter(*AcceptedFault._fields), record.get("accepted", [])
            )
        ]
    except (TypeError, KeyError, ValueError, OverflowError):
        raise RobolensError(
            f'{root / RECORD_FILE} has a damaged "accepted" list. Restore it from the original, or remove it.'
        ) from None


def check_record(root: Path) -> Iterator[Finding]:
    """A note for each accepted fault, which no other check can see."""
    try:
        faults = accepted_faults(read_record(root) or {}, root)
    except RobolensError as error:
        message = f"{RECORD_FILE} cannot be read, so the faults that were accepted in the export are unknown."
        remedy = "Correct the file as the details say."
        yield Finding(
            "export_record", "warning", message, path=RECORD_FILE, remedy=remedy, details=(str(error),)
        )
        return
    for each in faults:
        where = f" in {episodes_text(each.episodes)}" if each.episodes else ""
        yield Finding(
            "accepted_fault",
            "note",
            f"The error {each.check} was accepted{where} when this copy was exported, and is still there.",
            episodes=each.episodes,
            path=RECORD_FILE,
            details=(f"In {each.source}, with its ids: {each.message}",),
            remedy="Drop or trim the episodes, if the policy should not learn from them.",
        )

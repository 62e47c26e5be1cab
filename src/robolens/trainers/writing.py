"""Merging fresh statistics with what is stored, and writing the files."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.files import locked, write_together
from robolens.findings import Finding, backup_notes
from robolens.trainers import record
from robolens.trainers.compute import EntryStatistics, PlanStatistics
from robolens.trainers.conflicts import find_conflicts
from robolens.trainers.planner import ROWS
from robolens.trainers.stats_file import (
    FINGERPRINTS,
    JsonEntries,
    StatsFile,
    dropped_episodes,
    fields_of,
    is_finite,
)

_ROUNDING = 1e-12


class SettingsConflictError(RobolensError):
    """A write would replace statistics of other settings or of another dataset. Nothing was written.

    Attributes:
        conflicts: A sentence for each file, saying what differs.
    """

    def __init__(self, message: str, conflicts: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.conflicts = tuple(conflicts)


@dataclass(frozen=True)
class PendingWrite:
    """Statistics that are fit to write.

    Attributes:
        cameras: The entries that were sampled from pictures.
        identities: Of the datasets, where the files lie outside them.
        findings: What to tell the user. Writing adds what it removed, and where the old files are.
    """

    computed: PlanStatistics
    cameras: JsonEntries
    identities: dict[Dataset, record.DatasetIdentity]
    findings: list[Finding]

    @property
    def folder(self) -> Path:
        return self.computed.plan.paths[0].parent


def prepare_write(computed: PlanStatistics) -> PendingWrite:
    """Do all that can fail or take long, so that writing is quick and changes all or nothing."""
    plan = computed.plan
    with unchanged(*plan.datasets):
        findings = computed.require_usable()
        cameras, of_cameras = plan.files[0].sample_cameras()
        outside = () if plan.files[0].is_in_dataset else plan.datasets
        identities = {dataset: record.DatasetIdentity.of(dataset) for dataset in outside}
    return PendingWrite(computed, cameras, identities, [*findings, *of_cameras])


def write_files(pending: PendingWrite, replace: bool = False) -> tuple[list[Path], list[Path]]:
    """Returns the files that changed, and those of the trainer that were right already.

    Without `replace`, statistics of other settings or of another dataset raise `SettingsConflictError`.
    """
    with suppress(OSError):  # the write says why
        pending.folder.mkdir(parents=True, exist_ok=True)
    with locked(pending.folder):  # from the reading on, or writers would lose each other's entries
        if not replace and (conflicts := [sentence for _, sentence in find_conflicts(pending.computed)]):
            option = "--repo-id" if pending.computed.plan.files[0].shared else "--output-dir"
            way_out = (
                f"Give another {option} to keep both, or --replace to write over it. A copy is then kept."
            )
            raise SettingsConflictError(f"{conflicts[0]} {way_out}", conflicts)
        contents, records = file_contents(pending), pending.folder / record.RECORD_FILE
        is_obsolete = records not in contents and records.is_file()
        # An obsolete record is emptied before it is removed, which keeps a backup of it.
        emptied = {records: record.encode_records([])} if is_obsolete else {}
        backups = write_together(contents | emptied, way_out="Give --output-dir to write somewhere else.")
        if is_obsolete:
            with suppress(OSError):
                records.unlink()
    pending.findings.extend(backup_notes(backups))
    written = sorted((path for path in backups if path in contents), key=lambda path: path == records)
    return written, [path for path in contents if path not in written and path != records]


def file_contents(pending: PendingWrite) -> dict[Path, bytes]:
    """Each file as it is to be, given what is stored now. Raises if a dataset has changed meanwhile."""
    computed, plan = pending.computed, pending.computed.plan
    accepted = sorted(plan.accept & {fault.check for fault in (*plan.findings, *computed.row_faults)})
    overrides = {"allow_partial": computed.is_partial, "accept": accepted}
    records = record.usable_records(pending.folder)
    documents: dict[Path, dict[str, Any]] = {}
    for file in plan.files:
        document = documents.get(file.path) or file.stored_document()
        stored = record.entries_to_extend(file)
        fresh = {each.entry.name: _entry_json(each, stored) for each in computed.of(file)}
        entries = file.merge(stored, fresh | pending.cameras)
        pending.findings.extend(_change_warnings(file, stored, entries))
        documents[file.path] = entries if file.section is None else document | {file.section: entries}
        if file.entries:
            settings = {**file.settings, **{name: value for name, value in overrides.items() if value}}
            new = record.make_record(plan.trainer.name, file, settings, entries, pending.identities)
            records = [each for each in records if not each.is_for(file)] + ([new] if new else [])
    # The record goes first: if the process dies in between, its digests show that it does not apply.
    contents = {pending.folder / record.RECORD_FILE: record.encode_records(records)} if records else {}
    for path, file in {file.path: file for file in plan.files}.items():
        contents[path] = file.encode(_without_non_finite(file, documents[path], pending.findings))
    for dataset in plan.datasets:
        dataset.require_unchanged()
    return contents


def _change_warnings(file: StatsFile, stored: JsonEntries, written: JsonEntries) -> Iterator[Finding]:
    """What the write changes besides the numbers."""
    removed = []
    for key in (key for key in stored if key != FINGERPRINTS):
        if key in written:
            removed += [f"{name} of {key}" for name in fields_of(stored, key) if name not in written[key]]
        else:
            removed.append(key)
    if removed:
        message = f"Taken out of {file.path.name}, as unusable for the trainer: {join_names(removed, 3)}."
        yield Finding("stats_removed", "warning", message, path=str(file.path))
    before = record.valid_record(file)
    if before and before.settings.get("kept") and not any(map(dropped_episodes, file.subsets)):
        message = f"{file.path.name} described only the kept episodes, and now describes every row."
        yield Finding(
            ROWS,
            "warning",
            message,
            remedy="If the trainer still skips some, write it for the kept episodes.",
        )


def _entry_json(computed: EntryStatistics, stored: JsonEntries) -> dict[str, Any]:
    """An entry's fields. A mean or std that differs only by the order of adding keeps its stored digits."""
    fresh = dict(computed.statistics)
    rounding = _ROUNDING * np.maximum(abs(fresh["min"]), abs(fresh["max"]))
    for name, old in computed.read_from(stored).items():
        if name in ("mean", "std"):
            fresh[name] = np.where(abs(old - fresh[name]) <= rounding, old, fresh[name])
    return {name: (fresh[name] + 0).tolist() for name in computed.entry.fields}  # + 0 turns -0.0 into 0.0


def _without_non_finite(file: StatsFile, document: dict[str, Any], findings: list[Finding]) -> dict[str, Any]:
    """The document without the keys in which other writers left NaN. Adds a warning for each."""
    bad = [key for key, value in document.items() if not is_finite(value)]
    if bad and file.shared:
        raise RobolensError(
            f"{file.path} holds NaN or infinity under {bad[0]!r}, so it was left as it is. "
            "Name that dataset in the same command, or take its entry out."
        )
    for key in bad:
        message = f"{key} held NaN or infinity in {file.path.name}, and was taken out."
        findings.append(Finding("stats_removed", "warning", message, path=str(file.path)))
    return {key: value for key, value in document.items() if key not in bad}

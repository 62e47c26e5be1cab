"""Putting fresh statistics together with what is stored, and on to the disk."""

import dataclasses
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.display import names_listed
from robolens.errors import RobolensError
from robolens.files import locked, write_together
from robolens.findings import Finding, backup_notes
from robolens.trainers import record
from robolens.trainers.compare import stored_figures
from robolens.trainers.compute import Computed, Measured, accepted_flaws, is_partial
from robolens.trainers.conflicts import conflicts
from robolens.trainers.merging import removed
from robolens.trainers.origin import Origin, origin_of
from robolens.trainers.place import is_finite
from robolens.trainers.plan import Sheet

_WAY_OUT = "Give --output-dir to write somewhere else."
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
class Draft:
    """Statistics that are fit to write.

    Attributes:
        sampled: The cameras' entries.
        origins: Of the datasets, where the files lie outside them.
        findings: What to tell the user. Writing adds what it removed, and where the old files are.
    """

    computed: Computed
    sampled: dict[str, Any]
    origins: dict[Dataset, Origin]
    findings: list[Finding]

    @property
    def folder(self) -> Path:
        return self.computed.plan.sheets[0].place.path.parent


def draft(computed: Computed) -> Draft:
    """Do all that can fail or take long, so that writing is quick and changes all or nothing."""
    plan = computed.plan
    sampled: dict[str, Any] = {}
    with unchanged(*plan.datasets):
        findings = accepted_flaws(computed)
        for sheet in plan.sheets:
            if sheet.cameras:
                from robolens.trainers.cameras import sample_cameras

                sampled, found = sample_cameras(sheet.sources[0], sheet.cameras)
                findings += found
        origins = {} if plan.sheets[0].place.is_in_dataset else {d: origin_of(d) for d in plan.datasets}
    return Draft(computed, sampled, origins, findings)


def write(draft: Draft, replace: bool = False) -> tuple[list[Path], list[Path]]:
    """Returns the files that changed, and those of the trainer that were right already.

    Args:
        replace: Write over statistics of other settings or of another dataset too. Without it, those
            raise `SettingsConflictError`.
    """
    with suppress(OSError):  # the write says why
        draft.folder.mkdir(parents=True, exist_ok=True)
    with locked(draft.folder):  # from the reading on, or writers would lose each other's entries
        if not replace:
            _refuse_conflicts(draft)
        files, records = contents(draft), draft.folder / record.NAME
        is_spent = records not in files and records.is_file()
        # A record that is no longer needed is emptied before it is removed, which keeps a copy of it.
        emptied = {records: record.encode_records([])} if is_spent else {}
        backups = write_together(files | emptied, way_out=_WAY_OUT)
        if is_spent:
            with suppress(OSError):
                records.unlink()
    draft.findings.extend(backup_notes(backups))
    written = sorted((path for path in backups if path in files), key=lambda path: path == records)
    return written, [path for path in files if path not in written and path != records]


def contents(draft: Draft) -> dict[Path, bytes]:
    """Each file as it is to be, given what is stored now. It refuses if a dataset has changed since."""
    computed, plan = draft.computed, draft.computed.plan
    records = record.usable_records(draft.folder)
    documents: dict[Path, dict[str, Any]] = {}
    for sheet in plan.sheets:
        place = sheet.place
        document = documents.get(place.path) or place.document()
        stored = record.starting_entries(place, [source.dataset for source in sheet.sources])
        fresh = {each.entry.name: _fields(each, stored) for each in computed.of(sheet)}
        entries = sheet.merge(stored, fresh | draft.sampled)
        draft.findings.extend(_changes(sheet, stored, entries))
        documents[place.path] = entries if place.section is None else document | {place.section: entries}
        if sheet.entries:
            made = record.record_of(
                plan.trainer.name, _with_exceptions(sheet, computed), entries, draft.origins
            )
            records = [each for each in records if not each.is_for(place)] + ([made] if made else [])
    # The record goes first: if the process dies in between, its digests show that it came too early.
    files = {draft.folder / record.NAME: record.encode_records(records)} if records else {}
    for sheet in {sheet.place.path: sheet for sheet in plan.sheets}.values():
        files[sheet.place.path] = sheet.place.encode(_finite(sheet, documents[sheet.place.path], draft))
    for dataset in plan.datasets:
        dataset.require_unchanged()
    return files


def _refuse_conflicts(draft: Draft) -> None:
    if found := list(conflicts(draft.computed)):
        name = "--repo-id" if draft.computed.plan.sheets[0].place.shared else "--output-dir"
        way_out = f"Give another {name} to keep both, or --replace to write over it. A copy is then kept."
        raise SettingsConflictError(f"{found[0]} {way_out}", found)


def _with_exceptions(sheet: Sheet, computed: Computed) -> Sheet:
    """`sheet` with settings for what the user let pass."""
    accepted = sorted({*computed.plan.accepted, *(fault.check for fault in computed.faults)})
    exceptions = {"allow_partial": is_partial(computed), "accept": accepted}
    settings = {**sheet.settings, **{name: value for name, value in exceptions.items() if value}}
    return dataclasses.replace(sheet, settings=settings)


def _changes(sheet: Sheet, stored: dict[str, Any], entries: dict[str, Any]) -> Iterator[Finding]:
    """What the write changes besides the numbers."""
    path = sheet.place.path
    if gone := list(removed(stored, entries)):
        message = f"Taken out of {path.name}, as unusable for the trainer: {names_listed(gone, 3)}."
        yield Finding("stats_removed", "warning", message, path=str(path))
    before = record.valid_record(sheet.place)
    if before and before.settings.get("kept") and not any(source.dropped for source in sheet.sources):
        message = f"{path.name} described only the kept episodes, and now describes every row."
        yield Finding("stats_rows", "warning", message, remedy="Give --kept if the trainer still skips some.")


def _fields(measured: Measured, stored: dict[str, Any]) -> dict[str, Any]:
    """An entry as JSON. A sum that differs only by the order of adding keeps its stored digits."""
    figures = dict(measured.figures)
    rounding = _ROUNDING * np.maximum(abs(figures["min"]), abs(figures["max"]))
    for name, theirs in stored_figures(measured, stored).items():
        if name in ("mean", "std"):
            figures[name] = np.where(abs(theirs - figures[name]) <= rounding, theirs, figures[name])
    return {name: (figures[name] + 0).tolist() for name in measured.entry.fields}  # + 0 makes -0.0 plain


def _finite(sheet: Sheet, document: dict[str, Any], draft: Draft) -> dict[str, Any]:
    """The document without what other writers left NaN in."""
    path = sheet.place.path
    spoilt = [key for key, value in document.items() if not is_finite(value)]
    if spoilt and sheet.place.shared:
        raise RobolensError(
            f"{path} holds NaN or infinity under {spoilt[0]!r}, so it was left as it is. "
            "Name that dataset in the same command, or take its entry out."
        )
    for key in spoilt:
        message = f"{key} held NaN or infinity in {path.name}, and was taken out."
        draft.findings.append(Finding("stats_removed", "warning", message, path=str(path)))
    return {key: value for key, value in document.items() if key not in spoilt}

"""Putting fresh statistics together with what is stored, and on to the disk."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from robolens.errors import RobolensError
from robolens.files import locked, write_together
from robolens.findings import Finding
from robolens.trainers import record
from robolens.trainers.compare import stored_figures
from robolens.trainers.compute import Computed, Measured, accepted_flaws, is_partial
from robolens.trainers.place import is_finite
from robolens.trainers.plan import Sheet

_WAY_OUT = "Give --output-dir to write somewhere else."
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Draft:
    """Statistics that are fit to write. `sampled` has the cameras' entries."""

    computed: Computed
    sampled: dict[str, Any]
    findings: list[Finding]

    @property
    def folder(self) -> Path:
        return self.computed.plan.sheets[0].place.path.parent


def draft(computed: Computed) -> Draft:
    """Do all that can fail or take long, so that writing is quick and changes all or nothing."""
    findings = accepted_flaws(computed)
    sampled: dict[str, Any] = {}
    for sheet in computed.plan.sheets:
        if sheet.cameras:
            from robolens.trainers.cameras import sample_cameras

            sampled, found = sample_cameras(sheet.sources[0], sheet.cameras)
            findings += found
    return Draft(computed, sampled, findings)


def write(draft: Draft) -> tuple[list[Path], list[Path]]:
    """Returns the files that changed, and those of the trainer that were right already."""
    with suppress(OSError):  # the write says why
        draft.folder.mkdir(parents=True, exist_ok=True)
    with locked(draft.folder):  # from the reading on, or writers would lose each other's entries
        files = contents(draft)
        written = list(write_together(files, way_out=_WAY_OUT))
        if (spent := draft.folder / record.NAME) not in files:
            with suppress(OSError):
                spent.unlink()
    return written, [path for path in files if path not in written and path.name != record.NAME]


def contents(draft: Draft) -> dict[Path, bytes]:
    """Each file as it is to be, given what is stored now."""
    computed, plan = draft.computed, draft.computed.plan
    try:
        records = record.read_records(draft.folder)
    except record.NewerRecordError:
        raise
    except RobolensError:
        records = []
    documents: dict[Path, dict[str, Any]] = {}
    for sheet in plan.sheets:
        place = sheet.place
        document = documents.get(place.path) or place.document()
        stored = place.entries(document)
        fresh = {each.entry.name: _fields(each, stored) for each in computed.of(sheet)}
        entries = sheet.merge(stored, fresh | draft.sampled)
        documents[place.path] = entries if place.section is None else document | {place.section: entries}
        if is_partial(computed):
            sheet = replace(sheet, settings={**sheet.settings, "allow_partial": True})
        if sheet.entries:
            made = record.record_of(plan.trainer.name, sheet, entries)
            records = [each for each in records if not each.is_for(place)] + ([made] if made else [])
    # The record goes first: if the process dies in between, its digests show that it came too early.
    files = {draft.folder / record.NAME: record.encode_records(records)} if records else {}
    for sheet in {sheet.place.path: sheet for sheet in plan.sheets}.values():
        files[sheet.place.path] = sheet.place.encode(_finite(sheet, documents[sheet.place.path], draft))
    return files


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

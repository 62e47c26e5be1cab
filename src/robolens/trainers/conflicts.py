"""Stored statistics that a run must not replace unasked: those of other settings or of another dataset."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robolens.trainers.compare import differences, stored_figures
from robolens.trainers.compute import Computed, Measured
from robolens.trainers.gr00t.fingerprints import stored_prints
from robolens.trainers.inputs import roles
from robolens.trainers.place import Place, numbers
from robolens.trainers.plan import Sheet
from robolens.trainers.record import Record, settings_text, valid_record

# These say what the numbers mean. The other settings only say which rows were counted.
_DEFINING = ("horizon", "exclude", "delta_mask", "state_key", "action_key")


def conflicts(computed: Computed) -> Iterator[str]:
    """A sentence for each stored file whose statistics are of something other than the fresh ones."""
    for sheet in computed.plan.sheets:
        place, measured = sheet.place, computed.of(sheet)
        stored = place.entries() if place.path.exists() else {}
        if not stored or all(_is_stored(each, stored) for each in measured):
            continue
        record = valid_record(place)
        cause = _other_dataset(sheet, measured, stored, record) or _other_settings(
            sheet, measured, stored, record
        )
        if cause:
            yield f"{f'{place.section!r} in ' if place.shared else ''}{place.path} {cause}."


def _other_dataset(
    sheet: Sheet, measured: Sequence[Measured], stored: Mapping[str, Any], record: Record | None
) -> str | None:
    if sheet.place.is_in_dataset:
        return None
    if record and record.has_origins:
        others = record.other_folders([source.dataset for source in sheet.sources])
        return f"holds the statistics of another dataset, {others[0]}" if others else None
    if sheet.place.original and stored == Place(sheet.place.original).entries():
        return None
    if any(_is_far_off(each, stored) for each in measured):
        return "holds other statistics, and nothing records which dataset or settings they are of"
    return None


def _other_settings(
    sheet: Sheet, measured: Sequence[Measured], stored: Mapping[str, Any], record: Record | None
) -> str | None:
    if record:
        old, new = _defining(record.settings), _defining(sheet.settings)
        if any(new.get(name) != value for name, value in old.items()):
            return f"holds {_kind(old)}, and this run makes {_kind(new)}"
    for each in measured:
        entry = each.entry
        if not entry.relative and _looks_relative(each, stored):
            return f"seems to hold relative statistics of {entry.name}, and this run makes absolute ones"
        if entry.steps and not sheet.is_from_config:
            theirs = stored_prints(stored).get(entry.name)
            if entry.name in stored and theirs not in (None, entry.fingerprint):
                return f"holds statistics of {entry.name} for {_other_config(each, stored[entry.name])}"
    return None


def _defining(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The horizon of absolute actions only changes how often an episode's last frames count."""
    is_relative = "exclude" in settings or "delta_mask" in settings
    return {n: settings[n] for n in _DEFINING if n in settings and (is_relative or n != "horizon")}


def _kind(settings: Mapping[str, Any]) -> str:
    kind = "relative statistics" if "horizon" in settings else "absolute statistics"
    return f"{kind} with {settings_text(settings)}" if settings else kind


def _other_config(measured: Measured, stored: Any) -> str:
    means = stored.get("mean") if isinstance(stored, dict) else None
    if isinstance(means, list) and len(means) != len(measured.entry.steps):
        return f"horizon {len(means)}, and this run has horizon {len(measured.entry.steps)}"
    return "another tag, steps, format or state key"


def _is_stored(measured: Measured, stored: Mapping[str, Any]) -> bool:
    """Whether writing would change none of the entry's numbers."""
    theirs = stored_figures(measured, stored)
    return all(
        name in theirs and np.allclose(theirs[name], measured.figures[name], rtol=1e-9, atol=0)
        for name in measured.entry.fields
    )


def _is_far_off(measured: Measured, stored: Mapping[str, Any]) -> bool:
    """Quantiles do not count, because the trainers' own scripts only estimate them."""
    fields, theirs = {"mean", "std", "min", "max"}, stored.get(measured.entry.name)
    if not isinstance(theirs, dict):
        return False
    misshapen = fields.intersection(theirs).difference(stored_figures(measured, stored))
    return bool(misshapen) or any(
        off.matters and off.field in fields for off in differences(measured, stored)
    )


def _looks_relative(measured: Measured, stored: Mapping[str, Any]) -> bool:
    """LeRobot's own relative statistics have no record, but count windows where the state counts frames."""
    keys = roles(measured.sheet.sources[0].dataset)
    if not keys.get(measured.entry.name):
        return False
    entries = [stored[key] for key in keys if isinstance(stored.get(key), dict) and "count" in stored[key]]
    counts = [count for entry in entries if (count := numbers(entry["count"])) is not None]
    return len(counts) == 2 and not np.array_equal(counts[0], counts[1]) and _is_far_off(measured, stored)

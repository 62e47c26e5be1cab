"""Stored statistics that a run must not replace unasked: those of other settings or of another dataset."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robolens.trainers.compare import find_differences
from robolens.trainers.compute import EntryStatistics, PlanStatistics
from robolens.trainers.entries import BASIC_FIELDS, input_keys
from robolens.trainers.record import describe_settings, valid_record
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, StatsFile, fields_of, parse_numbers

# These say what the numbers mean. The other settings only say which rows were counted.
_DEFINING_SETTINGS = ("horizon", "exclude", "delta_mask", "state_key", "action_key")


def find_conflicts(computed: PlanStatistics) -> Iterator[tuple[StatsFile, str]]:
    """Each stored file whose statistics are of something else than the fresh ones, with a sentence on why."""
    for file in computed.plan.files:
        entries, stored = computed.of(file), file.stored_entries() if file.path.exists() else {}
        if not stored or all(_is_stored_already(each, stored) for each in entries):
            continue
        if cause := next(_causes(file, entries, stored), None):
            yield file, f"{f'{file.section!r} in ' if file.shared else ''}{file.path} {cause}."


def _causes(file: StatsFile, entries: Sequence[EntryStatistics], stored: JsonEntries) -> Iterator[str]:
    """Why the stored entries are of another dataset, and then why they are of other settings."""
    record = valid_record(file)
    if not file.is_in_dataset:
        if record and record.has_identities:
            for other in record.other_datasets(file.datasets):
                yield f"holds the statistics of another dataset, {other}"
        elif any(_is_far_off(each, stored) for each in entries) and not (
            file.original and stored == StatsFile(file.original).stored_entries()
        ):
            yield "holds other statistics, and nothing records which dataset or settings they are of"
    old, new = _defining_settings(record.settings if record else {}), _defining_settings(file.settings)
    if any(new.get(name) != value for name, value in old.items()):
        yield f"holds {_describe_statistics(old)}, and this run makes {_describe_statistics(new)}"
    for each in entries:
        entry, means = each.entry, fields_of(stored, each.entry.name).get("mean")
        if not entry.relative and _looks_relative(each, stored):
            yield f"seems to hold relative statistics of {entry.name}, and this run makes absolute ones"
        is_foreign = fields_of(stored, FINGERPRINTS).get(entry.name) not in (None, entry.fingerprint)
        if entry.steps and entry.name in stored and is_foreign and not file.replaces_other_configs:
            config = "another tag, steps, format or state key"
            if isinstance(means, list) and len(means) != len(entry.steps):
                config = f"horizon {len(means)}, and this run has horizon {len(entry.steps)}"
            yield f"holds statistics of {entry.name} for {config}"


def _defining_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The horizon of absolute actions is not one: it only changes how often the last frames count."""
    is_relative = "exclude" in settings or "delta_mask" in settings
    return {n: settings[n] for n in _DEFINING_SETTINGS if n in settings and (is_relative or n != "horizon")}


def _describe_statistics(settings: Mapping[str, Any]) -> str:
    kind = "relative statistics" if "horizon" in settings else "absolute statistics"
    return f"{kind} with {describe_settings(settings)}" if settings else kind


def _is_stored_already(computed: EntryStatistics, stored: JsonEntries) -> bool:
    """Whether writing would change none of the entry's numbers."""
    old = computed.read_from(stored)
    return all(
        name in old and np.allclose(old[name], computed.statistics[name], rtol=1e-9, atol=0)
        for name in computed.entry.fields
    )


def _is_far_off(computed: EntryStatistics, stored: JsonEntries) -> bool:
    """Quantiles do not count, because the trainers' own scripts only estimate them."""
    present = set(BASIC_FIELDS).intersection(fields_of(stored, computed.entry.name))
    misshapen = present.difference(computed.read_from(stored))
    return bool(misshapen) or any(
        off.is_error and off.field in BASIC_FIELDS for off in find_differences(computed, stored)
    )


def _looks_relative(computed: EntryStatistics, stored: JsonEntries) -> bool:
    """Another tool's relative statistics have no record, but count windows where the state counts frames."""
    keys = input_keys(computed.file.datasets[0])
    if not keys.get(computed.entry.name):
        return False
    entries = [entry for key in keys if "count" in (entry := fields_of(stored, key))]
    counts = [count for entry in entries if (count := parse_numbers(entry["count"])) is not None]
    return len(counts) == 2 and not np.array_equal(counts[0], counts[1]) and _is_far_off(computed, stored)

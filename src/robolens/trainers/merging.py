"""Putting fresh statistics into a stored file, so that what others wrote there stays."""

from collections.abc import Iterator, Mapping
from typing import Any

from robolens.trainers.place import FINGERPRINTS, is_finite


def merged(stored: Mapping[str, Any], fresh: Mapping[str, Any]) -> dict[str, Any]:
    """`stored` with the fields of `fresh`. Of the rest, only what holds NaN or infinity is left out."""
    entries = {key: entry for key, entry in stored.items() if key in fresh or is_finite(entry)}
    for key, fields in fresh.items():
        theirs = entries[key] if isinstance(entries.get(key), dict) else {}
        entries[key] = {name: each for name, each in theirs.items() if name in fields or is_finite(each)}
        entries[key] |= fields
    return entries


def removed(stored: Mapping[str, Any], written: Mapping[str, Any]) -> Iterator[str]:
    """The entries and fields of `stored` that `written` lacks, as in "note of action"."""
    for key, entry in stored.items():
        if key == FINGERPRINTS:
            continue
        if key not in written:
            yield key
        elif isinstance(entry, dict):
            yield from (f"{name} of {key}" for name in entry if name not in written[key])

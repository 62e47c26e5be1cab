"""The readers' and the statistics' findings, as `check` tells them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from robolens.findings import Finding
from robolens.formats.lerobot.part import REPEATED_FRAMES

# robolens reads on past these, so that they only warn elsewhere. A trainer does not.
_FATAL = ("damaged_metadata", "declared_feature", "non_finite")


def escalated(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Each with the severity that it has for a trainer, and with a remedy."""
    for each in findings:
        if each.check == REPEATED_FRAMES:
            continue  # `frame_numbers` tells of those, with their frames
        if not each.remedy:
            each = replace(each, remedy="Nothing, if that is as intended.")
        lost_table = each.check in ("missing_file", "damaged_file") and (each.path or "").startswith("meta/")
        yield replace(each, severity="error") if each.check in _FATAL or lost_table else each


def untold(findings: Iterable[Finding], known: Iterable[Finding]) -> Iterator[Finding]:
    """Those that add to `known`: two passes that meet the same damage tell of it once."""
    told: dict[object, set[int]] = {}
    for each in known:
        told.setdefault((each.check, each.path, each.feature), set()).update(each.episodes)
    for each in findings:
        episodes = told.get((each.check, each.path, each.feature))
        if episodes is None or not episodes.issuperset(each.episodes):
            yield each

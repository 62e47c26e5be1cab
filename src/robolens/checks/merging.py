"""The readers' and the statistics' findings, as `check` tells them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from robolens.datasets.lerobot.part import REPEATED_FRAMES
from robolens.display import counted, id_ranges
from robolens.findings import Finding

# robolens reads on past these, so that they only warn elsewhere. A trainer does not.
_FATAL = ("damaged_metadata", "declared_feature", "non_finite")
_MOST_APART = 3


def escalated(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Each with the severity that it has for a trainer, and with a remedy."""
    for each in findings:
        if each.check == REPEATED_FRAMES:
            continue  # `frame_numbers` tells of those, with their frames
        if not each.remedy:
            each = replace(each, remedy="Nothing, if that is as intended.")
        lost_table = each.check in ("missing_file", "damaged_file") and (each.path or "").startswith("meta/")
        yield replace(each, severity="error") if each.check in _FATAL or lost_table else each


def merged(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Where many episodes have a finding of one kind, the first, telling of the others."""
    kinds: dict[object, list[Finding]] = {}
    for each in dict.fromkeys(findings):
        kind = (each.check, each.severity, each.feature, each.remedy) if each.episodes else each
        kinds.setdefault(kind, []).append(each)
    for first, *others in kinds.values():
        ids = sorted({id for each in others for id in each.episodes} - set(first.episodes))
        if len(others) < _MOST_APART or not ids:
            yield from (first, *others)
            continue
        more = f"The like holds for {counted(len(ids), 'more episode')}: {id_ranges(ids)}."
        yield replace(
            first,
            message=f"{first.message} {more}",
            episodes=tuple(sorted({*first.episodes, *ids})),
            frames=None,
            dimension=first.dimension if all(each.dimension == first.dimension for each in others) else None,
        )


def untold(findings: Iterable[Finding], known: Iterable[Finding]) -> Iterator[Finding]:
    """Those that add to `known`: two passes that meet the same damage tell of it once."""
    told: dict[object, set[int]] = {}
    for each in known:
        told.setdefault((each.check, each.path, each.feature), set()).update(each.episodes)
    for each in findings:
        episodes = told.get((each.check, each.path, each.feature))
        if episodes is None or not episodes.issuperset(each.episodes):
            yield each

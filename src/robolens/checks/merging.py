"""The readers' and the statistics' findings, as `check` tells them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from robolens.display import counted, id_ranges
from robolens.findings import Finding

# robolens reads on past these, so that they only warn elsewhere. A trainer does not.
_FATAL = ("damaged_metadata", "declared_feature", "non_finite")
_MOST_APART = 3


def escalated(findings: Iterable[Finding]) -> Iterator[Finding]:
    for each in findings:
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

"""Many episodes with one fault make one line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from robolens.display import counted, episodes_named, id_ranges
from robolens.findings import Finding, Severity

EXPORT = "`robolens export` writes a copy in which this is put right."
_MOST_EXAMPLES = 3
_SHORT_DETAIL = 80


@dataclass(frozen=True)
class Fault:
    """A kind of trouble that any number of episodes may have.

    Attributes:
        what: A sentence without its end, with `{}` where the episodes are named.
        feature: The feature that it concerns. `what` may hold `{feature}`.
    """

    check: str
    severity: Severity
    what: str
    remedy: str
    feature: str | None = None

    def of(self, feature: str) -> "Fault":
        return replace(self, feature=feature)


@dataclass(frozen=True, slots=True)
class Case:
    """One occurrence of a fault. `detail` gives its figures, as in "38 pictures for 40 rows"."""

    fault: Fault
    episodes: tuple[int, ...]
    detail: str = ""
    frames: tuple[int, int] | None = None
    path: str | None = None
    size: float = 0.0  # the largest cases stand as the examples


def grouped(cases: Iterable[Case]) -> Iterator[Finding]:
    """One finding for each fault, with all of its episodes and the figures of the worst few.

    A handful of cases that know their frames stay apart, so that each can be jumped to.
    """
    by_fault: dict[Fault, list[Case]] = {}
    for case in cases:
        by_fault.setdefault(case.fault, []).append(case)
    for fault, its_cases in by_fault.items():
        if len(its_cases) <= _MOST_EXAMPLES and all(case.frames for case in its_cases):
            yield from (_finding(fault, [case]) for case in its_cases)
        else:
            yield _finding(fault, sorted(its_cases, key=lambda case: -case.size))


def _finding(fault: Fault, cases: Sequence[Case]) -> Finding:
    ids = sorted({id for case in cases for id in case.episodes})
    named = episodes_named(ids) if len(ids) < 4 else f"{counted(len(ids), 'episode')} ({id_ranges(ids)})"
    what = fault.what.format(named, feature=fault.feature)
    details = cases[0].detail
    if any(case.detail != details for case in cases):
        shown = cases[:_MOST_EXAMPLES]
        if len(details) > _SHORT_DETAIL or all(case.detail == details for case in shown):
            shown = cases[:1]
        details = "; ".join(
            f"{case.detail} ({episodes_named(case.episodes)})" if len(ids) > 1 else case.detail
            for case in shown
        )
        if len(cases) > len(shown):
            details += f"; and {len(cases) - len(shown):,} more"
    return Finding(
        fault.check,
        fault.severity,
        f"{what}: {details}." if details else f"{what}.",
        frames=cases[0].frames if len(ids) == 1 else None,
        feature=fault.feature,
        episodes=tuple(ids),
        path=cases[0].path,
        remedy=fault.remedy,
    )

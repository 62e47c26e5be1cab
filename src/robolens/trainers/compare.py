"""Stored statistics against true ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robolens.display import counted, number
from robolens.errors import RobolensError
from robolens.findings import Finding, Severity
from robolens.stats.fields import quantile_of
from robolens.trainers.compute import Computed, Measured
from robolens.trainers.place import FINGERPRINTS, numbers
from robolens.trainers.plan import Sheet

MATTERS = 0.01
"""A stored value that is off by more than this share of its dimension's range is wrong."""

# Other tools sum in float32. What that costs, as a share of a dimension's magnitude, isn't worth a word.
_SUM_NOISE, _NOISE, _LEAST_MAGNITUDE = 2e-4, 2e-5, 0.01
_WORTH_A_NOTE = 0.001
_MOST_NAMED = 3
_CANCELLED = 0.005  # of the mean: what the mean of squares less the square of the mean can lose


@dataclass(frozen=True)
class Difference:
    """One statistic of one dimension that is off, at the step where it is worst.

    `share` is the gap over the dimension's range, and infinite where it has none.
    """

    dim: int
    field: str
    step: int | None
    stored: float
    true: float
    share: float

    @property
    def matters(self) -> bool:
        return self.share > MATTERS

    def __str__(self) -> str:
        stored, true = told_apart(self.stored, self.true)
        step = "" if self.step is None else f" at step {self.step}"
        return f"{self.field}{step} is stored as {'NaN' if np.isnan(self.stored) else stored}, true {true}"


def told_apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers to three digits, or to as many as show a difference."""
    digits = next((n for n in range(3, 10) if number(first, n) != number(second, n)), 3)
    return number(first, digits), number(second, digits)


def compare(computed: Computed) -> Iterator[Finding]:
    """What is missing, stale or off in each stored file. An error is what would mislead the trainer."""
    remedy = f"Run `robolens norm {computed.plan.trainer.name}` without --check."
    for sheet in computed.plan.sheets:
        try:
            stored = sheet.place.read()
        except RobolensError as error:
            yield unreadable(sheet, error, "error", remedy)
            continue
        yield from unplain(sheet, remedy)
        # What the network gets comes first, since that is what a reader is looking for.
        for each in sorted(computed.of(sheet), key=lambda each: not each.entry.inputs):
            yield from faults(each, stored, remedy)
            found = differences(each, stored)
            for dim in dict.fromkeys(difference.dim for difference in found):
                of_dim = [difference for difference in found if difference.dim == dim]
                yield differing(each, of_dim, "error" if of_dim[0].matters else "note", remedy)


def _is_usual(measured: Measured, off: Difference) -> bool:
    """Whether LeRobot's own arithmetic explains it: it averages quantiles, and squares in float32."""
    size = abs(measured.entry.by_step(measured.figures["mean"])[:, off.dim]).max()
    return quantile_of(off.field) is not None or (
        off.field == "std" and abs(off.stored - off.true) < _CANCELLED * size
    )


def compare_briefly(
    measured: Sequence[Measured], content: Mapping[str, Any], roles: Mapping[str, bool], remedy: str
) -> Iterator[Finding]:
    """For each entry, its faults and one line on its worst dimensions. Only `roles` give errors."""
    for each in measured:
        yield from (replace(fault, severity="warning") for fault in faults(each, content, remedy))
        if not (found := [difference for difference in differences(each, content) if difference.matters]):
            continue
        grave = [off for off in found if each.entry.feature.key in roles and not _is_usual(each, off)]
        severity: Severity = "error" if grave else "warning"
        worst, *others = dict.fromkeys(difference.dim for difference in (*grave, *found))
        finding = differing(each, [off for off in found if off.dim == worst], severity, remedy)
        names = [each.entry.labels[dim] for dim in others[:_MOST_NAMED]]
        names += [counted(len(others) - _MOST_NAMED, "other")] if others[_MOST_NAMED:] else []
        yield (
            replace(finding, message=f"{finding.message} Also off: {', '.join(names)}.") if names else finding
        )


def unreadable(sheet: Sheet, error: RobolensError, severity: Severity, remedy: str) -> Finding:
    path = sheet.place.path
    check, message = "stats_unreadable", str(error)
    if not path.exists():
        check, message = "stats_missing", f"There is no {path}."
    return Finding(check, severity, message, path=str(path), remedy=remedy)


def unplain(sheet: Sheet, remedy: str) -> Iterator[Finding]:
    if not sheet.place.is_plain():
        message = f"{sheet.place.path.name} is UTF-16 or has a byte-order mark, which trainers cannot read."
        yield Finding("stats_unreadable", "warning", message, path=str(sheet.place.path), remedy=remedy)


def stored_figures(measured: Measured, stored: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Those of the entry's stored fields that are numbers of the right shape."""
    entry = stored.get(measured.entry.name)
    figures = {}
    for name, true in measured.figures.items():
        values = numbers(entry[name]) if isinstance(entry, dict) and name in entry else None
        if values is not None and np.atleast_1d(values).shape == true.shape:
            figures[name] = values.reshape(true.shape)
    return figures


def faults(measured: Measured, stored: Mapping[str, Any], remedy: str) -> Iterator[Finding]:
    """How an entry as a whole is missing or stale."""
    for check, fault in _faults(measured, stored):
        place, entry = measured.sheet.place, measured.entry
        message = f"{_named(measured)} {fault}."
        yield Finding(check, "error", message, feature=entry.feature.key, path=str(place.path), remedy=remedy)


def differences(measured: Measured, stored: Mapping[str, Any]) -> list[Difference]:
    """Worst first, leaving out what is too small to mention."""
    entry, true = measured.entry, measured.figures
    low, high = entry.by_step(true["min"]), entry.by_step(true["max"])
    span, magnitude = high - low, np.maximum(np.maximum(abs(low), abs(high)), _LEAST_MAGNITUDE)
    found = []
    for name, values in stored_figures(measured, stored).items():
        if name == "count" or name not in entry.fields:
            continue
        theirs, ours = entry.by_step(values), entry.by_step(true[name])
        with np.errstate(all="ignore"):
            gap = np.where(np.isfinite(theirs), abs(theirs - ours), np.inf)
            noise = magnitude * (_SUM_NOISE if name in ("mean", "std") else _NOISE)
            # A gap that matters is excused only by usual noise, a tenth of the worst, or by having no range.
            told = gap > np.where((gap > MATTERS * span) & (span > noise), noise / 10, noise)
            share = np.where(told & np.isfinite(ours), gap / span, 0)
        for dim in np.flatnonzero(share.max(axis=0) > _WORTH_A_NOTE).tolist():
            at = int(share[:, dim].argmax())
            step = entry.steps[at] if entry.steps else None
            found.append(Difference(dim, name, step, theirs[at, dim], ours[at, dim], share[at, dim]))
    return sorted(found, key=lambda difference: -difference.share)


def differing(measured: Measured, found: Sequence[Difference], severity: Severity, remedy: str) -> Finding:
    """The finding for one dimension's differences, the worst of which comes first."""
    entry, worst = measured.entry, found[0]
    listed = "; ".join(str(each) for each in found if each.matters == worst.matters)
    size = f" by {worst.share:.1%} of its range" if worst.share < 100 else ""
    label = f"{entry.labels[worst.dim]} of " if entry.labels[worst.dim] != entry.name else ""
    return Finding(
        "stats_differ",
        severity,
        f"{label}{_named(measured)} is off{size}: {listed}.",
        feature=entry.feature.key,
        dimension=entry.dims[worst.dim],
        path=str(measured.sheet.place.path),
        remedy=remedy if worst.matters else None,
    )


def _named(measured: Measured) -> str:
    place = measured.sheet.place
    return f"{measured.entry.name} in {place.path.name}" + (f" ({place.section})" if place.shared else "")


def _faults(measured: Measured, stored: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    entry, theirs = measured.entry, stored.get(measured.entry.name)
    if not isinstance(theirs, dict):
        yield "stats_missing", "is missing"
        return
    if absent := [name for name in entry.fields if name not in theirs]:
        yield "stats_missing", f"has no {', '.join(absent)}"
    figures = stored_figures(measured, stored)
    if misshapen := [name for name in entry.fields if name in theirs and name not in figures]:
        shape = list(measured.figures[misshapen[0]].shape)
        yield "stats_stale", f"is stale: {misshapen[0]} should be numbers of shape {shape}"
    if "count" in figures and figures["count"][0] != (count := int(measured.figures["count"][0])):
        rows = counted(count, "row")
        yield "stats_stale", f"is stale: its count is {figures['count'][0]:,.0f}, but the frames give {rows}"
    if entry.fingerprint:
        prints = stored.get(FINGERPRINTS)
        if not isinstance(prints, dict) or entry.name not in prints:
            yield "stats_stale", "has no fingerprint, so GR00T will compute it again"
        elif prints[entry.name] != entry.fingerprint:
            made_for = "tag, horizon, format or state key" if entry.relative else "dtype or shape"
            yield "stats_stale", f"is stale: its fingerprint is of another {made_for}"
        if loose := [name for name, value in theirs.items() if not isinstance(value, list)]:
            yield "stats_stale", f"has fields that GR00T cannot slice, not being lists: {', '.join(loose)}"

"""Comparing stored statistics with the true ones."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.display import join_names, number, pluralize
from robolens.findings import Finding, Severity
from robolens.stats.fields import quantile_of
from robolens.trainers.compute import EntryStatistics, PlanStatistics
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, StatsFile, fields_of

# Shares of a dimension's range by which a stored value may be off.
_ERROR_SHARE, _NOTE_SHARE = 0.01, 0.001
# Other tools sum in float32. This is the rounding error that is ignored, as a share of the magnitude.
_SUM_NOISE, _NOISE, _LEAST_MAGNITUDE = 2e-4, 2e-5, 0.01
_STD_CANCELLATION = 0.005  # of the mean: what the mean of squares minus the square of the mean can lose


@dataclass(frozen=True)
class StatsDifference:
    """One stored statistic of one dimension that is off, at the step where it is worst.

    `share` is the gap divided by the dimension's range, and infinite where it has no range.
    """

    dim: int
    field: str
    step: int | None
    stored: float
    true: float
    share: float

    @property
    def is_error(self) -> bool:
        return self.share > _ERROR_SHARE

    def __str__(self) -> str:
        stored, true = format_pair(self.stored, self.true)
        step = "" if self.step is None else f" at step {self.step}"
        return f"{self.field}{step} is stored as {'NaN' if np.isnan(self.stored) else stored}, true {true}"


def format_pair(first: float, second: float) -> tuple[str, str]:
    """Two numbers to three digits, or to as many as show a difference."""
    digits = next((n for n in range(3, 10) if number(first, n) != number(second, n)), 3)
    return number(first, digits), number(second, digits)


def compare_files(computed: PlanStatistics) -> list[Finding]:
    """For `norm --check`: what is missing, stale or off in each stored file, dimension by dimension."""
    findings: list[Finding] = []
    for file in computed.plan.files:
        if (stored := file.read_or_report(findings, "error")) is None:
            continue
        # The entries that the network gets matter most, so they come first.
        for each in sorted(computed.of(file), key=lambda each: not each.entry.inputs):
            findings += _entry_findings(each, stored, "error")
            found = find_differences(each, stored)
            for dim in dict.fromkeys(difference.dim for difference in found):
                of_dim = [difference for difference in found if difference.dim == dim]
                findings.append(_difference_finding(each, of_dim, "error" if of_dim[0].is_error else "note"))
    return findings


def compare_briefly(
    computed: PlanStatistics, file: StatsFile, stored: JsonEntries, input_keys: Collection[str]
) -> Iterator[Finding]:
    """For `check`: one finding on each entry's worst dimension. Only `input_keys` give errors."""
    for each in computed.of(file):
        yield from _entry_findings(each, stored, "warning")
        if not (found := [off for off in find_differences(each, stored) if off.is_error]):
            continue
        is_input = each.entry.feature.key in input_keys
        errors = [off for off in found if is_input and not _is_usual_estimate(each, off)]
        worst, *others = dict.fromkeys(off.dim for off in (*errors, *found))
        of_worst = [off for off in found if off.dim == worst]
        finding = _difference_finding(each, of_worst, "error" if errors else "warning")
        also = [f"Also off: {join_names([each.entry.labels[dim] for dim in others], 3)}."] if others else []
        yield replace(finding, details=(*finding.details, *also))


def find_differences(computed: EntryStatistics, stored: JsonEntries) -> list[StatsDifference]:
    """The stored values of one entry that are off, worst first. Rounding errors are left out."""
    entry, low, high = computed.entry, computed.by_step("min"), computed.by_step("max")
    span, magnitude = high - low, np.maximum(np.maximum(abs(low), abs(high)), _LEAST_MAGNITUDE)
    found = []
    for name, values in computed.read_from(stored).items():
        if name == "count" or name not in entry.fields:
            continue
        old, true = entry.by_step(values), computed.by_step(name)
        with np.errstate(all="ignore"):
            gap = np.where(np.isfinite(old), abs(old - true), np.inf)
            noise = magnitude * (_SUM_NOISE if name in ("mean", "std") else _NOISE)
            # A gap that would be an error is ignored only below the usual noise, a tenth of the worst.
            is_off = gap > np.where((gap > _ERROR_SHARE * span) & (span > noise), noise / 10, noise)
            share = np.where(is_off & np.isfinite(true), gap / span, 0)
        for dim in np.flatnonzero(share.max(axis=0) > _NOTE_SHARE).tolist():
            at = int(share[:, dim].argmax())
            step = entry.steps[at] if entry.steps else None
            found.append(StatsDifference(dim, name, step, old[at, dim], true[at, dim], share[at, dim]))
    return sorted(found, key=lambda difference: -difference.share)


def _is_usual_estimate(computed: EntryStatistics, off: StatsDifference) -> bool:
    """Whether the recording tools' arithmetic explains it: they average quantiles, and square in float32."""
    size = abs(computed.by_step("mean")[:, off.dim]).max()
    return quantile_of(off.field) is not None or (
        off.field == "std" and abs(off.stored - off.true) < _STD_CANCELLATION * size
    )


def _difference_finding(
    computed: EntryStatistics, found: Sequence[StatsDifference], severity: Severity
) -> Finding:
    """The finding for one dimension's differences, of which the worst comes first."""
    entry, (worst, *others) = computed.entry, found
    size = f" by {worst.share:.1%} of its range" if worst.share < 100 else ""
    label = f"{entry.labels[worst.dim]} of " if entry.labels[worst.dim] != entry.name else ""
    rest = "; ".join(str(each) for each in others if each.is_error == worst.is_error)
    finding = computed.file.fault(
        "stats_differ",
        severity,
        f"{label}{_entry_name(computed)} is off{size}: {worst}.",
        feature=entry.feature.key,
        dimension=entry.dims[worst.dim],
        details=(f"Its {rest}.",) if rest else (),
    )
    return finding if worst.is_error else replace(finding, remedy=None, action=None)


def _entry_name(computed: EntryStatistics) -> str:
    file = computed.file
    return f"{computed.entry.name} in {file.path.name}" + (f" ({file.section})" if file.shared else "")


def _entry_findings(computed: EntryStatistics, stored: JsonEntries, severity: Severity) -> Iterator[Finding]:
    """How an entry as a whole is missing or stale."""
    entry, fields = computed.entry, stored.get(computed.entry.name)

    def fault(check: str, text: str) -> Finding:
        return computed.file.fault(
            check, severity, f"{_entry_name(computed)} {text}.", feature=entry.feature.key
        )

    if not isinstance(fields, dict):
        yield fault("stats_missing", "is missing")
        return
    if absent := [name for name in entry.fields if name not in fields]:
        yield fault("stats_missing", f"has no {', '.join(absent)}")
    old = computed.read_from(stored)
    if misshapen := [name for name in entry.fields if name in fields and name not in old]:
        shape = list(computed.statistics[misshapen[0]].shape)
        yield fault("stats_stale", f"is stale: {misshapen[0]} should be numbers of shape {shape}")
    if "count" in old and old["count"][0] != (count := int(computed.statistics["count"][0])):
        rows = pluralize(count, "row")
        yield fault(
            "stats_stale", f"is stale: its count is {old['count'][0]:,.0f}, but the frames give {rows}"
        )
    if entry.fingerprint:
        if entry.name not in (fingerprints := fields_of(stored, FINGERPRINTS)):
            yield fault("stats_stale", "has no fingerprint, so the trainer will compute it again")
        elif fingerprints[entry.name] != entry.fingerprint:
            made_for = "tag, horizon, format or state key" if entry.relative else "dtype or shape"
            yield fault("stats_stale", f"is stale: its fingerprint is of another {made_for}")
        if scalars := ", ".join(name for name, value in fields.items() if not isinstance(value, list)):
            yield fault(
                "stats_stale", f"has fields that are not lists, which the trainer cannot slice: {scalars}"
            )

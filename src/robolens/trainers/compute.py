"""The true statistics of a plan's entries, and the faults in the rows that would make them wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robolens.acceptance import require_accepted
from robolens.datasets.block import REPEATED_FRAMES
from robolens.datasets.derived import in_dataset
from robolens.datasets.fingerprint import unchanged
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding, Findings, fold
from robolens.formats.checking import run_checks
from robolens.stats.engine import summarize_transforms
from robolens.stats.fields import Statistics, quantiles_of, statistics_of
from robolens.stats.nonfinite import NON_FINITE
from robolens.stats.summary import Summary
from robolens.trainers.planner import NormPlan
from robolens.trainers.stats_file import StatsEntry, StatsFile, group_by_frames

_ALWAYS_COMPUTED = ("mean", "std", "min", "max", "q01", "q99")
_MOST_CAUSES = 3
_ROW_REMEDY = "Copy the dataset again, or mark those episodes drop and use a copy from `robolens export`."
_DOUBLED_ROWS = Fault(
    "frame_numbers", "error", "Rows of {} repeat a frame_index, and would count twice", _ROW_REMEDY
)


@dataclass(frozen=True, eq=False)
class EntryStatistics:
    """One entry's true statistics: its own fields, and always mean, std, min, max, q01 and q99."""

    file: StatsFile
    entry: StatsEntry
    summary: Summary
    statistics: Statistics

    def by_step(self, field: str) -> np.ndarray:
        """One statistic as `[steps, dims]`."""
        return self.entry.by_step(self.statistics[field])


@dataclass(frozen=True)
class PlanStatistics:
    """The true statistics of all entries of a plan.

    Attributes:
        read_findings: Rows that could not be read, and values that are not finite.
        repeated_frames: The reader's findings on rows that are there twice.
    """

    plan: NormPlan
    entries: tuple[EntryStatistics, ...]
    read_findings: Findings
    repeated_frames: Findings

    def of(self, file: StatsFile) -> list[EntryStatistics]:
        return [each for each in self.entries if each.file is file]

    @property
    def is_partial(self) -> bool:
        """Whether any row or value had to be left out."""
        return any(map(_leaves_out_values, self.read_findings))

    @cached_property
    def row_faults(self) -> Findings:
        """Rows that are doubled, or that the episode table does not account for, under `check`'s names."""
        causes = [*self.repeated_frames, *(f for f in self.read_findings if f.severity == "error")]
        explained = {(each.dataset, id) for each in causes for id in each.episodes}
        faults = [replace(_DOUBLED_ROWS.at(f.episodes), dataset=f.dataset) for f in self.repeated_frames]
        for file, *_ in group_by_frames([file for file in self.plan.files if file.entries]):
            found = run_checks(file.pooled, format_checks=["episode_table"])
            faults += [
                replace(each, remedy=_ROW_REMEDY, action=None)
                for each in _name_datasets(found, file, self.plan)
                if each.check in ("unlisted_episode", "episode_length")
                and not all((each.dataset, id) in explained for id in each.episodes)
            ]
        return fold(faults)

    def require_usable(self) -> list[Finding]:
        """Raise unless the statistics are fit for a trainer. Returns what the user let pass, as warnings."""
        causes = [
            f"{each.dataset}: {each.text}" if each.dataset else each.text
            for each in filter(_leaves_out_values, self.read_findings)
        ]
        if causes and not self.plan.allow_partial:
            more = [f"({len(causes) - _MOST_CAUSES} more.)"] if len(causes) > _MOST_CAUSES else []
            way_out = (
                "A trainer's statistics are not taken from partial data. Mend it (`robolens check` lists "
                "all), run this on a copy without those episodes (`robolens mark` and `robolens export`), or "
                "give --allow-partial to leave out what cannot be read."
            )
            raise RobolensError(" ".join([*causes[:_MOST_CAUSES], *more, way_out]))
        for each in self.entries:
            for name, values in each.statistics.items():
                if not np.isfinite(values).all():
                    dim = int(np.flatnonzero(~np.isfinite(values))[0]) % len(each.entry.dims)
                    raise RobolensError(
                        f"{each.entry.labels[dim]} of {each.entry.title} has no finite {name}: its values "
                        "are all NaN or infinite, or too large to add up. Mend or remove that column."
                    )
        warnings = [
            replace(f, severity="warning") if f.severity == "error" else f for f in self.read_findings
        ]
        return [*warnings, *require_accepted(self.row_faults, self.plan.accept)]


def compute_statistics(plan: NormPlan) -> PlanStatistics:
    """Files that describe the same frames share one pass over the rows."""
    computed: list[EntryStatistics] = []
    findings: list[Finding] = []
    for files in group_by_frames([file for file in plan.files if file.entries]):
        entries = [(file, entry) for file in files for entry in file.entries]
        transforms = {at: entry.transform for at, (_, entry) in enumerate(entries)}
        quantiles = quantiles_of(name for _, entry in entries for name in (*_ALWAYS_COMPUTED, *entry.fields))
        with unchanged(pooled := files[0].pooled):
            summaries, of_rows = summarize_transforms(pooled.parts(), transforms, quantiles, histograms=False)
        for dataset in files[0].datasets:
            of_opening = [each for each in dataset.findings if each.severity == "error" or each.feature]
            findings += in_dataset(of_opening, dataset.name) if len(plan.datasets) > 1 else of_opening
        findings += _name_datasets(of_rows, files[0], plan)
        for (file, entry), summary in zip(entries, summaries.values(), strict=True):
            statistics = statistics_of(summary, (*_ALWAYS_COMPUTED, *entry.fields))
            if "count" in statistics:
                statistics["count"] //= entry.rows_per_count
            computed.append(EntryStatistics(file, entry, summary, statistics))
    findings += list(_overflow_findings(computed, findings))
    return PlanStatistics(
        plan,
        tuple(computed),
        Findings(each for each in findings if each.check != REPEATED_FRAMES),
        Findings(each for each in findings if each.check == REPEATED_FRAMES),
    )


def _name_datasets(findings: Sequence[Finding], file: StatsFile, plan: NormPlan) -> Sequence[Finding]:
    """Findings on a file's rows, which name their dataset if the plan has several. Pooled ones do already."""
    return in_dataset(findings, file.datasets[0].name) if len(plan.datasets) > 1 else findings


def _leaves_out_values(finding: Finding) -> bool:
    return finding.severity == "error" or finding.check == NON_FINITE.check


def _overflow_findings(computed: Sequence[EntryStatistics], findings: Sequence[Finding]) -> Iterator[Finding]:
    """For values that are finite as stored, but not after an entry's transform."""
    reported = {each.feature for each in findings if each.check == NON_FINITE.check}
    for each in computed:
        if np.any(each.summary.non_finite) and reported.isdisjoint(each.entry.transform.keys):
            message = f"{each.entry.title} has values that overflow float32 or aren't a valid pose."
            yield Finding(NON_FINITE.check, "warning", message, feature=each.entry.feature.key)

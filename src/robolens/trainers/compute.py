"""The true statistics of a plan's entries, and the faults in the rows that would make them wrong."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from robolens.acceptance import require_accepted
from robolens.datasets.block import REPEATED_FRAMES, Block
from robolens.datasets.dataset import Dataset, Part
from robolens.datasets.derived import in_dataset
from robolens.datasets.fingerprint import unchanged
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding, Findings, fold
from robolens.formats.checking import run_checks
from robolens.parallel import map_parts
from robolens.stats.engine import summarize_transforms
from robolens.stats.fields import Statistics, quantiles_of, statistics_of
from robolens.stats.nonfinite import NON_FINITE
from robolens.trainers.entries import BASIC_FIELDS, StatsEntry
from robolens.trainers.planner import NormPlan
from robolens.trainers.stats_file import JsonEntries, StatsFile, fields_of, group_by_frames, parse_numbers

_ALWAYS_COMPUTED = (*BASIC_FIELDS, "q01", "q99")
_MOST_CAUSES = 3
_ROW_REMEDY = "Copy the dataset again, or mark those episodes drop and use an exported copy."
_DOUBLED_ROWS = Fault(
    "frame_numbers", "error", "Rows of {} repeat a frame_index, and would count twice", _ROW_REMEDY
)
_PARTIAL_REMEDY = (
    "A trainer's statistics are not taken from partial data. Repair the dataset (`robolens check` lists all "
    "faults), run this on a copy without those episodes (`robolens mark` and `robolens export`), or give "
    "--allow-partial to leave out what cannot be read."
)


@dataclass(frozen=True, eq=False)
class EntryStatistics:
    """One entry's true statistics: its own fields, and always mean, std, min, max, q01 and q99."""

    file: StatsFile
    entry: StatsEntry
    statistics: Statistics

    def by_step(self, field: str) -> np.ndarray:
        """One statistic as `[steps, dims]`."""
        return self.entry.by_step(self.statistics[field])

    def read_from(self, stored: JsonEntries) -> Statistics:
        """The same statistics as they are stored, where those are numbers of the right shape."""
        fields, statistics = fields_of(stored, self.entry.name), {}
        for name, true in self.statistics.items():
            values = parse_numbers(fields[name]) if name in fields else None
            if values is not None and np.atleast_1d(values).shape == true.shape:
                statistics[name] = values.reshape(true.shape)
        return statistics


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
        for file, *_ in group_by_frames(self.plan.files):
            found = run_checks(file.pooled, format_checks=["episode_table"])
            faults += [
                replace(each, remedy=_ROW_REMEDY, action=None)
                for each in _name_dataset(found, file.datasets[0], self.plan)
                if each.check in ("unlisted_episode", "episode_length")
                and not all((each.dataset, id) in explained for id in each.episodes)
            ]
        return fold(faults)

    def require_usable(self) -> list[Finding]:
        """Raise unless the statistics are fit for a trainer. Returns what the user accepted, as warnings."""
        if self.is_partial and not self.plan.allow_partial:
            partial = filter(_leaves_out_values, self.read_findings)
            causes = [f"{each.dataset}: {each.text}" if each.dataset else each.text for each in partial]
            more = [f"({len(causes) - _MOST_CAUSES} more.)"] if len(causes) > _MOST_CAUSES else []
            raise RobolensError(" ".join([*causes[:_MOST_CAUSES], *more, _PARTIAL_REMEDY]))
        for each in self.entries:
            for name, values in each.statistics.items():
                if not np.isfinite(values).all():
                    dim = int(np.flatnonzero(~np.isfinite(values))[0]) % len(each.entry.dims)
                    raise RobolensError(
                        f"{each.entry.labels[dim]} of {each.entry.title} has no finite {name}: its values "
                        "are all NaN or infinite, or too large to add up. Correct or remove that column."
                    )
        warnings = [
            replace(f, severity="warning") if f.severity == "error" else f for f in self.read_findings
        ]
        return [*warnings, *require_accepted(self.row_faults, self.plan.accept)]


def compute_statistics(plan: NormPlan) -> PlanStatistics:
    """Files that describe the same frames share one pass over the rows."""
    computed: list[EntryStatistics] = []
    findings: list[Finding] = []
    non_finite: list[StatsEntry] = []
    for files in group_by_frames(plan.files):
        entries = [(file, entry) for file in files for entry in file.entries]
        transforms = {at: entry.transform for at, (_, entry) in enumerate(entries)}
        quantiles = quantiles_of(name for _, entry in entries for name in (*_ALWAYS_COMPUTED, *entry.fields))
        with unchanged(pooled := files[0].pooled):
            summaries, of_rows = summarize_transforms(pooled.parts(), transforms, quantiles, histograms=False)
        for dataset in files[0].datasets:
            of_opening = [each for each in dataset.findings if each.severity == "error" or each.feature]
            findings += _name_dataset(of_opening, dataset, plan)
        findings += _name_dataset(of_rows, files[0].datasets[0], plan)
        for (file, entry), summary in zip(entries, summaries.values(), strict=True):
            statistics = statistics_of(summary, (*_ALWAYS_COMPUTED, *entry.fields))
            if "count" in statistics:
                statistics["count"] //= entry.rows_per_count
            computed.append(EntryStatistics(file, entry, statistics))
            non_finite += [entry] if summary.non_finite.any() else []
    reported = {each.feature for each in findings if each.check == NON_FINITE.check}
    for entry in non_finite:
        if reported.isdisjoint(entry.transform.keys):  # finite as stored, but not after the transform
            message = f"{entry.title} has values that overflow float32 or aren't a valid pose."
            findings.append(Finding(NON_FINITE.check, "warning", message, feature=entry.feature.key))
    repeated = Findings(each for each in findings if each.check == REPEATED_FRAMES)
    return PlanStatistics(plan, tuple(computed), Findings(f for f in findings if f not in repeated), repeated)


def scan_entries(
    scans: Mapping[EntryStatistics, Callable[[Block], Any]], label: str
) -> Iterator[tuple[EntryStatistics, Any]]:
    """A further pass over the rows: each entry with what its function gives, for one block after another."""
    for files in group_by_frames([each.file for each in scans]):
        entries = [each for each in scans if each.file in files]
        keys = list(dict.fromkeys(key for each in entries for key in each.entry.transform.keys))
        scan_part = partial(_scan_part, [scans[each] for each in entries], keys)
        for blocks in map_parts(scan_part, files[0].pooled.parts(), label):
            for results in blocks:
                yield from zip(entries, results, strict=True)


def _scan_part(scans: Sequence[Callable[[Block], Any]], keys: Sequence[str], part: Part) -> list[list[Any]]:
    return [[scan(block) for scan in scans] for block in part.blocks(keys) if block.rows]


def _name_dataset(findings: Sequence[Finding], dataset: Dataset, plan: NormPlan) -> Sequence[Finding]:
    """Where the plan has several datasets, each finding names its own. Those on pooled rows do already."""
    return in_dataset(findings, dataset.name) if len(plan.datasets) > 1 else findings


def _leaves_out_values(finding: Finding) -> bool:
    return finding.severity == "error" or finding.check == NON_FINITE.check

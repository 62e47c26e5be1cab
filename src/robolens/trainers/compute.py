"""A plan's true statistics, from one pass over the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import TypeVar

import numpy as np

from robolens.acceptance import require_accepted
from robolens.datasets.block import Part
from robolens.datasets.fingerprint import unchanged
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.formats.lerobot.part import REPEATED_FRAMES
from robolens.stats import nonfinite
from robolens.stats.engine import summarize_transforms
from robolens.stats.fields import quantile_of, statistics_of
from robolens.stats.summary import Summary
from robolens.trainers.faults import row_faults
from robolens.trainers.plan import Entry, Plan, Sheet, Source
from robolens.trainers.scaling import Figures

Item = TypeVar("Item")
_ALWAYS = ("mean", "std", "min", "max", "q01", "q99")
_MOST_CAUSES = 3


@dataclass(frozen=True, eq=False)
class Measured:
    """One entry's true statistics. `figures` has those that are stored, and the usual six besides."""

    sheet: Sheet
    entry: Entry
    summary: Summary
    figures: Figures


@dataclass(frozen=True)
class Computed:
    """All entries of a plan.

    Attributes:
        flaws: Rows that could not be read, and values that aren't finite.
        faults: Doubled or stray rows, which stop a write unless the plan accepts their checks.
    """

    plan: Plan
    measured: tuple[Measured, ...]
    flaws: Findings
    faults: Findings

    def of(self, sheet: Sheet) -> list[Measured]:
        return [each for each in self.measured if each.sheet is sheet]


def compute(plan: Plan) -> Computed:
    """Sheets about the same frames share their pass."""
    measured: list[Measured] = []
    flaws: list[Finding] = []
    faults: list[Finding] = []
    everything = [(sheet, entry) for sheet in plan.sheets for entry in sheet.entries]
    for sources, listed in by_sources(everything, itemgetter(0)):
        entries = [entry for _, entry in listed]
        names = {name for entry in entries for name in (*_ALWAYS, *entry.fields)}
        quantiles = sorted({q for name in names if (q := quantile_of(name)) is not None})
        views = {at: entry.view for at, entry in enumerate(entries)}
        with unchanged(*(source.dataset for source in sources)):
            parts = [part for _, part in parts_of(sources)]
            summaries, found = summarize_transforms(parts, views, quantiles, histograms=False)
        met = [*(flaw for source in sources for flaw in _of_opening(source, plan)), *found]
        flaws += [flaw for flaw in met if flaw.check != REPEATED_FRAMES]
        faults += row_faults(sources, met)
        for at, (sheet, entry) in enumerate(listed):
            figures = statistics_of(summaries[at], (*_ALWAYS, *entry.fields))
            if "count" in figures:
                figures["count"] //= entry.rows_per_count
            measured.append(Measured(sheet, entry, summaries[at], figures))
    return Computed(
        plan, tuple(measured), Findings([*flaws, *_unexplained(measured, flaws)]), Findings(faults)
    )


def by_sources(
    items: Sequence[Item], sheet_of: Callable[[Item], Sheet]
) -> Iterator[tuple[tuple[Source, ...], list[Item]]]:
    """The items in lots that are about the same frames."""
    while items:
        sources = sheet_of(items[0]).sources
        yield sources, [item for item in items if sheet_of(item).sources == sources]
        items = [item for item in items if sheet_of(item).sources != sources]


def parts_of(sources: Sequence[Source]) -> list[tuple[int, Part]]:
    """Each part with the position of its source."""
    return [(at, part) for at, source in enumerate(sources) for part in source.dataset.parts(source.counted)]


def is_partial(computed: Computed) -> bool:
    """Whether any row or value had to be left out."""
    return any(map(_leaves_out, computed.flaws))


def accepted_flaws(computed: Computed) -> list[Finding]:
    """The flaws and faults as warnings, or an error where statistics fit for a trainer cannot be had."""
    causes = [flaw.message for flaw in computed.flaws if _leaves_out(flaw)]
    more = [f"({len(causes) - _MOST_CAUSES} more.)"] if len(causes) > _MOST_CAUSES else []
    if causes and not computed.plan.allow_partial:
        way_out = (
            "A trainer's statistics are not taken from partial data. Mend it (`robolens check` lists "
            "all), run this on a copy without those episodes (`robolens mark` and `robolens export`), or "
            "give --allow-partial to leave out what cannot be read."
        )
        raise RobolensError(" ".join([*causes[:_MOST_CAUSES], *more, way_out]))
    for each in computed.measured:
        for name, values in each.figures.items():
            if not np.isfinite(values).all():
                dim = int(np.flatnonzero(~np.isfinite(values))[0]) % len(each.entry.dims)
                raise RobolensError(
                    f"{each.entry.labels[dim]} of {each.entry.title} has no finite {name}: its values are "
                    "all NaN or infinite, or too large to add up. Mend or remove that column."
                )
    flaws = [
        replace(flaw, severity="warning") if flaw.severity == "error" else flaw for flaw in computed.flaws
    ]
    return [*flaws, *require_accepted(computed.faults, computed.plan.accept)]


def _of_opening(source: Source, plan: Plan) -> Iterator[Finding]:
    several = any(each.dataset is not source.dataset for sheet in plan.sheets for each in sheet.sources)
    for flaw in source.dataset.findings:
        if flaw.severity == "error" or flaw.feature:
            yield replace(flaw, message=f"{source.dataset.name}: {flaw.message}") if several else flaw


def _leaves_out(flaw: Finding) -> bool:
    return flaw.severity == "error" or flaw.check == nonfinite.CHECK


def _unexplained(measured: Sequence[Measured], flaws: Sequence[Finding]) -> Iterator[Finding]:
    """Values that are finite as stored, and stop being so in a view."""
    told = {flaw.feature for flaw in flaws if flaw.check == nonfinite.CHECK}
    for each in measured:
        if np.any(each.summary.non_finite) and told.isdisjoint(each.entry.view.keys):
            message = f"{each.entry.title} has values that overflow float32 or aren't a valid pose."
            yield Finding(nonfinite.CHECK, "warning", message, feature=each.entry.feature.key)

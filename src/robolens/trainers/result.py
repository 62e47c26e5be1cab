"""Carrying out a plan, and what comes of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.display import counted, html_table
from robolens.findings import Findings
from robolens.trainers.compare import compare
from robolens.trainers.compute import Computed, accepted_flaws, compute
from robolens.trainers.hazards import hazards
from robolens.trainers.plan import Plan
from robolens.trainers.writing import draft, write

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Norms:
    """A trainer's normalisation files, as written or as checked.

    Attributes:
        written: The files that changed.
        unchanged: The others: right already, or only checked.
        findings: In a check, `findings.ok` is whether the files are fit to train with.
    """

    trainer: str
    written: tuple[Path, ...]
    unchanged: tuple[Path, ...]
    findings: Findings
    _computed: Computed

    def to_frame(self) -> "pd.DataFrame":
        """The true statistics, one row for each dimension and step of each entry."""
        import pandas as pd

        rows: list[dict[str, Any]] = []
        for each in self._computed.measured:
            entry, place = each.entry, each.sheet.place
            columns = {name: entry.by_step(each.figures[name]) for name in entry.fields if name != "count"}
            rows += [
                {"file": place.path.name}
                | ({"dataset": place.section} if place.shared else {})
                | {"entry": entry.name, "step": step, "dimension": label}
                | {name: values[at, dim] for name, values in columns.items()}
                for at, step in enumerate(entry.steps or [None])
                for dim, label in enumerate(entry.labels)
            ]
        return pd.DataFrame(rows).astype({"step": "Int64"}) if rows else pd.DataFrame()

    def __repr__(self) -> str:
        wrote = ", ".join(path.name for path in self.written) or "nothing"
        return f"<Norms for {self.trainer}: wrote {wrote}; {counted(len(self.findings), 'finding')}>"

    def _repr_html_(self) -> str:
        rows = [[path, "written"] for path in self.written] + [[path, "unchanged"] for path in self.unchanged]
        table = html_table(f"Normalisation files for {self.trainer}", ["file", ""], rows)
        return table + (self.findings._repr_html_() if self.findings else "")


def carry_out(plan: Plan, check: bool, replace: bool = False) -> Norms:
    """Compute afresh, then write the plan's files or compare them."""
    computed = compute(plan)
    written: list[Path] = []
    if check:
        found = [*accepted_flaws(computed), *compare(computed)]
        unchanged = list(dict.fromkeys(sheet.place.path for sheet in plan.sheets))
        found += [hazard.finding for hazard in hazards(computed)]
        for dataset in plan.datasets:
            dataset.require_unchanged()
    else:
        ready = draft(computed)
        risks = [hazard.finding for hazard in hazards(computed)]
        written, unchanged = write(ready, replace)
        found = [*ready.findings, *risks]
    findings = Findings([*plan.findings, *found])
    return Norms(plan.trainer.label, tuple(written), tuple(unchanged), findings, computed)

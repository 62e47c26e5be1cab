"""A run of `norm`: compute a plan's statistics, then write its files or compare them with the frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.display import counted, html_table
from robolens.findings import Findings
from robolens.stats.pooling import DatasetSources
from robolens.trainers import writing
from robolens.trainers.compare import compare_files
from robolens.trainers.compute import PlanStatistics, compute_statistics
from robolens.trainers.planner import PathLike, Planner
from robolens.trainers.scaling_problems import find_scaling_problems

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
    _computed: PlanStatistics

    def to_frame(self) -> "pd.DataFrame":
        """The true statistics, one row for each dimension and step of each entry."""
        import pandas as pd

        rows: list[dict[str, Any]] = []
        for each in self._computed.entries:
            entry, file = each.entry, each.file
            columns = {name: each.by_step(name) for name in entry.fields if name != "count"}
            rows += [
                {"file": file.path.name}
                | ({"dataset": file.section} if file.shared else {})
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


def run_norm(
    planner: Planner, datasets: DatasetSources, output_dir: PathLike | None, replace: bool, **options: Any
) -> Norms:
    """Write the files of the planner's trainer, or check them. `options` are the trainer's own."""
    plan = planner.plan(datasets, output_dir, **options)
    computed = compute_statistics(plan)
    pending = None if planner.check else writing.prepare_write(computed)
    findings = [*computed.require_usable(), *compare_files(computed)] if pending is None else pending.findings
    problems = [problem.finding for problem in find_scaling_problems(computed)]
    for dataset in plan.datasets if pending is None else ():
        dataset.require_unchanged()
    written, unchanged = ([], plan.paths) if pending is None else writing.write_files(pending, replace)
    all_findings = Findings([*plan.findings, *findings, *problems])
    return Norms(plan.trainer.label, tuple(written), tuple(unchanged), all_findings, computed)

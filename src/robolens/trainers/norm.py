"""A run of `norm`: compute a plan's statistics, then write its files or compare them with the frames."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from robolens.display import html_table, pluralize
from robolens.findings import Findings
from robolens.formats.opening import DatasetSources
from robolens.trainers import writing
from robolens.trainers.compare import compare_files
from robolens.trainers.compute import PlanStatistics, compute_statistics
from robolens.trainers.planner import PathLike, Planner
from robolens.trainers.scaling_problems import find_scaling_problems, without_scaling_side_effects
from robolens.trainers.stats_file import WRITE_AGAIN
from robolens.trainers.trainer import Trainer
from robolens.verdicts.selection import ReviewSource

if TYPE_CHECKING:
    import pandas as pd


class NormOptions(TypedDict, total=False):
    """The keywords that `norm_gr00t` and the other trainers' functions share. All are off by default."""

    check: bool
    """Write nothing, and compare the stored files with the frames."""
    kept: bool
    """Leave out the episodes marked drop, for a trainer that is told to skip them. Trims do not count."""
    everything: bool
    """Take every row and read no verdict. A check then ignores which rows the stored files were made from."""
    review: ReviewSource
    """The verdicts to use, if not the dataset's own."""
    allow_partial: bool
    """Leave out unreadable files, NaN and infinity rather than refuse."""
    accept: str | Iterable[str]
    """The checks whose faults do not stop the run, such as "frame_numbers" for doubled rows."""
    replace: bool
    """Write over statistics of other settings or of another dataset rather than refuse."""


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
        return f"<Norms for {self.trainer}: wrote {wrote}; {pluralize(len(self.findings), 'finding')}>"

    def _repr_html_(self) -> str:
        rows = [[path, "written"] for path in self.written] + [[path, "unchanged"] for path in self.unchanged]
        table = html_table(f"Normalisation files for {self.trainer}", ["file", ""], rows)
        return table + (self.findings._repr_html_() if self.findings else "")


def run_norm(
    trainer: Trainer, datasets: DatasetSources, output_dir: PathLike | None, **options: Any
) -> Norms:
    """Write the trainer's files, or check them. `options` are the trainer's own and the `NormOptions`."""
    own = {option.name: options.pop(option.name) for option in trainer.options}
    replaces, planner = options.pop("replace", False), Planner(trainer, **options)
    plan = planner.plan(datasets, output_dir, **own)
    computed = compute_statistics(plan)
    pending = None if planner.check else writing.prepare_write(computed)
    findings = pending.findings if pending else [*computed.require_usable(), *compare_files(computed)]
    problems = [problem.finding for problem in find_scaling_problems(computed)]
    for dataset in () if pending else plan.datasets:
        dataset.require_unchanged()
    written, unchanged = writing.write_files(pending, replaces) if pending else ([], plan.paths)
    # The user's own command has the options for these files, which an action would lack.
    remedy = f"Run `robolens norm {trainer.name}` without --check."
    found = without_scaling_side_effects([*plan.findings, *findings, *problems])
    all_findings = Findings(
        replace(f, remedy=remedy, action=None) if f.remedy == WRITE_AGAIN else f for f in found
    )
    return Norms(trainer.label, tuple(written), tuple(unchanged), all_findings, computed)

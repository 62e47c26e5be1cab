"""For `check`: the statistics that a dataset stores against the true ones, and its scaling problems."""

from dataclasses import replace
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset
from robolens.embodiments.model import Embodiment
from robolens.findings import Findings
from robolens.formats.format import writable_formats
from robolens.registry import built_in, find
from robolens.trainers.compare import compare_briefly
from robolens.trainers.compute import compute_statistics
from robolens.trainers.entries import BASIC_FIELDS, feature_entry, input_keys
from robolens.trainers.planner import SETTINGS, NormPlan, Planner
from robolens.trainers.record import NewerRecordError
from robolens.trainers.scaling_problems import find_scaling_problems
from robolens.trainers.stats_file import WRITE_AGAIN, JsonEntries, StatsFile
from robolens.trainers.trainer import Trainer


def stored_findings(
    dataset: Dataset, embodiment: Embodiment | None = None, trainer: str | None = None
) -> Findings:
    """All from one pass over the rows, which also reports unreadable rows, NaN and infinity.

    Stored files are compared under the settings that are recorded for them. Scaling problems are described
    with the arithmetic of `trainer`; without one, of the trainer whose files are stored; else of the one
    that reads the newest format.
    """
    trainers, newest = built_in(Trainer), list(writable_formats())[-1]
    default = next(each for each in trainers if newest in each.formats)
    planner, stored = Planner(default, check=True), dict[StatsFile, JsonEntries]()
    try:
        for owner in trainers if dataset.metadata_folder else ():
            stored.update(owner.stored_files(planner, dataset, embodiment, is_chosen=owner.name == trainer))
    except NewerRecordError as error:
        planner.report(SETTINGS, "warning", str(error), details=("The stored statistics were not compared.",))
    stored_keys = {key for content in stored.values() for key in content}
    writer = next((each for each in trainers if each.own_key in stored_keys), default)
    chosen = find(Trainer, trainer) if trainer else writer

    inputs = input_keys(dataset, embodiment)
    entries = [feature_entry(dataset.features[key], BASIC_FIELDS, inputs[key]) for key in inputs]
    if chosen.follows_embodiment and embodiment is not None and not embodiment.inferred:
        entries = [entry.used_by(embodiment) for entry in entries]
    # This file is never read or written. It only gives the state and the action their statistics.
    all_rows = StatsFile(Path(), subsets=(Subset(dataset),), entries=tuple(entries))
    computed = compute_statistics(NormPlan(chosen, [all_rows, *stored]))

    findings = [*computed.read_findings, *planner.findings]
    for file, content in stored.items():
        # Against partial statistics, a difference proves nothing about the file.
        compared = compare_briefly(computed, file, content, inputs)
        findings += [f for f in compared if computed.read_findings.ok or f.check == "stats_missing"]
    findings += [problem.finding for problem in find_scaling_problems(computed)]
    rewrite = (chosen if chosen.writes_into_dataset else writer).norm_action()
    return Findings(
        replace(f, action=f.action or rewrite) if f.remedy == WRITE_AGAIN else f for f in findings
    )

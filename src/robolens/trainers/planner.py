"""Planning a run of `norm`: which files, frames and settings it uses, before any statistics are computed.

A write goes by the options that were given. A check falls back on those in `robolens_norm.json`.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from robolens.acceptance import require_accepted
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, in_dataset
from robolens.datasets.selection import Selection
from robolens.display import counted, episodes_named
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.files import typed_path
from robolens.findings import EXPORT_COPY, Finding, Severity
from robolens.registry import find
from robolens.stats.pooling import DatasetSources, open_datasets
from robolens.trainers.record import RECORD_FILE, NewerRecordError, NormRecord, read_records
from robolens.trainers.stats_file import StatsFile, dropped_episodes
from robolens.trainers.trainer import Trainer
from robolens.verdicts.selection import ReviewSource, as_review, select_kept

PathLike = str | os.PathLike[str]
SETTINGS, ROWS = "stats_settings", "stats_rows"
_EXPORT = "export a copy, and run `robolens norm` on the copy"


@dataclass(frozen=True)
class NormPlan:
    """A trainer's files, all in one folder, with the entries that they are to hold.

    Attributes:
        findings: What planning found.
        accept: The checks whose faults do not stop the run.
        accepted: Those of them that planning has found a fault of.
    """

    trainer: Trainer
    files: tuple[StatsFile, ...]
    findings: tuple[Finding, ...] = ()
    allow_partial: bool = False
    accept: frozenset[str] = frozenset()
    accepted: frozenset[str] = frozenset()

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(dataset for file in self.files for dataset in file.datasets))

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(file.path for file in self.files))


@dataclass
class Planner:
    """The options that all trainers share, and the findings of one plan. Use it for one plan only.

    Attributes:
        check: Whether the stored files are to be compared rather than written.
        kept: Whether to leave out the episodes that are marked drop.
        everything: Whether all rows were asked for: no verdict is read, and no recorded one counts.
        accept: The checks whose faults do not stop the run.
    """

    trainer: Trainer
    check: bool = False
    kept: bool = False
    everything: bool = False
    review: ReviewSource = None
    allow_partial: bool = False
    accept: str | Iterable[str] = ()
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.everything and self.kept:
            raise RobolensError("--all takes every row, and --kept leaves out dropped episodes. Give one.")
        self._accept = {self.accept} if isinstance(self.accept, str) else set(self.accept)
        self._accepted: set[str] = set()

    def plan(self, sources: DatasetSources, output_dir: PathLike | None = None, **options: Any) -> NormPlan:
        """The plan of the trainer's files. `options` are the trainer's own."""
        datasets = open_datasets(sources, self.review)
        if len(datasets) > 1 and not self.trainer.takes_several:
            raise RobolensError(f"{self.trainer.label}'s files describe one dataset. Run once for each.")
        places = [os.path.realpath(each.root) if each.root else each for each in datasets]
        for dataset, place in zip(datasets, places, strict=True):
            if places.count(place) > 1:
                raise RobolensError(f"{dataset.root or dataset.name} is named twice. Name each dataset once.")
            if dataset.is_normalized:
                raise RobolensError(
                    f"{dataset.name} ({dataset.format_label}) is normalised already. For "
                    f"{self.trainer.label}'s files, name the dataset that it was made from."
                )
            dataset.require_unchanged()
            self.findings += filter(None, [self.trainer.format_warning(dataset)])
            if len(datasets) > 1:
                self.findings = list(in_dataset(self.findings, dataset.name))
        folder = output_folder(self.trainer, datasets[0], output_dir)
        return self.plan_of(self.trainer.plan_files(self, datasets, folder, **options))

    def plan_of(self, files: Iterable[StatsFile]) -> NormPlan:
        """The plan of `files`, with all that was found while they were made."""
        planned = tuple(files)
        accept, accepted = frozenset(self._accept), frozenset(self._accepted)
        return NormPlan(self.trainer, planned, tuple(self.findings), self.allow_partial, accept, accepted)

    def recorded_settings(self, file: StatsFile) -> Mapping[str, Any]:
        """In a check, the settings that the stored entries were made with. Otherwise none."""
        record = self._apply_record(file)
        return record.settings if record else {}

    def select_frames(self, file: StatsFile, datasets: Sequence[Dataset]) -> StatsFile:
        """`file` with the `subsets` of `datasets` that it is to describe."""
        record = self._apply_record(file)
        if self.kept:
            subsets = [self._select_kept(dataset) for dataset in datasets]
        elif record and not self.everything:
            subsets = list(map(Subset, datasets, record.selections(datasets)))
            for subset in subsets:
                self._report_recorded_rows(record, file, subset)
        else:
            subsets = [Subset(dataset) for dataset in datasets]
            for dataset in () if self.check or self.everything else datasets:
                self._report_unapplied_verdicts(dataset)
        return replace(file, subsets=tuple(subsets))

    def require_accepted(self, faults: Iterable[Finding]) -> None:
        """Raise unless the user has accepted each of `faults`. They become warnings, and are recorded."""
        warnings = require_accepted(faults, self._accept)
        self.findings += warnings
        self._accepted.update(each.check for each in warnings)

    def report(
        self, check: str, severity: Severity, message: str, remedy: str | None = None, **fields: Any
    ) -> None:
        """Add a finding to the plan."""
        self.findings.append(Finding(check, severity, message, remedy=remedy, **fields))

    def _select_kept(self, dataset: Dataset) -> Subset:
        selection, findings = select_kept(dataset, review=self.review)
        self.findings += [each for each in findings if each.check != "verdicts"]
        subset = Subset(dataset, Selection(selection.episodes))
        self._report_dropped(self.trainer, subset)
        if ids := tuple(sorted(selection.trims)):
            message = f"The trims of {episodes_named(ids)} do not count, since no trainer skips frames."
            remedy = f"To apply them, {_EXPORT}."
            self.report("trims_not_applied", "note", message, remedy, episodes=ids, action=EXPORT_COPY)
        return subset

    def _report_dropped(self, trainer: Trainer, subset: Subset) -> None:
        if not (ids := dropped_episodes(subset)):
            return
        message = (
            f"The statistics leave out {episodes_named(ids)} of {subset.name}, and fit only a trainer that "
            "skips the same."
        )
        if trainer.skip_remedy:
            remedy, action = trainer.skip_remedy.format(dropped=json.dumps(ids)), None
        else:
            remedy, action = f"{trainer.label} has no option to skip episodes: {_EXPORT}.", EXPORT_COPY
        self.report(ROWS, "warning", message, remedy, episodes=ids, action=action)

    def _report_recorded_rows(self, record: NormRecord, file: StatsFile, subset: Subset) -> None:
        dropped, again = dropped_episodes(subset), f"Run `robolens norm {record.trainer}` again."
        if not (ids := tuple(sorted({*dropped, *subset.selection.trims}))):
            return
        if not record.settings.get("kept"):  # version 1 of the record left rows out without being asked
            message = (
                f"{file.path.name} leaves out rows of {episodes_named(ids)} of {subset.name}, which the "
                "trainer reads."
            )
            remedy = f"{again} To train without those rows, {_EXPORT}."
            self.report(ROWS, "error", message, remedy, episodes=ids, path=str(file.path))
            return
        self._report_dropped(find(Trainer, record.trainer), subset)
        if (kept := self._apply_verdicts(subset.source)) is None or dropped_episodes(kept) != dropped:
            message = f"{file.path.name} was not made under the verdicts that {subset.name} has now."
            self.report(SETTINGS, "warning", message, again)

    def _report_unapplied_verdicts(self, dataset: Dataset) -> None:
        if isinstance(self.review, str | os.PathLike):
            as_review(dataset, self.review)  # a mistyped name is refused
        if (kept := self._apply_verdicts(dataset)) is None:
            message = f"The statistics are of every row of {dataset.name}, whatever its verdicts say."
        else:
            kinds = {"dropped episode": dropped_episodes(kept), "trimmed episode": kept.selection.trims}
            if not (marked := " and ".join(counted(len(ids), noun) for noun, ids in kinds.items() if ids)):
                return
            message = f"The statistics include all rows of {marked} of {dataset.name}, as the trainer does."
        remedy = f"To train without them, {_EXPORT}. `--kept` is for a trainer told to skip episodes."
        self.report("verdicts", "note", message, remedy, action=EXPORT_COPY)

    def _apply_verdicts(self, dataset: Dataset) -> Subset | None:
        """What the verdicts keep; None where they are stale or cannot be read."""
        try:
            return Subset(dataset, select_kept(dataset, review=self.review)[0])
        except (CancelledError, DatasetChangedError):
            raise
        except RobolensError:
            return None

    def _apply_record(self, file: StatsFile) -> NormRecord | None:
        """In a check, the record of `file` if it has settings. Its accepted faults are accepted again."""
        try:
            records = read_records(file.path.parent)
        except NewerRecordError:
            raise
        except RobolensError as error:
            sequel = "The comparison is with all frames as they are." if self.check else "It is made anew."
            self.report(SETTINGS, "warning", str(error), details=(sequel,))
            return None
        record = next((each for each in records if each.is_for(file)), None)
        if record is None or not self.check or not (how := record.description):
            return None
        if not record.describes(file.stored_entries()):
            self.report(
                SETTINGS,
                "warning",
                f"{file.path.name} has been replaced since robolens wrote it, so {RECORD_FILE} no longer "
                "applies to it.",
                f"Run `robolens norm {record.trainer}` again.",
                details=(f"It was written {how}.",),
            )
            return None
        self.allow_partial |= record.settings.get("allow_partial", False)
        self._accept.update(record.settings.get("accept", ()))
        self.report(SETTINGS, "note", f"{RECORD_FILE} says that {file.path.name} was made {how}.")
        return record


def output_folder(trainer: Trainer, dataset: Dataset, output_dir: PathLike | None) -> Path:
    """The folder for a trainer's files: `output_dir`, else the dataset's own if they belong there."""
    if output_dir is not None:
        return typed_path(output_dir)
    if not trainer.writes_into_dataset:
        raise RobolensError(f"{trainer.label}'s files lie outside the dataset. Give --output-dir.")
    if dataset.metadata_folder is None:
        raise RobolensError(
            f"{dataset.name} ({dataset.format_label}) has no folder for {trainer.label}'s files. Give "
            "--output-dir, or export it and run this on the copy."
        )
    return dataset.metadata_folder

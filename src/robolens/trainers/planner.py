"""Planning a run of `norm`: which files, frames and settings it uses, before any statistics are computed.

A write uses the options that were given. A check also uses those in `robolens_norm.json`.
"""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from robolens.acceptance import require_accepted
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, in_dataset
from robolens.datasets.selection import Selection
from robolens.display import episodes_text, pluralize
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.files import typed_path
from robolens.findings import EXPORT_COPY, Action, Finding, Severity
from robolens.formats.opening import DatasetSources, open_datasets
from robolens.registry import find
from robolens.stats.fields import is_computable
from robolens.trainers.record import RECORD_FILE, NormRecord, entries_to_extend, usable_records
from robolens.trainers.stats_file import WRITE_AGAIN, StatsFile, dropped_episodes, fields_of
from robolens.trainers.trainer import Trainer
from robolens.verdicts.selection import ReviewSource, as_review, select_kept

PathLike = str | os.PathLike[str]
File = TypeVar("File", bound=StatsFile)
SETTINGS, ROWS = "stats_settings", "stats_rows"
_EXPORT = "export a copy, and write the statistics of the copy"


@dataclass(frozen=True)
class NormPlan:
    """A trainer's files, all in one folder, with their entries and the findings of planning."""

    trainer: Trainer
    files: Sequence[StatsFile]
    findings: Sequence[Finding] = ()
    allow_partial: bool = False
    accept: frozenset[str] = frozenset()

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(dataset for file in self.files for dataset in file.datasets))

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(file.path for file in self.files))


@dataclass
class Planner:
    """Makes one plan, and collects its findings. `NormOptions` explains the options."""

    trainer: Trainer
    check: bool = False
    kept: bool = False
    everything: bool = False
    review: ReviewSource = None
    allow_partial: bool = False
    accept: str | Iterable[str] = ()
    findings: list[Finding] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.everything and self.kept:
            raise RobolensError("--all takes every row, and --kept leaves out dropped episodes. Give one.")
        self._accept = frozenset([self.accept] if isinstance(self.accept, str) else self.accept)

    def plan(self, sources: DatasetSources, output_dir: PathLike | None = None, **options: Any) -> NormPlan:
        """The plan of the trainer's files. `options` are the trainer's own."""
        trainer, datasets = self.trainer, open_datasets(sources, self.review)
        if len(datasets) > 1 and not trainer.takes_several:
            raise RobolensError(f"{trainer.label}'s files describe one dataset. Run once for each.")
        places = [os.path.realpath(each.root) if each.root else each for each in datasets]
        for dataset, place in zip(datasets, places, strict=True):
            if places.count(place) > 1:
                raise RobolensError(f"{dataset.root or dataset.name} is named twice. Name each dataset once.")
            if dataset.is_normalized:
                raise RobolensError(
                    f"{dataset.name} ({dataset.format_label}) is normalised already. For "
                    f"{trainer.label}'s files, name the dataset that it was made from."
                )
            dataset.require_unchanged()
            if trainer.formats and dataset.format not in trainer.formats:
                warnings = [_format_warning(trainer, dataset)]
                self.findings += in_dataset(warnings, dataset.name) if len(datasets) > 1 else warnings
        folder = datasets[0].metadata_folder if output_dir is None else typed_path(output_dir)
        if output_dir is None and not trainer.writes_into_dataset:
            raise RobolensError(f"{trainer.label}'s files lie outside the dataset. Give --output-dir.")
        if folder is None:
            raise RobolensError(
                f"{datasets[0].name} ({datasets[0].format_label}) has no folder for {trainer.label}'s files. "
                "Give --output-dir, or export it and run this on the copy."
            )
        planned = trainer.plan_files(self, datasets, folder, **options)
        files = tuple(map(self._with_stored_fields, planned))
        return NormPlan(trainer, files, tuple(self.findings), self.allow_partial, self._accept)

    def select_frames(self, file: File, datasets: Sequence[Dataset]) -> File:
        """`file` with the `subsets` of `datasets` to describe, and in a check the recorded `settings`."""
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
        return replace(file, subsets=tuple(subsets), settings=record.settings if record else {})

    def require_accepted(self, faults: Iterable[Finding]) -> None:
        """Raise unless the user has accepted each of `faults`. They then become warnings."""
        self.findings += require_accepted(faults, self._accept)

    def report(
        self, check: str, severity: Severity, message: str, remedy: str | None = None, **fields: Any
    ) -> None:
        self.findings.append(Finding(check, severity, message, remedy=remedy, **fields))

    def _with_stored_fields(self, file: StatsFile) -> StatsFile:
        """Further statistics in a stored entry, such as q25, are computed again, so that none goes stale."""
        stored, entries = {} if self.check and file.shared else entries_to_extend(file), []
        for entry in file.entries:
            fields = [*entry.fields, *filter(is_computable, fields_of(stored, entry.name))]
            entries.append(replace(entry, fields=tuple(dict.fromkeys(fields))))
        return replace(file, entries=tuple(entries))

    def _select_kept(self, dataset: Dataset) -> Subset:
        selection, findings = select_kept(dataset, review=self.review)
        self.findings += [each for each in findings if each.check != "verdicts"]
        subset = Subset(dataset, Selection(selection.episodes))
        self._report_dropped(self.trainer, subset)
        if ids := tuple(sorted(selection.trims)):
            message = f"The trims of {episodes_text(ids)} do not count, since no trainer skips frames."
            remedy = f"To apply them, {_EXPORT}."
            self.report("trims_not_applied", "note", message, remedy, episodes=ids, action=EXPORT_COPY)
        return subset

    def _report_dropped(self, trainer: Trainer, subset: Subset) -> None:
        if not (ids := dropped_episodes(subset)):
            return
        message = (
            f"The statistics leave out {episodes_text(ids)} of {subset.name}, and fit only a trainer that "
            "skips the same."
        )
        if trainer.skip_remedy:
            remedy, action = trainer.skip_remedy.format(dropped=json.dumps(ids)), None
        else:
            remedy, action = f"{trainer.label} has no option to skip episodes: {_EXPORT}.", EXPORT_COPY
        self.report(ROWS, "warning", message, remedy, episodes=ids, action=action)

    def _report_recorded_rows(self, record: NormRecord, file: StatsFile, subset: Subset) -> None:
        dropped, name, trainer = dropped_episodes(subset), file.path.name, find(Trainer, record.trainer)
        if not (ids := tuple(sorted({*dropped, *subset.selection.trims}))):
            return
        action = trainer.norm_action(record.settings) if file.is_in_dataset else None
        if not record.settings.get("kept"):  # version 1 of the record left rows out without being asked
            message = (
                f"{name} leaves out rows of {episodes_text(ids)} of {subset.name}, which the trainer reads."
            )
            remedy = f"{WRITE_AGAIN} To train without those rows, {_EXPORT}."
            self.report(ROWS, "error", message, remedy, episodes=ids, path=str(file.path), action=action)
            return
        self._report_dropped(trainer, subset)
        if (kept := self._apply_verdicts(subset.source)) is None or dropped_episodes(kept) != dropped:
            message = f"{name} was not made under the verdicts that {subset.name} has now."
            self.report(SETTINGS, "warning", message, WRITE_AGAIN, action=action)

    def _report_unapplied_verdicts(self, dataset: Dataset) -> None:
        if isinstance(self.review, str | os.PathLike):
            as_review(dataset, self.review)  # a mistyped name is refused
        if (kept := self._apply_verdicts(dataset)) is None:
            message = f"The statistics are of every row of {dataset.name}, whatever its verdicts say."
        else:
            kinds = {"dropped episode": dropped_episodes(kept), "trimmed episode": kept.selection.trims}
            if not (marked := " and ".join(pluralize(len(ids), noun) for noun, ids in kinds.items() if ids)):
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
        sequel = "The comparison is with all frames as they are." if self.check else "It is written again."
        records = usable_records(
            file.path.parent, lambda error: self.report(SETTINGS, "warning", error, details=(sequel,))
        )
        record, name = next((each for each in records if each.is_for(file)), None), file.path.name
        if record is None or not self.check or not (how := record.description):
            return None
        if not record.describes(file.stored_entries()):
            message = (
                f"{name} has been replaced since robolens wrote it, so {RECORD_FILE} no longer applies to it."
            )
            action = (
                find(Trainer, record.trainer).norm_action(record.settings) if file.is_in_dataset else None
            )
            self.report(
                SETTINGS, "warning", message, WRITE_AGAIN, details=(f"It was written {how}.",), action=action
            )
            return None
        self.allow_partial |= record.settings.get("allow_partial", False)
        self._accept |= set(record.settings.get("accept", ()))
        self.report(SETTINGS, "note", f"{RECORD_FILE} says that {name} was made {how}.")
        return record


def _format_warning(trainer: Trainer, dataset: Dataset) -> Finding:
    """For a dataset that the trainer reads only after an export."""
    formats = " and ".join(trainer.formats)
    what = f"{dataset.name} is not one ({dataset.format_label})"
    message = f"{trainer.label} reads only {formats} datasets, and {what}."
    remedy = "Convert it, and write the statistics of the copy."
    if path := dataset.episode_stats_path:
        other = f"{path.parent.name}/{path.name}"
        message = f"On a {dataset.format} dataset {trainer.label} reads {other}, not this file."
        remedy = "Convert it, and train on the copy."
    details = ("An export leaves out dropped episodes and trimmed frames, unless you ask for all.",)
    action = Action("Export a copy", (*EXPORT_COPY.arguments, "--format", trainer.formats[-1]))
    return Finding("trainer_format", "warning", message, remedy=remedy, details=details, action=action)

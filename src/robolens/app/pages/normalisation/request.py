"""What the page's controls ask for: as a plan, as files, and as the command that does the same."""

import io
import os
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from robolens.acceptance import UnacceptedFaultsError
from robolens.app.disk_watcher import files_fingerprint
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import Fingerprint, unchanged
from robolens.display import pluralize
from robolens.embodiments.files import refuse_newer_embodiment
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE, from_document, to_text
from robolens.errors import RobolensError
from robolens.files import read_json, write_atomic
from robolens.findings import Finding, Findings, backup_notes
from robolens.trainers import record, writing
from robolens.trainers.compare import compare_files
from robolens.trainers.compute import PlanStatistics, compute_statistics
from robolens.trainers.conflicts import find_conflicts
from robolens.trainers.planner import Planner
from robolens.trainers.scaling_problems import ScalingProblem, find_scaling_problems
from robolens.trainers.stats_file import StatsFile, dropped_episodes
from robolens.trainers.trainer import Trainer
from robolens.verdicts.handover import review_flags
from robolens.verdicts.review import open_review

NO_FOLDER = Path(os.devnull, "DIR")
"""Stands for the folder until the user types one, where the dataset has none. Nothing can be in it."""


@dataclass(frozen=True)
class NormPreview:
    """The true statistics, their scaling problems, and how the stored files compare.

    Attributes:
        conflicts: For each stored file that is not to be replaced unasked, a sentence that says why.
        faults: What stops a write until it is accepted.
        files: The state of the stored files when they were compared.
    """

    computed: PlanStatistics
    problems: list[ScalingProblem]
    compared: list[Finding]
    conflicts: dict[Path, str]
    faults: tuple[Finding, ...]
    files: Fingerprint

    @property
    def findings(self) -> Findings:
        """What `norm` would print, besides the scaling problems and the faults."""
        found, offered = (
            (*self.computed.read_findings, *self.computed.plan.findings),
            {f.check for f in self.faults},
        )
        return Findings(each for each in found if each.check not in offered)


@dataclass(frozen=True)
class NormOutcome:
    """What a press of Write files did. If there are `conflicts` to ask about, it wrote nothing."""

    paths: tuple[Path, ...] = ()
    findings: tuple[Finding, ...] = ()
    conflicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class NormRequest:
    """One state of the controls.

    Attributes:
        options: The trainer's own. Its `embodiment` is a loaded one.
        embodiment_name: The tag or file that gives that embodiment on a command line. It is "" where no
            option is needed, and None where the embodiment has to be saved beside the files.
        typed_folder: Where the files go, if not in the dataset's `metadata_folder`.
        kept: Whether to leave out the episodes that are marked drop.
        accept: The checks whose faults do not stop the write.
    """

    dataset: Dataset
    trainer: Trainer
    options: dict[str, Any] = field(default_factory=dict)
    embodiment_name: str | None = ""
    typed_folder: Path | None = None
    review: Path | None = None
    allow_partial: bool = False
    kept: bool = False
    accept: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return self.typed_folder or self.dataset.metadata_folder or NO_FOLDER

    @property
    def embodiment_to_save(self) -> Embodiment | None:
        """The embodiment that is written beside the files, so that the command can name it."""
        return self.options.get("embodiment") if self.embodiment_name is None else None

    def arguments(self) -> list[str]:
        """The words after `robolens` that write the same files."""
        folder = Path(NO_FOLDER.name) if self.folder == NO_FOLDER else self.folder
        embodiment = folder / EMBODIMENT_FILE if self.embodiment_to_save else self.embodiment_name or None
        flags = {option.name: option.flags[0] for option in self.trainer.options}
        values = {flags[name]: embodiment if name == "embodiment" else v for name, v in self.options.items()}
        is_default = (
            self.trainer.writes_into_dataset and self.dataset.metadata_folder and not self.typed_folder
        )
        values |= {"--output-dir": None if is_default else folder}
        words = ["norm", self.trainer.name, "DATASET"]
        for flag, value in (values | {"--kept": self.kept, "--allow-partial": self.allow_partial}).items():
            if value is not None and value is not False:
                words += [flag] if value is True else [flag, str(value)]
        words += [word for check in self.accept for word in ("--accept", check)]
        return [*words, *review_flags(self.review)]

    def preview(self) -> NormPreview:
        """The statistics as if every fault were accepted, so that the user sees what they would accept."""
        faults: list[Finding] = []
        with unchanged(self.dataset):
            while True:
                try:
                    computed = self._compute({each.check for each in faults})
                    break
                except UnacceptedFaultsError as error:
                    faults += error.faults
            beside = [self.folder / record.RECORD_FILE, self.folder / EMBODIMENT_FILE]
            files = files_fingerprint([*computed.plan.paths, *beside])
            compared, conflicts = list(compare_files(computed)), self._conflicts(computed)
            problems = find_scaling_problems(computed)
            return NormPreview(
                computed, problems, compared, conflicts, (*faults, *computed.row_faults), files
            )

    def write(self, replacing: Collection[str] = ()) -> NormOutcome:
        """Compute afresh and write. `replacing` has the conflicts to which the user has said Replace."""
        computed, embodiment = self._compute(self.accept), self.embodiment_to_save
        pending, embodiment_path = writing.prepare_write(computed), self.folder / EMBODIMENT_FILE
        if embodiment:
            refuse_newer_embodiment(embodiment_path)
        conflicts = tuple(self._conflicts(computed).values())
        if not set(conflicts) <= set(replacing):
            return NormOutcome(conflicts=conflicts)
        try:
            paths, _ = writing.write_files(pending, replace=bool(conflicts))
        except writing.SettingsConflictError as error:  # another program has written since
            return NormOutcome(conflicts=error.conflicts)
        saved = write_atomic(embodiment_path, to_text(embodiment)) if embodiment else {}
        return NormOutcome((*paths, *saved), (*pending.findings, *backup_notes(saved)))

    def download(self) -> tuple[str, bytes]:
        """A file's name and content: an archive where there are several."""
        contents = writing.file_contents(writing.prepare_write(self._compute(self.accept)))
        files = {path.name: content for path, content in contents.items()}
        if self.embodiment_to_save:
            files[EMBODIMENT_FILE] = to_text(self.embodiment_to_save).encode()
        if len(files) == 1:
            return files.popitem()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return f"{self.trainer.name}_statistics.zip", buffer.getvalue()

    def _compute(self, accept: Collection[str]) -> PlanStatistics:
        review = self.review and open_review(self.dataset, self.review)  # the file may not exist yet
        planner = Planner(
            self.trainer, kept=self.kept, review=review, allow_partial=self.allow_partial, accept=accept
        )
        plan = planner.plan(self.dataset, self.folder, **self.options)
        # The command may replace the entries of another config, as the trainer would. The page asks first.
        files = tuple(replace(file, replaces_other_configs=False) for file in plan.files)
        return compute_statistics(replace(plan, files=files))

    def _conflicts(self, computed: PlanStatistics) -> dict[Path, str]:
        """Those that the command finds, and more: a press of a button says less than a typed command."""
        differing = {each.path for each in compare_files(computed) if each.severity == "error"}
        of_command, conflicts = dict(find_conflicts(computed)), dict[Path, str]()
        for file in computed.plan.files:
            further = self._further_conflicts(file) if str(file.path) in differing else ()
            for sentence in filter(None, [of_command.get(file), *further]):
                conflicts.setdefault(file.path, sentence)
        path, embodiment = self.folder / EMBODIMENT_FILE, self.embodiment_to_save
        if embodiment and _holds_other_embodiment(path, embodiment):
            conflicts[path] = f"{path} holds another embodiment, or another horizon."
        return conflicts

    def _further_conflicts(self, file: StatsFile) -> Iterator[str]:
        """A sentence if the stored file describes other rows, or may be of another dataset."""
        if not file.entries or not file.path.exists() or (file.shared and not file.stored_entries()):
            return
        recorded = record.valid_record(file)
        settings = recorded.settings if recorded else {}
        if not (recorded or is_metadata_folder(self.dataset, file.path.parent)):
            yield f"{file.path} exists, and nothing records that it is of {self.dataset.name}."
        elif settings.get("kept") and not self.kept:
            yield f"{file.path} describes only the kept episodes."
        elif dropped_episodes(file.subsets[0]) and not settings.get("kept"):
            yield f"{file.path} was not made of the kept episodes alone."
        elif "max_episodes" in settings:
            yield f"{file.path} describes only the first {pluralize(settings['max_episodes'], 'episode')}."


def is_metadata_folder(dataset: Dataset, folder: Path) -> bool:
    """Whether `folder` is the dataset's own `metadata_folder`."""
    own = dataset.metadata_folder
    return own is not None and os.path.realpath(folder) == os.path.realpath(own)


def _holds_other_embodiment(path: Path, embodiment: Embodiment) -> bool:
    """Whether there is a file at `path` that says something else than `embodiment`, in whatever layout."""
    try:
        return path.exists() and to_text(from_document(read_json(path), str(path))) != to_text(embodiment)
    except RobolensError:
        return True

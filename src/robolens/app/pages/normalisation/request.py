"""What the view's controls ask for: as a plan, as files, and as the command that does the same."""

import io
import os
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robolens.acceptance import UnacceptedFaultsError
from robolens.app.disk_watcher import files_fingerprint
from robolens.app.pages.embodiment.file_types import refuse_newer_embodiment
from robolens.datasets.dataset import Dataset
from robolens.datasets.feature_names import is_gripper
from robolens.datasets.fingerprint import Fingerprint, unchanged
from robolens.display import command_line, counted
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE, from_document, to_text
from robolens.errors import RobolensError
from robolens.files import read_json, write_atomic
from robolens.findings import Finding, Findings, backup_notes
from robolens.trainers import lerobot, openpi, record, wallx, writing
from robolens.trainers.compare import compare
from robolens.trainers.compute import Computed, compute
from robolens.trainers.conflicts import conflicts
from robolens.trainers.gr00t import files as gr00t
from robolens.trainers.hazards import Hazard, hazards
from robolens.trainers.plan import Plan, Sheet
from robolens.trainers.scope import Scope
from robolens.verdicts.handover import review_flags
from robolens.verdicts.review import open_review


@dataclass(frozen=True)
class Preview:
    """The true statistics, their hazards, and how the stored files compare.

    Attributes:
        conflicts: For each stored file that is not to be replaced unasked, a sentence that says why.
        faults: What stops a write until it is accepted.
        files: The state of the stored files when they were compared.
    """

    computed: Computed
    hazards: list[Hazard]
    compared: list[Finding]
    conflicts: dict[Path, str]
    faults: tuple[Finding, ...]
    files: Fingerprint

    @property
    def findings(self) -> Findings:
        """What `norm` would print, besides the hazards."""
        found, offered = (*self.computed.flaws, *self.computed.plan.findings), {f.check for f in self.faults}
        return Findings(each for each in found if each.check not in offered)


@dataclass(frozen=True)
class Written:
    """What a press of Write files did. If there are `conflicts` to ask about, it wrote nothing."""

    paths: tuple[Path, ...] = ()
    findings: tuple[Finding, ...] = ()
    conflicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """One state of the controls.

    Attributes:
        source: The tag or file that gives just `embodiment` on a command line. "" where that needs no
            word, and None where nothing gives it, so that it has to be saved beside the files.
        folder: Where the files go, if not in the dataset's `meta/`.
        detail: What is relative: openpi's delta mask, or LeRobot's excluded words.
        kept: Whether to leave out the episodes that are marked drop.
        accept: The checks whose faults do not stop the write.
    """

    dataset: Dataset
    embodiment: Embodiment
    source: str | None
    trainer: str
    relative: bool
    detail: str = ""
    keys: tuple[str | None, str | None] = (None, None)
    folder: Path | None = None
    review: Path | None = None
    allow_partial: bool = False
    kept: bool = False
    accept: tuple[str, ...] = ()

    @property
    def out(self) -> Path:
        return self.folder or self.dataset.root / "meta"

    @property
    def saved(self) -> Embodiment | None:
        """The embodiment that is written beside the files, so that the command can name it."""
        embodiment, source = self._used()
        return embodiment if source is None else None

    def command(self) -> str:
        dataset, horizon = self.dataset, self.embodiment.horizon
        source = self._used()[1]
        flags: dict[str, Any] = {
            "embodiment": self.out / EMBODIMENT_FILE if source is None else source or None
        }
        if self.trainer == "lerobot" and self.relative:
            exclude = None if self.detail == ",".join(lerobot.EXCLUDED) else self.detail
            flags |= {"relative": True, "horizon": horizon, "exclude": exclude}
        if self.trainer == "openpi":
            flags |= {"horizon": horizon, "delta-mask": self.relative and (self.detail or None)}
        if self.trainer == "wallx" and dataset.name != dataset.root.name:
            flags["repo-id"] = dataset.name
        in_meta = self.trainer in ("gr00t", "lerobot")
        flags |= {} if in_meta else {"state-key": self.keys[0], "action-key": self.keys[1]}
        flags |= {"output-dir": self.folder if in_meta else self.out}
        words = ["robolens", "norm", self.trainer, str(dataset.root.absolute())]
        for name, value in (flags | {"kept": self.kept, "allow-partial": self.allow_partial}).items():
            if value is not None and value is not False:
                words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
        words += [word for check in self.accept for word in ("--accept", check)]
        return command_line([*words, *review_flags(self.review)])

    def preview(self) -> Preview:
        """The statistics as if every fault were accepted, so that the user sees what they would accept."""
        faults: list[Finding] = []
        with unchanged(self.dataset):
            while True:
                try:
                    computed = compute(self._plan({each.check for each in faults}))
                    break
                except UnacceptedFaultsError as error:
                    faults += error.faults
            stored = [sheet.place.path for sheet in computed.plan.sheets]
            files = files_fingerprint([*stored, self.out / record.NAME, self.out / EMBODIMENT_FILE])
            compared, found = list(compare(computed)), self._conflicts(computed)
            return Preview(computed, hazards(computed), compared, found, (*faults, *computed.faults), files)

    def write(self, replacing: Collection[str] = ()) -> Written:
        """Compute afresh and write. `replacing` has the conflicts to which the user has said Replace."""
        computed, saved_path = compute(self._plan(self.accept)), self.out / EMBODIMENT_FILE
        draft = writing.draft(computed)
        if self.saved:
            refuse_newer_embodiment(saved_path)
        found = tuple(self._conflicts(computed).values())
        if not set(found) <= set(replacing):
            return Written(conflicts=found)
        try:
            paths, _ = writing.write(draft, replace=bool(found))
        except writing.SettingsConflictError as error:  # another program has written since
            return Written(conflicts=error.conflicts)
        saved = write_atomic(saved_path, to_text(self.saved)) if self.saved else {}
        return Written((*paths, *saved), (*draft.findings, *backup_notes(saved)))

    def download(self) -> tuple[str, bytes]:
        """A file's name and content: an archive where there are several."""
        contents = writing.contents(writing.draft(compute(self._plan(self.accept))))
        files = {path.name: content for path, content in contents.items()}
        files |= {EMBODIMENT_FILE: to_text(self.saved).encode()} if self.saved else {}
        if len(files) == 1:
            return files.popitem()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return f"{self.trainer}_statistics.zip", buffer.getvalue()

    def _conflicts(self, computed: Computed) -> dict[Path, str]:
        """Those that the command finds, and more: a press of a button says less than a typed command."""
        differing = {each.path for each in compare(computed) if each.severity == "error"}
        found: dict[Path, str] = {}
        for sheet in computed.plan.sheets:
            alone = replace(computed, plan=replace(computed.plan, sheets=(sheet,)))
            more = self._other_rows_or_owner(sheet) if str(sheet.place.path) in differing else ()
            for sentence in (*conflicts(alone), *more):
                found.setdefault(sheet.place.path, sentence)
        if self.saved and _differs(path := self.out / EMBODIMENT_FILE, self.saved):
            found[path] = f"{path} holds another embodiment, or another horizon."
        return found

    def _other_rows_or_owner(self, sheet: Sheet) -> Iterator[str]:
        place = sheet.place
        if not sheet.entries or not place.path.exists() or (place.shared and not place.entries()):
            return
        recorded = record.valid_record(place)
        settings, dropped = recorded.settings if recorded else {}, sheet.sources[0].dropped
        if not (recorded or is_meta_folder(self.dataset, place.path.parent)):
            yield f"{place.path} exists, and nothing records that it is of {self.dataset.name}."
        elif settings.get("kept") and not self.kept:
            yield f"{place.path} describes only the kept episodes."
        elif dropped and not settings.get("kept"):
            yield f"{place.path} was not made of the kept episodes alone."
        elif "max_episodes" in settings:
            yield f"{place.path} describes only the first {counted(settings['max_episodes'], 'episode')}."

    def _plan(self, accept: Collection[str]) -> Plan:
        dataset, horizon, embodiment = self.dataset, self.embodiment.horizon, self._used()[0]
        review = None if self.review is None else open_review(dataset, self.review)  # it may not exist yet
        scope = Scope(review=review, allow_partial=self.allow_partial, kept=self.kept, accept=accept)
        if self.trainer == "gr00t":
            plan = gr00t.plan(dataset, scope, embodiment=embodiment, output_dir=self.folder)
            # The command lets a tag replace another tag's entries, as GR00T does. The page asks first.
            return replace(plan, sheets=tuple(replace(each, is_from_config=False) for each in plan.sheets))
        if self.trainer == "wallx":
            return wallx.plan([dataset], self.out, scope, None, None, *self.keys, embodiment)
        if self.trainer == "openpi":
            if self.relative and not self.detail:
                raise RobolensError("Type a delta mask, as in 6,-1 for six dimensions on and one off.")
            mask = self.detail if self.relative else ""
            return openpi.plan([dataset], self.out, scope, horizon, mask, *self.keys, embodiment)
        if self.relative:
            return lerobot.plan(dataset, scope, True, horizon, self.detail, embodiment, self.folder)
        return lerobot.plan(dataset, scope, output_dir=self.folder)

    def _used(self) -> tuple[Embodiment | None, str | None]:
        """The embodiment that has a say in these files, and its `source`."""
        embodiment = self.embodiment
        if self.trainer != "gr00t":
            return (embodiment, self.source) if self.relative or self.trainer == "wallx" else (None, "")
        if self.source and self.relative == any(group.relative for group in embodiment.actions):
            return embodiment, self.source
        if not (self.relative and relative_groups(embodiment)):
            return None, ""
        return with_relative_groups(embodiment), None


def is_meta_folder(dataset: Dataset, folder: Path) -> bool:
    """Whether `folder` is the dataset's own `meta/`."""
    return os.path.realpath(folder) == os.path.realpath(dataset.root / "meta")


def _differs(path: Path, embodiment: Embodiment) -> bool:
    """Whether there is a file at `path` that says something else than `embodiment`, in whatever layout."""
    try:
        return path.exists() and to_text(from_document(read_json(path), str(path))) != to_text(embodiment)
    except RobolensError:
        return True


def with_relative_groups(embodiment: Embodiment) -> Embodiment:
    """`embodiment` with its `relative_groups` marked so, and without a tag."""
    names = relative_groups(embodiment)
    actions = tuple(replace(group, relative=group.name in names) for group in embodiment.actions)
    return replace(embodiment, actions=actions, inferred=False, config=None)


def relative_groups(embodiment: Embodiment) -> list[str]:
    """Those marked so; where none is, all that have a state and aren't grippers or hands."""
    marked = [group.name for group in embodiment.actions if group.relative]
    return marked or [
        group.name for group in embodiment.actions if group.state and not is_gripper(group.name)
    ]


def delta_mask(dataset: Dataset, embodiment: Embodiment) -> str:
    """openpi's mask for the joints that are relative, as far as they pair by position."""
    names = relative_groups(embodiment)
    groups = [group for group in embodiment.actions if group.name in names and not group.pose]
    if not groups:
        return ""
    on = {
        dim
        for group in groups
        for dim, partner in zip(group.dims, embodiment.state(group.state).dims, strict=True)
        if dim == partner and group.feature == groups[0].feature
    }
    return (
        openpi.mask_of([dim in on for dim in range(dataset.features[groups[0].feature].width)]) if on else ""
    )

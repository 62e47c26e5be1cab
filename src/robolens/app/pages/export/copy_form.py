"""The form that writes a cleaned copy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import param

from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.fields import Field, button, buttons_field
from robolens.app.components.findings import AcceptCheckboxes, FindingList
from robolens.app.components.markup import FILL
from robolens.app.options import Choice, Choices, Options
from robolens.app.pages.export.copy_size import CopyContent, CopySize
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.display import episodes_text, pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.format import default_output_format, writable_formats
from robolens.formats.hub_snapshot import find_hub_snapshot
from robolens.parallel import running, settings
from robolens.registry import find
from robolens.trainers.trainer import Trainer
from robolens.verdicts.handover import review_flags
from robolens.verdicts.review import open_review

if TYPE_CHECKING:
    from robolens.export.exporting import Exported

_HIDDEN_ERRORS = (
    "Nothing was written: the dataset has errors that a check of the copy would not find. "
    "Drop those episodes, or tick each error to accept it and press Export again."
)


class ExportOptions(Options):
    """The copy's format, cameras and folder."""

    format = Choice(doc="It starts as one that the session's trainer reads.")
    cameras = Choices(default=[])
    folder = param.String(label="New folder")


@dataclass(frozen=True)
class _ExportAttempt:
    """The result of a click on Export. Nothing was written unless `exported` is set.

    Attributes:
        shown: The content that the page showed at the click.
        planned: The content that the files and the verdicts gave.
        hidden_faults: The errors of the source that the copy would hide.
    """

    shown: CopyContent | None
    planned: CopyContent
    hidden_faults: tuple[Finding, ...]
    exported: "Exported | None"


class CopyForm(View):
    """It writes only the content whose size it has shown."""

    options_class = ExportOptions
    options: ExportOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._exporting = self.job("Exporting", writes=True)
        self._known_cameras = session.dataset.cameras
        self.start = button("Export", self._start, color="primary", align="end")
        self.size, self.question = CopySize(), Confirmation()
        self.accept = AcceptCheckboxes(self, _HIDDEN_ERRORS)
        self._readers, self._notes = markup.html(align="center"), FindingList(self)
        self._outcome, self._command = FindingList(self), markup.html()
        self._other_findings = FindingList(self)
        self._terminal = markup.with_label("The same from a terminal", self._command, **FILL)
        self._offer_choices()
        option = self.options.param
        self._cameras = Field(option.cameras)
        self._readers.align, self._readers.margin = "end", (0, 0, 5, 0)
        self._controls = markup.column(
            markup.row(buttons_field(option.format), self._readers, gap=12),
            self._cameras,
            markup.row(Field(option.folder, disabled=session.read_only), self.start, gap=8),
            self.question,
            self.alert,
            self.accept,
            self.status(self._exporting),
            self._outcome,
            self._other_findings,
            self._terminal,
            gap=16,
        )
        self._layout = markup.column(
            markup.column(markup.html(markup.heading("Cleaned copy")), self.size),
            self.status(session.kept_selection),
            self._notes,
            self._controls,
            gap=12,
        )
        self._start_over()
        self.on_other_dataset(self._start_over)
        self.watch(self._show, "running", "value", of=self._exporting)
        self.follow(self._on_reopened, self._offer_choices, self._show)

    def prefill(self, finding: Finding) -> None:
        for flag, value in pairwise(finding.action.arguments if finding.action else ()):
            if flag == "--format":
                self.options.format = value

    def clear_messages(self) -> None:
        super().clear_messages()
        self.question.withdraw()

    def _start_over(self) -> None:
        if not self._exporting.running:
            self._exporting.clear()
        self._known_cameras = self.session.dataset.cameras
        self.options.suggest(folder=self._default_folder())

    @param.depends("session.dataset")
    def _on_reopened(self) -> None:
        """A tick or an answer was about the files as they were. A camera is left out only if unticked."""
        self.question.withdraw()
        self.accept.reset()
        before, self._known_cameras = self._known_cameras, self.session.dataset.cameras
        if "cameras" in self.options.chosen and before != self._known_cameras:
            ticked = self.options.cameras
            self.options.cameras = [
                each for each in self._known_cameras if each in ticked or each not in before
            ]

    @param.depends("session.dataset", "session.trainer", "options.format", "options.cameras")
    def _offer_choices(self) -> None:
        dataset, trainer = self.session.dataset, self.session.trainer
        default, read = default_output_format(dataset), find(Trainer, trainer).formats if trainer else ()
        self.options.offer(
            "format", list(writable_formats()), default if default in read or not read else read[-1]
        )
        self.options.offer("cameras", dataset.cameras, list(dataset.cameras))

    @param.depends(
        *("options.format", "options.cameras", "options.folder", "accept.value"),
        *("session.kept_selection.value", "session.findings.value"),
    )
    def _show(self) -> None:
        session, dataset = self.session, self.session.dataset
        selection, findings = session.kept_selection.value or (None, ())
        self._controls.visible, self._terminal.visible = dataset.has_episodes, dataset.root is not None
        self._cameras.visible, notes = bool(dataset.cameras), []
        if not dataset.has_episodes:
            selection, notes = None, [f"{dataset.name} has no episodes, so it cannot be exported."]
        elif selection:
            left_out = [finding.text for finding in findings if finding.check == "verdicts"]
            notes = left_out or ["Nothing is dropped or trimmed, so the copy has every frame."]
        if session.read_only and dataset.has_episodes:
            notes.append("This explorer is read-only. The command below does the same.")
        self.size.show_content(dataset, selection)
        missing = self._missing_videos(selection) if selection else []
        self._notes.show_findings(missing, above="".join(map(markup.muted, notes)))
        self._readers.object = markup.muted(writable_formats().get(self.options.format, ""))
        self._command.object = markup.command(self._same_command())
        self._show_result(self._exporting.value and self._exporting.value.exported)
        self.start.disabled = session.read_only or self._exporting.running or not selection

    def _show_result(self, exported: "Exported | None") -> None:
        """What was left behind comes first, because people delete the original after a good copy."""
        # These findings may be about the copy, so they get no buttons that act on the open dataset.
        findings = (
            [
                replace(f, action=None, episodes=(), episode=None)
                for f in exported.findings
                if f.check != "verdicts"
            ]
            if exported
            else []
        )
        left_behind = [each for each in findings if each.check.endswith("left_behind")]
        others = [each for each in findings if each not in left_behind]
        wrote = markup.message(f"Wrote {exported}.", "ok") if exported else ""
        title = f'<div style="margin-top:16px">{markup.heading("Left behind")}</div>' if left_behind else ""
        self._outcome.show_findings(left_behind, above=wrote + title, links=lambda _: "")
        title = markup.heading("About the copy") if others else ""
        self._other_findings.show_findings(others, above=title, links=lambda _: "")

    def _missing_videos(self, selection: Selection) -> list[Finding]:
        """The videos that the copy would need and that are missing, if the dataset has been checked."""
        kept, remedy = set(selection.episodes), "Untick that camera, drop those episodes, or mend the files."
        return [
            replace(each, remedy=remedy)
            for each in self.session.findings.value or ()
            if each.check == "missing_video"
            and each.feature in self.options.cameras
            and kept & set(each.episodes)
        ]

    def _start(self) -> None:
        self._export_if_unchanged(self.size.on_screen)

    def _export_if_unchanged(self, shown: CopyContent | None) -> None:
        if self._exporting.running or self.session.kept_selection.error:
            return  # starting again would cancel it; the error is on the page
        self.question.withdraw()
        with self.showing_errors():
            out = self.session.access.writable(self.options.folder)
            options = {"format": self.options.format, "cameras": self.options.cameras}
            self._exporting.label = "Exporting"
            source = self.session.dataset, self.session.review_file
            work = partial(self._export, *source, out, shown, self.accept.value, **options)
            self.accept.offer(())  # makes room for the progress; the ticks still count
            self._exporting.start(work, then=self._on_finished)

    def _on_finished(self, outcome: _ExportAttempt) -> None:
        if outcome.exported:
            self.accept.reset()
        elif outcome.planned.files != self.session.dataset.cache_key:
            self.show_message("Nothing was written, because another dataset or other files are open now.")
        elif outcome.planned != outcome.shown:
            self.session.reload_verdicts()
            answer = f"Export {pluralize(len(outcome.planned.selection.episodes), 'episode')}"
            text = f"Nothing was written. {_describe_difference(outcome.shown, outcome.planned)}"
            self.question.ask(text, answer, partial(self._export_if_unchanged, outcome.planned))
        else:
            self.accept.offer(outcome.hidden_faults)

    def _export(
        self,
        dataset: Dataset,
        review: Path | None,
        out: Path,
        shown: CopyContent | None,
        accept: Sequence[str],
        **options: Any,
    ) -> _ExportAttempt:
        from robolens.export.exporting import plan_export, write_export

        report = settings().progress

        def show_step(label: str, done: int, total: int) -> None:
            self._exporting.label = label
            if report:
                report(label, done, total)

        with running(progress=show_step):
            plan = plan_export(dataset, out, review=open_review(dataset, review), **options)
            planned, faults = CopyContent.of(dataset, plan.selection), tuple(plan.hidden_faults)
            agreed = planned == shown and all(each.check in accept for each in faults)
            return _ExportAttempt(shown, planned, faults, write_export(plan, accept) if agreed else None)

    def _same_command(self) -> str:
        dataset, cameras = self.session.dataset, self.options.cameras
        words = ["export", "DATASET", self.options.folder or "OUT", "--format", self.options.format]
        if set(cameras) != set(dataset.cameras):
            words += [f"--camera={camera}" for camera in cameras] or ["--no-videos"]
        words += [word for check in self.accept.value for word in ("--accept", check)]
        return self.session.command_line([*words, *review_flags(self.session.review_file)])

    def _default_folder(self) -> str:
        """A new folder beside the dataset, if the page may write there, or else in the working directory."""
        dataset = self.session.dataset
        stem = f"{dataset.name.rpartition('/')[2]}_cleaned"
        beside = [dataset.root.parent] if dataset.root and not find_hub_snapshot(dataset.root) else []
        for parent in (*beside, Path.cwd()):
            for number in range(1, 100):
                with suppress(RobolensError, OSError):
                    path = self.session.access.readable(parent / f"{stem}{f'_{number}' * (number > 1)}")
                    if not path.exists():
                        return str(path)
        return ""


def _describe_difference(shown: CopyContent | None, planned: CopyContent) -> str:
    if shown is None:
        return f"The page showed no figures. The copy would have {planned}."
    sizes = f"The page showed {shown}, and the copy would have {planned}."
    if shown.files != planned.files:
        return f"The dataset has changed on disk. {sizes}"
    before, after = shown.selection, planned.selection
    kept_before, kept_after = set(before.episodes), set(after.episodes)
    changes = {
        "Left out": kept_before - kept_after,
        "Taken back": kept_after - kept_before,
        "Trimmed otherwise": {
            id for id in kept_before & kept_after if before.trims.get(id) != after.trims.get(id)
        },
    }
    listed = [f"{change}: {episodes_text(sorted(ids))}." for change, ids in changes.items() if ids]
    return " ".join(["The verdicts have changed.", sizes, *listed])

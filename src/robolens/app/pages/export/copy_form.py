"""The form that writes a cleaned copy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import panel as pn

from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.findings import AcceptCheckboxes, FindingList
from robolens.app.components.markup import FILL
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
from robolens.verdicts.handover import review_flags
from robolens.verdicts.review import open_review

if TYPE_CHECKING:
    from robolens.export.exporting import Exported

_HIDDEN_ERRORS = (
    "Nothing was written: the dataset has errors that a check of the copy would not find. "
    "Drop those episodes, or tick each error to accept it and press Export again."
)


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
    """The copy's folder, format and cameras. It writes only the content whose size it has shown."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._exporting = self.job("Exporting", writes=True)
        self.format = pn.widgets.RadioButtonGroup(options=list(writable_formats()), width=140, margin=0)
        self.cameras = pn.widgets.CheckBoxGroup(**FILL)
        self.folder = pn.widgets.TextInput(label="New folder", disabled=session.read_only, **FILL)
        self.start = pn.widgets.Button(
            label="Export", color="primary", margin=0, align="end", on_click=self._start
        )
        self.size, self.question = CopySize(), Confirmation()
        self.accept = AcceptCheckboxes(self, _HIDDEN_ERRORS)
        self._readers, self._notes = markup.html(align="center"), FindingList(self)
        self._outcome, self._command = FindingList(self), markup.html()
        self._other_findings = FindingList(self)
        self._terminal = markup.with_label("The same from a terminal", self._command, **FILL)
        self._cameras = markup.with_label("Cameras", self.cameras, **FILL)
        formats = markup.row(self.format, self._readers, gap=12)
        self._controls = markup.column(
            markup.with_label("Format", formats, **FILL),
            self._cameras,
            markup.row(self.folder, self.start, gap=8),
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
        self._reset()
        self.on_other_dataset(self._reset)
        self.watch(self._update_cameras, "dataset")
        self.watch(self._reset_confirmations, "dataset")
        self.on_input(self.question.withdraw, self.format, self.cameras, self.folder)
        self.watch_results(self._show, session.kept_selection)
        self.watch(self._show, "value", of=session.findings)
        self.watch(self._show, "running", "value", of=self._exporting)
        self.on_input(self._show, self.format, self.cameras, self.folder, self.accept)

    def prefill(self, finding: Finding) -> None:
        for flag, value in pairwise(finding.action.arguments if finding.action else ()):
            if flag == "--format" and value in self.format.values:
                self.format.value = value

    def _reset(self) -> None:
        dataset = self.session.dataset
        self.show_message()
        if not self._exporting.running:
            self._exporting.clear()
        self.format.value = default_output_format(dataset)
        self.cameras.param.update(options=[], value=[])
        self._update_cameras()
        self.folder.value = self._default_folder()

    def _update_cameras(self) -> None:
        """A camera is ticked unless the user has unticked it."""
        cameras, unticked = self.session.dataset.cameras, set(self.cameras.options) - set(self.cameras.value)
        self.cameras.param.update(options=cameras, value=[each for each in cameras if each not in unticked])
        self._cameras.visible = bool(cameras)

    def _reset_confirmations(self) -> None:
        """A tick or an answer was about the files as they were before."""
        self.question.withdraw()
        self.accept.reset()

    def _show(self) -> None:
        session, dataset = self.session, self.session.dataset
        selection, findings = session.kept_selection.value or (None, ())
        self._controls.visible, self._terminal.visible = dataset.has_episodes, dataset.root is not None
        notes = []
        if not dataset.has_episodes:
            selection, notes = None, [f"{dataset.name} has no episodes, so it cannot be exported."]
        elif selection:
            left_out = [finding.text for finding in findings if finding.check == "verdicts"]
            notes = left_out or ["Nothing is dropped or trimmed, so this only converts the format."]
        if session.read_only and dataset.has_episodes:
            notes.append("This explorer is read-only. The command below does the same.")
        self.size.show_content(dataset, selection)
        missing = self._missing_videos(selection) if selection else []
        self._notes.show_findings(missing, above="".join(map(markup.muted, notes)))
        self._readers.object = markup.muted(writable_formats()[self.format.value])
        self._command.object = markup.command(self._same_command())
        self._show_result(self._exporting.value and self._exporting.value.exported)
        self.start.disabled = session.read_only or self._exporting.running or not selection

    def _show_result(self, exported: "Exported | None") -> None:
        """What was left behind comes first, because people delete the original after a good copy."""
        # These findings may be about the copy, so they get no buttons that act on the open dataset.
        findings = (
            [replace(f, action=None) for f in exported.findings if f.check != "verdicts"] if exported else []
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
            and each.feature in self.cameras.value
            and kept & set(each.episodes)
        ]

    def _start(self, event: Any) -> None:
        self._export_if_unchanged(self.size.on_screen)

    def _export_if_unchanged(self, shown: CopyContent | None) -> None:
        if self._exporting.running or self.session.kept_selection.error:
            return  # starting again would cancel it; the error is on the page
        self.question.withdraw()
        with self.showing_errors():
            out = self.session.access.writable(self.folder.value or "")
            options = {"format": self.format.value, "cameras": self.cameras.value}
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
        dataset, cameras = self.session.dataset, self.cameras.value
        words = ["export", "DATASET", self.folder.value or "OUT", "--format", self.format.value]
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

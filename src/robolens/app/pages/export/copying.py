"""The form that starts an export."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import panel as pn

from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.findings import AcceptCheckboxes
from robolens.app.components.markup import FILL
from robolens.app.pages.export.figures import CopyContent, CopyFigures
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.display import command_line, counted, episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.format import default_output_format, writable_formats
from robolens.parallel import running, settings
from robolens.verdicts.handover import review_flags
from robolens.verdicts.review import open_review

if TYPE_CHECKING:
    from robolens.export.exporting import Exported

_HIDDEN = (
    "Nothing was written: the dataset has errors that a check of the copy would not find. "
    "Drop those episodes, or tick each error to accept it and press Export again."
)
_READERS = {
    "v2.1": "For GR00T, openpi and LeRobot 0.3: a file for each episode.",
    "v3.0": "For LeRobot 0.4 and later: many episodes in a file.",
}


@dataclass(frozen=True)
class _Outcome:
    """What came of a press. Unless `exported` is set, nothing was written.

    Attributes:
        shown: What the page showed at the press. `planned` is what the files and the verdicts gave.
        hidden_faults: The errors of the source that the copy would hide.
    """

    shown: CopyContent | None
    planned: CopyContent
    hidden_faults: tuple[Finding, ...]
    exported: "Exported | None"


class CopyForm(View):
    """Where the copy goes, in which format and with which cameras. It writes only what it has shown."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._work = self.job("Exporting", writes=True)
        self.format = pn.widgets.RadioButtonGroup(options=list(writable_formats()), width=140, margin=0)
        self.cameras = pn.widgets.CheckBoxGroup(**FILL)
        self.folder = pn.widgets.TextInput(label="New folder", disabled=session.read_only, **FILL)
        self.start = pn.widgets.Button(
            label="Export", color="primary", margin=0, align="end", on_click=self._start
        )
        self.figures, self.question = CopyFigures(), Confirmation()
        self.accept = AcceptCheckboxes(self, _HIDDEN)
        self._readers, self._notes = markup.html(align="center"), markup.html()
        self._outcome, self._command = markup.html(visible=False), markup.html()
        self._cameras = markup.with_label("Cameras", self.cameras, **FILL)
        formats = pn.Row(self.format, self._readers, styles={"gap": "12px"}, **FILL)
        self._controls = pn.Column(
            markup.with_label("Format", formats, **FILL),
            self._cameras,
            pn.Row(self.folder, self.start, styles={"gap": "8px"}, **FILL),
            self.question,
            self.alert,
            self.accept,
            self.status(self._work),
            self._outcome,
            markup.with_label("The same from a terminal", self._command, **FILL),
            styles={"gap": "16px"},
            **FILL,
        )
        self._layout = pn.Column(
            pn.Column(markup.html(markup.heading("Cleaned copy")), self.figures, **FILL),
            self.status(session.kept_selection),
            self._notes,
            self._controls,
            styles={"gap": "12px"},
            **FILL,
        )
        self._reset()
        self.on_other_dataset(self._reset)
        self.watch(self._offer_cameras, "dataset")
        self.watch(self._forget_refusal, "dataset")
        self.on_input(self.question.withdraw, self.format, self.cameras, self.folder)
        self.watch_results(self._show, session.kept_selection)
        self.watch(self._show, "value", of=session.findings)
        self.watch(self._show, "running", "value", of=self._work)
        self.on_input(self._show, self.format, self.cameras, self.folder, self.accept)

    def __panel__(self) -> pn.Column:
        return self._layout

    def _reset(self) -> None:
        dataset = self.session.dataset
        self.show_message()
        if not self._work.running:
            self._work.clear()
        self.format.value = default_output_format(dataset)
        self.cameras.param.update(options=[], value=[])
        self._offer_cameras()
        self.folder.value = self._free_folder()

    def _offer_cameras(self) -> None:
        """A camera is ticked unless the user has unticked it."""
        cameras, unticked = self.session.dataset.cameras, set(self.cameras.options) - set(self.cameras.value)
        self.cameras.param.update(options=cameras, value=[each for each in cameras if each not in unticked])
        self._cameras.visible = bool(cameras)

    def _forget_refusal(self) -> None:
        """A tick or an answer was about the files as they had been."""
        self.question.withdraw()
        self.accept.reset()

    def _show(self) -> None:
        dataset, kept = self.session.dataset, self.session.kept_selection.value
        done = self._work.value and self._work.value.exported
        self._controls.visible = dataset.format.startswith("v")
        notes = []
        if not self._controls.visible:
            notes = [markup.muted("Only LeRobot datasets can be exported.")]
        elif kept:
            selection, findings = kept
            left_out = [finding.message for finding in findings if finding.check == "verdicts"]
            notes = [
                markup.muted(
                    *left_out or ["Nothing is dropped or trimmed, so this only converts the format."]
                )
            ]
            notes += map(markup.finding, self._obstacles(selection))
        if self.session.read_only and self._controls.visible:
            notes.append(markup.muted("This explorer is read-only. The command below does the same."))
        self.figures.show_content(dataset, kept[0] if kept and self._controls.visible else None)
        self._notes.object = "".join(notes)
        self._readers.object = markup.muted(_READERS[self.format.value])
        self._command.object = markup.command(self._same_command())
        self._outcome.param.update(object=_told(done) if done else "", visible=bool(done))
        self.start.disabled = self.session.read_only or self._work.running or not kept

    def _obstacles(self, selection: Selection) -> list[Finding]:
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
        self._export_if_still(self.figures.on_screen)

    def _export_if_still(self, shown: CopyContent | None) -> None:
        if self._work.running or self.session.kept_selection.error:
            return  # starting again would cancel it; the error is on the page
        self.question.withdraw()
        with self.showing_errors():
            out = self.session.access.writable(self.folder.value or "")
            options = {"format": self.format.value, "cameras": self.cameras.value}
            self._work.label = "Exporting"
            source = self.session.dataset, self.session.review_file
            work = partial(self._export, *source, out, shown, self.accept.value, **options)
            self.accept.offer(())  # makes room for the progress; the ticks still count
            self._work.start(work, then=self._ended)

    def _ended(self, outcome: _Outcome) -> None:
        if outcome.exported:
            self.accept.reset()
        elif outcome.planned.files != self.session.dataset.fingerprint.digest:
            self.show_message("Nothing was written, because another dataset or other files are open now.")
        elif outcome.planned != outcome.shown:
            self.session.reload_verdicts()
            answer = f"Export {counted(len(outcome.planned.selection.episodes), 'episode')}"
            text = f"Nothing was written. {_difference(outcome.shown, outcome.planned)}"
            self.question.ask(text, answer, partial(self._export_if_still, outcome.planned))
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
    ) -> _Outcome:
        from robolens.export.exporting import plan_export, write_export

        report = settings().progress

        def name_the_step(label: str, done: int, total: int) -> None:
            self._work.label = label
            if report:
                report(label, done, total)

        with running(progress=name_the_step):
            plan = plan_export(dataset, out, review=open_review(dataset, review), **options)
            planned, faults = CopyContent.of(dataset, plan.selection), tuple(plan.hidden_faults)
            agreed = planned == shown and all(each.check in accept for each in faults)
            return _Outcome(shown, planned, faults, write_export(plan, accept) if agreed else None)

    def _same_command(self) -> str:
        dataset, cameras = self.session.dataset, self.cameras.value
        words = [
            "robolens",
            "export",
            str(dataset.root),
            self.folder.value or "OUT",
            "--format",
            self.format.value,
        ]
        if set(cameras) != set(dataset.cameras):
            words += [f"--camera={camera}" for camera in cameras] or ["--no-videos"]
        words += [word for check in self.accept.value for word in ("--accept", check)]
        return command_line([*words, *review_flags(self.session.review_file)])

    def _free_folder(self) -> str:
        """Beside the dataset where the page may write there, else in the working directory."""
        dataset = self.session.dataset
        stem = f"{dataset.name.rpartition('/')[2]}_cleaned"
        for parent in (dataset.root.parent, Path.cwd())[dataset.root.parent.name == "snapshots" :]:
            for number in range(1, 100):
                with suppress(RobolensError, OSError):
                    path = self.session.access.readable(parent / f"{stem}{f'_{number}' * (number > 1)}")
                    if not path.exists():
                        return str(path)
        return ""


def _difference(shown: CopyContent | None, planned: CopyContent) -> str:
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
    listed = [f"{change}: {episodes_named(sorted(ids))}." for change, ids in changes.items() if ids]
    return " ".join(["The verdicts have changed.", sizes, *listed])


def _told(exported: "Exported") -> str:
    """What is left behind comes first: people delete the original after a good copy."""
    findings = [each for each in exported.findings if each.check != "verdicts"]
    left = [each for each in findings if each.check.endswith("left_behind")]
    sections = {"Left behind": left, "About the copy": [each for each in findings if each not in left]}
    return markup.message(f"Wrote {exported}.", "ok") + "".join(
        f'<div style="margin-top:12px">{markup.heading(title)}</div>' + "".join(map(markup.finding, listed))
        for title, listed in sections.items()
        if listed
    )

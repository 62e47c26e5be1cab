"""The form that starts an export."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import panel as pn

from robolens.app import markup
from robolens.app.markup import FILL
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.display import command_line, duration
from robolens.errors import RobolensError
from robolens.export.blueprint import FORMATS, nearest_format
from robolens.findings import Finding
from robolens.parallel import running, settings
from robolens.verdicts.handover import review_flags
from robolens.verdicts.store import open_review

if TYPE_CHECKING:
    from robolens.export.result import Exported

_READERS = {
    "v2.1": "For GR00T, openpi and LeRobot 0.3: a file for each episode.",
    "v3.0": "For LeRobot 0.4 and later: many episodes in a file.",
}


class CopyForm(View):
    """Where the copy goes, in which format and with which cameras."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._work = self.job("Exporting", writes=True)
        self.format = pn.widgets.RadioButtonGroup(options=list(FORMATS), width=140, margin=0)
        self.cameras = pn.widgets.CheckBoxGroup(**FILL)
        self.folder = pn.widgets.TextInput(label="New folder", disabled=session.read_only, **FILL)
        self.start = pn.widgets.Button(
            label="Export", color="primary", margin=0, align="end", on_click=self._start
        )
        self._heading, self._readers, self._notes = markup.html(), markup.html(align="center"), markup.html()
        self._outcome, self._command = markup.html(visible=False), markup.html()
        self._cameras = markup.labelled("Cameras", self.cameras, **FILL)
        formats = pn.Row(self.format, self._readers, styles={"gap": "12px"}, **FILL)
        self._controls = pn.Column(
            markup.labelled("Format", formats, **FILL),
            self._cameras,
            pn.Row(self.folder, self.start, styles={"gap": "8px"}, **FILL),
            self.alert,
            self.status(self._work, session.kept),
            self._outcome,
            markup.labelled("The same from a terminal", self._command, **FILL),
            styles={"gap": "16px"},
            **FILL,
        )
        self._layout = pn.Column(self._heading, self._notes, self._controls, styles={"gap": "12px"}, **FILL)
        self._reset()
        self.watch(self._reset, "dataset")
        self.follow(self._show, session.kept)
        self.watch(self._show, "value", of=session.findings)
        self.watch(self._show, "running", "value", of=self._work)
        self.on_input(self._show, self.format, self.cameras, self.folder)

    def __panel__(self) -> pn.Column:
        return self._layout

    def _reset(self) -> None:
        dataset = self.session.dataset
        self.say()
        if not self._work.running:
            self._work.clear()
        self.format.value = nearest_format(dataset.format)
        self.cameras.param.update(options=dataset.cameras, value=dataset.cameras)
        self._cameras.visible = bool(dataset.cameras)
        self.folder.value = self._free_folder()

    def _show(self) -> None:
        dataset, kept, done = self.session.dataset, self.session.kept.value, self._work.value
        self._controls.visible = dataset.format.startswith("v")
        figures, notes = "", []
        if not self._controls.visible:
            notes = [markup.muted("Only LeRobot datasets can be exported.")]
        elif kept:
            selection, findings = kept
            figures = _figures(dataset, selection)
            left_out = [finding.message for finding in findings if finding.check == "verdicts"]
            notes = [
                markup.muted(
                    *left_out or ["Nothing is dropped or trimmed, so this only converts the format."]
                )
            ]
            notes += map(markup.finding, self._obstacles(selection))
        if self.session.read_only and self._controls.visible:
            notes.append(markup.muted("This explorer is read-only. The command below does the same."))
        self._heading.object = markup.heading("Cleaned copy") + figures
        self._notes.object = "".join(notes)
        self._readers.object = markup.muted(_READERS[self.format.value])
        self._command.object = markup.command(self._same_command())
        self._outcome.param.update(object=_told(done) if done else "", visible=bool(done))
        self.start.disabled = self.session.read_only or self._work.running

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
        if self._work.running:
            return  # starting again would cancel it
        with self.reporting():
            out = self.session.access.writable(self.folder.value or "")
            options = {"format": self.format.value, "cameras": self.cameras.value}
            self._work.label = "Exporting"
            self._work.start(
                partial(self._export, self.session.dataset, self.session.review_file, out, **options)
            )

    def _export(self, dataset: Dataset, review: Path | None, out: Path, **options: Any) -> "Exported":
        from robolens.export.exporting import export_dataset

        report = settings().progress

        def name_the_step(label: str, done: int, total: int) -> None:
            self._work.label = label
            if report:
                report(label, done, total)

        with running(progress=name_the_step):
            return export_dataset(dataset, out, review=open_review(dataset, review), **options)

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


def _figures(dataset: Dataset, selection: Selection) -> str:
    frames = sum(dataset.lengths(selection))
    return markup.figures(
        {
            "Episodes": f"{len(selection.episodes):,} of {len(dataset.episodes):,}",
            "Frames": f"{frames:,} of {dataset.frames:,}",
            "Duration": duration(frames / dataset.fps),
        }
    )


def _told(exported: "Exported") -> str:
    findings = (markup.finding(finding) for finding in exported.findings if finding.check != "verdicts")
    return markup.message(f"Wrote {exported}.", "ok") + "".join(findings)

"""The page's view: choose a trainer, see each dimension as its network will, and write the files."""

import os
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.fields import Field, button, download_button
from robolens.app.components.findings import AcceptCheckboxes, FindingList
from robolens.app.disk_watcher import files_fingerprint
from robolens.app.jobs import Work
from robolens.app.pages.normalisation.controls import NormControls
from robolens.app.pages.normalisation.options import NormalisationOptions
from robolens.app.pages.normalisation.report import command_html, file_states, show_findings
from robolens.app.pages.normalisation.request import NO_FOLDER, NormOutcome, NormRequest, is_metadata_folder
from robolens.app.pages.normalisation.table import DimensionsTable
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.registry import find
from robolens.trainers.normalized import normalize_inputs
from robolens.trainers.outliers import Outlier
from robolens.trainers.scaling_problems import ScalingProblem
from robolens.trainers.trainer import Trainer

_SCROLLS = {"max-height": "100%", "overflow": "hidden auto", "scrollbar-width": "thin"}
_FAULTS = "These statistics would mislead the trainer. To write them anyway, tick each error."
_REQUEST_OPTIONS = ("kept", "relative", "delta_mask", "exclude", "allow_partial", "folder")


class NormalisationView(View):
    """The buttons act on the options at once, even while the preview is still being computed.

    Attributes:
        request: What the options ask for. None while it is not known, or if the folder is wrong.
    """

    options_class = NormalisationOptions
    options: NormalisationOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.request: NormRequest | None = None
        self._previewing = session.shared_job(
            "Computing statistics", lambda: self.request.preview if self.request else None
        )
        self._normalizing = session.shared_job("Normalising", self._plan_normalizing)
        self._writing = self.job("Making the files", writes=True)
        self._downloading = self.job("Making the files", writes=True)
        self._files_poll = self.poll()
        self.accept, self.question = AcceptCheckboxes(self, _FAULTS), Confirmation()
        self._outcome, self._findings, self._table = FindingList(self), FindingList(self), DimensionsTable()
        self._files, self._command = markup.html(), markup.html()
        self._folder = Field(self.options.param.folder)
        self._partial = Field(self.options.param.allow_partial, layout={"visible": False})
        self.write = button("Write files", self._write, color="primary", disabled=session.read_only)
        self.download = download_button("Download", self._download, filename="statistics")
        self.controls = self.subview(NormControls)
        self._layout = self._make_layout()
        self.watch(self._previewing.invalidate, "value", "error", of=session.kept_selection)
        self.watch(session.kept_selection.request, "outdated", of=session.kept_selection)
        self._call(session.kept_selection.request)
        self.follow(
            self._reset_ticks, self._update_request, self._show_preview, self._normalize, self._show_table
        )

    def prefill(self, finding: Finding) -> None:
        if finding.action:
            self.session.trainer = finding.action.arguments[1]

    def clear_messages(self) -> None:
        super().clear_messages()
        self.question.withdraw()
        self._outcome.visible = False

    def _make_layout(self) -> Any:
        side = markup.column(
            self._folder,
            markup.row(self.write, self.download, gap=8),
            *(self._partial, self.question, self.alert, self.status(self._writing, self._downloading)),
            *(self.accept, self._outcome),
            *(self._files, self._command, self._findings),
            gap=10,
            styles={"flex": "1 1 0", "min-width": "250px", "max-width": "520px", **_SCROLLS},
        )
        table = markup.column(
            self._table, styles={"flex": "2.1 1 0", "min-width": "0", **_SCROLLS, "overflow": "auto"}
        )
        return markup.column(
            self.controls,
            self.status(self.session.resolved_embodiment, self._previewing, self._normalizing),
            markup.row(table, side, gap=20, styles={"flex": "1 1 0", "min-height": "0"}),
            gap=12,
            styles={"height": "var(--rl-view-height, 760px)"},
        )

    @param.depends("session.dataset", "controls.reading.value")
    def _reset_ticks(self) -> None:
        """What was written or accepted was about other files, or about the files as they had been."""
        stored = self.controls.reading.value
        self._outcome.visible = False
        self.accept.reset(stored.settings.get("accept", ()) if stored else ())
        self.accept.offer(self._previewing.value.faults if self._previewing.value else ())
        has_folder = self.session.dataset.metadata_folder
        self._folder.widget.placeholder = "The dataset's meta/" if has_folder else "Where to write the files"

    @param.depends(
        *("controls.ready", "controls.trainer", "session.resolved_embodiment.value", "accept.value"),
        *(f"options.{name}" for name in _REQUEST_OPTIONS),
    )
    def _update_request(self) -> None:
        session, before, self.request = self.session, self.request, None
        try:
            self.options.typed_folder(session)
        except RobolensError as error:
            self.options.report("folder", str(error))
        else:
            if self.controls.ready and session.resolved_embodiment.value:
                self.request = self.options.request(
                    session, find(Trainer, self.controls.trainer), self.accept.value
                )
        if (before and replace(before, accept=())) != (self.request and replace(self.request, accept=())):
            self._previewing.invalidate()
        self._show_command()

    def _show_command(self) -> None:
        request = self.request
        self._command.object = command_html(self.session, request, self._previewing.value) if request else ""

    def _plan_normalizing(self) -> Work | None:
        preview, options = self._previewing.value, self.options
        return preview and partial(normalize_inputs, preview.computed, options.scheme, options.stored)

    @param.depends("_previewing.value")
    def _show_preview(self) -> None:
        preview = self._previewing.value
        self._files_poll.stop()
        aside = "This explorer is read-only" if self.session.read_only else ""
        self._files.object = markup.heading("Files", aside) + (file_states(preview) if preview else "")
        self._show_command()
        self.accept.offer(preview.faults if preview else ())
        if preview is None:
            self._findings.show_findings([])
            return
        show_findings(self._findings, preview, self._play_outlier)
        look = partial(files_fingerprint, [Path(each) for each in preview.files.stamps])
        self._files_poll.start(look, self._on_stored_files_changed, seen=preview.files)
        self._partial.visible = preview.computed.is_partial or self.options.allow_partial
        has_files = any(path.exists() for path in preview.computed.plan.paths)
        self.controls.stored_field.widget.disabled = not has_files
        if not has_files:
            self.options.restore({}, ["stored"])

    @param.depends("_previewing.value", "options.scheme", "options.stored")
    def _normalize(self) -> None:
        self._normalizing.invalidate()

    @param.depends("_normalizing.value", "_previewing.value")
    def _show_table(self) -> None:
        rows, preview = self._normalizing.value, self._previewing.value
        if preview is None:
            self._table.show_rows([], [])
        elif rows is not None:  # on a change of scheme the old table stays, and keeps its scroll position
            self._table.show_rows(rows, preview.problems)

    def _on_stored_files_changed(self) -> None:
        request = self.request
        if self._writing.running or request is None:
            return
        if not is_metadata_folder(request.dataset, request.folder):  # the session reports changes there
            text = f"The files in {request.folder} changed on disk, and are compared again."
            self.session.notice = text, "note"
        self._outcome.visible = False
        self.question.withdraw()
        self._previewing.invalidate()

    def _play_outlier(self, problem: ScalingProblem, outlier: Outlier) -> None:
        entry, episode = problem.computed.entry, outlier.pooled_episode
        with self.showing_errors():
            frame = outlier.frames[0] - self.session.dataset.origin(episode).first_frame
            self.session.go_to(episode, frame, entry.feature.key, entry.dims[outlier.dim])

    def _shown_request(self) -> NormRequest:
        self.controls.keep_as_shown()
        if self.request is None:
            raise RobolensError("Nothing was written. Correct the folder first.")
        return self.request

    def _write(self, replacing: tuple[str, ...] = ()) -> None:
        """`replacing` has the conflicts to which the user has said Replace."""
        if self._writing.running:
            return
        with self.showing_errors():
            request = self._shown_request()
            if request.folder == NO_FOLDER:
                raise RobolensError("This dataset has no folder for these files. Type one, or download them.")
            self.session.access.writable(request.folder)
            self._writing.start(partial(request.write, replacing), then=partial(self._on_written, request))

    def _ask_to_replace(self, request: NormRequest, conflicts: tuple[str, ...]) -> None:
        named = " ".join(conflicts).replace(f"{request.folder}{os.sep}", "")  # the folder is shown just above
        text = f"{named} Replace {'them' if conflicts[1:] else 'it'}? A copy is kept."
        self.question.ask(text, "Replace", partial(self._write, conflicts))

    def _on_written(self, request: NormRequest, written: NormOutcome) -> None:
        if written.conflicts:
            if request == self.request:
                self._ask_to_replace(request, written.conflicts)
            else:
                self.show_message(f"Nothing was written. {' '.join(written.conflicts)}", "warning")
            return
        if request == self.request:
            self.controls.take_as_stored()
        self._previewing.clear()
        self.session.disk.reload_settings(quietly=True)
        self._previewing.invalidate()
        names = join_names([path.name for path in written.paths])
        wrote = markup.message(f"Wrote {names}." if names else "The files were up to date already.", "ok")
        removed = [each for each in written.findings if each.check == "stats_removed"]
        self._outcome.show_findings(removed, above=wrote + markup.backups(written.findings))

    async def _download(self) -> BytesIO:
        self._downloading.clear()
        with self.showing_errors():
            self._downloading.start(self._shown_request().download)
        self.download.filename, content = await self._downloading.result()
        return BytesIO(content)

"""The form that writes a copy: cleaned, edited, merged or split."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import param

from robolens.app.catalog import datasets_in
from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.dataset_path import DatasetPath
from robolens.app.components.fields import Field, button, buttons_field
from robolens.app.components.findings import AcceptCheckboxes, FindingList
from robolens.app.components.markup import FILL
from robolens.app.jobs import Work
from robolens.app.pages.export.copy_contents import CopyContents
from robolens.app.pages.export.copy_figures import CopyFigures, CopySize
from robolens.app.pages.export.copy_outcome import CopyOutcome
from robolens.app.pages.export.copy_request import CopyPreview, CopyRequest, ExportAttempt
from robolens.app.pages.export.edit_list import EditList
from robolens.app.pages.export.options import ExportOptions
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.format import default_output_format, writable_formats
from robolens.formats.hub_snapshot import find_hub_snapshot
from robolens.parallel import running, settings
from robolens.registry import find
from robolens.trainers.trainer import Trainer

if TYPE_CHECKING:
    from robolens.export.splitting import SplitRequest

_HIDDEN_ERRORS = (
    "Nothing was written: there are errors that a check of the copy would not find. "
    "Drop those episodes, or tick each error to accept it and press Export again."
)


class CopyForm(View):
    """It writes only the content whose size it has shown.

    Attributes:
        contents: The preview, which the page places.
    """

    options_class = ExportOptions
    options: ExportOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._exporting = self.job("Exporting", writes=True)
        self._preview = session.shared_job("Reading verdicts", self._plan_preview)
        self._known_cameras = session.dataset.cameras
        self.start = button("Export", self._start, color="primary", align="end")
        self.size, self.question = CopySize(), Confirmation()
        self.accept = AcceptCheckboxes(self, _HIDDEN_ERRORS)
        self.edits, self.contents = self.subview(EditList), self.subview(CopyContents)
        self.path = self.subview(DatasetPath, self._merge_with)
        self._title, self._command, self._notes = markup.html(), markup.html(), FindingList(self)
        self._outcome, self._readers = CopyOutcome(self), markup.html(align="end", margin=(0, 0, 5, 0))
        self._terminal = markup.with_label("The same from a terminal", self._command, **FILL)
        self._offer_choices()
        self._controls = self._build_controls()
        self._layout = markup.column(
            markup.column(self._title, self.size), self._notes, self._controls, gap=12
        )
        self.on_other_dataset(self._start_over)
        self.watch(self._show, "running", "value", of=self._exporting)
        self.watch(self._show, "error", of=self._preview)
        self.follow(
            self._on_reopened, self._offer_choices, self._suggest_folder, self._preview_again, self._show
        )

    def prefill(self, finding: Finding) -> None:
        arguments = finding.action.arguments if finding.action else ()
        self.options.add_edits(arguments)
        for flag, value in pairwise(arguments):
            if flag == "--format":
                self.options.format = value

    def clear_messages(self) -> None:
        super().clear_messages()
        self.question.withdraw()

    def close(self) -> None:
        super().close()
        self._preview.clear()

    def _build_controls(self) -> Any:
        option = self.options.param
        self._cameras, self._merge = Field(option.cameras), Field(option.merge)
        self._split_fields = markup.row(
            Field(option.fractions), Field(option.seed, layout={"width": 70}), gap=8
        )
        resample = Field(option.resample, layout={"width": 150}, placeholder="As recorded")
        return markup.column(
            markup.row(buttons_field(option.format), self._readers, resample, gap=12),
            self._cameras,
            markup.column(self._merge, self.path, gap=2),
            self.edits,
            markup.row(buttons_field(option.parts), self._split_fields, gap=8),
            markup.row(Field(option.folder, disabled=self.session.read_only), self.start, gap=8),
            *(self.question, self.alert, self.accept, self.status(self._exporting), self._outcome),
            self._terminal,
            gap=12,
        )

    def _start_over(self) -> None:
        if not self._exporting.running:
            self._exporting.clear()
        self._known_cameras = self.session.dataset.cameras

    def _merge_with(self, name: str) -> None:
        self.options.merge = list(dict.fromkeys([*self.options.merge, name]))

    @param.depends("session.dataset", "options.merge")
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

    @param.depends("session.dataset", "session.trainer", "options.format", "options.cameras", "options.merge")
    def _offer_choices(self) -> None:
        dataset, trainer, catalog = self.session.dataset, self.session.trainer, self.session.catalog
        default, read = default_output_format(dataset), find(Trainer, trainer).formats if trainer else ()
        self.options.offer(
            "format", list(writable_formats()), default if default in read or not read else read[-1]
        )
        self.options.offer("cameras", dataset.cameras, list(dataset.cameras))
        own = set(map(catalog.name_of, datasets_in(dataset)))
        names = list(
            dict.fromkeys([*(each for each in catalog.named if each not in own), *self.options.merge])
        )
        self.options.offer("merge", catalog.labels(names), [], strict=False)

    def _request(self) -> CopyRequest:
        session, options = self.session, self.options
        left_out = tuple(key for key in session.dataset.cameras if key not in options.cameras)
        embodiment = session.chosen_embodiment if options.resample else None
        sources = session.dataset, session.catalog, tuple(options.merge), session.review_file
        return CopyRequest(*sources, options.chosen_edits(), left_out, embodiment)

    def _split(self) -> "SplitRequest | None":
        if self.options.parts == "one":
            return None
        from robolens.export.splitting import SplitRequest

        return SplitRequest.of(self.options.fractions, self.options.seed or 0)

    @param.depends(
        *("session.dataset", "session.verdicts.value", "session.resolved_embodiment.value"),
        *("options.cameras", "options.merge", "options.edits", "options.resample"),
    )
    def _preview_again(self) -> None:
        self._preview.invalidate()

    def _plan_preview(self) -> Work | None:
        dataset = self.session.dataset
        try:
            return self._request().preview if dataset.has_episodes else None
        except RobolensError as error:
            return partial(CopyPreview, datasets_in(dataset), error=str(error))

    @param.depends(
        *("_preview.value", "accept.value", "session.findings.value"),
        *(f"options.{name}" for name in ("format", "folder", "parts", "fractions", "seed")),
    )
    def _show(self) -> None:
        session, dataset, options = self.session, self.session.dataset, self.options
        self._controls.visible, self._split_fields.visible = dataset.has_episodes, options.parts == "split"
        self._cameras.visible, self._merge.widget.visible = (
            bool(dataset.cameras),
            bool(options.param.merge.objects),
        )
        self._readers.object = markup.muted(writable_formats().get(options.format, ""))
        self._outcome.show_written(self._exporting.value and self._exporting.value.written)
        if self._preview.running:  # the last figures stay, so that the form does not jump
            return
        preview: CopyPreview = self._preview.value or CopyPreview(
            datasets_in(dataset), error=self._preview.error
        )
        try:
            split, wrong = self._split(), ""
        except RobolensError as error:
            split, wrong = None, str(error)
        options.report("fractions", wrong)
        is_merge = len(preview.datasets) > 1
        self._title.object = markup.heading(f"{'Merged' if is_merge else 'Cleaned'} copy")
        self.size.show_figures(preview.figures)
        self._show_notes(preview)
        self.edits.datasets = preview.datasets
        if (self.contents.content, self.contents.split) != (preview.content, split):
            self.contents.param.update(content=preview.content, split=split)
        is_ready = preview.content is not None and not wrong
        self._terminal.visible = is_ready and all(each.root for each in preview.datasets)
        self._command.object = markup.command(self._same_command()) if is_ready else ""
        self.start.disabled = session.read_only or self._exporting.running or not is_ready

    def _show_notes(self, preview: CopyPreview) -> None:
        """What the verdicts leave out and the edits change, or why there can be no copy."""
        dataset, notes, found = (
            self.session.dataset,
            [],
            list(preview.content.findings if preview.content else ()),
        )
        if not dataset.has_episodes:
            notes = [f"{dataset.name} has no episodes, so it cannot be exported."]
        elif preview.content:
            left_out = [
                f"{f.dataset}: {f.text}" if f.dataset else f.text for f in found if f.check == "verdicts"
            ]
            notes = left_out or ["Nothing is dropped or trimmed, so the copy has every episode whole."]
        if self.session.read_only and dataset.has_episodes:
            notes.append("This explorer is read-only. The command below does the same.")
        above, below = "".join(map(markup.muted, notes)), ""
        above += markup.message(preview.error) if preview.error else ""
        if preview.mismatches:
            above += markup.message("These datasets cannot be merged as they are.")
        if flags := preview.mending.arguments():
            mend = partial(self.options.add_edits, flags)
            below = f'<p class="buttons">{self._notes.link_to("Add the edits that mend this", mend)}</p>'
        of_edits = [
            each
            for each in found
            if each.check in ("resampled", "dimension_order", "robot_type", "held_out_split")
        ]
        findings = [
            *(replace(each, remedy=None) if flags else each for each in preview.mismatches),
            *self._missing_videos(preview),
            *of_edits,
        ]
        self._notes.show_findings(findings, above=above, below=below)

    def _missing_videos(self, preview: CopyPreview) -> list[Finding]:
        """The videos that the copy would need and that are missing, if the dataset has been checked."""
        if preview.content is None:
            return []
        dataset, remedy = self.session.dataset, "Untick that camera, drop those episodes, or mend the files."
        kept = {(each.stored.cache_key, id) for each in preview.content.sources for id in each.kept.episodes}

        def is_kept(episode: int) -> bool:
            origin = dataset.origin(episode)
            return (origin.dataset.cache_key, origin.episode) in kept

        return [
            replace(each, remedy=remedy)
            for each in self.session.findings.value or ()
            if each.check == "missing_video" and each.feature in self.options.cameras
            if any(is_kept(id) for id in each.episodes if id in dataset.episodes)
        ]

    def _start(self) -> None:
        self._export_if_unchanged(self.size.on_screen)

    def _export_if_unchanged(self, shown: CopyFigures | None) -> None:
        if self._exporting.running or self._preview.error:
            return  # starting again would cancel it; the error is on the page
        self.question.withdraw()
        with self.showing_errors():
            out = self.session.access.writable(self.options.folder)
            work = partial(
                self._request().write, out, self.options.format, self._split(), shown, self.accept.value
            )
            self._exporting.label = "Exporting"
            self.accept.offer(())  # makes room for the progress; the ticks still count
            self._exporting.start(partial(self._naming_steps, work), then=self._on_finished)

    def _naming_steps(self, work: Callable[[], ExportAttempt]) -> ExportAttempt:
        report = settings().progress

        def show_step(label: str, done: int, total: int) -> None:
            self._exporting.label = label
            if report:
                report(label, done, total)

        with running(progress=show_step):
            return work()

    def _on_finished(self, outcome: ExportAttempt) -> None:
        open_now = tuple(each.cache_key for each in datasets_in(self.session.dataset))
        if outcome.written:
            self.accept.reset()
        elif outcome.planned.files[: len(open_now)] != open_now:
            self.show_message("Nothing was written, because another dataset or other files are open now.")
        elif outcome.planned != outcome.shown:
            self.session.reload_verdicts()
            self._preview_again()
            answer = f"Export {pluralize(outcome.planned.episodes, 'episode')}"
            text = f"Nothing was written. {outcome.planned.changes_since(outcome.shown)}"
            self.question.ask(text, answer, partial(self._export_if_unchanged, outcome.planned))
        else:
            self.accept.offer(outcome.faults)

    def _same_command(self) -> str:
        request, chosen = self._request(), self.session.embodiment
        words = request.arguments(self._preview.value.datasets, self.options.folder or "OUT", self._split())
        words += ["--format", self.options.format]
        if request.embodiment:
            words += [
                "--embodiment",
                "FILE" if chosen is None or isinstance(chosen, Embodiment) else str(chosen),
            ]
        return self.session.command_line(
            words + [word for each in self.accept.value for word in ("--accept", each)]
        )

    @param.depends("session.dataset", "options.merge", "options.parts")
    def _suggest_folder(self) -> None:
        """A new folder beside the dataset, if the page may write there, or else in the working directory."""
        first, *others = datasets_in(self.session.dataset)
        kind = (
            "split"
            if self.options.parts == "split"
            else "merged"
            if others or self.options.merge
            else "cleaned"
        )
        stem = f"{first.name.rpartition('/')[2]}_{kind}"
        beside = [first.root.parent] if first.root and not find_hub_snapshot(first.root) else []
        for parent in (*beside, Path.cwd()):
            for number in range(1, 100):
                with suppress(RobolensError, OSError):
                    path = self.session.access.readable(parent / f"{stem}{f'_{number}' * (number > 1)}")
                    if not path.exists():
                        self.options.suggest(folder=str(path))
                        return
        self.options.suggest(folder="")

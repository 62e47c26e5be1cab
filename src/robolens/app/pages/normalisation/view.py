"""The page's view: choose a trainer, see each dimension as its network will, and write the files."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn

from robolens.app import theme
from robolens.app.components import markup
from robolens.app.components.clickable import Confirmation
from robolens.app.components.findings import AcceptCheckboxes, FindingList
from robolens.app.components.markup import FILL
from robolens.app.disk_watcher import files_fingerprint
from robolens.app.jobs import Work
from robolens.app.pages.normalisation.download import FileDownloader
from robolens.app.pages.normalisation.report import file_states, show_findings
from robolens.app.pages.normalisation.request import NO_FOLDER, NormOutcome, NormRequest, is_metadata_folder
from robolens.app.pages.normalisation.stored_settings import StoredSettings, read_stored_settings
from robolens.app.pages.normalisation.table import CSS, dimensions_table
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import join_names
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.registry import built_in, find
from robolens.trainers.normalized import normalize_inputs
from robolens.trainers.outliers import Outlier
from robolens.trainers.scaling_problems import ScalingProblem
from robolens.trainers.trainer import KEY_OPTIONS, NormChoices, Trainer

_SCROLLS = {"max-height": "100%", "overflow-y": "auto", "overflow-x": "hidden"}
_BODY = {"gap": "24px", "flex": "1 1 0", "min-height": "0", "flex-wrap": "wrap", "overflow-y": "auto"}
_FAULTS = "These statistics would mislead the trainer. To write them anyway, tick each error."
_SESSION_PARAMETERS = ("embodiment", "state_key", "action_key", "horizon")
_LEGEND = "The band is [−1, 1]; a bar set apart holds the rest; heights are square roots"


class NormalisationView(View):
    """It starts from the settings of the stored files, as far as the user has not chosen others."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._previewing = session.shared_job("Computing statistics", self._plan_preview)
        self._normalizing = session.shared_job("Normalising", self._plan_normalizing)
        self._writing = self.job("Making the files", writes=True)
        self._recorded = session.shared_job("Reading the stored settings", self._plan_recorded)
        self._files_poll = self.poll()
        self._request: NormRequest | None = None
        self._awaits_recorded = True  # until the controls have taken the recorded settings
        self._chose_trainer = self._chose_settings = False
        self._typed_dims: str | None = None
        self._stored_values: dict[str, Any] = {}  # those of the session that came from the stored files
        self._source: object = ()  # of the embodiment, when the controls last followed it
        self._make_widgets()
        self._layout = self._make_layout()
        self.on_other_dataset(self._start_over)
        self.watch(self._on_reopened, "dataset")
        self._start_over()
        self.on_input(self._on_trainer_chosen, self.trainer)
        self.on_input(self._on_folder_typed, self.folder)
        self.on_input(self._on_dims_typed, self.relative_dims)
        self.on_input(self._on_setting_chosen, self.relative, self.kept, self.partial)
        self.on_input(self._on_fault_ticked, self.accept)
        self.on_input(self._normalizing.invalidate, self.scheme, self.stored)
        self.watch_results(self._on_embodiment_changed, session.resolved_embodiment)
        self.watch_results(self._apply_recorded, self._recorded)
        self.watch(self._apply_recorded, "error", of=self._recorded)
        self.watch_results(self._on_verdicts_changed, session.kept_selection)
        self.watch(self._on_verdicts_changed, "error", of=session.kept_selection)
        self.watch_results(self._show_preview, self._previewing)
        self.watch_results(self._show_table, self._normalizing)

    def __panel__(self) -> pn.Column:
        return self._layout

    def prefill(self, finding: Finding) -> None:
        if finding.action:
            self.trainer.value = finding.action.arguments[1]

    @property
    def _chosen_trainer(self) -> Trainer:
        return find(Trainer, self.trainer.value)

    def _make_widgets(self) -> None:
        choice = partial(pn.widgets.RadioButtonGroup, margin=0)
        trainers = built_in(Trainer)
        self.trainer = choice(options={trainer.label: trainer.name for trainer in trainers})
        self.scheme = choice(options=list(trainers[0].schemes))
        self.relative = choice(options={"Absolute": False, "Relative": True})
        self.kept = choice(options={"All": False, "Kept": True})
        self.accept, self.question = AcceptCheckboxes(self, _FAULTS), Confirmation()
        self._outcome = FindingList(self)
        self.stored = choice(options={"True": False, "Stored": True})
        self.relative_dims = pn.widgets.TextInput(width=140, margin=0, align="end", visible=False)
        self.folder = pn.widgets.TextInput(label="Folder", **FILL)
        self.partial = pn.widgets.Checkbox(label="Leave out what cannot be read", margin=0, visible=False)
        self.write = pn.widgets.Button(label="Write files", color="primary", margin=0, on_click=self._write)
        self.download = pn.widgets.Button(label="Download", margin=0, on_click=self._download)
        self._table = markup.html(stylesheets=[theme.css("text"), CSS])
        self._files, self._command = markup.html(), markup.html()
        self._findings, self._downloader = FindingList(self), FileDownloader(width=0, height=0, margin=0)

    def _make_layout(self) -> pn.Column:
        named = {
            "Trainer": self.trainer,
            "Scheme": self.scheme,
            "Statistics": self.stored,
            "Episodes": self.kept,
            "Actions": self.relative,
        }
        controls = pn.FlexBox(
            *(markup.with_label(text, widget) for text, widget in named.items()),
            self.relative_dims,
            gap="8px 14px",
            align_items="flex-end",
            styles={"flex": "none"},
            **FILL,
        )
        side = pn.Column(
            self._files,
            self.folder,
            self.partial,
            pn.Row(self.write, self.download, self._downloader, margin=0, styles={"gap": "8px"}),
            self.question,
            self.alert,
            self.accept,
            self.status(self._writing),
            self._outcome,
            self._command,
            self._findings,
            margin=0,
            styles={"gap": "10px", "flex": "1 1 0", "min-width": "280px", "max-width": "520px", **_SCROLLS},
        )
        table = pn.Column(self._table, margin=0, styles={"flex": "2.1 1 0", "min-width": "710px", **_SCROLLS})
        session = self.session
        return pn.Column(
            controls,
            self.status(session.resolved_embodiment, self._previewing, self._normalizing),
            pn.Row(table, side, styles=_BODY, **FILL),
            styles={"gap": "12px", "height": "var(--rl-view-height, 760px)"},
            **FILL,
        )

    def _start_over(self) -> None:
        self._chose_trainer, self._stored_values, self._source = False, {}, ()
        dataset, trainers = self.session.dataset, built_in(Trainer)
        readers = [t for t in trainers if dataset.format in t.formats] or [
            t for t in trainers if not t.formats
        ]
        with self.setting_widgets():
            placeholder = "The dataset's meta/" if dataset.metadata_folder else "Where to write the files"
            self.folder.param.update(value="", placeholder=placeholder)
            self.partial.value = self.relative.value = self.kept.value = False
            self.trainer.value = readers[0].name
        self._start_from_recorded()

    def _on_reopened(self) -> None:
        """What was written or accepted was about the files as they had been."""
        self._outcome.visible = False
        with self.setting_widgets():
            self.accept.reset()
        self._make_request()

    def _on_trainer_chosen(self) -> None:
        self._chose_trainer = True
        self._start_from_recorded()

    def _on_folder_typed(self) -> None:
        self._hide_outcome()
        if self._chose_settings:
            self._recompute()
        else:
            self._start_from_recorded()

    def _on_dims_typed(self) -> None:
        self._typed_dims = self.relative_dims.value
        self._on_setting_chosen()

    def _on_setting_chosen(self) -> None:
        self._chose_settings, self._awaits_recorded = True, False
        self._hide_outcome()
        self._recompute()

    def _on_fault_ticked(self) -> None:
        self._make_request()
        self._enable_buttons()

    def _on_verdicts_changed(self) -> None:
        if self.session.kept_selection.value or self.session.kept_selection.error:
            self._recompute()

    def _hide_outcome(self) -> None:
        self._outcome.visible = False
        if not self._writing.running:
            self._writing.clear()

    def _start_from_recorded(self) -> None:
        self._awaits_recorded, self._chose_settings, self._typed_dims = True, False, None
        self._hide_outcome()
        with self.setting_widgets():
            self.accept.reset()
        self._update_controls()
        self._recorded.invalidate()

    def _plan_recorded(self) -> Work | None:
        dataset = self.session.dataset
        if not self._awaits_recorded or self.session.resolved_embodiment.value is None:
            return None
        try:
            folder = self._typed_folder() or dataset.metadata_folder or NO_FOLDER
        except RobolensError:  # the request says so
            return None
        return partial(
            read_stored_settings, dataset, folder, self.trainer.value, latest=not self._chose_trainer
        )

    def _apply_recorded(self) -> None:
        recorded: StoredSettings | None = self._recorded.value
        if not self._awaits_recorded or not (recorded or self._recorded.error):
            return
        self._awaits_recorded = False
        if recorded:
            settings, session = recorded.settings, self.session
            with self.setting_widgets():
                self.trainer.value, self._typed_dims = recorded.trainer, recorded.relative_dims
                self.accept.reset(settings.get("accept", ()))
                if recorded.relative is not None:
                    self.relative.value = recorded.relative
                if settings or recorded.relative is not None:
                    self.kept.value = settings.get("kept", False)
                    self.partial.value = settings.get("allow_partial", False)
            unchosen = (
                name
                for name in _SESSION_PARAMETERS
                if getattr(session, name) in (None, self._stored_values.get(name))
            )
            values = {
                name: recorded.session_values[name] for name in unchosen if name in recorded.session_values
            }
            self._stored_values |= values
            if recorded.relative is not None:
                self._source = values.get("embodiment", session.embodiment)
            session.param.update(values)
        self._update_controls()

    def _on_embodiment_changed(self) -> None:
        embodiment, source = self.session.resolved_embodiment.value, self.session.embodiment
        if embodiment is not None and source != self._source:
            self._source = source
            with self.setting_widgets():
                if embodiment.config is not None:
                    self.trainer.value = next(t.name for t in built_in(Trainer) if t.follows_embodiment)
                if self._chosen_trainer.follows_embodiment and not embodiment.inferred:
                    self.relative.value = any(group.relative for group in embodiment.actions)
        self._update_controls()
        self._recorded.request()

    def _update_controls(self) -> None:
        """Offer what this trainer has, starting from its defaults."""
        trainer, embodiment = self._chosen_trainer, self.session.resolved_embodiment.value
        with self.setting_widgets():
            self.relative.disabled = not trainer.supports_relative(embodiment)
            self.relative.value &= not self.relative.disabled
            if trainer.relative_dims_option:
                default, typed = (
                    trainer.default_relative_dims(self.session.dataset, embodiment),
                    self._typed_dims,
                )
                label = trainer.relative_dims_option[1]
                self.relative_dims.param.update(label=label, value=default if typed is None else typed)
            if self.scheme.options != list(trainer.schemes):
                self.scheme.param.update(options=list(trainer.schemes), value=trainer.schemes[0])
        self._recompute()

    def _recompute(self) -> None:
        self.relative_dims.visible = self.relative.value and bool(self._chosen_trainer.relative_dims_option)
        self._make_request()
        self._previewing.invalidate()

    def _make_request(self) -> None:
        self._request = None
        self.question.withdraw()
        with self.showing_errors():
            self._request = self._read_controls()
        self._command.object = self._command_html(self._request) if self._request else ""

    def _command_html(self, request: NormRequest) -> str:
        saved = f"Writing also saves this embodiment as {EMBODIMENT_FILE}, which the command names."
        command = markup.command(self.session.command_line(request.arguments()))
        return command + (markup.muted(saved) if request.embodiment_to_save else "")

    def _typed_folder(self) -> Path | None:
        typed = (self.folder.value or "").strip()
        return self.session.access.readable(typed) if typed else None

    def _read_controls(self) -> NormRequest | None:
        session, folder = self.session, self._typed_folder()
        embodiment, source = session.resolved_embodiment.value, session.embodiment
        if embodiment is None or self._awaits_recorded:
            return None
        trainer = self._chosen_trainer
        keys = {"state_key": session.state_key, "action_key": session.action_key}
        takes_keys = set(KEY_OPTIONS) <= set(trainer.options)
        # Keys or a horizon that the command has no option for can only be given in a saved embodiment.
        is_changed = (any(keys.values()) and not takes_keys) or (
            session.horizon is not None and trainer.follows_embodiment
        )
        name = None if isinstance(source, Embodiment) or is_changed else os.fspath(source or "")
        dims = (self.relative_dims.value or "").strip()
        options = trainer.options_for(
            NormChoices(session.dataset, embodiment, bool(name), self.relative.value, dims)
        )
        return NormRequest(
            session.dataset,
            trainer,
            options | keys if takes_keys else options,
            name if options.get("embodiment") is embodiment else None,
            folder,
            session.review_file,
            self.partial.value,
            self.kept.value,
            self.accept.value,
        )

    def _plan_preview(self) -> Any:
        return self._request and self._request.preview

    def _plan_normalizing(self) -> Any:
        preview = self._previewing.value
        if preview is None:
            return None
        return partial(normalize_inputs, preview.computed, self.scheme.value, self.stored.value)

    def _show_preview(self) -> None:
        preview = self._previewing.value
        self._enable_buttons()
        self.accept.offer(preview.faults if preview else ())
        self._files_poll.stop()
        aside = "This explorer is read-only" if self.session.read_only else ""
        self._files.object = markup.heading("Files", aside) + (file_states(preview) if preview else "")
        if preview is None:
            self._findings.show_findings([])
        else:
            show_findings(self._findings, preview, self._play_outlier)
            look = partial(files_fingerprint, [Path(each) for each in preview.files.stamps])
            self._files_poll.start(look, self._on_stored_files_changed, seen=preview.files)
            self.partial.visible = preview.computed.is_partial
            self.stored.disabled = not any(path.exists() for path in preview.computed.plan.paths)
            self.stored.value &= not self.stored.disabled
        self._normalizing.invalidate()

    def _enable_buttons(self) -> None:
        preview = self._previewing.value
        ready = preview is not None and all(each.check in self.accept.value for each in preview.faults)
        self.write.disabled, self.download.disabled = self.session.read_only or not ready, not ready

    def _on_stored_files_changed(self) -> None:
        request = self._request
        if self._writing.running or request is None:
            return
        if not is_metadata_folder(request.dataset, request.folder):  # the session reports changes there
            self.session.notice = (
                f"The files in {request.folder} changed on disk, and are compared again.",
                "note",
            )
        self._outcome.visible = False
        self._recompute()

    def _show_table(self) -> None:
        rows, preview = self._normalizing.value, self._previewing.value
        if rows is not None and preview is not None:
            self._table.object = markup.heading("What the network gets", _LEGEND) + dimensions_table(
                rows, preview.problems
            )
        elif preview is None:  # on a change of scheme the old table stays, and keeps its scroll position
            self._table.object = ""

    def _play_outlier(self, problem: ScalingProblem, outlier: Outlier) -> None:
        entry, episode = problem.computed.entry, outlier.pooled_episode
        with self.showing_errors():
            frame = outlier.frames[0] - self.session.dataset.origin(episode).first_frame
            self.session.go_to(episode, frame, entry.feature.key, entry.dims[outlier.dim])

    def _write(self, event: Any = None, replacing: tuple[str, ...] = ()) -> None:
        """`replacing` has the conflicts to which the user has said Replace."""
        request, preview = self._request, self._previewing.value
        if request is None or preview is None or self._writing.running:
            return
        self.question.withdraw()
        self._hide_outcome()
        with self.showing_errors():
            if request.folder == NO_FOLDER:
                raise RobolensError("This dataset has no folder for these files. Type one, or download them.")
            self.session.access.writable(request.folder)
            if preview.conflicts and not replacing:
                self._ask_to_replace(request, tuple(preview.conflicts.values()))
            else:
                self._writing.start(
                    partial(request.write, replacing), then=partial(self._on_written, request)
                )

    def _ask_to_replace(self, request: NormRequest, conflicts: tuple[str, ...]) -> None:
        named = " ".join(conflicts).replace(f"{request.folder}{os.sep}", "")  # the folder is shown just above
        text = f"{named} Replace {'them' if conflicts[1:] else 'it'}? A copy is kept."
        self.question.ask(text, "Replace", partial(self._write, replacing=conflicts))

    def _on_written(self, request: NormRequest, written: NormOutcome) -> None:
        if written.conflicts:
            if request == self._request:
                self._ask_to_replace(request, written.conflicts)
            else:
                self.show_message(f"Nothing was written. {' '.join(written.conflicts)}", "warning")
            return
        self._previewing.clear()
        self.session.disk.reload_settings(quietly=True)
        self._previewing.invalidate()
        names = join_names([path.name for path in written.paths])
        wrote = markup.message(f"Wrote {names}." if names else "The files were up to date already.", "ok")
        removed = [each for each in written.findings if each.check == "stats_removed"]
        self._outcome.show_findings(removed, above=wrote + markup.backups(written.findings))

    def _download(self, event: Any = None) -> None:
        if self._request is not None and not self._writing.running:
            self._writing.start(self._request.download, then=lambda file: self._downloader.offer(*file))

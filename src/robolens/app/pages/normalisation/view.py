"""Pick a trainer and a scheme, see each dimension as its network will, and take the files."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn

from robolens.app import theme
from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML, Confirmation
from robolens.app.components.findings import AcceptCheckboxes
from robolens.app.components.markup import FILL
from robolens.app.disk_watcher import files_fingerprint
from robolens.app.jobs import Work
from robolens.app.pages.normalisation.recorded import Recorded, recorded_settings
from robolens.app.pages.normalisation.report import files_report, show_findings
from robolens.app.pages.normalisation.request import (
    Request,
    Written,
    delta_mask,
    is_meta_folder,
    relative_groups,
)
from robolens.app.pages.normalisation.saver import Saver
from robolens.app.pages.normalisation.table import CSS, dimensions_table
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import names_listed
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.errors import RobolensError
from robolens.trainers.compute import is_partial
from robolens.trainers.hazards import Hazard
from robolens.trainers.lerobot import EXCLUDED
from robolens.trainers.normalized import seen
from robolens.trainers.outliers import Outlier
from robolens.trainers.scaling import TRAINERS

_SCROLLS = {"max-height": "100%", "overflow-y": "auto", "overflow-x": "hidden"}
_BODY = {"gap": "24px", "flex": "1 1 0", "min-height": "0", "flex-wrap": "wrap", "overflow-y": "auto"}
_FAULTS = "These statistics would mislead the trainer. To write them anyway, tick each error."
_PICKS = ("embodiment", "state_key", "action_key", "horizon")
_LEGEND = "The band is [−1, 1]; a bar set apart holds the rest; heights are square roots"


class NormalisationView(View):
    """It starts from the settings of the stored files, as far as the user has not chosen others."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._previewing = session.shared_job("Computing statistics", self._plan_preview)
        self._seeing = session.shared_job("Normalising", self._plan_seen)
        self._writing = self.job("Making the files", writes=True)
        self._recorded = session.shared_job("Reading the stored settings", self._plan_recorded)
        self._files_poll = self.poll()
        self._request: Request | None = None
        self._awaits_recorded = True  # until the controls have taken the recorded settings
        self._chose_trainer = self._chose_settings = False
        self._typed_detail: str | None = None
        self._taken_picks: dict[str, Any] = {}  # those of the session that came from the stored files
        self._source: object = ()  # of the embodiment, when the controls last followed it
        self._make_widgets()
        self._layout = self._arranged()
        self.on_other_dataset(self._start_over)
        self.watch(self._files_reopened, "dataset")
        self._start_over()
        self.on_input(self._trainer_chosen, self.trainer)
        self.on_input(self._folder_typed, self.folder)
        self.on_input(self._detail_typed, self.detail)
        self.on_input(self._setting_chosen, self.relative, self.kept, self.partial)
        self.on_input(self._fault_ticked, self.accept)
        self.on_input(self._seeing.invalidate, self.scheme, self.stored)
        self.watch_results(self._embodiment_changed, session.resolved_embodiment)
        self.watch_results(self._take_recorded, self._recorded)
        self.watch(self._take_recorded, "error", of=self._recorded)
        self.watch_results(self._verdicts_changed, session.kept_selection)
        self.watch(self._verdicts_changed, "error", of=session.kept_selection)
        self.watch_results(self._show_preview, self._previewing)
        self.watch_results(self._show_seen, self._seeing)

    def __panel__(self) -> pn.Column:
        return self._layout

    def _make_widgets(self) -> None:
        choice = partial(pn.widgets.RadioButtonGroup, margin=0)
        self.trainer = choice(options={trainer.label: name for name, trainer in TRAINERS.items()})
        self.scheme = choice(options=list(TRAINERS["gr00t"].schemes))
        self.relative = choice(options={"Absolute": False, "Relative": True})
        self.kept = choice(options={"All": False, "Kept": True})
        self.accept, self.question = AcceptCheckboxes(self, _FAULTS), Confirmation()
        self._outcome = markup.html(visible=False)
        self.stored = choice(options={"True": False, "Stored": True})
        self.detail = pn.widgets.TextInput(
            label="Delta mask", width=140, margin=0, align="end", visible=False
        )
        self.folder = pn.widgets.TextInput(label="Folder", placeholder="The dataset's meta/", **FILL)
        self.partial = pn.widgets.Checkbox(label="Leave out what cannot be read", margin=0, visible=False)
        self.write = pn.widgets.Button(label="Write files", color="primary", margin=0, on_click=self._write)
        self.download = pn.widgets.Button(label="Download", margin=0, on_click=self._download)
        self._table = markup.html(stylesheets=[theme.css("text"), CSS])
        self._files, self._command = markup.html(), markup.html()
        self._findings, self._saver = ClickableHTML(), Saver(width=0, height=0, margin=0)

    def _arranged(self) -> pn.Column:
        named = {
            "Trainer": self.trainer,
            "Scheme": self.scheme,
            "Statistics": self.stored,
            "Episodes": self.kept,
            "Actions": self.relative,
        }
        controls = pn.FlexBox(
            *(markup.with_label(text, widget) for text, widget in named.items()),
            self.detail,
            gap="8px 14px",
            align_items="flex-end",
            styles={"flex": "none"},
            **FILL,
        )
        side = pn.Column(
            self._files,
            self.folder,
            self.partial,
            pn.Row(self.write, self.download, self._saver, margin=0, styles={"gap": "8px"}),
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
            self.status(session.resolved_embodiment, self._previewing, self._seeing),
            pn.Row(table, side, styles=_BODY, **FILL),
            styles={"gap": "12px", "height": "var(--rl-view-height, 760px)"},
            **FILL,
        )

    def _start_over(self) -> None:
        self._chose_trainer, self._taken_picks, self._source = False, {}, ()
        with self.setting_widgets():
            self.folder.value = ""
            self.partial.value = self.relative.value = self.kept.value = False
            self.trainer.value = {"v3.0": "lerobot", "raw": "wallx"}.get(self.session.dataset.format, "gr00t")
        self._start_from_recorded()

    def _files_reopened(self) -> None:
        """What was written or accepted was about the files as they had been."""
        self._outcome.visible = False
        with self.setting_widgets():
            self.accept.reset()
        self._make_request()

    def _trainer_chosen(self) -> None:
        self._chose_trainer = True
        self._start_from_recorded()

    def _folder_typed(self) -> None:
        self._forget_outcome()
        if self._chose_settings:
            self._ask()
        else:
            self._start_from_recorded()

    def _detail_typed(self) -> None:
        self._typed_detail = self.detail.value
        self._setting_chosen()

    def _setting_chosen(self) -> None:
        self._chose_settings, self._awaits_recorded = True, False
        self._forget_outcome()
        self._ask()

    def _fault_ticked(self) -> None:
        self._make_request()
        self._enable_buttons()

    def _verdicts_changed(self) -> None:
        if self.session.kept_selection.value or self.session.kept_selection.error:
            self._ask()

    def _forget_outcome(self) -> None:
        self._outcome.visible = False
        if not self._writing.running:
            self._writing.clear()

    def _start_from_recorded(self) -> None:
        self._awaits_recorded, self._chose_settings, self._typed_detail = True, False, None
        self._forget_outcome()
        with self.setting_widgets():
            self.accept.reset()
        self._choices_changed()
        self._recorded.invalidate()

    def _plan_recorded(self) -> Work | None:
        dataset = self.session.dataset
        if not self._awaits_recorded or self.session.resolved_embodiment.value is None:
            return None
        try:
            folder = self._typed_folder() or dataset.root / "meta"
        except RobolensError:  # the request says so
            return None
        return partial(recorded_settings, dataset, folder, self.trainer.value, latest=not self._chose_trainer)

    def _take_recorded(self) -> None:
        recorded: Recorded | None = self._recorded.value
        if not self._awaits_recorded or not (recorded or self._recorded.error):
            return
        self._awaits_recorded = False
        if recorded:
            settings, session = recorded.settings, self.session
            with self.setting_widgets():
                self.trainer.value, self._typed_detail = recorded.trainer, recorded.detail
                self.accept.reset(settings.get("accept", ()))
                if recorded.relative is not None:
                    self.relative.value = recorded.relative
                if settings or recorded.relative is not None:
                    self.kept.value = settings.get("kept", False)
                    self.partial.value = settings.get("allow_partial", False)
            unchosen = (
                name for name in _PICKS if getattr(session, name) in (None, self._taken_picks.get(name))
            )
            picks = {name: recorded.picks[name] for name in unchosen if name in recorded.picks}
            self._taken_picks |= picks
            if recorded.relative is not None:
                self._source = picks.get("embodiment", session.embodiment)
            session.param.update(picks)
        self._choices_changed()

    def _embodiment_changed(self) -> None:
        embodiment, source = self.session.resolved_embodiment.value, self.session.embodiment
        if embodiment is not None and source != self._source:
            self._source = source
            with self.setting_widgets():
                if embodiment.config is not None:
                    self.trainer.value = "gr00t"
                if self.trainer.value == "gr00t" and not embodiment.inferred:  # the others have a flag for it
                    self.relative.value = any(group.relative for group in embodiment.actions)
        self._choices_changed()
        self._recorded.request()

    def _choices_changed(self) -> None:
        """Offer what this trainer has, starting from its defaults."""
        trainer, embodiment = TRAINERS[self.trainer.value], self.session.resolved_embodiment.value
        unpaired = trainer.name == "gr00t" and embodiment is not None and not relative_groups(embodiment)
        with self.setting_widgets():
            self.relative.disabled = trainer.name == "wallx" or unpaired
            self.relative.value &= not self.relative.disabled
            self.detail.label = "Exclude names with" if trainer.name == "lerobot" else "Delta mask"
            if self._typed_detail is not None:
                self.detail.value = self._typed_detail
            elif trainer.name == "lerobot":
                self.detail.value = ",".join(EXCLUDED)
            elif embodiment is not None:
                self.detail.value = delta_mask(self.session.dataset, embodiment)
            if self.scheme.options != list(trainer.schemes):
                self.scheme.param.update(options=list(trainer.schemes), value=trainer.schemes[0])
        self._ask()

    def _ask(self) -> None:
        self.detail.visible = self.relative.value and self.trainer.value in ("lerobot", "openpi")
        self._make_request()
        self._previewing.invalidate()

    def _make_request(self) -> None:
        self._request = None
        self.question.withdraw()
        with self.showing_errors():
            self._request = self._requested()
        self._command.object = _command(self._request) if self._request else ""

    def _typed_folder(self) -> Path | None:
        typed = (self.folder.value or "").strip()
        return self.session.access.readable(typed) if typed else None

    def _requested(self) -> Request | None:
        session, folder = self.session, self._typed_folder()
        embodiment, pick = session.resolved_embodiment.value, session.embodiment
        if embodiment is None or self._awaits_recorded:
            return None
        keys = (session.state_key, session.action_key)
        # Only GR00T takes its horizon from the embodiment, and only openpi and wall-x take keys.
        overridden = (any(keys) and self.trainer.value in ("gr00t", "lerobot")) or (
            session.horizon is not None and self.trainer.value == "gr00t"
        )
        source = None if isinstance(pick, Embodiment) or overridden else os.fspath(pick or "")
        return Request(
            session.dataset,
            embodiment,
            source,
            self.trainer.value,
            self.relative.value,
            (self.detail.value or "").strip(),
            keys,
            folder,
            session.review_file,
            self.partial.value,
            self.kept.value,
            self.accept.value,
        )

    def _plan_preview(self) -> Any:
        return self._request and self._request.preview

    def _plan_seen(self) -> Any:
        preview = self._previewing.value
        if preview is None:
            return None
        return partial(seen, preview.computed, self.scheme.value, self.stored.value)

    def _show_preview(self) -> None:
        preview = self._previewing.value
        self._enable_buttons()
        self.accept.offer(preview.faults if preview else ())
        self._files_poll.stop()
        aside = "This explorer is read-only" if self.session.read_only else ""
        self._files.object = markup.heading("Files", aside) + (files_report(preview) if preview else "")
        if preview is None:
            self._findings.show_markup("")
        else:
            show_findings(self._findings, preview, self._go_to)
            look = partial(files_fingerprint, [Path(each) for each in preview.files.stamps])
            self._files_poll.start(look, self._stored_files_changed, seen=preview.files)
            self.partial.visible = is_partial(preview.computed)
            self.stored.disabled = not any(each.place.path.exists() for each in preview.computed.plan.sheets)
            self.stored.value &= not self.stored.disabled
        self._seeing.invalidate()

    def _enable_buttons(self) -> None:
        preview = self._previewing.value
        ready = preview is not None and all(each.check in self.accept.value for each in preview.faults)
        self.write.disabled, self.download.disabled = self.session.read_only or not ready, not ready

    def _stored_files_changed(self) -> None:
        request = self._request
        if self._writing.running or request is None:
            return
        if not is_meta_folder(request.dataset, request.out):  # the session tells of those
            self.session.notice = (
                f"The files in {request.out} changed on disk, and are compared again.",
                "note",
            )
        self._outcome.visible = False
        self._ask()

    def _show_seen(self) -> None:
        rows, preview = self._seeing.value, self._previewing.value
        if rows is not None and preview is not None:
            self._table.object = markup.heading("What the network gets", _LEGEND) + dimensions_table(
                rows, preview.hazards
            )
        elif preview is None:  # on a change of scheme the old table stays, and keeps its scroll position
            self._table.object = ""

    def _go_to(self, hazard: Hazard, outlier: Outlier) -> None:
        entry = hazard.measured.entry
        with self.showing_errors():
            self.session.go_to(outlier.episode, outlier.frames[0], entry.feature.key, entry.dims[outlier.dim])

    def _write(self, event: Any = None, replacing: tuple[str, ...] = ()) -> None:
        """`replacing` has the conflicts to which the user has said Replace."""
        request, preview = self._request, self._previewing.value
        if request is None or preview is None or self._writing.running:
            return
        self.question.withdraw()
        self._forget_outcome()
        with self.showing_errors():
            self.session.access.writable(request.out)
            if preview.conflicts and not replacing:
                self._ask_to_replace(request, tuple(preview.conflicts.values()))
            else:
                self._writing.start(partial(request.write, replacing), then=partial(self._written, request))

    def _ask_to_replace(self, request: Request, conflicts: tuple[str, ...]) -> None:
        named = " ".join(conflicts).replace(f"{request.out}{os.sep}", "")  # the folder stands just above
        text = f"{named} Replace {'them' if conflicts[1:] else 'it'}? A copy is kept."
        self.question.ask(text, "Replace", partial(self._write, replacing=conflicts))

    def _written(self, request: Request, written: Written) -> None:
        if written.conflicts:
            if request == self._request:
                self._ask_to_replace(request, written.conflicts)
            else:
                self.show_message(f"Nothing was written. {' '.join(written.conflicts)}", "warning")
            return
        self._previewing.clear()
        self.session.disk.reload_settings(quietly=True)
        self._previewing.invalidate()
        names = names_listed([path.name for path in written.paths])
        told = markup.message(f"Wrote {names}." if names else "The files were up to date already.", "ok")
        changes = "".join(markup.finding(each) for each in written.findings if each.check == "stats_removed")
        self._outcome.param.update(object=told + markup.backups(written.findings) + changes, visible=True)

    def _download(self, event: Any = None) -> None:
        if self._request is not None and not self._writing.running:
            self._writing.start(self._request.download, then=lambda file: self._saver.offer(*file))


def _command(request: Request) -> str:
    saved = f"Writing also saves this embodiment as {EMBODIMENT_FILE}, which the command names."
    return markup.command(request.command()) + (markup.muted(saved) if request.saved else "")

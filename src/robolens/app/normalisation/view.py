"""Pick a trainer and a scheme, see each dimension as its network will, and take the files."""

import os
from functools import partial
from typing import Any

import panel as pn

from robolens.app import markup, theme
from robolens.app.links import Links
from robolens.app.markup import FILL
from robolens.app.normalisation.report import files_report, show_findings
from robolens.app.normalisation.request import Request, delta_mask, relative_groups
from robolens.app.normalisation.saver import Saver
from robolens.app.normalisation.table import CSS, dimensions_table
from robolens.app.session import Session
from robolens.app.view import View
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.trainers.compute import is_partial
from robolens.trainers.hazards import Hazard
from robolens.trainers.lerobot import EXCLUDED
from robolens.trainers.outliers import Outlier
from robolens.trainers.result import Norms
from robolens.trainers.scaling import TRAINERS
from robolens.trainers.seen import seen

_SCROLLS = {"max-height": "100%", "overflow-y": "auto", "overflow-x": "hidden"}
_BODY = {"gap": "24px", "flex": "1 1 0", "min-height": "0", "flex-wrap": "wrap", "overflow-y": "auto"}
_LEGEND = "The band is [−1, 1]; a bar set apart holds the rest; heights are square roots"


class NormalisationView(View):
    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._previewing = session.result("Computing statistics", self._plan_preview)
        self._seeing = session.result("Normalising", self._plan_seen)
        self._writing = self.job("Making the files", writes=True)
        self._request: Request | None = None
        self._make_widgets()
        self._layout = self._arranged()
        self.watch(self._dataset_changed, "dataset")
        self._dataset_changed()
        self.on_input(self._choices_changed, self.trainer)
        self.on_input(self._ask, self.relative, self.detail, self.folder, self.partial)
        self.on_input(self._seeing.renew, self.scheme, self.stored)
        self.follow(self._embodiment_changed, session.resolved)
        self.follow(self._ask, session.kept)
        self.follow(self._show_preview, self._previewing)
        self.follow(self._show_seen, self._seeing)

    def __panel__(self) -> pn.Column:
        return self._layout

    def _make_widgets(self) -> None:
        choice = partial(pn.widgets.RadioButtonGroup, margin=0)
        self.trainer = choice(options={trainer.title: name for name, trainer in TRAINERS.items()})
        self.scheme = choice(options=list(TRAINERS["gr00t"].schemes))
        self.relative = choice(options={"Absolute": False, "Relative": True})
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
        self._findings, self._saver = Links(), Saver(width=0, height=0, margin=0)

    def _arranged(self) -> pn.Column:
        named = {
            "Trainer": self.trainer,
            "Scheme": self.scheme,
            "Statistics": self.stored,
            "Actions": self.relative,
        }
        controls = pn.FlexBox(
            *(markup.labelled(text, widget) for text, widget in named.items()),
            self.detail,
            gap="8px 20px",
            align_items="flex-end",
            styles={"flex": "none"},
            **FILL,
        )
        side = pn.Column(
            self._files,
            self.folder,
            self.partial,
            pn.Row(self.write, self.download, self._saver, margin=0, styles={"gap": "8px"}),
            self.alert,
            self.status(self._writing),
            self._command,
            self._findings,
            margin=0,
            styles={"gap": "10px", "flex": "1 1 0", "min-width": "280px", "max-width": "520px", **_SCROLLS},
        )
        table = pn.Column(self._table, margin=0, styles={"flex": "2.1 1 0", "min-width": "740px", **_SCROLLS})
        session = self.session
        return pn.Column(
            controls,
            self.status(session.resolved, session.kept, self._previewing, self._seeing),
            pn.Row(table, side, styles=_BODY, **FILL),
            styles={"gap": "12px", "height": "var(--rl-view-height, 760px)"},
            **FILL,
        )

    def _dataset_changed(self) -> None:
        with self.adjusting():
            self.folder.value, self.partial.value, self.relative.value = "", False, False
            self.trainer.value = {"v3.0": "lerobot", "raw": "wallx"}.get(self.session.dataset.format, "gr00t")
        self._choices_changed()

    def _embodiment_changed(self) -> None:
        if (embodiment := self.session.resolved.value) is not None:
            with self.adjusting():
                if embodiment.config is not None:
                    self.trainer.value = "gr00t"
                if self.trainer.value == "gr00t" and not embodiment.inferred:  # the others have a flag for it
                    self.relative.value = any(group.relative for group in embodiment.actions)
        self._choices_changed()

    def _choices_changed(self) -> None:
        """Offer what this trainer has, starting from its defaults."""
        trainer, embodiment = TRAINERS[self.trainer.value], self.session.resolved.value
        unpaired = trainer.name == "gr00t" and embodiment is not None and not relative_groups(embodiment)
        with self.adjusting():
            self.relative.disabled = trainer.name == "wallx" or unpaired
            self.relative.value &= not self.relative.disabled
            if trainer.name == "lerobot":
                self.detail.param.update(label="Exclude names with", value=",".join(EXCLUDED))
            elif embodiment is not None:
                self.detail.param.update(
                    label="Delta mask", value=delta_mask(self.session.dataset, embodiment)
                )
            if self.scheme.options != list(trainer.schemes):
                self.scheme.param.update(options=list(trainer.schemes), value=trainer.schemes[0])
        self._ask()

    def _ask(self) -> None:
        self.detail.visible = self.relative.value and self.trainer.value in ("lerobot", "openpi")
        self._request = None
        with self.reporting():
            self._request = self._requested()
        self._command.object = _command(self._request) if self._request else ""
        self._previewing.renew()

    def _requested(self) -> Request | None:
        session, typed = self.session, (self.folder.value or "").strip()
        embodiment, pick = session.resolved.value, session.embodiment
        if embodiment is None or session.kept.value is None:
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
            session.access.readable(typed) if typed else None,
            session.review_file,
            self.partial.value,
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
        self.write.disabled = preview is None or self.session.read_only
        self.download.disabled = preview is None
        aside = "This explorer is read-only" if self.session.read_only else ""
        self._files.object = markup.heading("Files", aside) + (files_report(preview) if preview else "")
        if preview is None:
            self._findings.show_markup("")
        else:
            show_findings(self._findings, preview, self._go_to)
            self.partial.visible = is_partial(preview.computed)
            self.stored.disabled = not any(each.place.path.exists() for each in preview.computed.plan.sheets)
            self.stored.value &= not self.stored.disabled
        self._seeing.renew()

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
        with self.reporting():
            self.session.go_to(outlier.episode, outlier.frames[0], entry.feature.key, entry.dims[outlier.dim])

    def _write(self, event: Any = None) -> None:
        with self.reporting():
            if self._request is not None:
                self.session.access.writable(self._request.out)
                self._writing.start(self._request.write, then=self._written)

    def _written(self, norms: Norms) -> None:
        self._previewing.renew()
        self.session.findings.renew()
        names = " and ".join(path.name for path in norms.written)
        self.say(f"Wrote {names}." if names else "The files were up to date already.", "ok")

    def _download(self, event: Any = None) -> None:
        if self._request is not None:
            self._writing.start(self._request.download, then=lambda file: self._saver.offer(*file))


def _command(request: Request) -> str:
    saved = f"Writing also saves this embodiment as {EMBODIMENT_FILE}, which the command names."
    return markup.command(request.command()) + (markup.muted(saved) if request.saved else "")

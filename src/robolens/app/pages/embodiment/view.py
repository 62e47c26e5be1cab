"""The Embodiment page's view. Each edit applies to the session at once, and can be undone."""

from dataclasses import replace
from functools import partial

import param

from robolens.app.components import markup
from robolens.app.components.fields import Field, button
from robolens.app.options import Options
from robolens.app.pages.embodiment.group_row import Change
from robolens.app.pages.embodiment.group_table import GroupTable
from robolens.app.pages.embodiment.save_form import EmbodimentOptions, SaveForm
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import join_names
from robolens.embodiments.gr00t.tags import TAG_NAMES
from robolens.embodiments.inference import INFERRED
from robolens.embodiments.loading import load_embodiment, with_horizon
from robolens.embodiments.model import Embodiment
from robolens.embodiments.validation import validate_embodiment
from robolens.findings import Finding

_MAX_UNDO_STEPS = 100
_NO_OVERRIDES = {"state_key": None, "action_key": None, "horizon": None}


class EmbodimentFields(Options):
    """The fields above the groups. A change of one is an edit of the session's embodiment."""

    title = param.String(label="Name")
    horizon = param.Integer(None)
    path = param.String(label="Start from a file")


class EmbodimentView(View):
    """Rename, split and pair the groups of the session's embodiment, and save or export it."""

    options_class = EmbodimentOptions

    def __init__(self, session: Session, **params: object) -> None:
        super().__init__(session, **params)
        self._shown: Embodiment | None = None
        self._undo_stack: list[Embodiment] = []
        self._opening = self.job("Reading the embodiment")
        self.fields = EmbodimentFields()
        field = self.fields.param
        path = Field(field.path, placeholder="A saved embodiment…")
        self.undo = button("Undo", self._undo, align="end")
        self.infer = button("Infer again", partial(self._open, INFERRED), align="end")
        self.actions, self.states = GroupTable("actions", self._edit), GroupTable("states", self._edit)
        self.files = self.subview(SaveForm)
        title, horizon = Field(field.title, layout={"width": 150}), Field(field.horizon, layout={"width": 80})
        left = markup.column(
            markup.row(title, horizon, path, self.infer, self.undo, gap=8),
            self.status(self._opening),
            self.alert,
            self.actions.layout,
            self.states.layout,
            gap=10,
            styles={"flex": "2 1 580px", "min-width": "0"},
        )
        beside = {"flex": "1 1 370px", "min-width": "0", "position": "sticky", "top": "0"}
        self._layout = markup.row(
            left, markup.column(self.files, styles=beside), gap=28, styles={"flex-wrap": "wrap"}
        )
        self.on_other_dataset(self._start_over)
        self.watch(self._on_path, "enter_pressed", of=path.widget)
        self.follow(self._on_embodiment_loaded, self._on_title, self._on_horizon, self._on_path)

    def prefill(self, finding: Finding) -> None:
        self.options.file_type = "modality.json"

    def clear_messages(self) -> None:
        super().clear_messages()
        if not self._opening.running:
            self._opening.clear()

    def _start_over(self) -> None:
        self._opening.clear()
        self._undo_stack.clear()
        self._show(self.session.resolved_embodiment.value)

    @param.depends("session.resolved_embodiment.value", "session.resolved_embodiment.error")
    def _on_embodiment_loaded(self) -> None:
        """While the next embodiment is being read, the last one stays."""
        if self.session.resolved_embodiment.is_done or not self._shown:
            self._show(self.session.resolved_embodiment.value)

    def _show(self, embodiment: Embodiment | None) -> None:
        dataset = self.session.dataset
        if embodiment is not None and (embodiment.inferred or _is_named_after_its_tag(embodiment)):
            embodiment = replace(embodiment, name=dataset.robot_type or dataset.name.rpartition("/")[2])
        self._shown = embodiment
        self.fields.param.update(
            title=embodiment.name if embodiment else "", horizon=embodiment and embodiment.horizon
        )
        self.undo.disabled = not self._undo_stack
        for table in (self.actions, self.states):
            table.show(dataset, embodiment)
        self.files.embodiment = embodiment

    @param.depends("fields.title")
    def _on_title(self) -> None:
        if self._shown and self.fields.title != self._shown.name:
            name = self.fields.title.strip() or self._shown.name
            self._edit(lambda embodiment: replace(embodiment, name=name))

    @param.depends("fields.horizon")
    def _on_horizon(self) -> None:
        if self._shown and self.fields.horizon != self._shown.horizon:
            self._edit(lambda embodiment: with_horizon(embodiment, self.fields.horizon))

    @param.depends("fields.path")
    def _on_path(self) -> None:
        if typed := self.fields.path.strip():
            with self.showing_errors():
                self._open(str(self.session.access.readable(typed)))

    def _edit(self, change: Change) -> None:
        with self.showing_errors():
            if self._shown is not None and (edited := change(self._shown)) != self._shown:
                if edited.action_steps == self._shown.action_steps:
                    edited = replace(edited, notes=(), inferred=False)
                if (edited.states, edited.actions) != (self._shown.states, self._shown.actions):
                    edited = replace(edited, config=None)  # another name or horizon keeps the tag
                lost = _unpaired(self._shown, edited)
                self._apply_with_undo(validate_embodiment(self.session.dataset, edited))
                if lost:
                    self.show_message(
                        f"This left {join_names(lost)} with no state. Undo takes it back.", "warning"
                    )
                return
        self._show(self._shown)

    def _open(self, source: str) -> None:
        self.clear_messages()
        load = partial(load_embodiment, self.session.dataset, source, run_config=False)
        self._opening.start(load, then=self._apply_with_undo)

    def _apply_with_undo(self, embodiment: Embodiment) -> None:
        if self._shown not in (None, embodiment):
            self._undo_stack = [*self._undo_stack[-_MAX_UNDO_STEPS:], self._shown]
        self.fields.path = ""
        self._apply(embodiment)

    def _undo(self) -> None:
        if self._undo_stack:
            self._apply(self._undo_stack.pop())

    def _apply(self, embodiment: Embodiment) -> None:
        self._show(embodiment)
        self.session.param.update(embodiment=embodiment, **_NO_OVERRIDES)


def _unpaired(before: Embodiment, after: Embodiment) -> list[str]:
    """The action groups of `after` that have a dimension which has lost its state, as a side effect."""
    if before.states == after.states and [g.dims for g in before.actions] == [g.dims for g in after.actions]:
        return []
    paired = {each for group in before.actions if group.state for each in group.dimensions}
    return [
        group.name for group in after.actions if not group.state and paired.intersection(group.dimensions)
    ]


def _is_named_after_its_tag(embodiment: Embodiment) -> bool:
    return embodiment.config is not None and embodiment.name == TAG_NAMES[embodiment.config.tag]

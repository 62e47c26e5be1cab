"""The Embodiment page's view. Each edit applies to the session at once, and can be undone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import panel as pn

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.pages.embodiment.group_table import EditRequest, GroupTable, apply_edit, describe_embodiment
from robolens.app.pages.embodiment.save_form import SaveForm
from robolens.app.session import Session
from robolens.app.view import View
from robolens.embodiments.gr00t.tags import TAG_NAMES
from robolens.embodiments.inference import INFERRED
from robolens.embodiments.loading import load_embodiment, with_horizon
from robolens.embodiments.model import Embodiment
from robolens.embodiments.validation import validate_embodiment

_MAX_UNDO_STEPS = 100
_NO_OVERRIDES = {"state_key": None, "action_key": None, "horizon": None}


class EmbodimentView(View):
    """Rename, split and pair the groups of the session's embodiment, and save or export it."""

    def __init__(self, session: Session, **params: object) -> None:
        super().__init__(session, **params)
        self._shown: Embodiment | None = None
        self._undo_stack: list[Embodiment] = []
        self._opening = self.job("Reading the embodiment")
        button = {"margin": 0, "align": "end"}
        self.title = pn.widgets.TextInput(label="Name", width=170, margin=0)
        self.horizon = pn.widgets.IntInput(label="Horizon", value=None, width=80, margin=0)
        self.path = pn.widgets.TextInput(label="Start from a file", placeholder="A saved embodiment…", **FILL)
        self.undo = pn.widgets.Button(label="Undo", on_click=self._undo, **button)
        self.infer = pn.widgets.Button(label="Infer again", on_click=lambda _: self._open(INFERRED), **button)
        self.groups = GroupTable(self._on_edit_request, **FILL)
        self.files = self.subview(SaveForm)
        left = pn.Column(
            markup.row(self.title, self.horizon, self.path, self.infer, self.undo, gap=8),
            self.status(self._opening),
            self.alert,
            self.groups,
            styles={"gap": "10px", "flex": "2 1 600px", "min-width": "0"},
            **FILL,
        )
        beside = {"flex": "1 1 380px", "min-width": "0", "position": "sticky", "top": "0"}
        right = markup.with_label("Save as", self.files, styles=beside, **FILL)
        self._layout = pn.Row(left, right, styles={"gap": "28px", "flex-wrap": "wrap"}, **FILL)
        self.on_other_dataset(self._reset)
        self.watch_results(self._on_embodiment_loaded, session.resolved_embodiment)
        self.watch(self._on_embodiment_loaded, "error", of=session.resolved_embodiment)
        self.on_input(self._on_title, self.title)
        self.on_input(self._on_horizon, self.horizon)
        self.on_input(self._on_path, self.path)

    def _reset(self) -> None:
        self._opening.clear()
        self._undo_stack.clear()
        self.files.reset()
        self._show(self.session.resolved_embodiment.value)

    def _on_embodiment_loaded(self) -> None:
        """While the next embodiment is being read, the last one stays."""
        if self.session.resolved_embodiment.is_done or not self._shown:
            self._show(self.session.resolved_embodiment.value)

    def _show(self, embodiment: Embodiment | None) -> None:
        dataset = self.session.dataset
        if embodiment is not None and (embodiment.inferred or _is_named_after_its_tag(embodiment)):
            embodiment = replace(embodiment, name=dataset.robot_type or dataset.name.rpartition("/")[2])
        self._shown = embodiment
        self.title.param.update(value=embodiment.name if embodiment else "", disabled=not embodiment)
        self.horizon.param.update(value=embodiment.horizon if embodiment else None, disabled=not embodiment)
        self.undo.disabled = not self._undo_stack
        content = describe_embodiment(dataset, embodiment) if embodiment else {}
        self.groups.param.update(content=content, revision=self.groups.revision + 1)
        self.files.set_embodiment(embodiment)

    def _on_edit_request(self, request: EditRequest) -> None:
        self._edit(lambda embodiment: apply_edit(self.session.dataset, embodiment, request))

    def _on_title(self) -> None:
        if self._shown and self.title.value != self._shown.name:
            name = (self.title.value or "").strip() or self._shown.name
            self._edit(lambda embodiment: replace(embodiment, name=name))

    def _on_horizon(self) -> None:
        if self._shown and self.horizon.value != self._shown.horizon:
            self._edit(lambda embodiment: with_horizon(embodiment, self.horizon.value))

    def _on_path(self) -> None:
        if typed := (self.path.value or "").strip():
            with self.showing_errors():
                self._open(str(self.session.access.readable(typed)))

    def _edit(self, change: Callable[[Embodiment], Embodiment]) -> None:
        with self.showing_errors():
            if self._shown is not None and (edited := change(self._shown)) != self._shown:
                if edited.action_steps == self._shown.action_steps:
                    edited = replace(edited, notes=(), inferred=False)
                if (edited.states, edited.actions) != (self._shown.states, self._shown.actions):
                    edited = replace(edited, config=None)  # another name or horizon keeps the tag
                self._apply_with_undo(validate_embodiment(self.session.dataset, edited))
                return
        self._show(self._shown)

    def _open(self, source: str) -> None:
        self.show_message()
        load = partial(load_embodiment, self.session.dataset, source, run_config=False)
        self._opening.start(load, then=self._apply_with_undo)

    def _apply_with_undo(self, embodiment: Embodiment) -> None:
        if self._shown is not None:
            self._undo_stack = [*self._undo_stack[-_MAX_UNDO_STEPS:], self._shown]
        self.path.value = ""
        self._apply(embodiment)

    def _undo(self, event: object) -> None:
        if self._undo_stack:
            self.show_message()
            self._apply(self._undo_stack.pop())

    def _apply(self, embodiment: Embodiment) -> None:
        self._show(embodiment)
        self.session.param.update(embodiment=embodiment, **_NO_OVERRIDES)


def _is_named_after_its_tag(embodiment: Embodiment) -> bool:
    return embodiment.config is not None and embodiment.name == TAG_NAMES[embodiment.config.tag]

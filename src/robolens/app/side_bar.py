"""The side bar: the dataset, embodiment, state and action keys and horizon, and the resulting groups."""

from collections.abc import Callable
from functools import partial
from typing import Any

import param

from robolens import limits
from robolens.app.catalog import TOGETHER, DatasetCatalog
from robolens.app.components import markup
from robolens.app.components.fields import Field, show_error_in
from robolens.app.options import Choice, Options
from robolens.app.recording_form import RecordingForm
from robolens.app.session import EMBODIMENT_OPTIONS, Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import OpenOptions
from robolens.embodiments.model import ActionGroup, Embodiment

_MAX_GROUPS = 24
_STYLE = "td:last-child { padding-right: 0; } details { margin-top: 8px; } details p { margin-top: 6px; }"
_ONE_KEY = "The state and the action are one feature, so they never differ."


class DatasetRequest(Options):
    """The dataset that the user asks for. It becomes the session's once it is open."""

    listed = Choice(label="Dataset")
    path = param.String(label="Path or repo id")


class SideBar(View):
    """Controls for the session's parameters that every page uses."""

    def __init__(self, session: Session, catalog: DatasetCatalog, **params: Any) -> None:
        super().__init__(session, **params)
        self._catalog, self.request = catalog, DatasetRequest()
        self._names = dict.fromkeys(catalog.named)
        if len(catalog.named) > 1 and len({each.fps for each in catalog.named.values()}) == 1:
            self._names[TOGETHER.join(catalog.named)] = None
        self._opening = self.job("Opening")
        self._then: Callable[[bool], object] | None = None
        self._embodiment_error = ""
        self.follow(self._list_datasets)
        path = Field(self.request.param.path, show_label=False, placeholder="Open a path or repo id…")
        dataset = markup.column(Field(self.request.param.listed), path, self.status(self._opening), gap=6)
        show_error_in(dataset, session, "dataset")
        self.recording = self.subview(RecordingForm, self._read_with)
        self._fields = {name: Field(session.param[name]) for name in EMBODIMENT_OPTIONS}
        self._groups = markup.html(styles={"font-size": "12px"}, stylesheets=[_STYLE])
        self._layout = markup.column(
            dataset, self.recording, self.alert, *self._fields.values(), self._groups, gap=12
        )
        self.watch(self._open_listed, "listed", of=self.request)
        self.watch(self._open_typed, "path", of=self.request)
        self.watch(self._open_typed, "enter_pressed", of=path.widget)
        self.watch(self._on_failure, "error", "cancelled", of=self._opening)
        self.follow(self._show_embodiment)

    def open(
        self, name: str, then: Callable[[bool], object] | None = None, options: OpenOptions | None = None
    ) -> None:
        """Make the dataset of this name the session's. `then` is told whether that worked."""
        self._opening.clear()
        self._then = then
        self.session.report("dataset", "")
        dataset = self.session.dataset
        if name == self._catalog.name_of(dataset) and options in (None, dataset.open_options):
            self._finish(True)
        else:
            self._opening.start(partial(self._catalog.open, name, options), then=self._on_opened)

    def _read_with(self, options: OpenOptions) -> None:
        self.open(self._catalog.name_of(self.session.dataset), options=options)

    def _open_listed(self) -> None:
        if self.request.listed != self._catalog.name_of(self.session.dataset) or self._opening.running:
            self.open(self.request.listed)

    def _open_typed(self) -> None:
        if self.request.path.strip():
            self.open(self.request.path)

    def _on_opened(self, dataset: Dataset) -> None:
        self.session.dataset = dataset
        self._finish(True)

    def _on_failure(self) -> None:
        if (error := self._opening.error) or self._opening.cancelled:
            self._opening.clear()
            self.session.report("dataset", error)
            self._finish(False)

    def _finish(self, is_open: bool) -> None:
        then, self._then = self._then, None
        if is_open:
            self.request.path = ""
        self._list_datasets()
        if then:
            then(is_open)

    @param.depends("session.dataset")
    def _list_datasets(self) -> None:
        name = self._catalog.name_of(self.session.dataset)
        self._names[name] = None
        self.request.offer("listed", self._catalog.labels(self._names), name)
        self.request.restore({}, ["listed"])

    @param.depends("session.resolved_embodiment.value", "session.resolved_embodiment.error")
    def _show_embodiment(self) -> None:
        session, resolved = self.session, self.session.resolved_embodiment
        self._fields["horizon"].widget.placeholder = str(resolved.value.horizon) if resolved.value else ""
        self._groups.object = _describe_groups(resolved.value) if resolved.value else ""
        session.errors = {
            name: text for name, text in session.errors.items() if text != self._embodiment_error
        }
        self._embodiment_error = resolved.error
        if resolved.error and (name := _option_at_fault(session)):
            session.report(name, resolved.error)


def _option_at_fault(session: Session) -> str | None:
    """The option that is wrong by itself. None if the embodiment does not fit, which takes more words."""
    if session.horizon is not None and not 1 <= session.horizon <= limits.HORIZON:
        return "horizon"
    keys = (name for name in ("state_key", "action_key") if getattr(session, name))
    return next((name for name in keys if getattr(session, name) not in session.dataset.numeric_keys), None)


def _describe_groups(embodiment: Embodiment) -> str:
    states, actions = ({group.feature for group in side} for side in (embodiment.states, embodiment.actions))
    pairs = embodiment.comparable_pairs
    is_one = states == actions and len(states) == 1 and all(state == action for state, action in pairs)
    warning = markup.message(_ONE_KEY, "warning") if is_one else ""
    rows = [(each.name, len(each.dims), _action_kind(embodiment, each)) for each in embodiment.actions]
    notes = "".join(map(markup.muted, embodiment.notes))
    folded = f"<details><summary>How these were found</summary>{notes}</details>" if notes else ""
    return warning + markup.table(["Actions", "Dims", ""], rows, _MAX_GROUPS) + folded


def _action_kind(embodiment: Embodiment, group: ActionGroup) -> str:
    if group.state:
        return "relative" if group.relative else "absolute"
    rates = (joint.control for joint in embodiment.joints if joint.group == group.name and joint.control)
    return next(rates, "unpaired")

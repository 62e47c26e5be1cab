"""The side bar's controls for a recording: its frame rate, and which arrays or topics are what."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.fields import Field, button
from robolens.app.options import Choices, Options
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.open_options import ROLES, OpenOptions
from robolens.errors import RobolensError

_CHIPS = """
:host .choices__inner, :host .choices__input, :host .choices__list--dropdown {
  background: var(--rl-bg); color: var(--rl-text); border-color: var(--rl-border);
}
:host .choices__inner { border-radius: var(--rl-radius); }
:host .choices__input { width: 3ch !important; margin: 0; padding: 2px; font-size: 12px; }
:host .choices__inner.choices__inner { min-height: 28px; padding: 2px 4px; }
:host .choices .choices__button.choices__button {
  width: 12px; margin: 0 -2px 0 2px; padding: 0; border: 0; background: none; color: var(--rl-muted);
  text-indent: 0; font-size: 0; opacity: 1;
}
:host .choices__button::after { content: "×"; font-size: 13px; line-height: 1; }
:host .choices__list--multiple .choices__item.choices__item {
  margin: 1px 2px 1px 0; padding: 1px 6px; border: 0; border-radius: var(--rl-radius);
  background: var(--rl-selected); color: var(--rl-text); font-size: 11px; font-weight: normal;
}
:host .choices__list--dropdown { z-index: 10; }
:host .choices__list--dropdown .choices__item { padding: 4px 8px; font-size: 12px; }
:host .choices__list--dropdown .choices__item.is-highlighted { background: var(--rl-hover); }
"""
_LINK = ".bk-btn { min-height: 20px !important; padding: 0 !important; font-size: 12px !important; }"


class RecordingRequest(Options):
    """How the user wants the recording read. It is opened again once they apply that."""

    fps = param.Number(None, label="Frame rate (fps)")
    state_arrays = Choices([], label="State")
    action_arrays = Choices([], label="Action")
    cameras_arrays = Choices([], label="Cameras")
    others_arrays = Choices([], label="Other features")


class RecordingForm(View):
    """It is hidden unless the dataset is a recording. `reopen` opens that with other options."""

    def __init__(self, session: Session, reopen: Callable[[OpenOptions], object], **params: Any) -> None:
        super().__init__(session, **params)
        self._reopen, self.request = reopen, RecordingRequest()
        self._rate = Field(self.request.param.fps)
        self._roles = {
            role: Field(
                self.request.param[f"{role}_arrays"],
                pn.widgets.MultiChoice,
                stylesheets=[_CHIPS],
                search_option_limit=50,
            )
            for role in ROLES
        }
        self._apply = button("Read with these", self._apply_roles, sizing_mode="stretch_width")
        self._staleness, self._sources = (
            markup.html(styles={"font-size": "12px"}),
            self.job("Timing the topics"),
        )
        self._toggle = button("", self._fold, color="light", align="start", stylesheets=[_LINK])
        self._arrays = markup.column(
            *self._roles.values(), self._apply, self._staleness, gap=8, visible=False
        )
        self._layout = markup.column(self._rate, self._toggle, self._arrays, gap=4)
        self.follow(self._show_dataset, self._show_changes)
        self.watch(self._apply_rate, "fps", of=self.request)

    @param.depends("session.dataset")
    def _show_dataset(self) -> None:
        dataset, request = self.session.dataset, self.request
        self._layout.visible = bool(dataset.roles)
        self._sources.clear()
        if not dataset.roles:
            return
        self._rate.widget.placeholder = (
            f"{dataset.fps:g} ({'assumed' if dataset.has_assumed_fps else 'recorded'})"
        )
        state = {f"{role}_arrays": list(names) for role, names in dataset.roles.items()}
        request.start_over(state | {"fps": dataset.open_options.fps})
        for role, names in dataset.role_choices().items():
            request.offer(f"{role}_arrays", names, [], strict=False)
            # Of a file of arrays, all the others are features already.
            self._roles[role].visible = bool(names) and (role != "others" or dataset.has_made_clock)
        self._show_fold()

    @param.depends("session.dataset", *(f"request.{role}_arrays" for role in ROLES))
    def _show_changes(self) -> None:
        self._apply.visible = bool(self._changed_roles())

    def _changed_roles(self) -> dict[str, tuple[str, ...]]:
        wanted = {role: tuple(getattr(self.request, f"{role}_arrays")) for role in self.session.dataset.roles}
        return {role: names for role, names in wanted.items() if names != self.session.dataset.roles[role]}

    def _apply_roles(self) -> None:
        options = self.session.dataset.open_options
        self._reopen(OpenOptions.of(options.fps, {**options.use, **self._changed_roles()}))

    def _apply_rate(self) -> None:
        options = self.session.dataset.open_options
        try:
            if self.session.dataset.roles and self.request.fps != options.fps:
                self._reopen(replace(options, fps=OpenOptions.of(self.request.fps).fps))
        except RobolensError as error:
            self.request.report("fps", str(error))

    def _fold(self) -> None:
        self._arrays.visible = not self._arrays.visible
        self._show_fold()

    def _show_fold(self) -> None:
        dataset, is_open = self.session.dataset, self._arrays.visible
        self._toggle.label = (
            f"{'Hide the' if is_open else 'Choose'} {'topics' if dataset.has_made_clock else 'arrays'}"
        )
        markup.set_html(self._staleness, "")
        if is_open and dataset.has_made_clock:
            self._sources.start(
                lambda: _describe_topics(dataset), then=lambda text: markup.set_html(self._staleness, text)
            )


def _describe_topics(dataset: Dataset) -> str:
    sources = dataset.feature_sources()
    main = (sources[key] for key in sources if key in ("observation.state", "action", *dataset.cameras))
    return "".join(markup.muted(f"{', '.join(each.names)}: {each.remark}") for each in main)

"""The side bar: the dataset, embodiment, state and action keys and horizon, and the resulting groups."""

from collections.abc import Iterable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import panel as pn

from robolens.app.catalog import DatasetCatalog
from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.gr00t.tags import BUILT_IN, TAG_NAMES
from robolens.embodiments.inference import INFERRED
from robolens.embodiments.loading import fitting_tags
from robolens.embodiments.model import ActionGroup, Embodiment, Group

_MAX_GROUPS = 24
_FLUSH_RIGHT = "td:last-child { padding-right: 0; }"


class SideBar(View):
    """Controls for the session's parameters that every page uses."""

    def __init__(self, session: Session, catalog: DatasetCatalog) -> None:
        super().__init__(session)
        self._catalog = catalog
        self._opening = self.job("Opening")
        self._custom_embodiment: Any = None  # the last embodiment that isn't a tag, which stays in the list
        self._dataset = pn.widgets.Select(label="Dataset", **FILL)
        self._path = pn.widgets.TextInput(placeholder="Open a path or repo id…", **FILL)
        self._options = {
            "embodiment": pn.widgets.Select(label="Embodiment", **FILL),
            "state_key": pn.widgets.Select(label="State key", **FILL),
            "action_key": pn.widgets.Select(label="Action key", **FILL),
            "horizon": pn.widgets.IntInput(label="Horizon (frames)", value=None, start=1, **FILL),
        }
        self._groups = markup.html(styles={"font-size": "12px"}, stylesheets=[_FLUSH_RIGHT])
        self._layout = markup.column(
            markup.column(self._dataset, self._path, self.status(self._opening), gap=6),
            self.alert,
            *self._options.values(),
            self._groups,
            gap=12,
        )
        self.watch(self._show, "dataset", *self._options)
        self.watch_results(self._show, session.resolved_embodiment)
        self.on_input(lambda: self._open(self._dataset.value), self._dataset)
        self.on_input(lambda: self._open(self._path.value or ""), self._path)
        for name, widget in self._options.items():
            self.on_input(partial(self._set_option, name), widget)

    def _open(self, name: str) -> None:
        if name.strip():
            self._opening.start(partial(self._catalog.open, name), then=self._on_opened)

    def _on_opened(self, dataset: Any) -> None:
        self._custom_embodiment, self._path.value = None, ""
        self.session.dataset = dataset

    def _set_option(self, name: str) -> None:
        value = self._options[name].value
        setattr(self.session, name, None if value == "" else value)  # a select cannot show None as chosen

    def _show(self) -> None:
        session, resolved = self.session, self.session.resolved_embodiment.value
        name = self._catalog.name_of(session.dataset)
        named = {each: each for each in self._catalog.named}
        others = {Path(each).name: each for each in [*self._dataset.values, name] if each not in named}
        with self.setting_widgets():
            self._dataset.param.update(options=named | {f"…/{k}": v for k, v in others.items()}, value=name)
            self._options["embodiment"].param.update(
                options=self._embodiment_choices(), value=session.embodiment or ""
            )
            for key, side in (("state_key", "states"), ("action_key", "actions")):
                options = self._key_choices(getattr(session, key), getattr(resolved, side, ()))
                self._options[key].param.update(options=options, value=getattr(session, key) or "")
            placeholder = str(resolved.horizon) if resolved else ""
            self._options["horizon"].param.update(value=session.horizon, placeholder=placeholder)
        self._groups.object = _describe_groups(resolved) if resolved else ""

    def _embodiment_choices(self) -> dict[str, Any]:
        chosen = self.session.embodiment
        tags = [INFERRED, *fitting_tags(self.session.dataset), *(TAG_NAMES[tag] for tag in BUILT_IN)]
        if chosen is not None and chosen not in tags:
            self._custom_embodiment = chosen
        custom, titles = (
            self._custom_embodiment,
            {"Inferred" if tag == INFERRED else tag: tag for tag in tags},
        )
        title = f"{custom.name} (yours)" if isinstance(custom, Embodiment) else Path(str(custom)).name
        return {"Automatic": ""} | ({} if custom is None else {title: custom}) | titles

    def _key_choices(self, chosen: str | None, groups: Iterable[Group]) -> dict[str, str]:
        in_use = [] if chosen else list(dict.fromkeys(group.feature for group in groups))
        automatic = f"{', '.join(in_use)} (auto)" if in_use else "Automatic"
        keys = [key for key in self.session.dataset.numeric_keys if key not in BOOKKEEPING]
        return {automatic: ""} | {key: key for key in [*keys, *filter(None, [chosen])]}


def _describe_groups(embodiment: Embodiment) -> str:
    groups = embodiment.actions[:_MAX_GROUPS]
    rows = [(group.name, len(group.dims), _action_kind(embodiment, group)) for group in groups]
    table = markup.table(["Actions", "Dims", ""], rows)
    notes = "".join(
        f'<p class="muted" style="margin-top:8px">{escape(note)}</p>' for note in embodiment.notes
    )
    return table + notes


def _action_kind(embodiment: Embodiment, group: ActionGroup) -> str:
    if group.state:
        return "relative" if group.relative else "absolute"
    rates = (joint.control for joint in embodiment.joints if joint.group == group.name and joint.control)
    return next(rates, "unpaired")

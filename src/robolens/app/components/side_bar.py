"""The side bar: dataset, embodiment, state and action keys, horizon, and what came of them."""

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

_MOST_GROUPS = 24
_FLUSH_RIGHT = "td:last-child { padding-right: 0; }"


class SideBar(View):
    def __init__(self, session: Session, library: DatasetCatalog) -> None:
        super().__init__(session)
        self._library = library
        self._opening = self.job("Opening")
        self._own: Any = None  # the last embodiment that isn't a tag, which stays on offer
        self._dataset = pn.widgets.Select(label="Dataset", **FILL)
        self._path = pn.widgets.TextInput(placeholder="Open a folder or repo id…", **FILL)
        self._picks = {
            "embodiment": pn.widgets.Select(label="Embodiment", **FILL),
            "state_key": pn.widgets.Select(label="State key", **FILL),
            "action_key": pn.widgets.Select(label="Action key", **FILL),
            "horizon": pn.widgets.IntInput(label="Horizon (frames)", value=None, start=1, **FILL),
        }
        self._outcome = markup.html(styles={"font-size": "12px"}, stylesheets=[_FLUSH_RIGHT])
        self._layout = pn.Column(
            pn.Column(self._dataset, self._path, self.status(self._opening), styles={"gap": "6px"}, **FILL),
            self.alert,
            *self._picks.values(),
            self._outcome,
            styles={"gap": "12px"},
            **FILL,
        )
        self.watch(self._show, "dataset", *self._picks)
        self.watch_results(self._show, session.resolved_embodiment)
        self.on_input(lambda: self._open(self._dataset.value), self._dataset)
        self.on_input(lambda: self._open(self._path.value or ""), self._path)
        for name, widget in self._picks.items():
            self.on_input(partial(self._pick, name), widget)

    def __panel__(self) -> pn.Column:
        return self._layout

    def _open(self, name: str) -> None:
        if name.strip():
            self._opening.start(partial(self._library.open, name), then=self._opened)

    def _opened(self, dataset: Any) -> None:
        self._own, self._path.value = None, ""
        self.session.dataset = dataset

    def _pick(self, name: str) -> None:
        setattr(self.session, name, _picked(self._picks[name].value))

    def _show(self) -> None:
        session, resolved = self.session, self.session.resolved_embodiment.value
        name = self._library.name_of(session.dataset)
        named = {each: each for each in self._library.names}
        others = {Path(each).name: each for each in [*self._dataset.values, name] if each not in named}
        with self.setting_widgets():
            self._dataset.param.update(options=named | {f"…/{k}": v for k, v in others.items()}, value=name)
            self._picks["embodiment"].param.update(
                options=self._embodiments(), value=session.embodiment or ""
            )
            for key, side in (("state_key", "states"), ("action_key", "actions")):
                options = self._keys(getattr(session, key), getattr(resolved, side, ()))
                self._picks[key].param.update(options=options, value=getattr(session, key) or "")
            placeholder = str(resolved.horizon) if resolved else ""
            self._picks["horizon"].param.update(value=session.horizon, placeholder=placeholder)
        self._outcome.object = _described(resolved) if resolved else ""

    def _embodiments(self) -> dict[str, Any]:
        picked = self.session.embodiment
        tags = [INFERRED, *fitting_tags(self.session.dataset), *(TAG_NAMES[tag] for tag in BUILT_IN)]
        if picked is not None and picked not in tags:
            self._own = picked
        own, titles = self._own, {"Inferred" if tag == INFERRED else tag: tag for tag in tags}
        title = f"{own.name} (yours)" if isinstance(own, Embodiment) else Path(str(own)).name
        return {"Automatic": ""} | ({} if own is None else {title: own}) | titles

    def _keys(self, picked: str | None, groups: Iterable[Group]) -> dict[str, str]:
        in_force = [] if picked else list(dict.fromkeys(group.feature for group in groups))
        automatic = f"{', '.join(in_force)} (auto)" if in_force else "Automatic"
        keys = [key for key in self.session.dataset.numeric_keys if key not in BOOKKEEPING]
        return {automatic: ""} | {key: key for key in [*keys, *filter(None, [picked])]}


def _picked(value: Any) -> Any:
    return None if value == "" else value  # a select cannot show None as chosen


def _described(embodiment: Embodiment) -> str:
    groups = embodiment.actions[:_MOST_GROUPS]
    rows = [(group.name, len(group.dims), _kind(group)) for group in groups]
    table = markup.table(["Actions", "Dims", ""], rows) if rows else ""
    notes = "".join(
        f'<p class="muted" style="margin-top:8px">{escape(note)}</p>' for note in embodiment.notes
    )
    return table + notes


def _kind(group: ActionGroup) -> str:
    return "relative" if group.relative else "absolute" if group.state else "unpaired"

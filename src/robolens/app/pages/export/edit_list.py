"""The edits of the copy: those that are chosen, and the controls that add one."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.fields import Field, button
from robolens.app.options import Choice, Options
from robolens.app.pages.export.options import ExportOptions, edit_words
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.edited import FLAGS, editable_features, task_texts
from robolens.errors import RobolensError

_KINDS = {
    "Rename task": "--rename-task",
    "Rename feature": "--rename-feature",
    "Rename dimension": "--rename-dimension",
    "Drop feature": "--drop-feature",
    "Drop dimension": "--drop-dimension",
}
_MOST_NAMES = 2_000
_STYLE = ".edit { display: flex; gap: 12px; justify-content: space-between; padding: 3px 0; }"


class _NewEdit(Options):
    kind: "param.Selector[str]" = param.Selector(objects=_KINDS, label="Edit")
    old = Choice(label="Of")
    new = param.String(label="To")


class EditList(View):
    """It offers the names that `datasets` have."""

    options_class = ExportOptions
    options: ExportOptions

    datasets: Sequence[Dataset] = param.Parameter(())  # type: ignore[assignment]

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.new_edit, self._list = _NewEdit(), ClickableHTML(stylesheets=[_STYLE])
        option, share = self.new_edit.param, {"styles": {"flex": "1 1 0", "min-width": "0"}}
        self._new = Field(option.new, layout=share)
        self.add = button("Add", self._add, margin=(20, 0, 0, 0))
        controls = (
            Field(option.kind, layout={"width": 150}),
            Field(option.old, layout=share),
            self._new,
            self.add,
        )
        self._layout = markup.column(markup.row(*controls, gap=8), self.alert, self._list, gap=6)
        self.watch(self._add, "enter_pressed", of=self._new.widget)
        self.follow(self._offer_names, self._show)

    @param.depends("datasets", "new_edit.kind")
    def _offer_names(self) -> None:
        kind = self.new_edit.kind
        self._new.visible = FLAGS[kind].words == 2
        names = list(dict.fromkeys(name for each in self.datasets for name in _names_of(each, kind)))
        self.new_edit.offer(
            "old", {name or "(empty)": name for name in names[:_MOST_NAMES]} or {"Nothing": None}
        )

    def _add(self) -> None:
        edit = self.new_edit
        if self._new.visible and not self._new.widget.value.strip():
            edit.report("new", "Type the new text.")
        elif edit.old is not None:
            self.options.add_edits(
                [edit.kind, edit.old, self._new.widget.value.strip()][: 1 + FLAGS[edit.kind].words]
            )
            edit.new = ""

    def _remove(self, edit: str) -> None:
        self.options.edits = [each for each in self.options.edits if each != edit]

    @param.depends("options.edits")
    def _show(self) -> None:
        lines = [
            f'<div class="edit"><span>{_edit_html(each)}</span>'
            f"<span>{self._list.link_to('Remove', partial(self._remove, each), each)}</span></div>"
            for each in self.options.edits
        ]
        self._list.show_markup("".join(lines))
        self._list.visible = bool(lines)


def _names_of(dataset: Dataset, flag: str) -> list[str]:
    """A dimension is listed for all features that have it, and then for each of them."""
    if flag.endswith("task"):
        return task_texts(dataset)
    features = editable_features(dataset)
    if flag.endswith("feature"):
        return [each.key for each in features]
    owners: dict[str, list[str]] = {}
    for feature in (each for each in features if each.is_numeric and each.width <= _MOST_NAMES):
        for label in feature.labels:
            owners.setdefault(label, []).append(feature.key)
    return [*owners, *(f"{key}:{label}" for label, keys in owners.items() if len(keys) > 1 for key in keys)]


def _edit_html(edit: str) -> str:
    try:
        flag, *names = edit_words(edit)
    except RobolensError:
        return escape(edit)
    [kind] = (label for label, each in _KINDS.items() if each == flag)
    return f'<span class="muted">{kind}</span> ' + ' <span class="muted">to</span> '.join(map(escape, names))

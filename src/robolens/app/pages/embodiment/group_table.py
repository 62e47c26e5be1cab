"""The groups of one side of the embodiment, and the selection with which dimensions move between them."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.fields import Field, button
from robolens.app.options import Choice, Options
from robolens.app.pages.embodiment.group_row import NAME_WIDTH, ROW_STYLES, Change, GroupRow
from robolens.app.theme import css
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments import editing
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.plots.colors import joint_color

_TITLES = {"actions": "Action groups", "states": "State groups"}
_COLUMNS = "".join(f"<span>{each}</span>" for each in ("Name", "Measured against", "Learned as", "Format"))
_STICKY = {"position": "sticky", "top": "-16px", "z-index": "1", "background": "var(--rl-bg)"}


class GroupTable(Options):
    """A row for each group. A row stays with its group, so a late click cannot land on another.

    Args:
        on_edit: Gets each change of the embodiment.
    """

    add = Choice(doc="Set it to a feature to start a group of that.")
    move_to = Choice(doc="Set it to a group to move the selected dimensions there.")
    selected = param.Parameter(precedence=-1, doc="A feature and a set of its dimensions, or None.")

    def __init__(self, side: editing.Side, on_edit: Callable[[Change], object]) -> None:
        super().__init__()
        self.side, self._on_edit = side, on_edit
        self.rows: list[GroupRow] = []
        self._last_clicked = 0
        self._shown: tuple[Dataset, Embodiment] | None = None
        self._heading, self._rows = markup.html(align="center"), markup.column()
        self._ungrouped = ClickableHTML(stylesheets=[css("groups")])
        narrow: dict[str, Any] = {"show_label": False, "layout": {"width": 150}}
        self._add = Field(self.param.add, label=f"Add a feature to the {side}", **narrow)
        self._moving = markup.row(
            button("New group", partial(self._move, None), color="primary"),
            Field(self.param.move_to, **narrow),
            button("Cancel", partial(self.param.update, selected=None)),
            gap=8,
            sizing_mode=None,
            visible=False,
        )
        caption = markup.html(markup.muted("In no group"), width=NAME_WIDTH, sizing_mode=None, margin=(4, 0))
        self._rest = markup.row(caption, self._ungrouped, gap=8, styles=ROW_STYLES)
        columns = f'<div class="columns">{_COLUMNS}</div>' if side == "actions" else ""
        self.layout: pn.Column = markup.column(
            markup.row(self._heading, self._add, self._moving, gap=8, styles=_STICKY | {"padding": "4px 0"}),
            markup.html(columns, stylesheets=[css("groups")], margin=(2, 0)),
            self._rows,
            self._rest,
            visible=False,
        )
        self.param.watch(lambda event: self._show_selection(), "selected")
        self.param.watch(self._on_picked, ["add", "move_to"], precedence=1)

    def show(self, dataset: Dataset, embodiment: Embodiment | None) -> None:
        """Show this side of `embodiment`. A selection outlives a renaming, but not other groups."""
        groups: tuple[Group, ...] = getattr(embodiment, self.side, ())
        self._shown = None if embodiment is None else (dataset, embodiment)
        self.layout.visible = embodiment is not None
        is_same = [row.group.dimensions for row in self.rows] == [group.dimensions for group in groups]
        by_name = {row.group.name: row for row in self.rows}
        if not is_same:
            self.rows = [
                by_name.get(each.name) or GroupRow(self.side, each, self._on_edit) for each in groups
            ]
        for position, (row, group) in enumerate(zip(self.rows, groups, strict=True)):
            assert embodiment
            row.show(embodiment, group, position)
        used = {group.feature for group in groups}
        others = {key: key for key in dataset.numeric_keys if key not in used and key not in BOOKKEEPING}
        self.offer("add", {"Add a feature…": None} | others)
        if not is_same:
            self._rows.objects, self.selected = [row.layout for row in self.rows], None
        self._show_selection()

    def _show_selection(self) -> None:
        if self._shown is None:
            return
        groups, (feature, dims) = [row.group for row in self.rows], self.selected or (None, ())
        hint = "Click dimensions to move them" if groups else "There are none. Add a feature to start one"
        self._heading.object = markup.heading(_TITLES[self.side], f"{len(dims)} selected" if dims else hint)
        self._moving.visible, self._add.visible = bool(dims), not dims and len(self.param.add.objects) > 1
        self.offer("move_to", {"Move to…": None} | {g.name: g.name for g in groups if g.feature == feature})
        for row in self.rows:
            row.dimensions.show_markup(self._chips(row.dimensions, row.group))
        self._ungrouped.show_markup(
            "".join(self._chips(self._ungrouped, each) for each in self._ungrouped_parts())
        )
        self._rest.visible = bool(self._ungrouped.content)

    def _ungrouped_parts(self) -> Iterator[Group]:
        assert self._shown
        taken = {each for row in self.rows for each in row.group.dimensions}
        for key in dict.fromkeys(key for key, _ in sorted(taken)):
            if dims := [dim for dim in range(self._shown[0].features[key].width) if (key, dim) not in taken]:
                yield Group("", key, tuple(dims))

    def _chips(self, links: ClickableHTML, group: Group) -> str:
        assert self._shown
        (dataset, embodiment), (feature, dims) = self._shown, self.selected or (None, ())
        states = (
            embodiment.state(group.state).dimensions if isinstance(group, ActionGroup) and group.state else []
        )
        chips = []
        for at, (key, dim) in enumerate(group.dimensions):
            label = dataset.features[key].labels[dim]
            paired = dataset.features[states[at][0]].labels[states[at][1]] if states else label
            click = partial(self._select, key, dim)
            attributes = [
                links.link_attribute(partial(click, extend=False), (key, dim), partial(click, extend=True)),
                f'title="{escape(key)}[{dim}]" aria-pressed="{str(key == feature and dim in dims).lower()}"',
                f'style="--joint: {joint_color(at)}"' if group.name else "",
            ]
            arrow = f'<span class="muted"> → {escape(paired)}</span>' if paired != label else ""
            chips.append(f'<button class="dimension" {" ".join(attributes)}>{escape(label)}{arrow}</button>')
        return f'<div class="dimensions {self.side}">{"".join(chips)}</div>'

    def _select(self, feature: str, dim: int, *, extend: bool) -> None:
        """Select or unselect a dimension. With `extend`, select all from the last one clicked."""
        dims = self.selected[1] if self.selected and self.selected[0] == feature else frozenset()
        low, high = sorted((dim, self._last_clicked if dims else dim))
        dims, self._last_clicked = dims.union(range(low, high + 1)) if extend else dims ^ {dim}, dim
        self.selected = (feature, dims) if dims else None

    def _move(self, into: str | None) -> None:
        if self.selected:
            (feature, dims), self.selected = self.selected, None
            self._on_edit(
                partial(editing.move_dimensions, side=self.side, feature=feature, dims=dims, into=into)
            )

    def _on_picked(self, *events: Any) -> None:
        feature, group = self.add, self.move_to
        self.param.update(add=None, move_to=None)
        if group is not None:
            self._move(group)
        elif feature is not None and self._shown:
            dims = range(self._shown[0].features[feature].width)
            self._on_edit(partial(editing.move_dimensions, side=self.side, feature=feature, dims=dims))

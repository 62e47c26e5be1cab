"""One group of the embodiment: the controls that edit it, and its dimensions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.fields import Field, button, buttons_field
from robolens.app.options import Choice, Options
from robolens.app.theme import css
from robolens.embodiments import editing
from robolens.embodiments.model import POSE_WIDTHS, ActionGroup, Embodiment, Group, Pose

Change = Callable[[Embodiment], Embodiment]

_POSE_TITLES: dict[Pose, str] = {
    "xyz_rot6d": "xyz + rot6d",
    "xyz_rotvec": "xyz + rotation vector",
    "matrix": "4 × 4 matrix",
    "xyz_quat_xyzw": "xyz + quaternion xyzw",
    "xyz_quat_wxyz": "xyz + quaternion wxyz",
    "xyz_euler": "xyz + Euler, radians",
    "xyz_euler_degrees": "xyz + Euler, degrees",
}
ROW_STYLES = {"padding": "8px 0", "border-top": "1px solid var(--rl-border)"}
NAME_WIDTH = 150


class GroupRow(Options):
    """A parameter that is set to another value than the group's own is passed to `on_edit`, as a change.

    Attributes:
        dimensions: For the caller to fill, since a selection of dimensions spans groups.
    """

    title = param.String()
    state = Choice()
    relative: "param.Selector[bool]" = param.Selector(objects={"Absolute": False, "Relative": True})
    pose = Choice()

    def __init__(self, side: editing.Side, group: Group, on_edit: Callable[[Change], object]) -> None:
        super().__init__(**_values(group))
        self.side, self.group, self._on_edit = side, group, on_edit
        look: dict[str, Any] = {"stylesheets": [css("groups")]}
        hidden, shrinking = {"show_label": False}, {"styles": {"flex": "1 1 0", "min-width": "0"}}
        self.dimensions = ClickableHTML(**look)
        self.remove = button("", self._remove, **look)
        self.remove.css_classes = [*self.remove.css_classes, "remove"]
        name = Field(
            self.param.title, layout={"width": NAME_WIDTH}, css_classes=["group-name"], **hidden, **look
        )
        self._fields = {"title": name}
        if side == "states":
            self.layout: pn.layout.ListLike = markup.row(
                name, self.dimensions, self.remove, gap=8, styles=ROW_STYLES
            )
        else:
            self._fields["state"] = Field(self.param.state, layout=shrinking, **hidden)
            self._fields["relative"] = buttons_field(
                self.param.relative, fill=True, layout={"width": 144}, **hidden
            )
            self._fields["pose"] = Field(self.param.pose, layout=shrinking, **hidden)
            controls = markup.row(*self._fields.values(), self.remove, gap=8)
            self.layout = markup.column(controls, self.dimensions, gap=4, styles=ROW_STYLES)
        self.param.watch(self._on_field_set, self.names(), precedence=1)

    def show(self, embodiment: Embodiment, group: Group, position: int) -> None:
        """Show `group`, which is this row's after an edit."""
        self.group, kind = group, self.side.removesuffix("s")
        self.restore(_values(group))
        self.remove.label = f"Remove {kind} group {group.name}"
        self._fields["title"].widget.label = f"Name of {kind} group {position + 1}"
        if not isinstance(group, ActionGroup):
            return
        width, rate = len(group.dims), None if group.state else embodiment.describe_control(group)
        unpaired = rate[0].upper() + rate[1:] if rate else "Not paired"
        states = {each.name: each.name for each in embodiment.states if len(each.dims) == width}
        poses = {title: pose for pose, title in _POSE_TITLES.items() if POSE_WIDTHS[pose] == width}
        self.offer("state", {unpaired: None} | states, group.state, strict=False)
        self.offer("pose", {"Joints": None} | poses, group.pose, strict=False)
        self._fields["state"].widget.label = f"State of {group.name}"
        self._fields["pose"].widget.label = f"Format of {group.name}"
        self._fields["relative"].widget.disabled = not group.state

    def _remove(self) -> None:
        self._on_edit(partial(editing.remove_group, side=self.side, name=self.group.name))

    def _on_field_set(self, *events: Any) -> None:
        own, name = _values(self.group), self.group.name
        changes = {key: getattr(self, key) for key in own if getattr(self, key) != own[key]}
        if "title" in changes:
            self._on_edit(partial(editing.rename_group, side=self.side, name=name, new=self.title))
        elif changes:
            self._on_edit(partial(editing.configure_action, name=name, **changes))


def _values(group: Group) -> dict[str, Any]:
    names = ("state", "relative", "pose") if isinstance(group, ActionGroup) else ()
    return {"title": group.name} | {name: getattr(group, name) for name in names}

"""The table in which the user edits the groups. It is one component, however many rows it has."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from robolens.app.theme import css
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments import editing
from robolens.embodiments.model import POSE_WIDTHS, ActionGroup, Embodiment, Group, Pose
from robolens.errors import RobolensError
from robolens.plots.colors import joint_color

_POSE_TITLES: dict[Pose, str] = {
    "xyz_rot6d": "xyz + rot6d",
    "xyz_rotvec": "xyz + rotation vector",
    "matrix": "4 × 4 matrix",
    "xyz_quat_xyzw": "xyz + quaternion xyzw",
    "xyz_quat_wxyz": "xyz + quaternion wxyz",
    "xyz_euler": "xyz + Euler, radians",
    "xyz_euler_degrees": "xyz + Euler, degrees",
}
EditRequest = dict[str, Any]


def _read_source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


class GroupTable(JSComponent):
    """Shows `content`, from `describe_embodiment`, and passes the user's edits to `on_request`.

    Panel's button groups cannot select a run of dimensions with Shift, nor colour each one.
    """

    content = param.Dict(default={})
    revision = param.Integer(doc="Rises with each reply, so that the browser reverts a refused edit.")

    _esm = _read_source("group_table.js")
    _stylesheets: ClassVar[list[str]] = [css("text"), _read_source("group_table.css")]

    def __init__(self, on_request: Callable[[EditRequest], object], **params: Any) -> None:
        super().__init__(**params)
        self._on_request = on_request

    def _handle_msg(self, data: Any) -> None:
        if isinstance(data, dict):
            self._on_request(data)


def describe_embodiment(dataset: Dataset, embodiment: Embodiment) -> dict[str, Any]:
    """What `group_table.js` shows of `embodiment`."""

    def dimensions(group: Group) -> list[dict[str, Any]]:
        labels = dataset.features[group.feature].labels
        return [
            {"dim": dim, "label": labels[dim], "color": joint_color(at)} for at, dim in enumerate(group.dims)
        ]

    def row(group: Group) -> dict[str, Any]:
        shown = {"name": group.name, "feature": group.feature, "dims": dimensions(group)}
        if not isinstance(group, ActionGroup):
            return shown
        paired = [each["label"] for each in dimensions(embodiment.state(group.state))] if group.state else []
        return shown | {
            "state": group.state,
            "rate": None if group.state else embodiment.describe_control(group),
            "relative": group.relative,
            "pose": group.pose,
            "paired": paired,
        }

    def side(groups: tuple[Group, ...]) -> dict[str, Any]:
        used = dict.fromkeys(group.feature for group in groups)
        taken = {(group.feature, dim) for group in groups for dim in group.dims}
        free = {key: [d for d in range(dataset.features[key].width) if (key, d) not in taken] for key in used}
        return {
            "groups": [row(group) for group in groups],
            "ungrouped": [row(Group("", key, tuple(dims))) for key, dims in free.items() if dims],
            "others": [key for key in dataset.numeric_keys if key not in used and key not in BOOKKEEPING],
        }

    poses = [
        {"value": pose, "title": title, "width": POSE_WIDTHS[pose]} for pose, title in _POSE_TITLES.items()
    ]
    return {"actions": side(embodiment.actions), "states": side(embodiment.states), "poses": poses}


def apply_edit(dataset: Dataset, embodiment: Embodiment, request: EditRequest) -> Embodiment:
    """`embodiment` after an edit from the browser, which names a group by its position.

    It also says how many groups it showed, since an edit that was on its way may have moved them.
    """
    side: editing.Side = "states" if request.get("side") == "states" else "actions"
    groups, at, value = getattr(embodiment, side), request.get("at"), request.get("value")
    name = groups[at].name if isinstance(at, int) and 0 <= at < len(groups) else None
    if request.get("groups", len(groups)) != len(groups):
        raise RobolensError("That was not done, because the groups had just changed. Try again.")
    match request.get("do"), name:
        case "rename", str(name):
            return editing.rename_group(embodiment, side, name, str(value))
        case "remove", str(name):
            return editing.remove_group(embodiment, side, name)
        case "state" | "pose" as field, str(name):
            return editing.configure_action(embodiment, name, **{field: str(value) if value else None})
        case "relative", str(name):
            return editing.configure_action(embodiment, name, relative=value == "relative")
        case "regroup", _:
            return editing.move_dimensions(
                embodiment, side, request["feature"], set(map(int, request["dims"])), name
            )
        case "add", _:
            feature = dataset.numeric_feature(str(value))
            return editing.move_dimensions(embodiment, side, feature.key, range(feature.width))
    return embodiment

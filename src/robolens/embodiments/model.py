"""Groups of columns, and how actions relate to states."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from robolens.datasets.dataset import Dataset
from robolens.display import counted, html_table, id_ranges
from robolens.embodiments.gr00t.config import Config
from robolens.errors import unknown

if TYPE_CHECKING:
    import pandas as pd

Pose = Literal[
    "xyz_rot6d", "xyz_rotvec", "matrix", "xyz_quat_xyzw", "xyz_quat_wxyz", "xyz_euler", "xyz_euler_degrees"
]
Encoding = Literal["mean_std", "sin_cos"]
Control = Literal["position", "velocity", "delta"]
Dimension = tuple[str, int]
"""A feature's key, and a flat position in it."""

POSE_WIDTHS: dict[Pose, int] = {
    "xyz_rot6d": 9,
    "xyz_rotvec": 6,
    "matrix": 16,
    "xyz_quat_xyzw": 7,
    "xyz_quat_wxyz": 7,
    "xyz_euler": 6,
    "xyz_euler_degrees": 6,
}
_COLUMNS = ["action group", "feature", "dimensions", "state group", "learned as", "pose"]


@dataclass(frozen=True)
class Group:
    """Named dimensions of one feature, by their flat positions.

    Attributes:
        encoding: How GR00T feeds it to the network, where that isn't by its range.
    """

    name: str
    feature: str
    dims: tuple[int, ...]
    encoding: Encoding | None = field(default=None, kw_only=True)

    @property
    def dimensions(self) -> list[Dimension]:
        """Its `dims`, each with the feature's key."""
        return [(self.feature, dim) for dim in self.dims]

    @property
    def span(self) -> tuple[int, int] | None:
        """Its start and its end (not included), where it is one slice."""
        start, end = self.dims[0], self.dims[-1] + 1
        return (start, end) if self.dims == tuple(range(start, end)) else None


@dataclass(frozen=True)
class ActionGroup(Group):
    """A group of commands.

    Attributes:
        state: The state group that it is measured against, dimension for dimension, if any.
        relative: Whether the policy learns it as seen from that state.
        pose: Its notation where it is a pose; None for joints.
    """

    state: str | None = None
    relative: bool = False
    pose: Pose | None = None

    @property
    def comparable_positions(self) -> range:
        """The positions where action minus state has a meaning. Angles wrap and quaternions change sign."""
        if self.pose in (None, "xyz_rot6d"):
            return range(len(self.dims))
        return range(12 if self.pose == "matrix" else 3)


@dataclass(frozen=True)
class Joint:
    """One degree of freedom, with the dimension that measures it, the one that commands it, or both.

    Attributes:
        group: The name of its action group; without an action, of its state group.
        position: Its index in that group.
        control: What the action is: the state's target `position`, its `velocity`, or its `delta` over one
            frame. None unless it has both a state and an action.
        is_comparable: Whether action minus state has a meaning. That needs position control, and is never
            so for the angles or the quaternion of a pose.
    """

    group: str
    position: int
    state: Dimension | None = None
    action: Dimension | None = None
    control: Control | None = None
    is_comparable: bool = False

    @property
    def dimensions(self) -> list[Dimension]:
        """Its state, then its action, leaving out the one that it lacks."""
        return [dimension for dimension in (self.state, self.action) if dimension]

    def label(self, dataset: Dataset) -> str:
        """The name of its action dimension, or of its state dimension if only that one has a name."""
        choices = [(dataset.features[key], dim) for key, dim in reversed(self.dimensions)]
        feature, dim = next((choice for choice in choices if choice[0].names), choices[0])
        return feature.labels[dim]


@dataclass(frozen=True)
class Embodiment:
    """Groups of columns, how actions relate to states, and the steps that a policy predicts.

    Attributes:
        action_steps: The frames of one action window, counted from the present one.
        state_steps: Likewise for the state. The last is the one that actions are seen from.
        notes: How it was arrived at, in sentences for the user.
        inferred: Whether nobody has said which groups are relative.
        config: The GR00T config that it stands for, until it is edited.
        base_config: The GR00T config that it came from. Edits keep it, for what it says besides the groups.
    """

    name: str
    states: tuple[Group, ...]
    actions: tuple[ActionGroup, ...]
    action_steps: tuple[int, ...] = tuple(range(16))
    state_steps: tuple[int, ...] = (0,)
    notes: tuple[str, ...] = ()
    inferred: bool = False
    config: Config | None = field(default=None, repr=False)
    base_config: Config | None = field(default=None, repr=False)

    @property
    def horizon(self) -> int:
        """The number of steps in an action window."""
        return len(self.action_steps)

    @cached_property
    def joints(self) -> tuple[Joint, ...]:
        """A joint for each dimension of each action group, then for each state dimension with no action."""
        joints = []
        for group in self.actions:
            states = self.state(group.state).dimensions if group.state else []
            for position, action in enumerate(group.dimensions):
                if position < len(states):
                    comparable = position in group.comparable_positions
                    joints.append(
                        Joint(group.name, position, states[position], action, "position", comparable)
                    )
                else:
                    joints.append(Joint(group.name, position, action=action))
        commanded = {joint.state for joint in joints}
        return tuple(joints) + tuple(
            Joint(group.name, position, state)
            for group in self.states
            for position, state in enumerate(group.dimensions)
            if state not in commanded
        )

    @property
    def comparable_pairs(self) -> list[tuple[Dimension, Dimension]]:
        """The (state, action) of each comparable joint. An action that is in two groups comes once."""
        states: dict[Dimension, Dimension] = {}
        for joint in self.joints:
            if joint.is_comparable and joint.state and joint.action:
                states.setdefault(joint.action, joint.state)
        return [(state, action) for action, state in states.items()]

    def state(self, name: str | None) -> Group:
        """The state group `name`, or an error that lists them."""
        for group in self.states:
            if group.name == name:
                return group
        raise unknown("state group", name, [group.name for group in self.states], self.name)

    def action(self, name: str) -> ActionGroup:
        """The action group `name`, or an error that lists them."""
        for group in self.actions:
            if group.name == name:
                return group
        raise unknown("action group", name, [group.name for group in self.actions], self.name)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each action group."""
        import pandas as pd

        return pd.DataFrame(self._rows(), columns=_COLUMNS).set_index(_COLUMNS[0])

    def _rows(self) -> list[list[str | None]]:
        return [
            [g.name, g.feature, id_ranges(g.dims), g.state, "relative" if g.relative else "absolute", g.pose]
            for g in self.actions
        ]

    def _repr_html_(self) -> str:
        caption = f"Embodiment {self.name}, over {counted(self.horizon, 'step')}"
        notes = html_table("", ["notes"], ([note] for note in self.notes)) if self.notes else ""
        return html_table(caption, _COLUMNS, self._rows()) + notes

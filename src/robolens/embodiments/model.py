"""`Embodiment`: named groups of dimensions, and which state each action commands."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from robolens.datasets.dataset import Dataset
from robolens.display import html_table, id_ranges, pluralize
from robolens.embodiments.gr00t.config import Config
from robolens.errors import unknown

if TYPE_CHECKING:
    import pandas as pd

Pose = Literal[
    "xyz_rot6d", "xyz_rotvec", "matrix", "xyz_quat_xyzw", "xyz_quat_wxyz", "xyz_euler", "xyz_euler_degrees"
]
Encoding = Literal["mean_std", "sin_cos"]
Rate = Literal["velocity", "delta"]
Control = Literal["position", Rate]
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
_COLUMNS = ["action group", "feature", "dimensions", "state group", "learned as", "pose", "control"]


@dataclass(frozen=True)
class Group:
    """Named dimensions of one feature, by their flat positions.

    Attributes:
        encoding: How GR00T normalises it, if not by its minimum and maximum.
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
        """Its start and its end (excluded); None unless its dimensions are consecutive."""
        start, end = self.dims[0], self.dims[-1] + 1
        return (start, end) if self.dims == tuple(range(start, end)) else None


@dataclass(frozen=True)
class ActionGroup(Group):
    """A group of action dimensions.

    Attributes:
        state: The name of the state group whose target position it is, dimension by dimension, if any.
        relative: Whether the policy learns it relative to that state.
        pose: Its format if it is a pose; None for joints.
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
class RateControl:
    """Action dimensions that command the velocity or the delta of state dimensions, one for one.

    It refers to features and not to groups, so it stays valid when groups are edited.
    """

    control: Rate
    action_feature: str
    action_dims: tuple[int, ...]
    state_feature: str
    state_dims: tuple[int, ...]

    @property
    def pairs(self) -> list[tuple[Dimension, Dimension]]:
        """Each (state, action)."""
        dims = zip(self.state_dims, self.action_dims, strict=True)
        return [((self.state_feature, state), (self.action_feature, action)) for state, action in dims]


@dataclass(frozen=True)
class Joint:
    """One degree of freedom, with the dimension that measures it, the one that commands it, or both.

    Attributes:
        group: The name of its action group; without an action, of its state group.
        position: Its index in that group.
        control: What the action is: the state's target `position`, its `velocity`, or a `delta` to add
            to it, possibly scaled. None unless it has both a state and an action.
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
    """Named groups of dimensions, how actions relate to states, and the steps that a policy predicts.

    Attributes:
        action_steps: The frames of one action window, counted from the current frame.
        state_steps: The same for the state. Relative actions are relative to the state at the last one.
        notes: Sentences that tell the user how it was inferred or loaded.
        inferred: Whether robolens chose which groups are relative, and not the user or a config.
        config: The GR00T config that describes it. None once its groups are edited.
        base_config: The GR00T config that it came from. Edits keep it, for its cameras and language.
        rate_controls: The velocities and deltas. They count for action groups that have no state group.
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
    rate_controls: tuple[RateControl, ...] = ()

    @property
    def horizon(self) -> int:
        """The number of steps in an action window."""
        return len(self.action_steps)

    @cached_property
    def joints(self) -> tuple[Joint, ...]:
        """A joint for each dimension of each action group, then for each state dimension with no action."""
        measured = {state for group in self.states for state in group.dimensions}
        rates = {
            action: (state, each.control)
            for each in self.rate_controls
            for state, action in each.pairs
            if state in measured
        }
        joints = []
        for group in self.actions:
            states = self.state(group.state).dimensions if group.state else []
            for position, action in enumerate(group.dimensions):
                if position < len(states):
                    state, comparable = states[position], position in group.comparable_positions
                    joints.append(Joint(group.name, position, state, action, "position", comparable))
                else:
                    moved, control = rates.get(action, (None, None))
                    joints.append(Joint(group.name, position, moved, action, control))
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

    def describe_control(self, group: ActionGroup) -> str | None:
        """As in "position" or "delta of arm (6 of 7)"; None if it commands no known state."""
        if group.state:
            return "position"
        owners = {state: each.name for each in self.states for state in each.dimensions}
        counts = Counter(
            f"{joint.control} of {owners[joint.state]}"
            for joint in self.joints
            if joint.group == group.name and joint.action and joint.state
        )
        width = len(group.dims)
        return ", ".join(text + f" ({n} of {width})" * (n < width) for text, n in counts.items()) or None

    def action_table(self) -> tuple[list[str], list[list[str | None]]]:
        """A header, and a row for each action group."""
        return _COLUMNS, list(self._rows())

    def _rows(self) -> Iterator[list[str | None]]:
        for g in self.actions:
            learned = "relative" if g.relative else "absolute"
            yield [g.name, g.feature, id_ranges(g.dims), g.state, learned, g.pose, self.describe_control(g)]

    def _repr_html_(self) -> str:
        caption = f"Embodiment {self.name}, over {pluralize(self.horizon, 'step')}"
        notes = html_table("", ["notes"], ([note] for note in self.notes)) if self.notes else ""
        return html_table(caption, _COLUMNS, self._rows()) + notes

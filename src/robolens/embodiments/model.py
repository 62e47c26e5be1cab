"""Which columns mean what."""

from dataclasses import dataclass
from typing import Literal

Pose = Literal["xyz_rot6d", "xyz_rotvec", "matrix", "xyz_quat_xyzw", "xyz_quat_wxyz", "xyz_euler"]


@dataclass(frozen=True)
class Group:
    """Named dimensions of one feature, by their flat positions."""

    name: str
    feature: str
    dims: tuple[int, ...]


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


@dataclass(frozen=True)
class Pair:
    """One commanded dimension, and the measured one that follows it."""

    group: str
    label: str
    state_feature: str
    state_dim: int
    action_feature: str
    action_dim: int


@dataclass(frozen=True)
class Embodiment:
    """Groups of columns, how actions relate to states, and the steps that a policy predicts.

    Attributes:
        action_steps: The frames of one action window, counted from the present one.
        state_steps: Likewise for the state. The last is the one that actions are seen from.
        notes: How it was arrived at, in sentences for the user.
    """

    name: str
    states: tuple[Group, ...]
    actions: tuple[ActionGroup, ...]
    action_steps: tuple[int, ...] = tuple(range(16))
    state_steps: tuple[int, ...] = (0,)
    notes: tuple[str, ...] = ()

    @property
    def horizon(self) -> int:
        """The number of steps in an action window."""
        return len(self.action_steps)

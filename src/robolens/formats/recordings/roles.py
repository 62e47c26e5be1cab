"""Chooses which of a recording's arrays make the state and the action, by their names and widths."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from robolens.datasets import feature_names as names
from robolens.errors import RobolensError, unknown
from robolens.formats.recordings.arrays import StoredArray

Roles = dict[str, tuple[str, ...]]
"""For each of the `ROLES`, the names of its arrays. Those of the state, and of the action, are joined."""

SWAP = ":swap"
"""After a camera's name in `use`, it swaps red and blue."""

_SUFFIX = re.compile(rf"(.*?)({SWAP}|\[([0-9]{{0,9}}):([0-9]{{0,9}})\])?", re.DOTALL)
_WHOLE_STATES = ("state", "qpos", "proprio", "agent_pos", "robot_state", "robot_obs", "states")
_WHOLE_ACTIONS = ("action", "actions", "qaction")
_ACTION_GROUPS = (*_WHOLE_ACTIONS, "action_dict", "joint_action")
# For each piece of a state, the patterns for its name from the best to the worst. A robot has one of each.
_HAND = r"(ee|eef|tcp|tool|end_effector|cartesian|hand)"
_POSE = [rf"{_HAND}_(states?|pose)", r"cartesian_position|base_pose_tool_reached"]
_POSITION = [rf"{_HAND}_(pos|position|translation)|effector_translation"]
_ROTATION = [rf"{_HAND}_(quat|ori|rot|rot_axis_angle|axis_angle|orientation|rotation|euler)"]
_JOINTS = [r"(arm_)?joints?(_(q?pos|positions?|states?|angles?))?|qpos"]
_GRIPPER = [r"gripper(_(q?pos|positions?|states?|width|closed|open|opening))?"]
_ARM = re.compile(r"((robot|arm)_\d+_|robot_|(left|right)_(arm_)?)?")
_TURNS = {"rotation", "rot", "ori", "orientation", "euler", "quat", "rpy", "angle"}
_NO_PIECE = {
    *("terminate", "terminal", "done", "timestamp", "time", "language", "embedding", "instruction"),
    *("camera", "cam", "intrinsic", "intrinsics", "extrinsic", "extrinsics"),
}
_MOST_DIMENSIONS = 128
_WHOLE_ARM = 6  # an array this wide moves an arm by itself


class Choice(NamedTuple):
    """The arrays for one role. `is_guess` where their names leave another choice as likely."""

    names: tuple[str, ...]
    is_guess: bool = False


def choose_roles(arrays: Mapping[str, StoredArray]) -> tuple[Roles, list[str]]:
    """The roles, and those that are guesses. An array that is joined stays among the `others` too."""
    numeric = {name: array for name, array in arrays.items() if not array.is_camera}
    action = _choose_action(numeric)
    observed = [name for name, array in numeric.items() if array.key.startswith("observation.")]
    candidates = {name: numeric[name] for name in observed or numeric if name not in action.names}
    state = _choose_state(candidates, sum(_width(numeric[name]) for name in action.names))
    if state.is_guess and not action.names:  # a guess would be both what a policy sees and what it learns
        state = Choice(())
    cameras = tuple(name for name in arrays if name not in numeric)
    guesses = [role for role, each in (("state", state), ("action", action)) if each.is_guess and each.names]
    return {
        "state": state.names,
        "action": action.names,
        "cameras": cameras,
        "others": tuple(numeric),
    }, guesses


def with_use(
    roles: Roles, use: Mapping[str, Sequence[str]], arrays: Mapping[str, StoredArray], where: str
) -> Roles:
    """`roles`, with those that the user has named. A name may lack its first slash or its groups."""
    roles = dict(roles)
    for role, given in use.items():
        known = [name for name, array in arrays.items() if array.is_camera == (role == "cameras")]
        kind = "camera" if role == "cameras" else "array of numbers"
        roles[role] = tuple(_find(name, known, kind, where) for name in given)
        if role == "others" and (sliced := [name for name in roles[role] if name not in arrays]):
            raise RobolensError(f"Only the state and the action take a slice such as {sliced[0]}.")
    if not roles["state"] and "state" in use:
        raise RobolensError(f"--use state= names nothing. Choose from: {', '.join(arrays)}.")
    return roles


def bare_name(given: str) -> str:
    """The array's name in an entry of `Roles`, which may end in `SWAP` or in a slice such as `[0:2]`."""
    return _parse(given)[1]


def dimensions_of(given: str, array: StoredArray) -> range:
    """The flat dimensions of `array` that an entry of `Roles` takes."""
    first, stop = (int(each) if each else None for each in _parse(given).group(3, 4))
    if (stop or 0) > _width(array) or not (dims := range(_width(array))[first:stop]):
        raise RobolensError(f"{given} is not within the {_width(array)} dimensions of {bare_name(given)}.")
    return dims


def _parse(given: str) -> re.Match[str]:
    found = _SUFFIX.fullmatch(given)
    assert found
    return found


def _find(given: str, known: Sequence[str], kind: str, where: str) -> str:
    name = bare_name(given) if given.endswith(SWAP) == (kind == "camera") else given
    bare = name.strip("/")
    exact = [each for each in known if each.strip("/") == bare]
    found = exact or [each for each in known if each.endswith(f"/{bare}")]
    if len(found) != 1:
        raise unknown(kind, name, known, where)
    return found[0] + given[len(name) :]


def _choose_action(arrays: Mapping[str, StoredArray]) -> Choice:
    """The one array of actions, or else a group's arrays: each arm's translation, rotation and gripper."""
    wholes = (*_WHOLE_ACTIONS, *(f"{group}/vector" for group in _ACTION_GROUPS))
    if whole := [name for name in wholes if name in arrays]:
        return Choice((whole[0],))
    groups = ([name for name in arrays if name.startswith(f"{group}/")] for group in _ACTION_GROUPS)
    members = (name for name in next(filter(None, groups), []) if "state/" not in name)
    pieces = [name for name in members if _is_piece(name, arrays[name])]

    def place(name: str) -> tuple[bool, str, int]:
        words = set(names.words(name))
        return "base" in words, _arm(name), 2 if names.is_gripper(name) else int(not words.isdisjoint(_TURNS))

    whole_arms = [
        name for name in pieces if _width(arrays[name]) >= _WHOLE_ARM and not names.is_gripper(name)
    ]
    if len(set(map(_arm, whole_arms))) == len(whole_arms):
        return Choice(tuple(sorted(pieces, key=place)))
    # These are versions of one action, such as positions and velocities. Each arm gets one, and a gripper.
    pieces.sort(key=lambda name: names.is_rate(names.words(name)))
    firsts: dict[tuple[str, bool], str] = {}
    for name in (
        name
        for name in pieces
        if name in whole_arms or (names.is_gripper(name) and _width(arrays[name]) < _WHOLE_ARM)
    ):
        firsts.setdefault((_arm(name), name in whole_arms), name)
    return Choice(tuple(sorted(firsts.values(), key=place)), is_guess=True)


def _choose_state(arrays: Mapping[str, StoredArray], action_width: int) -> Choice:
    """The array or group that is called the state; else the joints or the hand's pose, with the gripper."""
    leaves = {name: _leaf(name) for name in arrays}
    for leaf in _WHOLE_STATES:
        if whole := [name for name in arrays if leaves[name] == leaf]:
            return Choice((min(whole, key=lambda name: name.count("/")),))
    if members := [name for name in arrays if name.split("/")[-2:-1] == ["qpos"]]:
        return Choice(tuple(members))

    def piece(arm: str, patterns: Sequence[str]) -> list[str]:
        found = (name for each in patterns for name in arrays if re.fullmatch(f"{arm}({each})", leaves[name]))
        return list(found)[:1]

    poses, joints, grippers = (list[list[str]]() for _ in range(3))
    for arm in sorted(set(map(_arm, arrays))):
        poses.append(piece(arm, _POSE) or piece(arm, _POSITION) + piece(arm, _ROTATION))
        joints.append(piece(arm, _JOINTS))
        grippers.append(piece(arm, _GRIPPER))

    def joined(*sides: Sequence[Sequence[str]]) -> tuple[str, ...]:
        return tuple(name for of_arm in zip(*sides, strict=True) for pieces in of_arm for name in pieces)

    def fitting(side: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
        choices = (joined(side, grippers), joined(side)) if any(side) else ()
        return [each for each in choices if sum(_width(arrays[name]) for name in each) == action_width]

    # Seven for each arm is also a hand's motion with a gripper, which is what most such actions are.
    moves_hands = any(poses) and action_width == 7 * sum(map(bool, poses))
    if fitting(joints) and not moves_hands:
        is_pose = fitting(poses) and action_width <= _WHOLE_ARM
        return Choice(fitting(poses if is_pose else joints)[0], is_guess=bool(fitting(poses)))
    if any(poses) or any(joints):
        return Choice(joined(poses if any(poses) else joints, grippers))
    pieces = [name for name in arrays if _is_piece(name, arrays[name]) and _width(arrays[name]) > 1]
    return Choice(tuple(name for name in pieces if not names.is_rate(names.words(name))), is_guess=True)


def _leaf(name: str) -> str:
    """The words of an array's own name, after those of its group if that is an arm: `left_qpos`."""
    group, own = ("_".join(names.words(each)) for each in f"/{name}".split("/")[-2:])
    return f"{group}_{own}" if _ARM.fullmatch(f"{group}_") else own


def _arm(name: str) -> str:
    """The start of an array's `_leaf` that tells one arm from another; empty if there is none."""
    found = _ARM.match(f"{_leaf(name)}_")
    return found[0] if found else ""


def _is_piece(name: str, array: StoredArray) -> bool:
    return _width(array) <= _MOST_DIMENSIONS and _NO_PIECE.isdisjoint(names.words(name))


def _width(array: StoredArray) -> int:
    return math.prod(array.shape)

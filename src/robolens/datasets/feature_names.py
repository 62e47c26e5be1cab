"""Reads the quantity, the side and the body part from the name of a feature or a dimension."""

import re
from collections.abc import Container, Sequence
from typing import Literal

from robolens.datasets.features import Feature

Quantity = Literal["position", "velocity", "acceleration", "effort", "delta"]
Words = tuple[str, ...]


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_QUANTITIES: dict[Quantity, frozenset[str]] = {
    "delta": _word_set("delta deltas diff increment dx dy dz droll dpitch dyaw drx dry drz"),
    "velocity": _word_set("vel vels velocity velocities qvel speed speeds twist dq qd vx vy vz vyaw omega"),
    "acceleration": _word_set("acc accel acceleration accelerations qacc"),
    "effort": _word_set("effort efforts eff torque torques tau force forces wrench load fx fy fz"),
    "position": _word_set("pos position positions qpos"),
}
# Words that say whose value it is, or in what unit, but not which joint.
_ROLES = _word_set(
    "observation observations obs state states action actions target goal cmd command commanded desired "
    "leader follower follow master slave puppet main present current measured actual abs absolute "
    "rad deg value k"
)
_SIDES = {"left": "left", "right": "right", "l": "left", "r": "right"} | {
    corner: corner for corner in ("fl", "fr", "rl", "rr")
}
# If a name mentions several parts, the first one here counts.
_PARTS = {
    "gripper": _word_set("gripper grippers grip jaw claw"),
    "hand": _word_set("hand hands finger fingers thumb index middle ring pinky little"),
    "leg": _word_set("leg legs hip knee ankle thigh calf"),
    "head": _word_set("head neck"),
    "arm": _word_set("arm arms shoulder elbow forearm wrist"),
    "waist": _word_set("waist torso trunk spine lift"),
    "base": _word_set("base wheel wheels chassis"),
    "eef": _word_set("ee eef tcp effector cartesian tool"),
}
_JOINT = _word_set("joint joints j")


def words(name: str) -> Words:
    """The lower-case words and numbers of a name: `kLeftWrist2` gives k, left, wrist, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def dimension_words(feature: Feature) -> list[Words]:
    """The words of each dimension's own name; no words for a dimension without a name."""
    sections = feature.declared.get("names")
    if isinstance(sections, dict) and len(sections) > 1 and feature.names:
        listed = [
            f"{key} {name}" for key, each in sections.items() if isinstance(each, list) for name in each
        ]
        if len(listed) == feature.width:
            return [words(name) for name in listed]
    return [words(name) for name in feature.names] or [()] * feature.width


def quantity(name: Words) -> Quantity | None:
    """The physical quantity that the name mentions, if any."""
    return next((kind for kind, known in _QUANTITIES.items() if not known.isdisjoint(name)), None)


def is_rate(name: Words) -> bool:
    """Whether it names a delta, velocity, acceleration or effort, and so no position."""
    return quantity(name) not in (None, "position")


def without_role(name: Words) -> Words:
    """The name without words such as `target` or `pos`, so that an action and its state have the same one."""
    kept = [word for word in name if word not in _ROLES and word not in _QUANTITIES["position"]]
    return tuple("joint" if word in _JOINT else word for word in kept)


def stem(name: Words) -> Words:
    """The name without its role, its quantity and its numbers."""
    return tuple(word for word in without_role(name) if not word.isdigit() and not quantity((word,)))


def side(name: Words) -> str:
    """The side, such as `left`, or empty. A single letter counts only beside a body part: `r_00` has none."""
    spelled = sum(word.isalpha() for word in name) > 1 and body_part(name)
    return next((_SIDES[word] for word in name if word in _SIDES and (len(word) > 2 or spelled)), "")


def body_part(name: Words) -> str:
    """The part of the body that it mentions, or empty."""
    mentioned = next((part for part, known in _PARTS.items() if not known.isdisjoint(name)), "")
    return mentioned or ("" if _JOINT.isdisjoint(name) else "arm")


def limb_number(name: Words) -> str:
    """The number of the robot or limb, as in `arm2_joint1` or `robot0_gripper`, or empty."""
    return next((word for at, word in enumerate(name) if word.isdigit() and body_part(name[at + 1 :])), "")


def is_gripper(name: str) -> bool:
    """Whether it names a gripper or a hand."""
    return body_part(words(name)) in ("gripper", "hand")


def join_name(pieces: Sequence[str]) -> str:
    """A group's name from its pieces, some of which may be empty."""
    return "_".join(piece for piece in pieces if piece)


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, with a number added if it is in `taken`."""
    number, candidate = 1, name
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate

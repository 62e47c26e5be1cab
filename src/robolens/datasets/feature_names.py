"""What the names of features and dimensions say."""

import re
from collections.abc import Container, Sequence
from typing import Literal

Quantity = Literal["position", "velocity", "acceleration", "effort", "delta"]
Words = tuple[str, ...]


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_QUANTITIES: dict[Quantity, frozenset[str]] = {
    "delta": _set("delta deltas diff increment dx dy dz droll dpitch dyaw drx dry drz"),
    "velocity": _set("vel vels velocity velocities qvel speed speeds twist dq qd vx vy vz vyaw omega"),
    "acceleration": _set("acc accel acceleration accelerations qacc"),
    "effort": _set("effort efforts eff torque torques tau force forces wrench load fx fy fz"),
    "position": _set("pos position positions qpos"),
}
# Words that say whose value it is, or in what unit, but not which joint.
_ROLES = _set(
    "observation observations obs state states action actions target goal cmd command commanded desired "
    "leader follower follow master slave puppet main present current measured actual abs absolute "
    "rad deg value k"
)
_SIDES = {"left": "left", "right": "right", "l": "left", "r": "right"} | {
    corner: corner for corner in ("fl", "fr", "rl", "rr")
}
# The first that a name mentions is its part.
_PARTS = {
    "gripper": _set("gripper grippers grip jaw claw"),
    "hand": _set("hand hands finger fingers thumb index middle ring pinky little"),
    "leg": _set("leg legs hip knee ankle thigh calf"),
    "head": _set("head neck"),
    "arm": _set("arm arms shoulder elbow forearm wrist"),
    "waist": _set("waist torso trunk spine lift"),
    "base": _set("base wheel wheels chassis"),
    "eef": _set("ee eef tcp effector cartesian tool"),
}
_JOINT = _set("joint joints j")


def words(name: str) -> Words:
    """As in `kLeftWrist2` -> k, left, wrist, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def quantity(name: Words) -> Quantity | None:
    """What the name says is measured, if it does."""
    return next((kind for kind, known in _QUANTITIES.items() if not known.isdisjoint(name)), None)


def is_rate(name: Words) -> bool:
    """Whether it is a velocity, a delta, a torque or the like, which no position matches."""
    return quantity(name) not in (None, "position")


def without_role(name: Words) -> Words:
    """The name without its role, so that a command's and its measurement's are equal."""
    kept = [word for word in name if word not in _ROLES and word not in _QUANTITIES["position"]]
    return tuple("joint" if word in _JOINT else word for word in kept)


def stem(name: Words) -> Words:
    """The name without its role, its quantity and its numbers."""
    return tuple(word for word in without_role(name) if not word.isdigit() and not quantity((word,)))


def side(name: Words) -> str:
    """As in `left`, or empty. A lone letter counts only beside other words: `r_00` has no side."""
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
    """`name`, with a number after it if it is taken."""
    number, candidate = 1, name
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate

"""The kinematics of the demo's arm: five joints and a gripper. Units are metres and radians; z is up."""

from typing import NamedTuple

import numpy as np

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_pitch", "wrist_roll", "gripper")
SHOULDER_HEIGHT = 0.10
UPPER_ARM = 0.20
FOREARM = 0.19
HAND = 0.125
WIDEST_GRIP = 0.08  # between the fingers, when the gripper reads 1


class LinkPoses(NamedTuple):
    """Each link's pose, `[frames, 4, 4]`. A link starts at its origin and runs along its z axis."""

    turret: np.ndarray
    upper_arm: np.ndarray
    forearm: np.ndarray
    wrist: np.ndarray
    hand: np.ndarray


def link_poses(joints: np.ndarray) -> LinkPoses:
    """Forward kinematics for `[frames, 6]` joint values."""
    pan, lift, elbow, pitch, roll = joints.T[:5]
    turret = rotation("z", pan)
    upper_arm = turret @ translation(z=SHOULDER_HEIGHT) @ rotation("y", lift)
    forearm = upper_arm @ translation(z=UPPER_ARM) @ rotation("y", elbow + np.pi / 2)
    wrist = forearm @ translation(z=FOREARM) @ rotation("y", pitch + np.pi / 2)
    return LinkPoses(turret, upper_arm, forearm, wrist, wrist @ rotation("z", roll))


def solve_ik(goals: np.ndarray) -> np.ndarray:
    """Joints `[frames, 6]` for goals `[frames, 5]` (bearing, reach, height, roll, grip), hand down."""
    bearing, reach, height, roll, grip = goals.T
    rise = height + HAND - SHOULDER_HEIGHT
    bend = np.arccos((reach**2 + rise**2 - UPPER_ARM**2 - FOREARM**2) / (2 * UPPER_ARM * FOREARM))
    lift = np.arctan2(reach, rise) - np.arctan2(FOREARM * np.sin(bend), UPPER_ARM + FOREARM * np.cos(bend))
    elbow = bend - np.pi / 2
    return np.stack([bearing, lift, elbow, -lift - elbow, roll, grip], axis=1)


def translation(
    x: float | np.ndarray = 0, y: float | np.ndarray = 0, z: float | np.ndarray = 0
) -> np.ndarray:
    """A translation, `[..., 4, 4]`."""
    offset = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    pose = np.tile(np.eye(4), (*offset.shape[:-1], 1, 1))
    pose[..., :3, 3] = offset
    return pose


def rotation(axis: str, angle: float | np.ndarray) -> np.ndarray:
    """A rotation about `x`, `y` or `z`, `[..., 4, 4]`."""
    a, b = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
    pose = np.tile(np.eye(4), (*np.shape(angle), 1, 1))
    pose[..., a, a] = pose[..., b, b] = np.cos(angle)
    pose[..., b, a], pose[..., a, b] = np.sin(angle), -np.sin(angle)
    return pose

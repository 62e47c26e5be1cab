"""Thirty synthetic episodes of an arm that puts a cube on a plate. Seven have a planted fault.

The front camera is bumped before the last eight.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from robolens.demo.kinematics import HAND, JOINTS, WIDEST_GRIP, link_poses, rotation, solve_ik, translation

FPS = 30
CUBE = 0.04  # side length, in metres
PLATE = (0.55, 0.29)  # bearing in radians, reach in metres
FAULTS = {4: "spike", 9: "idle start", 12: "jitter", 17: "lost frames", 21: "chatter", 26: "cut short"}
DROPPED_CUBE = 14  # only its pictures show this fault
BUMPED_CAMERA = 22  # the first episode after the bump

_EPISODES = 30
_COLORS = ("red", "blue")
_GRASP, _SLIP, _RELEASE = 0.36, 0.53, 0.75  # as fractions of an episode


@dataclass(frozen=True, eq=False)
class DemoEpisode:
    """One demonstration as it was recorded.

    Attributes:
        joints: float32 `[frames, 6]`; radians, and the gripper from 0 (closed) to 1.
        cube: `[frames, 4, 4]`, the pose of the cube's centre.
        is_bumped: Whether it was recorded after the front camera was bumped.
    """

    task: str
    color: str
    joints: np.ndarray
    cube: np.ndarray
    is_bumped: bool


@cache
def demo_episodes() -> tuple[DemoEpisode, ...]:
    """The same episodes on every call. `FAULTS` names the planted fault of each faulty one."""
    return tuple(_simulate(number, FAULTS.get(number)) for number in range(_EPISODES))


def _simulate(number: int, fault: str | None) -> DemoEpisode:
    random = np.random.default_rng([7, number])
    frames = int(random.uniform(3.0, 3.5) * FPS)
    joints = solve_ik(_hand_targets(random, frames))
    held = slice(int(_GRASP * frames), int(_RELEASE * frames))
    _plant_joint_fault(joints, fault, random)
    cube = _cube_poses(joints, held)
    if number == DROPPED_CUBE:
        _drop(cube, int(_SLIP * frames))
    recorded = _recorded_frames(frames, fault)
    joints = joints[recorded] + random.normal(0, 2e-4, (len(recorded), len(JOINTS)))  # encoder noise
    color = _COLORS[number % len(_COLORS)]
    task = f"Put the {color} cube on the plate"
    return DemoEpisode(task, color, joints.astype(np.float32), cube[recorded], number >= BUMPED_CAMERA)


def _hand_targets(random: np.random.Generator, frames: int) -> np.ndarray:
    """`[frames, 5]` of bearing, reach, height, roll and grip: smooth strokes that overlap."""
    uniform = random.uniform
    home = (uniform(-0.06, 0.06), uniform(0.19, 0.21), uniform(0.14, 0.15), uniform(-0.08, 0.08), 0.1)
    pick = (uniform(-0.7, -0.4), uniform(0.25, 0.31), uniform(0.1, 0.6))
    place = (PLATE[0] + uniform(-0.05, 0.05), PLATE[1] + uniform(-0.012, 0.012), uniform(-0.5, -0.2))
    across, up, grip = [0, 1, 3], [2], [4]
    strokes = [
        (0.00, 0.23, across, pick),
        (0.04, 0.22, grip, uniform(0.88, 0.96)),
        (0.10, 0.31, up, CUBE / 2),
        (0.28, _GRASP, grip, CUBE / WIDEST_GRIP),
        (_GRASP, 0.54, up, uniform(0.10, 0.13)),
        (0.40, 0.69, across, place),
        (0.56, _RELEASE, up, CUBE / 2 + 0.006),
        (_RELEASE, 0.83, grip, uniform(0.88, 0.96)),
        (0.78, 0.96, up, uniform(0.13, 0.15)),
        (0.82, 1.00, across, (uniform(0.05, 0.2), uniform(0.19, 0.21), uniform(-0.08, 0.08))),
    ]
    time = np.linspace(0, 1, frames)[:, None]
    aim = np.array(home)
    goals = np.tile(aim, (frames, 1))
    for start, end, dims, target in strokes:
        share = np.clip((time - start) / (end - start), 0, 1) ** uniform(0.9, 1.1)
        goals[:, dims] += share**3 * (10 - 15 * share + 6 * share**2) * (target - aim[dims])  # minimum jerk
        aim[dims] = target
    sway = np.sin(time * uniform(6, 16, 5) + uniform(0, 2 * np.pi, 5))
    return goals + sway * (0.006, 0.002, 0, 0.015, 0)


def _plant_joint_fault(joints: np.ndarray, fault: str | None, random: np.random.Generator) -> None:
    middle = len(joints) // 2
    if fault == "spike":
        joints[middle + 4 : middle + 6, JOINTS.index("elbow")] -= (0.55, 0.4)
    elif fault == "jitter":
        joints[middle - 10 : middle + 22, JOINTS.index("wrist_pitch")] += random.normal(0, 0.06, 32)
    elif fault == "chatter":
        joints[8:30, JOINTS.index("gripper")] = np.where(np.arange(22) // 2 % 2, 0.92, 0.15)


def _recorded_frames(frames: int, fault: str | None) -> np.ndarray:
    """Which of the simulated frames the recorder kept."""
    every = np.arange(frames)
    if fault == "idle start":
        return np.pad(every, (2 * FPS, 0))
    if fault == "lost frames":
        return np.delete(every, slice(frames // 2 - 2, frames // 2 + 9))
    return every[: int(0.48 * frames)] if fault == "cut short" else every


def _cube_poses(joints: np.ndarray, held: slice) -> np.ndarray:
    """`[frames, 4, 4]`: the cube moves with the fingers during `held`, and is at rest otherwise."""
    between_fingers = link_poses(joints).hand @ translation(z=HAND) @ rotation("y", np.pi)
    return between_fingers[np.clip(np.arange(len(joints)), held.start, held.stop)]


def _drop(cube: np.ndarray, frame: int) -> None:
    """Let the cube with the poses `[frames, 4, 4]` slip at `frame`, fall, and roll away from the arm."""
    seconds = np.arange(len(cube) - frame) / FPS
    cube[frame:] = cube[frame]
    cube[frame:, 2, 3] = np.maximum(cube[frame, 2, 3] - 9.81 / 2 * seconds**2, CUBE / 2)
    cube[frame:, 0, 3] += 0.07 * (1 - np.exp(-6 * seconds))

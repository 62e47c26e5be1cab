"""Faults to plant in a healthy episode, each at a mild and a gross strength.

Sizes are in a joint's std over the whole dataset, and times in seconds. A mild fault is about the
least that a person, shown the plot beside a few others, would call a fault. Which joint, which
frames, and whether the state, the action or both are hit is drawn at random.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Robot:
    """What planting needs to know of a dataset. A joint is a pair of columns: state, then action."""

    fps: float
    joints: list[tuple[int, int]]
    names: list[str]
    std: np.ndarray
    low: np.ndarray
    high: np.ndarray
    moving: list[int]

    @classmethod
    def of(cls, episodes: list[tuple[np.ndarray, np.ndarray]], joints, names, fps: float) -> "Robot":
        states = [state[:, [column for column, _ in joints]] for state, _ in episodes]
        pooled = np.concatenate(states).astype(float)
        # A joint takes part in the task if it varies within episodes, and by more than its noise.
        within = np.median([each.std(axis=0) for each in states], axis=0)
        noise = np.median([np.diff(each, axis=0).std(axis=0) for each in states], axis=0)
        moving = np.flatnonzero((within > 0.3 * pooled.std(axis=0)) & (within > 2 * noise)).tolist()
        return cls(fps, joints, names, pooled.std(axis=0), pooled.min(axis=0), pooled.max(axis=0), moving)


@dataclass
class Take:
    """An episode being damaged. `joints` and `frames` say where, unless it is all over."""

    state: np.ndarray
    action: np.ndarray
    robot: Robot
    random: np.random.Generator
    gross: bool
    other: tuple[np.ndarray, np.ndarray]
    joints: list[int] = field(default_factory=list)
    frames: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.state)

    def strength(self, mild: float, gross: float) -> float:
        return gross if self.gross else mild

    def seconds(self, mild: float, gross: float) -> int:
        return max(1, round(self.strength(mild, gross) * self.robot.fps))

    def sign(self) -> int:
        return int(self.random.choice([-1, 1]))

    def joint(self, among: list[int] | None = None) -> int:
        free = [each for each in among or self.robot.moving if each not in self.joints]
        self.joints.append(int(self.random.choice(free)))
        return self.joints[-1]

    def sides(self, *choices: str) -> str:
        """Some of "s" for the state and "a" for the action."""
        return str(self.random.choice(choices or ["s", "a", "sa"]))

    def curves(self, joint: int, sides: str) -> list[np.ndarray]:
        state, action = self.robot.joints[joint]
        return [{"s": self.state[:, state], "a": self.action[:, action]}[side] for side in sides]

    def span(self, frames: float) -> slice:
        count = min(max(1, round(frames)), len(self) - 4)
        first = int(self.random.integers(2, len(self) - count - 1))
        self.frames = (first, first + count - 1)
        return slice(first, first + count)

    def keep(self, rows: np.ndarray) -> None:
        self.state, self.action = self.state[rows], self.action[rows]


def spike(take: Take) -> None:
    joint, rows = take.joint(), take.span(take.random.integers(1, 4))
    size = take.sign() * take.strength(1.5, 6) * take.robot.std[joint]
    for curve in take.curves(joint, take.sides()):
        curve[rows] += size


def jump(take: Take) -> None:
    """Frames are lost while the robot moves, and the timestamps don't show it."""
    lost = min(take.seconds(0.3, 1.5), len(take) // 4)
    path = np.stack([take.curves(j, "s")[0] / take.robot.std[j] for j in take.robot.moving], axis=1)
    moved = np.median(np.abs(path[lost:] - path[:-lost]), axis=1)[2:-2]
    first = 2 + int(take.random.choice(np.flatnonzero(moved >= np.quantile(moved, 0.7))))
    take.keep(np.r_[:first, first + lost : len(take)])
    take.frames = (first - 1, first)


def jitter(take: Take) -> None:
    joints = [take.joint()] if take.random.random() < 0.5 else take.robot.moving
    rows = take.span(len(take) / 3) if take.random.random() < 0.5 else slice(None)
    take.joints, sides = list(joints), take.sides()
    for joint in joints:
        for curve in take.curves(joint, sides):
            curve[rows] += take.random.normal(
                0, take.strength(0.06, 0.3) * take.robot.std[joint], len(curve[rows])
            )


def limit(take: Take) -> None:
    """An arm joint runs into the end of its range and stays there."""
    robot = take.robot
    joint = take.joint([each for each in robot.moving if each not in _grippers(robot)])
    rows = take.span(len(take) * take.strength(0.2, 0.45))
    middle = take.curves(joint, "s")[0][rows].mean()
    stop = max(robot.low[joint], robot.high[joint], key=lambda end: abs(end - middle))
    ramp = take.seconds(0.5, 0.5)
    corners = [rows.start - ramp, rows.start, rows.stop - 1, rows.stop - 1 + ramp]
    weight = np.interp(np.arange(len(take)), corners, [0, 1, 1, 0])
    for curve in take.curves(joint, take.sides("s", "sa")):
        curve[:] = curve * (1 - weight) + stop * weight


def chatter(take: Take) -> None:
    joint = take.joint(_grippers(take.robot) or take.robot.moving[-1:])
    rows = take.span(take.seconds(1.5, 5))
    beat = max(1, round(take.random.uniform(0.05, 0.2) * take.robot.fps))
    closed = np.arange(rows.stop - rows.start) // beat % 2
    for curve in take.curves(joint, take.sides("a", "sa")):
        curve[rows] = np.where(closed, take.robot.low[joint], take.robot.high[joint])


def wrap(take: Take) -> None:
    joint = take.joint([each for each in take.robot.moving if each not in _grippers(take.robot)])
    turn = take.sign() * (2 * np.pi if max(-take.robot.low[joint], take.robot.high[joint]) < 7 else 360)
    rows = take.span(take.strength(0.5 * take.robot.fps, len(take) / 2))
    for curve in take.curves(joint, take.sides()):
        curve[rows] += turn


def sign_flip(take: Take) -> None:
    first = quaternion(take.state)
    rows = take.span(take.strength(3, len(take) / 2))
    take.state[rows, first : first + 4] *= -1


def lag(take: Take) -> None:
    late = np.maximum(np.arange(len(take)) - take.seconds(0.15, 0.5), 0)
    if take.sides("s", "a") == "s":
        take.state = take.state[late]
    else:
        take.action = take.action[late]


def offset(take: Take) -> None:
    joint = take.joint()
    take.curves(joint, take.sides("s", "a"))[0][:] += (
        take.sign() * take.strength(0.4, 1.5) * take.robot.std[joint]
    )


def stuck(take: Take) -> None:
    for _ in range(100):  # it is a fault only where the joint should have moved
        take.joints.clear()
        joint, rows = take.joint(), take.span(len(take) * take.strength(0.15, 0.6))
        state = take.curves(joint, "s")[0]
        if np.ptp(state[rows]) > take.strength(0.5, 1) * take.robot.std[joint]:
            break
    state[rows] = state[rows.start]


def swapped(take: Take) -> None:
    """Mild: two neighbours, on one side. Gross: any two, perhaps on both sides."""
    moving = take.robot.moving
    first = take.joint()
    at = moving.index(first)
    second = take.joint(moving if take.gross else moving[max(at - 1, 0) : at + 2])
    sides = take.sides() if take.gross else take.sides("s", "a")
    for one, other in zip(take.curves(first, sides), take.curves(second, sides), strict=True):
        one[:], other[:] = other.copy(), one.copy()


def copied(take: Take) -> None:
    rows = slice(None) if take.gross else take.span(len(take) * 0.4)
    for state, action in take.robot.joints:
        take.action[rows, action] = take.state[rows, state]


def residual(take: Take) -> None:
    """Something pushes an arm joint away from its command for two seconds."""
    joint = take.joint([each for each in take.robot.moving if each not in _grippers(take.robot)])
    rows = take.span(take.seconds(2, 2))
    size = take.sign() * take.strength(1, 3) * take.robot.std[joint]
    take.curves(joint, "s")[0][rows] += size * np.hanning(rows.stop - rows.start)


def idle_start(take: Take) -> None:
    count = take.seconds(3, 8)
    take.keep(np.r_[np.zeros(count, int), : len(take)])
    _hum(take, slice(0, count))


def idle_end(take: Take) -> None:
    count, length = take.seconds(5, 12), len(take)
    take.keep(np.r_[:length, np.full(count, length - 1)])
    _hum(take, slice(length, length + count))


def too_short(take: Take) -> None:
    take.keep(np.arange(round(len(take) * take.strength(0.55, 0.25))))


def too_long(take: Take) -> None:
    """The same motion, slower; or done, undone and done again."""
    length = len(take)
    count = round(length * take.strength(2.2, 3.5))
    if take.random.random() < 0.5:
        take.keep(np.abs((np.arange(count) + length - 1) % (2 * length - 2) - length + 1))
        return
    times = np.linspace(0, length - 1, count)
    take.state, take.action = (
        np.stack([np.interp(times, np.arange(length), curve) for curve in side.T], axis=1)
        for side in (take.state, take.action)
    )


def units(take: Take) -> None:
    """Degrees for radians, or the reverse: in one joint, or in all."""
    factor, sides = np.degrees(1.0) ** take.sign(), take.sides()
    for joint in range(len(take.robot.joints)) if take.gross else [take.joint()]:
        for curve in take.curves(joint, sides):
            curve *= factor


def zero(take: Take) -> None:
    joint = take.joint()
    shift = take.sign() * take.strength(3, 6) * take.robot.std[joint]
    for curve in take.curves(joint, "sa"):
        curve += shift


def path(take: Take) -> None:
    """A smooth detour in three joints, commanded and followed."""
    rows = take.span(len(take) / 2)
    for _ in range(min(3, len(take.robot.moving))):
        joint = take.joint()
        size = take.sign() * take.strength(2.5, 5) * take.robot.std[joint]
        for curve in take.curves(joint, "sa"):
            curve[rows] += size * np.hanning(rows.stop - rows.start)


def duplicate(take: Take) -> None:
    """A copy of another episode: exact, or with a trace of noise."""
    take.state, take.action = (side.astype(float) for side in take.other)
    if not take.gross:
        for side in (take.state, take.action):
            side += take.random.normal(0, 0.002, side.shape) * side.std(axis=0)


def non_finite(take: Take) -> None:
    joint, rows = take.joint(), take.span(take.strength(1, take.robot.fps))
    take.curves(joint, take.sides("s", "a"))[0][rows] = take.random.choice([np.nan, np.inf])


def quaternion(state: np.ndarray) -> int | None:
    """The first of four neighbouring columns that vary and have unit length, if there are any."""
    for first in range(state.shape[1] - 3):
        four = state[:, first : first + 4]
        if np.ptp(four, axis=0).all() and np.allclose(np.linalg.norm(four, axis=1), 1, atol=1e-3):
            return first
    return None


def _grippers(robot: Robot) -> list[int]:
    return [each for each in robot.moving if re.search("grip|hand|finger", robot.names[each], re.IGNORECASE)]


def _hum(take: Take, rows: slice) -> None:
    """A resting robot's sensors still have their noise."""
    noise = np.median(np.abs(np.diff(take.other[0], 2, axis=0)), axis=0) / 1.65
    take.state[rows] += take.random.normal(0, 1, take.state[rows].shape) * noise
    take.frames = (rows.start, rows.stop - 1)


FAULTS: dict[str, Callable[[Take], None]] = {
    fault.__name__: fault
    for fault in (
        *(residual, lag, offset, stuck, swapped, copied),
        *(spike, jump, jitter, limit, chatter, wrap, sign_flip),
        *(idle_start, idle_end, too_short, too_long, units, zero, path, duplicate, non_finite),
    )
}

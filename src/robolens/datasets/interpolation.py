"""The values of an episode at the ticks of an even clock: positions, rotations, rates and switches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

Kind = Literal[
    "position", "velocity", "delta", "switch", "label", "angles", "quaternion", "rotvec", "rot6d", "matrix"
]
GAP_PERIODS = 1.5
"""A step of more than so many frame periods is a gap."""

SWITCH_STEP = 0.3
"""The least size of a switch's usual step, as a share of its range."""

_MANY_STEPS = 8
_EVENT_SHARE = 0.2  # of the frames
_SAME_SECONDS = 1e-4  # LeRobot's tolerance for timestamps
_FLOAT32_STEP = 2.0**-23
_LEAP = 0.15  # of a turn. Near gimbal lock, or where a rotation vector flips, all three angles leap.
_LEAST_CORRELATION = 0.9


@dataclass(frozen=True)
class Interpolation:
    """How some flat dimensions of a feature get their values between two frames.

    | Kind | A tick gets |
    |---|---|
    | `position` | The straight line between the frames on each side; the short way where an angle wraps |
    | `velocity` | The mean until the next tick, each frame's value holding until the next frame |
    | `delta` | The sum until the next tick |
    | `switch` | The value of the last frame that is not later |
    | `label` | The value of the nearest frame. An event of one frame, such as a reward, is on one tick. |
    | `angles` | As a position, but the nearest frame where they leap together |
    | The others | The shortest turn between the two rotations |

    Attributes:
        states: For a delta, the feature and the dimension that each one moves, or None.
    """

    kind: Kind
    dims: tuple[int, ...]
    states: tuple[tuple[str, int] | None, ...] = ()


@dataclass(frozen=True, eq=False)
class Clock:
    """One episode's frames, and the ticks that take their place. The first tick is at the first frame.

    Attributes:
        times: `[frames]` rising seconds from 0.
        period: The seconds that the last frame lasts.
        fps: The ticks per second.
    """

    times: np.ndarray
    period: float
    fps: float

    @classmethod
    def of(cls, length: int, timestamps: np.ndarray | None, source_fps: float, fps: float) -> "Clock":
        """`timestamps` are those of `uneven_times`. Without them, the frames are even."""
        return cls(np.arange(length) / source_fps if timestamps is None else timestamps, 1 / source_fps, fps)

    @property
    def count(self) -> int:
        """The number of ticks. None lies after the last frame."""
        return math.floor((self.times[-1] + _SAME_SECONDS) * self.fps) + 1

    @cached_property
    def positions(self) -> np.ndarray:
        """`[ticks]`, the frame at which each lies: a fraction between two frames."""
        ticks = np.arange(self.count) / self.fps
        positions = np.interp(ticks, self.times, np.arange(len(self.times)))
        nearest = np.rint(positions)
        is_same = np.abs(self.times[nearest.astype(int)] - ticks) < min(_SAME_SECONDS, 0.01 / self.fps)
        return np.where(is_same, nearest, positions)

    @cached_property
    def nearest(self) -> np.ndarray:
        """`[ticks]`, the nearest frame; the earlier one of two that are as near."""
        return np.ceil(self.positions - 0.5 - 1e-9).astype(int)

    @cached_property
    def earlier(self) -> np.ndarray:
        """`[ticks]`, the last frame that is not later."""
        return self.positions.astype(int)

    @property
    def changes_nothing(self) -> bool:
        """Whether each tick is one frame, at the same rate."""
        is_same_rate = math.isclose(self.period * self.fps, 1)
        return is_same_rate and np.array_equal(self.positions, np.arange(len(self.times)))

    def tick_at(self, frame: float) -> float:
        """A fractional frame, which may lie outside the episode, as a fractional tick."""
        inside = min(max(frame, 0), len(self.times) - 1)
        seconds = np.interp(inside, np.arange(len(self.times)), self.times) + (frame - inside) * self.period
        ticks = float(seconds * self.fps)
        return round(ticks) if math.isfinite(ticks) and abs(ticks - round(ticks)) < 1e-6 else ticks

    def resample(
        self, key: str, ways: Sequence[Interpolation], read: Callable[[str], np.ndarray]
    ) -> np.ndarray:
        """`[ticks, *shape]` of a feature, in its type. `read` gives any feature's `[frames, *shape]`."""
        stored = read(key)
        if self.changes_nothing:
            return stored
        flat = stored.reshape(len(stored), -1)
        result = flat[self.nearest]
        for way in ways:
            if way.kind in ("switch", "label"):
                result[:, way.dims] = self._held(way, flat[:, way.dims])
                continue
            with np.errstate(all="ignore"):
                values = self._between(way, flat[:, way.dims].astype(np.float64), read)
            result[:, way.dims] = values if flat.dtype.kind == "f" else np.rint(values)
        return result.reshape(-1, *stored.shape[1:])

    def _held(self, way: Interpolation, values: np.ndarray) -> np.ndarray:
        """`[ticks, dims]` from `[frames, dims]`. A few episodes decided the kind, and this one may differ."""
        taken = _keep_end_marks(values, self.earlier if way.kind == "switch" else self.nearest)
        if values.dtype.kind == "f":
            glides = _glides(values)
            line = Interpolation("position", way.dims)
            with np.errstate(all="ignore"):
                taken[:, glides] = self._between(line, values[:, glides].astype(np.float64), np.asarray)
        for dim, is_set in enumerate((values != 0).T) if way.kind == "label" else ():
            if is_set.mean() < _EVENT_SHARE and not (is_set[1:] & is_set[:-1]).any():
                ticks = np.rint(self.times[is_set] * self.fps).astype(int).clip(0, self.count - 1)
                ticks[np.flatnonzero(is_set) == len(values) - 1] = self.count - 1
                taken[:, dim] = 0
                taken[ticks, dim] = values[is_set, dim]
        return taken

    def _between(
        self, way: Interpolation, values: np.ndarray, read: Callable[[str], np.ndarray]
    ) -> np.ndarray:
        """`[ticks, dims]` from `[frames, dims]`."""
        if way.kind == "velocity":
            sums, seconds = self._sums(values * self._durations[:, None])
            return sums / seconds
        if way.kind == "delta":
            return self._sums(self._with_lost_deltas(way, values, read))[0]
        before, share = values[self.earlier], (self.positions - self.earlier)[:, None]
        after = values[np.ceil(self.positions).astype(int)]
        nearer = np.where(share > 0.5, after, before)
        if way.kind not in ("position", "angles"):
            return _turn(way.kind, before, after, share, nearer)
        largest = np.abs(np.nan_to_num(values)).max(axis=0 if way.kind == "position" else None)
        turn = np.where(largest < 2.1 * np.pi, 2 * np.pi, 360)
        may_wrap = self._is_smooth_angle(values, turn) | (way.kind == "angles")
        blended, steps = _blend(before, after, share, turn, may_wrap)
        is_leap = (np.abs(steps) > _LEAP * turn).any(axis=1, keepdims=True) & (way.kind == "angles")
        return np.where(is_leap | (share == 0), nearer, blended)

    def _is_smooth_angle(self, values: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """`[dims]`: whether it turns smoothly once its wraps are undone. A force that leaps does not."""
        before, after = values[:-1], values[1:]
        steps = _blend(before, after, np.zeros(1), turn, np.array(True))[1]
        is_wrap = np.abs(steps) < np.abs(after - before)
        speeds = np.nan_to_num(np.abs(steps)) / np.maximum(self._durations[:-1, None] / self.period, 1) / turn
        usual, across = ((speeds * each).max(axis=0, initial=0) for each in (~is_wrap, is_wrap))
        return (usual < _LEAP / 2) & (across < 3 * usual + 0.002)

    @cached_property
    def _durations(self) -> np.ndarray:
        """`[frames]`, the seconds until the next frame."""
        return np.diff(self.times, append=self.times[-1] + self.period)

    def _sums(self, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[ticks, dims]` of `[frames, dims]` amounts that accrue evenly, and the `[ticks, 1]` seconds."""
        knots = np.append(self.times, self.times[-1] + self.period)
        starts = np.interp(self.positions, np.arange(len(self.times)), self.times)
        edges = np.append(starts, min(starts[-1] + 1 / self.fps, knots[-1]))

        def per_tick(values: np.ndarray) -> np.ndarray:
            totals = np.cumsum(np.pad(values, [(1, 0), (0, 0)]), axis=0)
            return np.diff([np.interp(edges, knots, each) for each in totals.T]).T

        is_finite = np.isfinite(amounts)
        sums = per_tick(np.where(is_finite, amounts, 0))
        return np.where(per_tick(~is_finite) > 0, np.nan, sums), np.diff(edges)[:, None]

    def _with_lost_deltas(
        self, way: Interpolation, deltas: np.ndarray, read: Callable[[str], np.ndarray]
    ) -> np.ndarray:
        """The deltas of the frames that are lost in a gap are missing, but the state shows what they were."""
        is_gap = self._durations[:-1] > GAP_PERIODS * np.median(self._durations)
        for at, state in enumerate(way.states) if is_gap.any() else ():
            if state is None:
                continue
            steps = np.diff(read(state[0]).reshape(len(deltas), -1)[:, state[1]].astype(np.float64))
            commanded, moved = deltas[:-1, at][~is_gap], steps[~is_gap]
            if commanded @ moved > _LEAST_CORRELATION * np.linalg.norm(commanded) * np.linalg.norm(moved):
                deltas[:-1, at][is_gap] = steps[is_gap] * (commanded @ commanded) / (commanded @ moved)
        return deltas


def uneven_times(timestamps: np.ndarray, fps: float) -> np.ndarray | None:
    """`[frames]` seconds from 0. None where the frames are even, and where the timestamps do not rise."""
    stored = timestamps.reshape(len(timestamps), -1)[:, 0].astype(np.float64)
    if not np.isfinite(stored).all() or (np.diff(stored) <= 0).any():
        return None
    times = stored - stored[0]
    rounding = np.abs(stored) * _FLOAT32_STEP * (timestamps.dtype.itemsize <= 4)
    return None if (np.abs(times - np.arange(len(times)) / fps) <= _SAME_SECONDS + rounding).all() else times


def _glides(values: np.ndarray) -> np.ndarray:
    """`[dims]`: whether it takes many small steps, as no switch does, and is not a count."""
    steps = np.abs(np.diff(values, axis=0))
    changes = np.count_nonzero(steps, axis=0)
    is_small = steps.sum(axis=0) < SWITCH_STEP * np.ptp(values, axis=0) * changes
    return (changes > _MANY_STEPS) & is_small & (values % 1 != 0).any(axis=0)


def _keep_end_marks(values: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """`values[frames]`. A value that only the first or the last frame has stays on that end alone."""
    taken = values[frames]
    for end, rest in ((0, values[1:]), (-1, values[:-1])) if len(values) > 2 else ():
        is_mark = (rest == rest[0]).all(axis=0) & (values[end] != rest[0])
        taken[:, is_mark] = rest[0, is_mark]
        taken[end, is_mark] = values[end, is_mark]
    return taken


def _blend(
    before: np.ndarray, after: np.ndarray, share: np.ndarray, turn: np.ndarray, may_wrap: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values between, and the steps. One from an end of an angle's range to the other is a wrap."""
    low, high = np.minimum(before, after), np.maximum(before, after)
    start = np.where(low < -turn / 4, -turn / 2, 0)
    margin = 1e-3 * turn
    wraps = may_wrap & (high - low > 0.75 * turn) & (low > start - margin) & (high < start + turn + margin)
    steps = after - before - wraps * np.sign(after - before) * turn
    blended = before + share * steps
    return np.where(wraps, (blended - start) % turn + start, blended), steps


def _turn(
    kind: Kind, before: np.ndarray, after: np.ndarray, share: np.ndarray, nearer: np.ndarray
) -> np.ndarray:
    """Spherical interpolation. It gives the same whichever end a quaternion has its w at."""
    from scipy.spatial.transform import Rotation

    def matrices(values: np.ndarray) -> np.ndarray:
        rows = values.reshape(len(values), -1, 3)
        return (
            rows if kind == "matrix" else np.stack([*rows.swapaxes(0, 1), np.cross(*rows.swapaxes(0, 1))], 1)
        )

    def is_rotation(values: np.ndarray) -> np.ndarray:
        if kind == "rotvec":
            return np.isfinite(values).all(axis=1)
        size = np.linalg.norm(values, axis=1) if kind == "quaternion" else np.linalg.det(matrices(values))
        return np.isfinite(size) & (size > 0.5)

    def read(values: np.ndarray) -> Any:
        if kind in ("rotvec", "quaternion"):
            return Rotation.from_rotvec(values) if kind == "rotvec" else Rotation.from_quat(values)
        return Rotation.from_matrix(matrices(values))

    result, rows = nearer.copy(), (share[:, 0] > 0) & is_rotation(before) & is_rotation(after)
    if not rows.any():
        return result
    first, near = read(before[rows]), nearer[rows]
    turned = first * Rotation.from_rotvec((first.inv() * read(after[rows])).as_rotvec() * share[rows])
    if kind == "quaternion":  # with the sign of the nearer frame
        values = turned.as_quat()
        values *= np.where((values * near).sum(axis=1, keepdims=True) < 0, -1, 1)
    elif kind == "rotvec":  # past half a turn only where the nearer frame is
        values = turned.as_rotvec()
        is_long = (np.linalg.norm(near, axis=1) > np.pi) & ((values * near).sum(axis=1) < 0)
        values[is_long] *= 1 - 2 * np.pi / np.linalg.norm(values[is_long], axis=1, keepdims=True)
    else:
        values = turned.as_matrix().reshape(-1, 9)[:, : near.shape[1]]
    result[rows] = values
    return result

"""A picture that stands still while the robot moves.

A camera need not see every joint: a wrist camera is rightly still while the other arm works. So a
pause counts only if the picture then leaps to catch up, or if this camera otherwise shows those joints.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from robolens.checks.deep.black import is_black
from robolens.checks.deep.trace import SAME_LEVELS, Trace, runs
from robolens.display import frames_named
from robolens.findings import Fault, Finding

_LEAST_SECONDS, _LEAST_REPEATS = 0.15, 3
_LEAP = 2.0  # times the changes that follow it
_LEAP_LEVELS = 30
_SOME_TRAVEL, _MUCH_TRAVEL = 0.08, 0.3  # of a joint's usual range in an episode
_MOSTLY_SEEN = 0.9

_REMEDY = "Trim or drop those frames, and look at the camera's cable and driver."
_FROZEN = Fault("frozen_picture", "error", "{feature} is frozen while the robot moves in {}", _REMEDY)
_LIFELESS = Fault(
    "frozen_camera",
    "warning",
    "{feature} shows one picture throughout, although the robot moves, in {}",
    "Leave the camera out of training, unless it rightly looks at something still.",
)


@dataclass(frozen=True)
class Pause:
    """Frames with one picture. `travel` and `path` are `[joints]`: their range and summed steps in it.

    `leaps` says that a sudden change ends it, and `whole` that it is the whole episode.
    """

    frames: tuple[int, int]
    travel: np.ndarray
    path: np.ndarray
    leaps: bool
    whole: bool


@dataclass(frozen=True)
class Pauses:
    """An episode's pauses, with the `[joints]` range and summed steps of the whole episode."""

    found: list[Pause]
    travel: np.ndarray
    path: np.ndarray


def find_pauses(trace: Trace, joints: np.ndarray, fps: float) -> Pauses:
    """`joints` is `[frames, joints]`."""
    frames, found = len(joints), []
    steps = np.abs(np.diff(joints, axis=0))
    repeats = (trace.anchors < np.arange(frames)) & ~is_black(trace)
    for first, last in runs(repeats):
        if last - first + 1 >= max(_LEAST_SECONDS * fps, _LEAST_REPEATS):
            after = np.nan_to_num(trace.changes[0, last + 1 : last + 6])
            leaps = len(after) > 1 and trace.peaks[last + 1] >= _LEAP_LEVELS
            leaps = leaps and after[0] >= _LEAP * after[1:].max()
            if not leaps and np.quantile(trace.peaks[first : last + 1], 0.25) > SAME_LEVELS:
                continue  # a live camera's noise survives encoding; a repeated picture has none
            travel, path = np.ptp(joints[first - 1 : last + 1], axis=0), steps[first - 1 : last].sum(axis=0)
            found.append(Pause((first - 1, last), travel, path, bool(leaps), last - first + 2 == frames))
    return Pauses(found, np.ptp(joints, axis=0), steps.sum(axis=0))


@dataclass
class FrozenJudge:
    """Gathers one camera's episodes, since only all of them tell which joints it sees."""

    camera: str
    _suspects: list[tuple[int, Pause]] = field(default_factory=list)
    _travel: np.ndarray | float = 0.0
    _moved: np.ndarray | int = 0
    _seen: np.ndarray | int = 0

    def add(self, episode: int, pauses: Pauses) -> None:
        unseen = sum((pause.path for pause in pauses.found), np.zeros_like(pauses.path))
        self._travel = self._travel + pauses.travel
        self._moved = self._moved + (pauses.path > 0)
        self._seen = self._seen + (unseen < (1 - _MOSTLY_SEEN) * pauses.path)
        for pause in pauses.found:
            if (pause.travel > (_SOME_TRAVEL if pause.leaps else _MUCH_TRAVEL) * pauses.travel).any():
                self._suspects.append((episode, pause))

    def cases(self, lags: dict[int, int]) -> Iterator[Finding]:
        """`lags` has the frames by which some episodes' pictures are late or early."""
        moved = np.asarray(self._moved)
        usual = np.where(moved, self._travel / np.maximum(moved, 1), np.inf)
        # Of the other episodes in which a joint moves, most must show it.
        seen = np.asarray(self._seen) >= np.maximum(0.6 * (moved - 1), 1)
        for episode, pause in self._suspects:
            share = pause.travel / usual
            length = pause.frames[1] - pause.frames[0] + 1
            # A few joints prove nothing: fingers that twitch have a small range and show in no picture.
            in_sight = seen.any() and np.quantile(share[seen], 0.7) > _MUCH_TRAVEL
            merely_late = length <= 2 * abs(lags.get(episode, 0))
            if pause.whole and not in_sight:
                yield _LIFELESS.of(self.camera).at((episode,))
            elif (pause.leaps and share.max() > _SOME_TRAVEL) or (in_sight and not merely_late):
                detail = frames_named(*pause.frames)
                yield _FROZEN.of(self.camera).at((episode,), detail, pause.frames, size=length)

"""A picture that does not change while the robot moves.

A camera need not see every joint: a wrist camera's picture is still while the other arm works. So a pause
counts only if the picture then jumps to catch up, or if the camera shows those joints at other times.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from robolens.checks.deep.thumbnails import SAME_LEVELS, ThumbnailMeasures, find_stretches
from robolens.display import frames_named
from robolens.findings import Fault, Finding

_LEAST_SECONDS, _FEWEST_REPEATS = 0.15, 3
_JUMP = 2.0  # times the changes that follow it
_JUMP_LEVELS = 30
_SOME_MOTION, _MUCH_MOTION = 0.08, 0.3  # of a joint's usual range in an episode
_MOSTLY_VISIBLE = 0.9

_REMEDY = "Trim or drop those frames, and look at the camera's cable and driver."
_FROZEN = Fault("frozen_picture", "error", "{feature} is frozen while the robot moves in {}", _REMEDY)
_FROZEN_CAMERA = Fault(
    "frozen_camera",
    "warning",
    "{feature} shows one picture throughout, although the robot moves, in {}",
    "Leave the camera out of training, unless it is meant to show something that does not move.",
)


@dataclass(frozen=True)
class PicturePause:
    """Frames that show one picture.

    Attributes:
        ranges, distances: `[joints]`, each joint's range and the sum of its steps in those frames.
        jumps: Whether a sudden change of the picture ends the pause.
        is_whole_episode: Whether it lasts from the first frame to the last.
    """

    frames: tuple[int, int]
    ranges: np.ndarray
    distances: np.ndarray
    jumps: bool
    is_whole_episode: bool


@dataclass(frozen=True)
class EpisodePauses:
    """An episode's pauses, with the `[joints]` ranges and sums of steps over the whole episode."""

    found: list[PicturePause]
    ranges: np.ndarray
    distances: np.ndarray


def find_pauses(measures: ThumbnailMeasures, joints: np.ndarray, fps: float) -> EpisodePauses:
    """`joints` is `[frames, joints]`."""
    frames, found = len(joints), []
    steps = np.abs(np.diff(joints, axis=0))
    repeats = (measures.unchanged_since < np.arange(frames)) & ~measures.is_black
    for first, last in find_stretches(repeats):
        if last - first + 1 >= max(_LEAST_SECONDS * fps, _FEWEST_REPEATS):
            after = np.nan_to_num(measures.changes[0, last + 1 : last + 6])
            jumps = len(after) > 1 and measures.peaks[last + 1] >= _JUMP_LEVELS
            jumps = jumps and after[0] >= _JUMP * after[1:].max()
            if not jumps and np.quantile(measures.peaks[first : last + 1], 0.25) > SAME_LEVELS:
                continue  # a working camera's noise survives encoding, and a repeated picture has none
            ranges, distances = (
                np.ptp(joints[first - 1 : last + 1], axis=0),
                steps[first - 1 : last].sum(axis=0),
            )
            found.append(
                PicturePause((first - 1, last), ranges, distances, bool(jumps), last - first + 2 == frames)
            )
    return EpisodePauses(found, np.ptp(joints, axis=0), steps.sum(axis=0))


@dataclass
class FreezeDetector:
    """Collects one camera's episodes, because it takes all of them to learn which joints the camera sees."""

    camera: str
    _candidates: list[tuple[int, PicturePause]] = field(default_factory=list)
    _ranges: np.ndarray | float = 0.0
    _episodes_moving: np.ndarray | int = 0
    _episodes_visible: np.ndarray | int = 0

    def add(self, episode: int, pauses: EpisodePauses) -> None:
        in_pauses = sum((pause.distances for pause in pauses.found), np.zeros_like(pauses.distances))
        self._ranges = self._ranges + pauses.ranges
        self._episodes_moving = self._episodes_moving + (pauses.distances > 0)
        self._episodes_visible = self._episodes_visible + (
            in_pauses < (1 - _MOSTLY_VISIBLE) * pauses.distances
        )
        for pause in pauses.found:
            if (pause.ranges > (_SOME_MOTION if pause.jumps else _MUCH_MOTION) * pauses.ranges).any():
                self._candidates.append((episode, pause))

    def findings(self, lags: dict[int, int]) -> Iterator[Finding]:
        """`lags` has the frames by which some episodes' pictures are late or early."""
        moved = np.asarray(self._episodes_moving)
        usual = np.where(moved, self._ranges / np.maximum(moved, 1), np.inf)
        # Of the other episodes in which a joint moves, most must show it.
        is_visible = np.asarray(self._episodes_visible) >= np.maximum(0.6 * (moved - 1), 1)
        for episode, pause in self._candidates:
            share = pause.ranges / usual
            length = pause.frames[1] - pause.frames[0] + 1
            # A few joints prove nothing: fingers can move over their whole small range without being visible.
            shows_motion = is_visible.any() and np.quantile(share[is_visible], 0.7) > _MUCH_MOTION
            is_only_lag = length <= 2 * abs(lags.get(episode, 0))
            if pause.is_whole_episode and not shows_motion:
                yield _FROZEN_CAMERA.of(self.camera).at((episode,))
            elif (pause.jumps and share.max() > _SOME_MOTION) or (shows_motion and not is_only_lag):
                figures = frames_named(*pause.frames)
                yield _FROZEN.of(self.camera).at((episode,), figures, pause.frames, size=length)

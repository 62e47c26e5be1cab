"""A picture that does not change while the robot moves.

A camera need not see every joint: a wrist camera's picture is still while the other arm works. So a pause
counts only if the picture then jumps to catch up, or if the camera shows those joints at other times.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from robolens.checks.deep.thumbnails import CLEAR_LEVELS, SAME_LEVELS, Footage, find_stretches
from robolens.display import frames_text
from robolens.findings import Fault, Finding

_LEAST_SECONDS, _FEWEST_REPEATS = 0.15, 3
_JUMP = 2.0  # times the changes that follow it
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
    """Frames that show one picture while some joints move.

    Attributes:
        ranges: `[joints]`, each joint's range in those frames.
        jumps: Whether a sudden change of the picture ends the pause.
    """

    frames: tuple[int, int]
    ranges: np.ndarray
    jumps: bool
    is_whole_episode: bool


@dataclass(frozen=True)
class EpisodePauses:
    """An episode's pauses, its `[joints]` ranges, and for each joint whether it moves outside pauses only."""

    found: list[PicturePause]
    ranges: np.ndarray
    is_visible: np.ndarray


def find_pauses(footage: Footage) -> EpisodePauses:
    joints, found = footage.joints, []
    whole_ranges, steps = np.ptp(joints, axis=0), np.abs(np.diff(joints, axis=0))
    hidden_motion = np.zeros_like(whole_ranges)
    for first, last in find_stretches(footage.repeats & ~footage.is_black):
        if last - first + 1 < max(_LEAST_SECONDS * footage.fps, _FEWEST_REPEATS):
            continue
        after = np.nan_to_num(footage.changes[0, last + 1 : last + 6])
        jumps = len(after) > 1 and footage.peaks[last + 1] >= CLEAR_LEVELS
        jumps = bool(jumps and after[0] >= _JUMP * after[1:].max())
        if not jumps and np.quantile(footage.peaks[first : last + 1], 0.25) > SAME_LEVELS:
            continue  # a working camera's noise survives encoding, and a repeated picture has none
        hidden_motion += steps[first - 1 : last].sum(axis=0)
        ranges = np.ptp(joints[first - 1 : last + 1], axis=0)
        if (ranges > (_SOME_MOTION if jumps else _MUCH_MOTION) * whole_ranges).any():
            found.append(PicturePause((first - 1, last), ranges, jumps, last - first + 2 == len(joints)))
    return EpisodePauses(found, whole_ranges, hidden_motion < (1 - _MOSTLY_VISIBLE) * steps.sum(axis=0))


def check_freezes(
    camera: str, pauses: Mapping[int, EpisodePauses], lags: Mapping[int, int]
) -> Iterator[Finding]:
    """`pauses` has all episodes, which show what the camera sees. `lags` has each one's lag in frames."""
    ranges = np.array([each.ranges for each in pauses.values()])
    moved = (ranges > 0).sum(axis=0)
    usual = np.where(moved, ranges.sum(axis=0) / np.maximum(moved, 1), np.inf)
    # Of the other episodes in which a joint moves, most must show it.
    is_visible = sum(each.is_visible for each in pauses.values()) >= np.maximum(0.6 * (moved - 1), 1)
    for episode, pause in ((id, pause) for id, each in pauses.items() for pause in each.found):
        share, length = pause.ranges / usual, pause.frames[1] - pause.frames[0] + 1
        # A few joints prove nothing: fingers can move over their whole small range without being visible.
        shows_motion = is_visible.any() and np.quantile(share[is_visible], 0.7) > _MUCH_MOTION
        is_only_lag = length <= 2 * abs(lags[episode])
        if pause.is_whole_episode and not shows_motion:
            yield _FROZEN_CAMERA.of(camera).at([episode])
        elif (pause.jumps and share.max() > _SOME_MOTION) or (shows_motion and not is_only_lag):
            yield _FROZEN.of(camera).at([episode], frames_text(*pause.frames), pause.frames, size=length)

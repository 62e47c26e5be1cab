"""An episode that opens on the last picture of the episode before."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robolens.checks.deep.trace import Trace, distance
from robolens.display import frames_named
from robolens.findings import Fault, Finding

_ALIKE = 0.35  # of the distance to the episode's own first picture
_CLEAR_LEVELS = 30
_LEAP = 2.5
_ELSEWHERE = 0.15  # of a joint's range in the episode

_LEFTOVER = Fault(
    "leftover_picture",
    "warning",
    "{feature} opens on the last picture of the episode before in {}",
    "Trim those frames, and empty the camera's buffer before each recording.",
)


@dataclass(frozen=True)
class Ends:
    """How an episode opens and closes.

    Attributes:
        head: Its first thumbnails, and `changes` and `peaks` for a few frames more.
        poses: `[frames, joints]` for the frames of `head`, and `travel`, `[joints]`, their whole range.
    """

    head: list[np.ndarray]
    changes: np.ndarray
    peaks: np.ndarray
    poses: np.ndarray
    travel: np.ndarray
    last: np.ndarray | None
    last_pose: np.ndarray


def find_ends(trace: Trace, joints: np.ndarray) -> Ends:
    count = len(trace.head)
    changes, peaks = (np.nan_to_num(each[: count + 4]) for each in (trace.changes[0], trace.peaks))
    return Ends(trace.head, changes, peaks, joints[:count], np.ptp(joints, axis=0), trace.last, joints[-1])


def check_leftover(ends: Ends, before: Ends, episode: int, camera: str) -> Iterator[Finding]:
    if before.last is None:
        return
    apart = [distance(picture, before.last) for picture in ends.head]
    for own in range(1, len(apart)):
        if ends.peaks[own] >= _CLEAR_LEVELS and max(apart[:own]) < _ALIKE * apart[own]:
            # A recording that simply goes on from the last has no leap, and starts in the same pose.
            leaps = ends.changes[own] >= _LEAP * ends.changes[own + 1 : own + 5].max(initial=0)
            allowed = _ELSEWHERE * ends.travel + 3 * np.ptp(ends.poses[: own + 1], axis=0)
            compared = (ends.travel > 0) & (before.travel > 0)
            if leaps or (np.abs(ends.poses[0] - before.last_pose) > allowed)[compared].any():
                yield _LEFTOVER.of(camera).at((episode,), frames_named(0, own - 1), (0, own - 1), size=own)
            return

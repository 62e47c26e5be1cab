"""Pictures with nothing in them."""

from collections.abc import Iterator

import numpy as np

from robolens.checks.deep.trace import Trace, runs
from robolens.display import frames_named
from robolens.findings import Fault, Finding

_DARK = 20  # video's black is 16 where its range is misread
_TRAVEL = 0.005  # of a joint's range in the episode

_REMEDY = "Trim or drop those frames, and look at the camera's cable, lens and exposure."
_MOVING = Fault("black_picture", "error", "{feature} is black while the robot moves in {}", _REMEDY)
_RESTING = Fault("black_picture", "note", "{feature} is black, while the robot is still, in {}", _REMEDY)
_OPENING = Fault(
    "black_first_picture", "note", "{feature} opens on one black picture in {}", "Trim the first frame."
)


def is_black(trace: Trace) -> np.ndarray:
    """`[frames]`."""
    return trace.brightest <= _DARK


def check_black(trace: Trace, joints: np.ndarray, episode: int, camera: str) -> Iterator[Finding]:
    for first, last in runs(is_black(trace)):
        if last == 0:
            yield _OPENING.of(camera).at((episode,), frames=(0, 0))
            continue
        travel = np.ptp(joints[min(first, last - 1) : last + 1], axis=0)
        fault = _MOVING if (travel > _TRAVEL * np.ptp(joints, axis=0)).any() else _RESTING
        yield fault.of(camera).at((episode,), frames_named(first, last), (first, last), size=last - first)

"""What is made of one camera's pictures of one episode, in whichever process decodes them."""

from dataclasses import dataclass

import numpy as np

from robolens.checks.deep.black import check_black
from robolens.checks.deep.frozen import Pauses, find_pauses
from robolens.checks.deep.lag import misfits
from robolens.checks.deep.leftover import Ends, find_ends
from robolens.checks.deep.motion import moving_joints
from robolens.checks.deep.repeats import check_repeats
from robolens.checks.deep.trace import Trace, runs, trace_pictures
from robolens.display import frames_named
from robolens.errors import MissingPictureError
from robolens.findings import Fault, Finding
from robolens.video.pictures import Pictures, VideoWindow
from robolens.video.probe import probe_video
from robolens.video.timing import NO_PICTURE, row_positions
from robolens.video.video_pictures import VideoPictures

UNREADABLE_PICTURE = Fault(
    "damaged_picture",
    "error",
    "Pictures of {feature} cannot be read in {}",
    "Copy or download the files again, or trim or drop the episode.",
)


@dataclass(frozen=True)
class Viewing:
    """The `cases` that are certain already, and what must be judged against other episodes."""

    episode: int
    camera: str
    cases: list[Finding]
    pauses: Pauses
    ends: Ends
    misfits: np.ndarray | None


def view_video(
    episode: int, camera: str, state: np.ndarray, fps: float, window: VideoWindow, timestamps: np.ndarray
) -> Viewing:
    """`state` is `[frames, ...]`, and `timestamps` `[frames]` seconds."""
    try:
        expected = row_positions(probe_video(window.path), window, timestamps, fps) != NO_PICTURE
    except MissingPictureError:  # the file has changed since it was surveyed
        expected = np.ones(len(state), bool)
    return view(episode, camera, state, fps, VideoPictures(window, timestamps, fps), expected)


def view(
    episode: int, camera: str, state: np.ndarray, fps: float, pictures: Pictures, expected: np.ndarray
) -> Viewing:
    """`expected` is `[frames]`: those not reported as having no picture already."""
    trace, joints = trace_pictures(pictures, len(state)), moving_joints(state)
    cases = [
        *_check_decoding(trace, expected, episode, camera),
        *check_black(trace, joints, episode, camera),
        *check_repeats(trace, joints, fps, episode, camera),
    ]
    pauses, ends = find_pauses(trace, joints, fps), find_ends(trace, joints)
    return Viewing(episode, camera, cases, pauses, ends, misfits(trace, joints, fps))


def _check_decoding(trace: Trace, expected: np.ndarray, episode: int, camera: str) -> list[Finding]:
    if not (lost := runs(np.isnan(trace.brightest) & expected)):
        return []
    frames = (lost[0][0], lost[-1][1])
    why = f". {trace.why_missing}".rstrip(".") if expected.all() else ""
    detail = f"{'some of ' if len(lost) > 1 else ''}{frames_named(*frames)}{why}"
    return [UNREADABLE_PICTURE.of(camera).at((episode,), detail, frames, size=frames[1] - frames[0])]

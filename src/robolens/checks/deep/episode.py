"""One camera's pictures of one episode: undecodable, black, repeated and leftover ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robolens.checks.deep.thumbnails import CLEAR_LEVELS, Footage, find_stretches
from robolens.display import frames_text
from robolens.findings import Fault, Finding
from robolens.video.pixels import squared_error

_MOVING_SHARE = 0.005  # of a joint's range in the episode
_NEARBY_FRAMES = 3
_REPEAT_SHARE = 0.25  # of the changes before and after a frame
_FEWEST_FAST_FRAMES, _LEAST_REPEATED = 15, 0.2
_SIMILAR = 0.35  # of the difference from the episode's own first picture
_JUMP = 2.5  # times the changes that follow it
_OTHER_POSE = 0.15  # of a joint's range in the episode

DAMAGED_PICTURE = Fault(
    "damaged_picture",
    "error",
    "Pictures of {feature} cannot be read in {}",
    "Copy or download the files again, or trim or drop the episode.",
    explained_by=("missing_picture",),
)
_BLACK_MOVING = Fault(
    "black_picture",
    "error",
    "{feature} is black while the robot moves in {}",
    "Trim or drop those frames, and look at the camera's cable, lens and exposure.",
)
_BLACK_RESTING = replace(_BLACK_MOVING, severity="note", template="{feature} is black at rest in {}")
_BLACK_FIRST = Fault("black_first_picture", "note", "{feature} starts with a black picture in {}", "Trim it.")
_REPEATED = Fault(
    "repeated_pictures",
    "warning",
    "{feature} repeats pictures while the robot moves in {}",
    "The camera is slower than the dataset. Record at its rate, or expect the policy to act on old pictures.",
)
_LEFTOVER = Fault(
    "leftover_picture",
    "warning",
    "{feature} starts with the last picture of the episode before in {}",
    "Trim those frames, and empty the camera's buffer before each recording.",
)


def check_decoding(footage: Footage, expected: np.ndarray | bool) -> Iterator[Finding]:
    """`expected` is `[frames]`: False where a frame is already reported as having no picture."""
    if lost := find_stretches(np.isnan(footage.brightest) & expected):
        first, last = lost[0][0], lost[-1][1]
        reason = f" ({str(footage.first_error).rstrip('.')})" if np.all(expected) else ""
        figures = f"{'some of ' if len(lost) > 1 else ''}{frames_text(first, last)}{reason}"
        yield DAMAGED_PICTURE.of(footage.camera).at(
            [footage.episode], figures, (first, last), size=last - first
        )


def check_black(footage: Footage) -> Iterator[Finding]:
    for first, last in find_stretches(footage.is_black):
        if last == 0:
            yield footage.finding(_BLACK_FIRST, 0, 0)
        else:
            ranges = np.ptp(footage.joints[min(first, last - 1) : last + 1], axis=0)
            moves = (ranges > _MOVING_SHARE * np.ptp(footage.joints, axis=0)).any()
            yield footage.finding(_BLACK_MOVING if moves else _BLACK_RESTING, first, last)


def check_repeats(footage: Footage) -> Iterator[Finding]:
    """A camera that is slower than the dataset has its pictures repeated to fill the frames."""
    change, peaks, fps = np.nan_to_num(footage.changes[0]), np.nan_to_num(footage.peaks), footage.fps
    moves = np.diff(footage.joints, axis=0, prepend=footage.joints[:1]).any(axis=1)
    nearby = _level_on_both_sides(change)
    # Only fast motion counts: a slow one may take two frames to cross a pixel.
    is_fast = moves & (_level_on_both_sides(peaks) >= CLEAR_LEVELS) & (nearby >= np.quantile(nearby, 0.9) / 2)
    if is_fast.sum() >= _FEWEST_FAST_FRAMES:
        share = float((change < _REPEAT_SHARE * nearby)[is_fast].mean())
        if share >= _LEAST_REPEATED:
            figures = f"about {fps * (1 - share):.0f} of {fps:g} pictures a second are new"
            yield _REPEATED.of(footage.camera).at([footage.episode], figures, size=share)


def _level_on_both_sides(values: np.ndarray) -> np.ndarray:
    """`[frames]`: the level that `values` reach both shortly before and shortly after each frame."""
    highest = sliding_window_view(np.pad(values, _NEARBY_FRAMES), _NEARBY_FRAMES).max(axis=1)
    return np.minimum(highest[: len(values)], highest[_NEARBY_FRAMES + 1 :])


def check_leftover(footage: Footage, before: Footage) -> Iterator[Finding]:
    """First pictures that are left over from the episode `before`, as from a camera's buffer."""
    last, joints, change = before.last_thumbnail, footage.joints, np.nan_to_num(footage.changes[0])
    if last is None or any(each.shape != last.shape for each in footage.first_thumbnails):
        return
    differences = [squared_error(picture, last) ** 0.5 for picture in footage.first_thumbnails]
    for own in range(1, len(differences)):
        if footage.peaks[own] >= CLEAR_LEVELS and max(differences[:own]) < _SIMILAR * differences[own]:
            # A recording that continues the one before has no jump, and starts in the same pose.
            jumps = change[own] >= _JUMP * change[own + 1 : own + 5].max(initial=0)
            allowed = _OTHER_POSE * np.ptp(joints, axis=0) + 3 * np.ptp(joints[: own + 1], axis=0)
            compared = (np.ptp(joints, axis=0) > 0) & (np.ptp(before.joints, axis=0) > 0)
            if jumps or (np.abs(joints[0] - before.joints[-1]) > allowed)[compared].any():
                yield footage.finding(_LEFTOVER, 0, own - 1)
            return

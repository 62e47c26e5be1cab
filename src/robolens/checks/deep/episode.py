"""One camera's pictures of one episode: undecodable, black and repeated ones, and figures for later.

For a video file, this runs in the child process that decodes it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robolens.checks.deep.frozen import EpisodePauses, find_pauses
from robolens.checks.deep.lag import fit_lags
from robolens.checks.deep.leftover import EpisodeEnds, find_ends
from robolens.checks.deep.thumbnails import ThumbnailMeasures, find_stretches, measure_thumbnails
from robolens.display import frames_named
from robolens.errors import CancelledError, DatasetChangedError, MissingPictureError, RobolensError
from robolens.findings import Fault, Finding
from robolens.video.pictures import NoPictures, Pictures, VideoWindow
from robolens.video.probe import probe_video
from robolens.video.timing import NO_PICTURE, row_positions
from robolens.video.video_pictures import VideoPictures

_SMOOTHNESS = 6  # the range of white noise is about three times its mean second difference
_FEWEST_STEPS = 4  # an encoder at rest flickers by a count or two
_MOVING_SHARE = 0.005  # of a joint's range in the episode
_NEARBY_FRAMES = 3
_CLEAR_LEVELS = 30
_REPEAT_SHARE = 0.25  # of the changes before and after a frame
_FEWEST_FAST_FRAMES, _LEAST_REPEATED = 15, 0.2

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
_BLACK_RESTING = replace(
    _BLACK_MOVING, severity="note", template="{feature} is black while the robot rests in {}"
)
_BLACK_FIRST = Fault(
    "black_first_picture", "note", "{feature} starts with one black picture in {}", "Trim the first frame."
)
_REPEATED = Fault(
    "repeated_pictures",
    "warning",
    "{feature} repeats pictures while the robot moves in {}",
    "The camera is slower than the dataset. Record at its rate, or expect the policy to act on old pictures.",
)


@dataclass(frozen=True)
class EpisodeAnalysis:
    """The `findings` that this episode alone shows, and the figures to compare with other episodes."""

    episode: int
    camera: str
    findings: list[Finding]
    pauses: EpisodePauses
    ends: EpisodeEnds
    residuals: np.ndarray | None


def analyze_video(
    episode: int, camera: str, state: np.ndarray, fps: float, window: VideoWindow, timestamps: np.ndarray
) -> EpisodeAnalysis:
    """`state` is `[frames, ...]`, and `timestamps` is `[frames]` seconds."""
    try:
        expected = row_positions(probe_video(window.path), window, timestamps, fps) != NO_PICTURE
    except MissingPictureError:  # the file has changed since it was inspected
        expected = None
    return analyze_pictures(
        episode, camera, state, fps, partial(VideoPictures, window, timestamps, fps), expected
    )


def analyze_pictures(
    episode: int,
    camera: str,
    state: np.ndarray,
    fps: float,
    open_pictures: Callable[[], Pictures],
    expected: np.ndarray | None = None,
) -> EpisodeAnalysis:
    """`expected` is `[frames]`: False where a frame is already reported as having no picture."""
    try:
        measures = measure_thumbnails(open_pictures(), len(state))
    except (CancelledError, DatasetChangedError):
        raise
    except Exception as error:  # a plug-in's dataset may raise anything
        measures = measure_thumbnails(NoPictures(describe_missing(error)), len(state))
    joints = _moving_joints(state)
    findings = [
        *_check_decoding(
            measures, np.ones(len(state), bool) if expected is None else expected, episode, camera
        ),
        *_check_black(measures, joints, episode, camera),
        *_check_repeats(measures, joints, fps, episode, camera),
    ]
    pauses, ends = find_pauses(measures, joints, fps), find_ends(measures, joints)
    return EpisodeAnalysis(episode, camera, findings, pauses, ends, fit_lags(measures, joints, fps))


def describe_missing(error: Exception) -> str:
    """Why a picture could not be read, without a full stop."""
    return (str(error) if isinstance(error, RobolensError) else f"{type(error).__name__}: {error}").rstrip(
        "."
    )


def _moving_joints(state: np.ndarray) -> np.ndarray:
    """`[frames, joints]` in float64. Joints that show only noise are set to 0."""
    with np.errstate(all="ignore"):
        joints = state.reshape(len(state), -1).astype(np.float64)
        if len(joints) < 3:
            return np.zeros_like(joints)
        known = np.abs(joints) < 1e100
        latest = np.maximum.accumulate(np.where(known, np.arange(len(joints))[:, None], 0))
        joints = np.take_along_axis(joints, np.maximum(latest, known.argmax(axis=0)), axis=0)
        ranges, steps = np.ptp(joints, axis=0), np.abs(np.diff(joints, axis=0))
        is_smooth = ranges > _SMOOTHNESS * np.abs(np.diff(joints, 2, axis=0)).mean(axis=0)
        has_many_steps = ranges >= _FEWEST_STEPS * np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.where(is_smooth & has_many_steps & known.any(axis=0), joints, 0)


def _check_decoding(
    measures: ThumbnailMeasures, expected: np.ndarray, episode: int, camera: str
) -> Iterator[Finding]:
    if lost := find_stretches(np.isnan(measures.brightest) & expected):
        frames = (lost[0][0], lost[-1][1])
        reason = f" ({str(measures.first_error).rstrip('.')})" if expected.all() else ""
        figures = f"{'some of ' if len(lost) > 1 else ''}{frames_named(*frames)}{reason}"
        yield DAMAGED_PICTURE.of(camera).at((episode,), figures, frames, size=frames[1] - frames[0])


def _check_black(
    measures: ThumbnailMeasures, joints: np.ndarray, episode: int, camera: str
) -> Iterator[Finding]:
    for first, last in find_stretches(measures.is_black):
        if last == 0:
            yield _BLACK_FIRST.of(camera).at((episode,), frames=(0, 0))
            continue
        ranges = np.ptp(joints[min(first, last - 1) : last + 1], axis=0)
        fault = _BLACK_MOVING if (ranges > _MOVING_SHARE * np.ptp(joints, axis=0)).any() else _BLACK_RESTING
        yield fault.of(camera).at((episode,), frames_named(first, last), (first, last), size=last - first)


def _check_repeats(
    measures: ThumbnailMeasures, joints: np.ndarray, fps: float, episode: int, camera: str
) -> Iterator[Finding]:
    """A camera that is slower than the dataset has its pictures repeated to fill the frames."""
    change, peaks = np.nan_to_num(measures.changes[0]), np.nan_to_num(measures.peaks)
    moves = np.diff(joints, axis=0, prepend=joints[:1]).any(axis=1)
    nearby = _level_on_both_sides(change)
    # Only fast motion counts: a slow one may take two frames to cross a pixel.
    is_fast = (
        moves & (_level_on_both_sides(peaks) >= _CLEAR_LEVELS) & (nearby >= 0.5 * np.quantile(nearby, 0.9))
    )
    if is_fast.sum() >= _FEWEST_FAST_FRAMES:
        share = float((change < _REPEAT_SHARE * nearby)[is_fast].mean())
        if share >= _LEAST_REPEATED:
            figures = f"about {fps * (1 - share):.0f} of {fps:g} pictures a second are new"
            yield _REPEATED.of(camera).at((episode,), figures, size=share)


def _level_on_both_sides(values: np.ndarray) -> np.ndarray:
    """`[frames]`: the level that `values` reach both shortly before and shortly after each frame."""
    highest = sliding_window_view(np.pad(values, _NEARBY_FRAMES), _NEARBY_FRAMES).max(axis=1)
    return np.minimum(highest[: len(values)], highest[_NEARBY_FRAMES + 1 :])

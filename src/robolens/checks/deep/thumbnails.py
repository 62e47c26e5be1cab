"""Reduces an episode's pictures to a few numbers for each frame, measured on small grey thumbnails."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from robolens.display import frames_text
from robolens.errors import MissingPictureError
from robolens.findings import Fault, Finding
from robolens.video.isolation import report_progress
from robolens.video.pictures import Pictures
from robolens.video.pixels import squared_error

INTERVALS = (1, 2, 4, 8)
"""The numbers of frames over which change is measured."""
CLEAR_LEVELS = 30  # of 255: a change of a pixel that is no noise

_THUMBNAIL_SIZE = (64, 64)
_FIRST_FRAMES = 7
_BLACK_LEVEL = 20  # black is 16 in a video whose range of values is misread
# The grey levels by which an unchanged picture varies: between repeats, by sensor noise, and at a keyframe.
SAME_LEVELS, _NOISE_LEVELS, _KEYFRAME_LEVELS = 1.5, 10, 28
_SMOOTHNESS = 6  # the range of white noise is about three times its mean second difference
_FEWEST_STEPS = 4  # an encoder at rest flickers by a count or two


@dataclass
class Footage:
    """One camera in one episode. The levels of grey are 0 to 255, and NaN where there is no picture.

    Attributes:
        joints: float64 `[frames, joints]`. Joints that show only noise are 0.
        changes: `[intervals, frames]`, the root mean square difference from `INTERVALS` frames before.
        peaks: `[frames]`, the largest difference from the picture before.
        brightest: `[frames]`, the level of the brightest pixel.
        repeats: `[frames]`, whether the picture is the one before, apart from noise.
        first_error: The reason for the first picture that could not be read.
    """

    episode: int
    camera: str
    fps: float
    joints: np.ndarray
    changes: np.ndarray
    peaks: np.ndarray
    brightest: np.ndarray
    repeats: np.ndarray
    first_thumbnails: list[np.ndarray] = field(default_factory=list)
    last_thumbnail: np.ndarray | None = None
    first_error: str | None = None

    @property
    def is_black(self) -> np.ndarray:
        """`[frames]`."""
        return self.brightest <= _BLACK_LEVEL

    def finding(self, fault: Fault, first: int, last: int) -> Finding:
        """The finding for the frames from `first` to `last`."""
        return fault.of(self.camera).at(
            [self.episode], frames_text(first, last), (first, last), size=last - first
        )


def measure_footage(episode: int, camera: str, fps: float, state: np.ndarray, pictures: Pictures) -> Footage:
    """Decode every picture and close `pictures`. Only the last few thumbnails are held in memory."""
    changes = np.full((len(INTERVALS), len(state)), np.nan, np.float32)
    peaks, brightest = np.full((2, len(state)), np.nan, np.float32)
    repeats = np.zeros(len(state), bool)
    footage = Footage(episode, camera, fps, _moving_joints(state), changes, peaks, brightest, repeats)
    recent: deque[np.ndarray] = deque(maxlen=max(INTERVALS))
    depth_scale = 0.0
    origin: np.ndarray = np.zeros(0)  # a repeated picture as it first came
    anchor = origin  # the same picture as its latest keyframe has it
    with pictures:
        for frame in range(len(state)):
            report_progress()
            try:
                picture = pictures.picture(frame, _THUMBNAIL_SIZE)
            except MissingPictureError as error:
                footage.first_error = footage.first_error or str(error)
                recent.clear()
                continue
            if picture.ndim == 2:
                depth = np.nan_to_num(picture.astype(np.float32), posinf=0, neginf=0)
                depth_scale = depth_scale or float(depth.max()) / 255
                grey = depth / (depth_scale or 1)
            else:
                grey = picture @ np.full(3, 1 / 3, np.float32)
            if recent and recent[-1].shape != grey.shape:
                recent.clear()
            for row, interval in enumerate(INTERVALS):
                if interval <= len(recent):
                    changes[row, frame] = squared_error(grey, recent[-interval]) ** 0.5
            if recent:
                peaks[frame] = np.abs(grey - recent[-1]).max()
            if recent and np.abs(grey - anchor).max() <= _NOISE_LEVELS:
                repeats[frame] = True
            elif recent and _is_new_keyframe(grey, origin, peaks[max(frame - 3, 0) : frame]):
                repeats[frame], anchor = True, grey
            else:
                anchor = origin = grey
            brightest[frame] = grey.max()
            recent.append(grey)
            if len(footage.first_thumbnails) == frame < _FIRST_FRAMES:
                footage.first_thumbnails.append(grey)
    footage.last_thumbnail = recent[-1] if recent else None
    return footage


def _is_new_keyframe(grey: np.ndarray, origin: np.ndarray, peaks_before: np.ndarray) -> bool:
    """Whether `grey` is the repeated picture `origin` again, only encoded as a new keyframe."""
    return bool((peaks_before <= SAME_LEVELS).all() and np.abs(grey - origin).max() <= _KEYFRAME_LEVELS)


def _moving_joints(state: np.ndarray) -> np.ndarray:
    """`Footage.joints` for a `state` `[frames, ...]`. A value that is not finite becomes the one before."""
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


def find_stretches(mask: np.ndarray) -> list[tuple[int, int]]:
    """The first and last frame of each stretch in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [(first, stop - 1) for first, stop in zip(edges[::2], edges[1::2], strict=True)]

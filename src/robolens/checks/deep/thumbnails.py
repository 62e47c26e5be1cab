"""Reduces an episode's pictures to a few numbers for each frame, measured on small grey thumbnails."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from robolens.errors import MissingPictureError
from robolens.video.isolation import report_progress
from robolens.video.pictures import Pictures

INTERVALS = (1, 2, 4, 8)
"""The numbers of frames over which change is measured."""

_THUMBNAIL_SIZE = (64, 64)
_FIRST_FRAMES = 7
_BLACK_LEVEL = 20  # black is 16 in a video whose range of values is misread
# The grey levels by which an unchanged picture varies: between repeats, by sensor noise, and at a keyframe.
SAME_LEVELS, _NOISE_LEVELS, _KEYFRAME_LEVELS = 1.5, 10, 28


@dataclass(frozen=True)
class ThumbnailMeasures:
    """Figures of grey thumbnails, on a scale of 0 to 255. They are NaN where there is no picture.

    Attributes:
        changes: `[intervals, frames]`, the root mean square difference from `INTERVALS` frames before.
        peaks: `[frames]`, the largest difference from the picture before.
        brightest: `[frames]`, the level of the brightest pixel.
        unchanged_since: `[frames]`, the frame since which the picture has not changed.
        first_thumbnails: The first few thumbnails.
        last_thumbnail: The last one.
        first_error: The reason for the first picture that could not be read.
    """

    changes: np.ndarray
    peaks: np.ndarray
    brightest: np.ndarray
    unchanged_since: np.ndarray
    first_thumbnails: list[np.ndarray]
    last_thumbnail: np.ndarray | None
    first_error: str | None

    @property
    def is_black(self) -> np.ndarray:
        """`[frames]`."""
        return self.brightest <= _BLACK_LEVEL


def measure_thumbnails(pictures: Pictures, frames: int) -> ThumbnailMeasures:
    """Decode every picture and close `pictures`. Only the last few thumbnails are held in memory."""
    changes = np.full((len(INTERVALS), frames), np.nan, np.float32)
    peaks, brightest = np.full((2, frames), np.nan, np.float32)
    unchanged_since = np.arange(frames)
    recent: deque[np.ndarray] = deque(maxlen=max(INTERVALS))
    first_thumbnails: list[np.ndarray] = []
    anchor: np.ndarray = np.zeros(0)
    origin = anchor
    first_error, depth_scale = None, 0.0
    with pictures:
        for frame in range(frames):
            report_progress()
            try:
                picture = pictures.picture(frame, _THUMBNAIL_SIZE)
            except MissingPictureError as error:
                first_error = first_error or str(error)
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
                    changes[row, frame] = rms_difference(grey, recent[-interval])
            if recent:
                peaks[frame] = np.abs(grey - recent[-1]).max()
            if recent and np.abs(grey - anchor).max() <= _NOISE_LEVELS:
                unchanged_since[frame] = unchanged_since[frame - 1]
            elif recent and _is_new_keyframe(grey, origin, peaks[max(frame - 3, 0) : frame]):
                unchanged_since[frame], anchor = unchanged_since[frame - 1], grey
            else:
                anchor = origin = grey
            brightest[frame] = grey.max()
            recent.append(grey)
            if len(first_thumbnails) == frame < _FIRST_FRAMES:
                first_thumbnails.append(grey)
    return ThumbnailMeasures(
        changes,
        peaks,
        brightest,
        unchanged_since,
        first_thumbnails,
        recent[-1] if recent else None,
        first_error,
    )


def _is_new_keyframe(grey: np.ndarray, origin: np.ndarray, peaks_before: np.ndarray) -> bool:
    """Whether `grey` is the repeated picture `origin` again, only encoded as a new keyframe."""
    return bool((peaks_before <= SAME_LEVELS).all() and np.abs(grey - origin).max() <= _KEYFRAME_LEVELS)


def rms_difference(one: np.ndarray, other: np.ndarray) -> float:
    """The root mean square difference of two thumbnails; NaN if their sizes differ."""
    if one.shape != other.shape:
        return np.nan
    difference = (one - other).ravel()
    return float(difference @ difference / len(difference)) ** 0.5


def find_stretches(mask: np.ndarray) -> list[tuple[int, int]]:
    """The first and last frame of each stretch in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [(first, stop - 1) for first, stop in zip(edges[::2], edges[1::2], strict=True)]

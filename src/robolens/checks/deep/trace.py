"""An episode's pictures boiled down to a few numbers for each frame."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from robolens.errors import MissingPictureError
from robolens.video.isolation import alive
from robolens.video.pictures import Pictures

SPANS = (1, 2, 4, 8)
"""The numbers of frames over which change is measured."""

_FIT = (64, 64)
_HEAD = 7
# The grey levels by which one picture varies: between plain repeats, from frame to frame, at a keyframe.
SAME_LEVELS, _NOISE_LEVELS, _KEYFRAME_LEVELS = 1.5, 10, 28


@dataclass(frozen=True)
class Trace:
    """Figures of grey thumbnails, on a scale of 0 to 255. They are NaN where there is no picture.

    Attributes:
        changes: `[spans, frames]`, the root mean square difference from the picture `SPANS` frames before.
        peaks: `[frames]`, the largest difference from the picture before.
        brightest: `[frames]`.
        anchors: `[frames]`, the frame since which the picture has not changed.
        head: The first few thumbnails.
        last: The last one.
        why_missing: The reason for the first picture that could not be had.
    """

    changes: np.ndarray
    peaks: np.ndarray
    brightest: np.ndarray
    anchors: np.ndarray
    head: list[np.ndarray]
    last: np.ndarray | None
    why_missing: str | None


def trace_pictures(pictures: Pictures, frames: int) -> Trace:
    """Decode every picture, holding only the last few."""
    changes = np.full((len(SPANS), frames), np.nan, np.float32)
    peaks, brightest = np.full((2, frames), np.nan, np.float32)
    anchors = np.arange(frames)
    recent: deque[np.ndarray] = deque(maxlen=max(SPANS))
    head: list[np.ndarray] = []
    anchor: np.ndarray = np.zeros(0)
    origin = anchor
    why_missing, depth_scale = None, 0.0
    with pictures:
        for frame in range(frames):
            alive()
            try:
                picture = pictures.picture(frame, _FIT)
            except MissingPictureError as error:
                why_missing = why_missing or str(error)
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
            for row, span in enumerate(SPANS):
                if span <= len(recent):
                    changes[row, frame] = distance(grey, recent[-span])
            if recent:
                peaks[frame] = np.abs(grey - recent[-1]).max()
            if recent and np.abs(grey - anchor).max() <= _NOISE_LEVELS:
                anchors[frame] = anchors[frame - 1]
            elif recent and _is_refresh(grey, origin, peaks[max(frame - 3, 0) : frame]):
                anchors[frame], anchor = anchors[frame - 1], grey
            else:
                anchor = origin = grey
            brightest[frame] = grey.max()
            recent.append(grey)
            if len(head) == frame < _HEAD:
                head.append(grey)
    return Trace(changes, peaks, brightest, anchors, head, recent[-1] if recent else None, why_missing)


def _is_refresh(grey: np.ndarray, origin: np.ndarray, peaks_before: np.ndarray) -> bool:
    """Whether a keyframe has merely encoded anew the picture that was being repeated."""
    return bool((peaks_before <= SAME_LEVELS).all() and np.abs(grey - origin).max() <= _KEYFRAME_LEVELS)


def distance(one: np.ndarray, other: np.ndarray) -> float:
    """The root mean square difference of two thumbnails; NaN if their sizes differ."""
    if one.shape != other.shape:
        return np.nan
    difference = (one - other).ravel()
    return float(difference @ difference / len(difference)) ** 0.5


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The first and last frame of each stretch in which `mask` holds."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [(first, stop - 1) for first, stop in zip(edges[::2], edges[1::2], strict=True)]

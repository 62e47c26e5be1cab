"""The messages between the player's Python half and the browser.

Python sets three parameters: `clip_info` (a clip without its pictures), `seek` (where the playhead goes)
and `next_clip` (the clip to fetch in advance). The browser sends messages, each with the id of its `view`:

    pictures  {clip, serial, frames, sizes, seconds}   asks for JPEGs; a newer request cancels it
    curves    {revision, first, last, use}             asks for finer points of a long clip's curves
    paused    {frame, seekSerial}                      the playhead has stopped, after that seek

An answer has the same kind as its request.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from robolens.app.player.clip import Clip
from robolens.app.player.decoding import JpegOrError
from robolens.plots.colors import joint_color
from robolens.video.sampling import Size

Message = dict[str, Any]

_MAX_FRAMES = 64
_MAX_SECONDS = 0.5
_LARGEST_SIDE = 4096
_MAX_POINTS = 3_000
_MIN_POINTS = 256
_MAX_VALUES = 1_000_000  # keeps a message far below a websocket's limit


@dataclass(frozen=True)
class PictureRequest:
    """A request for pictures, clamped to the limits. `sizes` is None for pictures in full size."""

    frames: list[int]
    sizes: list[Size] | None
    seconds: float


def describe_clip(clip: Clip, revision: int) -> Message:
    """A clip as the browser draws it. `revision` changes when the same clip gets other curves."""
    plots = [
        {
            "title": plot.title,
            "folded": bool(plot.folded),
            "curves": [
                {"label": c.label, "name": c.name, "colour": joint_color(c.colour), "style": c.style}
                for c in plot.curves
            ],
        }
        for plot in clip.plots
    ]
    return {
        "clip": clip.serial,
        "revision": revision,
        "frames": int(clip.frames),
        "fps": float(clip.fps),
        "cameras": [{"key": camera.key, "caption": camera.caption or camera.key} for camera in clip.cameras],
        "plots": plots,
        "points": describe_points(clip, 0, clip.frames - 1),
        "exactFrames": max_points(len(clip.curves)),
        "bands": [asdict(band) for band in clip.bands],
        "trim": clip.trim,
    }


def describe_next_clip(clip: Clip) -> Message:
    """What the browser needs to fetch a clip's first pictures."""
    return {"clip": clip.serial, "frames": int(clip.frames), "cameras": len(clip.cameras)}


def describe_points(clip: Clip, first: Any, last: Any) -> Message:
    """The clip's curves for the frames `first` to `last`, as `reduce_curves` gives them."""
    first = clamp(first, 0, clip.frames - 1)
    last = clamp(last, first, clip.frames - 1)
    step, values = reduce_curves([curve.values for curve in clip.curves], first, last)
    shape = {"first": first, "last": last, "step": step, "count": values.shape[1]}
    # An empty buffer would be lost on its way through a notebook.
    return shape | {"values": values.astype("<f4").tobytes() or None}


def parse_picture_request(clip: Clip, message: Message) -> PictureRequest:
    """The request in a `pictures` message about `clip`."""
    sizes = None
    if message["sizes"] is not None:
        asked = zip(message["sizes"], clip.cameras, strict=True)
        sizes = [(clamp(w, 1, _LARGEST_SIDE), clamp(h, 1, _LARGEST_SIDE)) for (w, h), _ in asked]
    frames = [clamp(frame, 0, clip.frames - 1) for frame in message["frames"][:_MAX_FRAMES]]
    return PictureRequest(frames, sizes, min(_MAX_SECONDS, float(message["seconds"])))


def describe_pictures(frames: Sequence[tuple[int, list[JpegOrError]]], legends: list[str]) -> Message:
    """The JPEGs in one buffer. `frames` has the length of each, or the reason why it is missing."""
    return {
        "frames": [
            [frame, [len(s) if isinstance(s, bytes) else s for s in jpegs]] for frame, jpegs in frames
        ],
        "jpegs": b"".join(jpeg for _, jpegs in frames for jpeg in jpegs if isinstance(jpeg, bytes)) or None,
        "legends": legends,
    }


def clamp(value: Any, low: int, high: int) -> int:
    """A number from the browser as an integer from `low` to `high`."""
    return max(low, min(int(value), high))


def max_points(curves: int) -> int:
    """The number of points that each curve may have in a message with this many curves."""
    return max(_MIN_POINTS, min(_MAX_POINTS, _MAX_VALUES // max(curves, 1)))


def reduce_curves(curves: Sequence[np.ndarray], first: int, last: int) -> tuple[int, np.ndarray]:
    """A step in frames, and float32 `[curves, points]` for the frames from `first` to `last`.

    With a step of 1, the points are the values. Otherwise each step gives its lowest and its highest
    value, so that no spike is lost. A value that is not finite, or is past a curve's end, is NaN.
    """
    frames, most = last - first + 1, max_points(len(curves))
    step = 1 if frames <= most else -(-frames // (most // 2))
    starts = np.arange(0, frames, step)
    points = np.empty((len(curves), len(starts), 1 if step == 1 else 2), np.float32)
    for row, curve in zip(points, curves, strict=True):
        values = np.full(frames, np.nan, np.float32)
        part = curve[first : last + 1]
        with np.errstate(over="ignore"):
            values[: len(part)] = part
        values[np.isinf(values)] = np.nan
        row[:, 0], row[:, -1] = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    return step, points.reshape(len(curves), points.shape[1] * points.shape[2])

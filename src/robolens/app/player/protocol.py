"""All that passes between Python and the browser.

Python sets three parameters: `scene` (a clip without its pictures), `cue` (where the playhead goes)
and `upcoming` (the clip to fetch ahead). The browser sends messages, each with the id of its `view`:

    pictures  {clip, serial, frames, sizes, seconds}   answered in kind; a newer one cuts it short
    curves    {revision, first, last, use}             answered in kind, for a clip that was reduced
    rested    {frame, cued}                            the playhead is at rest, some time after that cue
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from robolens.app.player.clip import Clip
from robolens.app.player.feed import Shot, Size
from robolens.app.player.reduction import most_points, reduced
from robolens.plots.colors import joint_color

Message = dict[str, Any]

_MOST_FRAMES = 64
_MOST_SECONDS = 0.5
_LARGEST_SIDE = 4096


@dataclass(frozen=True)
class Wanted:
    """A request for pictures, within bounds. `sizes` is None for pictures in full."""

    frames: list[int]
    sizes: list[Size] | None
    seconds: float


def scene(clip: Clip, revision: int) -> Message:
    """A clip as the browser draws it. `revision` tells it from the same clip with other curves."""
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
        "points": points(clip, 0, clip.frames - 1),
        "exactFrames": most_points(len(clip.curves)),
        "bands": [asdict(band) for band in clip.bands],
        "trim": clip.trim,
    }


def upcoming(clip: Clip) -> Message:
    """As much of a scene as fetching its first pictures takes."""
    return {"clip": clip.serial, "frames": int(clip.frames), "cameras": len(clip.cameras)}


def points(clip: Clip, first: Any, last: Any) -> Message:
    """The clip's curves from `first` to `last`, as `reduction.reduced` gives them."""
    first = within(first, 0, clip.frames - 1)
    last = within(last, first, clip.frames - 1)
    step, values = reduced([curve.values for curve in clip.curves], first, last)
    shape = {"first": first, "last": last, "step": step, "count": values.shape[1]}
    # An empty buffer would be lost on its way through a notebook.
    return shape | {"values": values.astype("<f4").tobytes() or None}


def wanted(clip: Clip, message: Message) -> Wanted:
    """What a `pictures` message asks of `clip`."""
    sizes = None
    if message["sizes"] is not None:
        asked = zip(message["sizes"], clip.cameras, strict=True)
        sizes = [(within(w, 1, _LARGEST_SIDE), within(h, 1, _LARGEST_SIDE)) for (w, h), _ in asked]
    frames = [within(frame, 0, clip.frames - 1) for frame in message["frames"][:_MOST_FRAMES]]
    return Wanted(frames, sizes, min(_MOST_SECONDS, float(message["seconds"])))


def pictures(frames: Sequence[tuple[int, list[Shot]]], legends: list[str]) -> Message:
    """The JPEGs in one buffer. In `frames` each stands as its length, and a missing one as the reason."""
    return {
        "frames": [
            [frame, [len(s) if isinstance(s, bytes) else s for s in shots]] for frame, shots in frames
        ],
        "jpegs": b"".join(shot for _, shots in frames for shot in shots if isinstance(shot, bytes)) or None,
        "legends": legends,
    }


def within(value: Any, low: int, high: int) -> int:
    """A number from the browser as an integer from `low` to `high`."""
    return max(low, min(int(value), high))

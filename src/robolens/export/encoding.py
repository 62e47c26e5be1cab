"""Pictures into a new video file."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.video.frame import PictureType

from robolens.errors import RobolensError

_COLOUR = ("color_range", "colorspace", "color_primaries", "color_trc")


@dataclass(frozen=True)
class Encoder:
    """One of FFmpeg's encoders with its options, and its pixel format if not the pictures' own."""

    name: str
    options: Mapping[str, str]
    pixel_format: str | None = None


# These come close enough to their input that a second generation cannot be told from the first.
_H264 = {"preset": "veryfast", "crf": "16"}
_FAITHFUL = {
    "av1": Encoder("libsvtav1", {"preset": "10", "crf": "18"}),
    "h264": Encoder("libx264", _H264),
    "hevc": Encoder(
        "libx265", {"preset": "veryfast", "crf": "16", "x265-params": "log-level=none:open-gop=0"}
    ),
    "mpeg4": Encoder("mpeg4", {"qmin": "2", "qmax": "2"}),
}
_ANY_PICTURE = (Encoder("libx264", _H264, "yuv420p"), Encoder("libx264", _H264, "yuv444p"))
_LOSSLESS = (
    Encoder("libx265", {"preset": "veryfast", "x265-params": "log-level=none:open-gop=0:lossless=1"}),
    Encoder("libx264", {"preset": "veryfast", "qp": "0"}),
    Encoder("ffv1", {"level": "3"}),
)


def encoders_for(codec: str, *, lossless: bool) -> tuple[Encoder, ...]:
    """What to try, in order, for pictures that came from `codec`: that codec first."""
    if lossless:
        return tuple(
            sorted(_LOSSLESS, key=lambda each: each.name != _FAITHFUL.get(codec, _LOSSLESS[-1]).name)
        )
    return (_FAITHFUL[codec], *_ANY_PICTURE) if codec in _FAITHFUL else _ANY_PICTURE


def encode(
    frames: Iterable[av.VideoFrame], path: Path, rate: Fraction, encoders: Iterable[Encoder], keyframes: int
) -> None:
    """Write `frames` one period apart, with the first of `encoders` that takes them."""
    os.environ.setdefault("SVT_LOG", "0")  # it would print its settings for every file
    waiting = iter(frames)
    first = next(waiting)
    for encoder in encoders:
        with av.open(str(path), "w", format="mp4") as container:
            try:
                stream = _opened_stream(container, encoder, first, rate, keyframes)
            except (av.FFmpegError, ValueError):
                continue
            for number, frame in enumerate(chain([first], waiting)):
                frame.pts, frame.time_base, frame.duration = number, 1 / rate, 1
                frame.pict_type = PictureType.NONE  # or the source's keyframes would be forced on the copy
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
            return
    raise RobolensError(
        f"This PyAV has no encoder for {first.width} × {first.height} pictures in {first.format.name}. "
        "Install PyAV's wheel from PyPI, or export without that camera."
    )


def _opened_stream(
    container: av.container.OutputContainer,
    encoder: Encoder,
    like: av.VideoFrame,
    rate: Fraction,
    keyframes: int,
) -> av.VideoStream:
    stream = container.add_stream(encoder.name, rate, dict(encoder.options))
    assert isinstance(stream, av.VideoStream)
    context = stream.codec_context
    context.width, context.height = like.width, like.height
    context.pix_fmt = encoder.pixel_format or like.format.name
    context.time_base = 1 / rate
    context.gop_size = keyframes
    context.max_b_frames = 0  # or x265 would give a clip of one or two frames random decoding times
    context.thread_count = 1  # episodes are encoded side by side instead
    if not like.format.is_rgb:
        for name in _COLOUR:
            setattr(context, name, getattr(like, name))
    with _same_priority():
        context.open()
    return stream


@contextmanager
def _same_priority() -> Iterator[None]:
    """Run as root, SVT-AV1 makes the calling thread real-time, which could starve the whole machine."""
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != policy:
            os.sched_setscheduler(0, policy, priority)

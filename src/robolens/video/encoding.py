"""Encodes pictures into a new MP4 file."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
from av.video.frame import PictureType

from robolens.errors import RobolensError
from robolens.video.streams import COLOUR_FIELDS


@dataclass(frozen=True)
class Encoder:
    """One of FFmpeg's encoders with its options, and its pixel format if not the pictures' own."""

    name: str
    options: Mapping[str, str]
    pixel_format: str | None = None


class EncoderTrial(NamedTuple):
    """The result of encoding one picture: the stream's header, and the picture's size in bytes."""

    header: bytes
    size: int


def _x264(**quality: str) -> tuple[Encoder, ...]:
    return tuple(Encoder(name, {"preset": "veryfast", **quality}) for name in ("libx264", "libx264rgb"))


def _x265(quality: str) -> Encoder:
    settings = f"log-level=none:open-gop=0:{quality}"
    return Encoder("libx265", {"preset": "veryfast", "forced-idr": "1", "x265-params": settings})


_VP9 = {"deadline": "good", "cpu-used": "4", "auto-alt-ref": "0"}
_LOSSLESS = {
    "av1": (Encoder("libsvtav1", {"preset": "10", "svtav1-params": "lossless=1"}),),
    "h264": _x264(qp="0"),
    "hevc": (_x265("lossless=1"),),
    "vp9": (Encoder("libvpx-vp9", {**_VP9, "lossless": "1"}),),
    "ffv1": (Encoder("ffv1", {"level": "3"}),),
    "png": (Encoder("png", {}),),
}
# At this quality, a picture that is encoded again looks the same as before.
_LOSSY = {
    "av1": (Encoder("libsvtav1", {"preset": "10", "crf": "18"}),),
    "h264": _x264(crf="16"),
    "hevc": (_x265("crf=16"),),
    "vp9": (Encoder("libvpx-vp9", {**_VP9, "crf": "12", "b": "0"}),),
    **{name: (Encoder(name, {"qmin": "2", "qmax": "2"}),) for name in ("mpeg4", "mpeg2video", "mjpeg")},
}
CODECS = frozenset({*_LOSSLESS, *_LOSSY})
"""The codecs that a copy can have. MP4 holds each of them."""
NEW_VIDEO_ENCODERS = tuple(replace(_LOSSY["h264"][0], pixel_format=name) for name in ("yuv420p", "yuv444p"))
"""For RGB pictures that are not yet video. The second takes an odd width or height."""


def encoders_for(codec: str, *, lossless: bool) -> tuple[Encoder, ...]:
    """The encoders that write `codec`; none if it cannot be written, or not without loss when asked."""
    return _LOSSY[codec] if codec in _LOSSY and not lossless else _LOSSLESS.get(codec, ())


def encode(
    frames: Iterable[av.VideoFrame],
    path: Path,
    rate: Fraction,
    encoders: Iterable[Encoder],
    keyframes: int,
    aspect: Fraction | None = None,
) -> None:
    """Write `frames` one frame period apart, with the first of `encoders` that accepts them.

    `keyframes` is the distance between keyframes, and `aspect` a pixel's width over its height.
    """
    remaining = iter(frames)
    first = next(remaining)
    for encoder in encoders:
        with av.open(str(path), "w", format="mp4") as container:
            try:
                stream = _open_stream(container, encoder, first, rate, keyframes, aspect)
            except (av.FFmpegError, ValueError):
                continue
            for packet in _packets(stream, chain([first], remaining), rate, keyframes):
                container.mux(packet)
            return
    raise RobolensError(
        f"This PyAV has no encoder for {first.width} × {first.height} pictures in {first.format.name} at "
        f"{float(rate):g} fps. Install PyAV's wheel from PyPI, or export without that camera."
    )


def try_encoder(encoder: Encoder, frame: av.VideoFrame, rate: Fraction) -> EncoderTrial | None:
    """Encode one picture in memory. None if the encoder does not take it."""
    try:
        with av.open(io.BytesIO(), "w", format="mp4") as container:
            stream = _open_stream(container, encoder, frame, rate, 2, None)
            size = sum(packet.size for packet in _packets(stream, [frame], rate, 2))
            return EncoderTrial(stream.codec_context.extradata or b"", size)
    except (av.FFmpegError, ValueError):
        return None


def _packets(
    stream: av.VideoStream, frames: Iterable[av.VideoFrame], rate: Fraction, keyframes: int
) -> Iterator[av.Packet]:
    """The packets in the order of display: there are no B-frames."""
    # x265 keeps the source's setting for B-frames, which is part of the header, so each type is set here.
    sets_types = stream.codec_context.name == "libx265"
    for number, frame in enumerate(chain(frames, [None])):
        if frame is not None:
            frame.pts, frame.time_base, frame.duration = number, 1 / rate, 1
            kind = PictureType.P if number % keyframes else PictureType.I
            frame.pict_type = kind if sets_types else PictureType.NONE  # never the type in the source
        for packet in stream.encode(frame):
            packet.dts = packet.pts  # x265 gives a clip of one or two frames random decoding times
            yield packet


def _open_stream(
    container: av.container.OutputContainer,
    encoder: Encoder,
    example: av.VideoFrame,
    rate: Fraction,
    keyframes: int,
    aspect: Fraction | None,
) -> av.VideoStream:
    os.environ.setdefault("SVT_LOG", "0")  # it would print its settings for every file
    stream = container.add_stream(encoder.name, rate, dict(encoder.options))
    assert isinstance(stream, av.VideoStream)
    context = stream.codec_context
    context.width, context.height = example.width, example.height
    context.pix_fmt = encoder.pixel_format or example.format.name
    context.time_base = 1 / rate
    context.gop_size = keyframes
    context.max_b_frames = 0
    context.thread_count = 1  # episodes are encoded in parallel instead
    if aspect:
        context.sample_aspect_ratio = aspect
    if context.format and context.format.is_rgb == example.format.is_rgb:
        for name in COLOUR_FIELDS:
            setattr(context, name, getattr(example, name))
    with _restore_priority():
        context.open()
    return stream


@contextmanager
def _restore_priority() -> Iterator[None]:
    """When it runs as root, SVT-AV1 makes the calling thread real-time, which could stall the machine."""
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != policy:
            os.sched_setscheduler(0, policy, priority)

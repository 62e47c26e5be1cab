"""Chooses the encoder that writes a file's pictures again in their codec and pixel format.

Lossless video stays lossless.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import product
from pathlib import Path

import av

from robolens.video.container import open_video
from robolens.video.decoder import Decoder
from robolens.video.encoding import Encoder, encoders_for, try_encoder
from robolens.video.probe import VideoProbe, probe_video
from robolens.video.streams import FileStreams

# In the order of how widely they are decoded.
_LOSSLESS_CODECS = ("h264", "hevc", "ffv1", "png")
# x265 lists its settings in the stream. These decide what the parameter sets hold.
_X265_SETTINGS = re.compile(
    r" (no-)?(wpp|ref|bframes|b-pyramid|ctu|min-cu-size|amp|max-tu-size|tu-inter-depth|tu-intra-depth"
    r"|signhide|tskip|constrained-intra|strong-intra-smoothing|temporal-mvp|weightp|weightb|deblock|sao"
    r"|cu-lossless|cbqpoffs|crqpoffs|aq-mode|cutree|qg-size|log2-max-poc-lsb)(?:=([-\d:]+))?(?= )"
)
_FFV1_SETTINGS = [
    {"level": level, "coder": coder, "context": context}
    for level, coder, context in product("31", "01", "01")
]
# Encoding a lossy keyframe losslessly makes it 5 to 50 times as large, and a lossless one about as large.
_LOSSLESS_GROWTH = 2


@dataclass(frozen=True)
class PictureFormat:
    """The pictures that an encoder must accept. `exact` is for measurements or labels, such as depth."""

    codec: str
    pixel_format: str
    width: int
    height: int
    exact: bool


def picture_format(probe: VideoProbe, is_depth: bool) -> PictureFormat:
    """The format of a file's pictures. `is_depth` is whether the camera is declared as a depth map."""
    exact = is_depth or probe.pixel_format.startswith("gray")
    return PictureFormat(probe.codec, probe.pixel_format, probe.width, probe.height, exact)


@cache
def find_encoder(format: PictureFormat, codec: str, lossless: bool) -> Encoder | None:
    """An encoder of `codec` that takes such pictures with no change to their samples, if there is one."""
    blank = av.VideoFrame(format.width, format.height, format.pixel_format)
    for plane in blank.planes:
        plane.update(bytes(plane.buffer_size))
    fitting = _encoders_for_pixel_format(encoders_for(codec, lossless=lossless), format.pixel_format)
    return next((each for each in fitting if try_encoder(each, blank, Fraction(30))), None)


def lossless_codec_for(formats: Collection[PictureFormat]) -> str | None:
    """One codec that holds all these without loss, in their own pixel formats if any does."""

    def encoders(codec: str) -> list[Encoder | None]:
        return [find_encoder(each, codec, True) for each in formats]

    # FFmpeg decodes gray H.264 as colour.
    gray = any(each.pixel_format.startswith("gray") for each in formats)
    able = [codec for codec in _LOSSLESS_CODECS if not (gray and codec == "h264") and all(encoders(codec))]
    return min(able, key=lambda c: any(each and each.pixel_format for each in encoders(c)), default=None)


def match_encoder(
    path: Path, format: PictureFormat, streams: FileStreams, position: int, rate: Fraction
) -> Encoder:
    """The encoder that best matches a file at `position`. `find_encoder` must have one for its codec.

    LeRobot's merge decodes all files with the first one's header, so that is matched where it can be.
    """
    probe = probe_video(path)
    keyframe = int(probe.keyframes[probe.keyframes <= position].max(initial=0))
    with closing(Decoder(path, probe)) as decoder:
        frame = decoder.frame(keyframe)
    lossless = find_encoder(format, probe.codec, True)
    if lossless and (format.exact or _is_lossless(path, streams, frame, lossless)):
        encoder: Encoder | None = lossless
    else:
        encoder = find_encoder(format, probe.codec, False)
    assert encoder
    if probe.codec == "hevc":
        settings = [encoder.options["x265-params"], *_x265_settings(streams.header)]
        matched = replace(encoder, options={**encoder.options, "x265-params": ":".join(settings)})
        return matched if try_encoder(matched, frame, rate) else encoder
    for options in _FFV1_SETTINGS if probe.codec == "ffv1" else ():
        matched = replace(encoder, options=options)
        if (trial := try_encoder(matched, frame, rate)) and trial.header == streams.header:
            return matched
    return encoder


def _encoders_for_pixel_format(encoders: Iterable[Encoder], pixel_format: str) -> Iterator[Encoder]:
    """Each encoder that takes `pixel_format`, or the same samples in another order."""
    for encoder in encoders:
        if encoder.name in av.codecs_available:
            names = [each.name for each in av.Codec(encoder.name, "w").video_formats or ()]
            equivalent = [name for name in names if _sampling(name) == _sampling(pixel_format)]
            if equivalent:
                yield encoder if pixel_format in equivalent else replace(encoder, pixel_format=equivalent[0])


def _sampling(pixel_format: str) -> tuple[object, ...]:
    """Equal for pixel formats that differ only in the order of their bytes."""
    format = av.VideoFormat(pixel_format, 64, 64)
    family = re.findall(r"yuvj|f16|f32|xyz|pal|bayer", pixel_format)
    bits = [each.bits for each in format.components]
    return family, format.is_rgb, bits, format.chroma_width(), format.chroma_height()


def _is_lossless(path: Path, streams: FileStreams, keyframe: av.VideoFrame, lossless: Encoder) -> bool:
    """Decided by the quantizer for H.264 and VP9, by the header for x265, and else by a keyframe's size."""
    codec = probe_video(path).codec
    if codec == "hevc" and (setting := re.search(rb" (no-)?lossless ", streams.header)):
        return not setting[1]
    container, stream = open_video(path)
    with container:
        if codec in ("h264", "vp9"):
            stream.codec_context.options = {"export_side_data": "venc_params"}
            frame = next(container.decode(stream), keyframe)
            return getattr(frame.side_data.get("VIDEO_ENC_PARAMS"), "qp", None) == 0
        size = next((each.size for each in container.demux(stream) if each.pts == keyframe.pts), 0)
    trial = try_encoder(lossless, keyframe, Fraction(30))
    return trial is not None and trial.size <= _LOSSLESS_GROWTH * size


def _x265_settings(header: bytes) -> Iterator[str]:
    for off, name, value in _X265_SETTINGS.findall(header.decode("latin-1")):
        yield f"{name}={value.replace(':', ',') or int(not off)}"

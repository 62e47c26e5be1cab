"""Reads what a video file holds besides its pictures: the codec's settings, sound, other streams, tags."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np

from robolens.video.container import open_video
from robolens.video.probe import as_fraction, file_version, probe_video

COLOUR_FIELDS = ("color_range", "colorspace", "color_primaries", "color_trc")
_LONGEST_DELAY = 16  # frames: no codec reorders further
# Every muxer writes these about itself.
_MUXER_TAGS = {
    "major_brand", "minor_version", "compatible_brands", "encoder", "software", "handler_name", "vendor_id",
    "duration", "language",
}  # fmt: skip


@dataclass(frozen=True)
class SoundTrack:
    """An audio stream. Tracks that compare equal can follow each other in one file.

    Attributes:
        index: The stream's index in its file.
        sample_format: FFmpeg's name for the decoded samples, packed, such as `s16` or `flt`.
    """

    codec: str
    sample_rate: int
    layout: str
    sample_format: str
    index: int = field(compare=False)
    bit_rate: int = field(compare=False)


@dataclass(frozen=True)
class FileStreams:
    """A file's container, how its video stream is coded, and its other contents.

    Attributes:
        header: The codec's parameters that are stored outside the packets (FFmpeg's extradata).
        aspect: A pixel's width over its height, if the file says.
        colour: The values of `COLOUR_FIELDS`.
        delay: By how many frames the first packet's decoding time precedes its display time.
        others: A few words for each stream that is neither the first video stream nor in `sounds`.
        tags: The names of the metadata tags, and "chapters" if it has any.
    """

    is_mp4: bool
    header: bytes
    aspect: Fraction | None
    colour: tuple[int, ...]
    time_base: Fraction
    delay: int
    sounds: tuple[SoundTrack, ...]
    others: tuple[str, ...]
    tags: tuple[str, ...]


def read_streams(path: Path) -> FileStreams:
    """The streams of a video file, remembered until it changes. Raises `UnreadableVideoError`."""
    return _read_streams(path.absolute(), file_version(path))


@lru_cache(maxsize=64)
def _read_streams(path: Path, version: tuple[int, ...]) -> FileStreams:
    probe = probe_video(path)
    container, video = open_video(path)
    with container:
        context = video.codec_context
        sounds = [track for stream in container.streams.audio if (track := _sound_track(stream))]
        known = {video.index, *(track.index for track in sounds)}
        tags = {name.lower() for each in (container, *container.streams) for name in each.metadata}
        first = next(container.demux(video))
        ahead = 0 if first.pts is None or first.dts is None else first.pts - first.dts
        delay = round(ahead / np.median(np.diff(probe.pts))) if len(probe) > 1 else 0
        return FileStreams(
            is_mp4="mp4" in container.format.name and container.metadata.get("major_brand") != "qt  ",
            header=context.extradata or b"",
            aspect=as_fraction(video.sample_aspect_ratio) if video.sample_aspect_ratio else None,
            colour=tuple(getattr(context, name) for name in COLOUR_FIELDS),
            time_base=probe.time_base,
            delay=delay if 0 <= delay <= _LONGEST_DELAY else 0,
            sounds=tuple(sounds),
            others=tuple(
                f"{each.type} stream {each.index}" for each in container.streams if each.index not in known
            ),
            tags=(*sorted(tags - _MUXER_TAGS), *(["chapters"] if container.chapters() else [])),
        )


def _sound_track(stream: av.AudioStream) -> SoundTrack | None:
    """None if it cannot be decoded."""
    context = stream.codec_context
    if context is None or context.format is None or not context.sample_rate or not context.channels:
        return None
    # Encoders refuse a layout that is only a count, as in "2 channels". "2c" is the usual one of that count.
    layout = f"{context.channels}c" if "channels" in context.layout.name else context.layout.name
    codec, samples = context.codec.canonical_name, context.format.packed.name
    return SoundTrack(codec, context.sample_rate, layout, samples, stream.index, context.bit_rate or 0)

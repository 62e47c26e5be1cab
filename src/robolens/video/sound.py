"""Cuts the sound of the kept pictures, exact to the sample, and encodes it into their new file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np

from robolens.video.container import open_video
from robolens.video.streams import SoundTrack

_ENCODERS = {"opus": "libopus", "mp3": "libmp3lame"}
LOSSLESS_SOUND = "flac"
_LEAST_BIT_RATE = 96_000  # for each channel
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_PREROLL_SECONDS = 1  # a decoder needs the packets before the first one that is wanted
_JITTER_SECONDS = 0.005  # Matroska rounds times to milliseconds


@dataclass(frozen=True, eq=False)
class SoundExcerpt:
    """The `tracks` of a file during some of its pictures. `times` is `[pictures]` seconds on its clock."""

    path: Path
    tracks: tuple[SoundTrack, ...]
    times: np.ndarray


class SoundWriter:
    """One audio stream of a new file. It is exactly as long as the pictures that were added."""

    def __init__(self, target: av.container.OutputContainer, track: SoundTrack, rate: Fraction) -> None:
        encoder = sound_encoder(track)
        assert encoder
        self._target, self._rate = target, rate
        self._stream = _open_stream(target, encoder, track)
        self._pictures = 0

    def add(self, sound: SoundExcerpt, track: SoundTrack) -> bool:
        """Append the sound of these pictures. False if part of it is damaged, and so became silence."""
        per_picture = track.sample_rate / self._rate
        edges = [round((self._pictures + each) * per_picture) for each in range(len(sound.times) + 1)]
        self._pictures += len(sound.times)
        ranges = [
            (round(sound.times[first] * track.sample_rate), edges[first], edges[stop] - edges[first])
            for first, stop in _steady_ranges(sound.times, float(self._rate))
        ]
        span = range(min(at for at, _, _ in ranges), max(at + count for at, _, count in ranges))
        samples, intact = _read_samples(sound.path, track, span)
        for at, pts, count in ranges:
            packed = samples[at - span.start :][:count].reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(packed, track.sample_format, track.layout)
            frame.sample_rate, frame.time_base = track.sample_rate, Fraction(1, track.sample_rate)
            frame.pts = pts
            self._target.mux(self._stream.encode(frame))
        return intact

    def finish(self) -> None:
        """Write what the encoder still holds."""
        self._target.mux(self._stream.encode())


@cache
def sound_encoder(track: SoundTrack) -> str | None:
    """The encoder of the track's own codec if MP4 can hold that, else a lossless one, else None."""
    for name in (_ENCODERS.get(track.codec, track.codec), LOSSLESS_SOUND):
        try:
            with av.open(io.BytesIO(), "w", format="mp4") as target:
                _open_stream(target, name, track)
                target.start_encoding()
        except (av.FFmpegError, ValueError):
            continue
        return name
    return None


def _open_stream(target: av.container.OutputContainer, encoder: str, track: SoundTrack) -> av.AudioStream:
    stream = target.add_stream(encoder, track.sample_rate, layout=track.layout)
    assert isinstance(stream, av.AudioStream)
    context = stream.codec_context
    formats = list(context.codec.audio_formats or ())
    context.format = max(formats, key=lambda each: (each.packed.name == track.sample_format, each.bits))
    context.bit_rate = max(track.bit_rate, _LEAST_BIT_RATE * context.channels)
    context.time_base = Fraction(1, track.sample_rate)
    context.open()
    return stream


def _steady_ranges(times: np.ndarray, fps: float) -> Iterator[tuple[int, int]]:
    """The ranges (first, stop) of pictures in which uncut sound stays within half a frame of them."""
    drift, first = times * fps - np.arange(len(times)), 0
    for picture in range(1, len(times)):
        if abs(drift[picture] - drift[first]) > 0.5:
            yield first, picture
            first = picture
    yield first, len(times)


def _read_samples(path: Path, track: SoundTrack, span: range) -> tuple[np.ndarray, bool]:
    """`[samples, channels]` at `span` of the file's clock, silent where it has none.

    The second result is whether all of it could be decoded.
    """
    channels, rate = av.AudioLayout(track.layout).nb_channels, track.sample_rate
    silence = 128 if track.sample_format == "u8" else 0
    samples = np.full((len(span), channels), silence, _SAMPLE_TYPES[track.sample_format])
    intact, end = True, None
    for frame in _decode_track(path, track, span.start / rate - _PREROLL_SECONDS):
        if frame is None or (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
            intact &= end is not None and end < span.start - _PREROLL_SECONDS * rate
            continue
        at = (end or 0) if frame.time is None else round(frame.time * rate)
        at = end if end is not None and abs(at - end) <= _JITTER_SECONDS * rate else at
        end = at + frame.samples
        if (first := max(at, span.start)) < (stop := min(end, span.stop)):
            values = frame.to_ndarray().T if frame.format.is_planar else frame.to_ndarray()
            values = values.reshape(-1, channels)
            samples[first - span.start : stop - span.start] = values[first - at : stop - at]
        if end >= span.stop:
            break
    return samples, intact


def _decode_track(path: Path, track: SoundTrack, start: float) -> Iterator[av.AudioFrame | None]:
    """The track's frames from `start` seconds or earlier, with None for each packet that is damaged."""
    container, _ = open_video(path)
    with container:
        stream = container.streams[track.index]
        assert isinstance(stream, av.AudioStream)
        try:
            # Other containers may seek too far.
            if start > 0 and stream.time_base and container.format.name.startswith(("mov", "matroska")):
                container.seek(int(start / float(stream.time_base)), stream=stream)
            for packet in container.demux(stream):
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError:
                    yield None
        except (av.FFmpegError, IndexError):
            yield None

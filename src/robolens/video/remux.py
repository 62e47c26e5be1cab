"""Finds runs of video packets that decode on their own, and copies them to a new file without decoding."""

import math
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path

import av
import numpy as np

from robolens.errors import RobolensError
from robolens.video.container import open_video
from robolens.video.encoding import CODECS
from robolens.video.probe import VideoProbe, probe_video
from robolens.video.sound import SoundExcerpt, SoundWriter
from robolens.video.streams import COLOUR_FIELDS, FileStreams, read_streams

_TIME_TOLERANCE = 1e-5  # seconds; LeRobot allows ten times that
_DEFAULT_COLOURS = ((0, 2, 2, 2), (1, 2, 2, 2))  # nothing is stated, or only the usual limited range


@dataclass(frozen=True)
class DisplaySettings:
    """How decoded samples are to be shown: a pixel's aspect, `COLOUR_FIELDS`, and the display matrix."""

    aspect: Fraction | None
    colour: tuple[int, ...]
    matrix: tuple[int, ...] | None


@dataclass(frozen=True)
class PacketRun:
    """Consecutive pictures of a file, at `positions` in display order, whose packets need no others.

    Attributes:
        delay: By how many frames decoding runs ahead of display.
        leading: The most pictures that are decoded after a keyframe but shown before it.
        size: The packets' bytes.
        picture: The width, the height and the pixel format.
        header: What `decoding_header` gives for the file.
        sound: The sound during these pictures. It may be in another file.
    """

    path: Path
    positions: range
    delay: int
    leading: int
    size: int
    codec: str
    picture: tuple[int, int, str]
    header: bytes
    display: DisplaySettings
    sound: SoundExcerpt | None = None

    @property
    def stream_format(self) -> tuple[object, ...]:
        """Runs can follow each other in one file if this is equal."""
        return self.codec, self.picture, self.header, self.display, self.sound and self.sound.tracks


@dataclass(frozen=True)
class StreamTiming:
    """The timing of a video stream. LeRobot can merge only files in which it is equal.

    Attributes:
        rate: Frames per second.
        time_base: The unit of time in the files, if not FFmpeg's choice for `rate`.
        delay: By how many frames decoding times precede display times.
    """

    rate: Fraction
    time_base: Fraction | None
    delay: int


def find_run(path: Path, positions: range, streams: FileStreams) -> PacketRun | None:
    """Those pictures as a run; None if their packets refer to other pictures, or cannot be copied."""
    probe = probe_video(path)
    if probe.codec not in CODECS or positions.start not in probe.keyframes or not probe.has_display_times:
        return None
    container, stream = open_video(path)
    with container:
        display_times: list[int | None] = []
        size, keys = 0, []
        for packet in _packets(container, stream, probe, positions):
            if not display_times and not _resets_decoder(probe.codec, streams.header, bytes(packet)):
                return None
            if packet.is_keyframe:
                keys.append(len(display_times))
            display_times.append(packet.pts)
            size += packet.size
    wanted = probe.pts[positions.start : positions.stop]
    if None in display_times or not np.array_equal(np.sort(np.array(display_times)), wanted):
        return None  # a picture at either end refers to one outside
    lateness = np.arange(len(display_times)) - np.searchsorted(wanted, np.array(display_times))
    return PacketRun(
        path,
        positions,
        delay=int(lateness.max()),
        leading=int(-lateness[keys].min(initial=0)),
        size=size,
        codec=probe.codec,
        picture=(probe.width, probe.height, probe.pixel_format),
        header=decoding_header(probe.codec, streams.header),
        display=display_settings(probe, streams),
    )


def whole_file_run(path: Path, pictures: int) -> PacketRun:
    """The run of a file that was just encoded. Raises unless it has that many pictures."""
    run = find_run(path, range(pictures), read_streams(path)) if len(probe_video(path)) == pictures else None
    if run is None:
        raise RobolensError("The encoder did not give one picture a frame. Install PyAV's wheel from PyPI.")
    return run


def display_settings(probe: VideoProbe, streams: FileStreams) -> DisplaySettings:
    """The display settings of a file, given its probe and its streams."""
    return DisplaySettings(streams.aspect, streams.colour, probe.display_matrix)


def decoding_header(codec: str, header: bytes) -> bytes:
    """A stream's header without the encoder's note about itself, which decoding does not need."""
    if codec == "mpeg4":
        return header.partition(b"\0\0\1\xb2")[0]
    if codec == "hevc" and header[:1] == b"\1":
        # The note is the last list of units: type 39, one unit. Byte 22 counts the lists.
        return header[:22] + re.split(rb"(?s)[\x27\xa7]\x00\x01..\x4e\x01", header[23:])[0]
    return header


def is_whole_file(runs: Sequence[PacketRun], rate: Fraction) -> bool:
    """Whether the runs are all pictures of one file in order, with picture n at n frame periods."""
    probe = probe_video(runs[0].path)
    if any(a.path != b.path or a.positions.stop != b.positions.start for a, b in pairwise(runs)):
        return False
    if runs[0].positions.start or runs[-1].positions.stop != len(probe) or probe.cut_short or probe.origin:
        return False
    return bool(np.abs(probe.times - np.arange(len(probe)) / float(rate)).max() < _TIME_TOLERANCE)


def join_runs(runs: Sequence[PacketRun], path: Path, timing: StreamTiming) -> list[int]:
    """Write runs of one `stream_format` one after another, with picture n at n frame periods.

    Returns the positions in `runs` of those whose sound is damaged.
    """
    options = {} if runs[0].display.colour in _DEFAULT_COLOURS else {"movflags": "write_colr"}
    if timing.time_base:
        options["video_track_timescale"] = str(timing.time_base.denominator)
    # By default the duration is cut to milliseconds, which shifts the files after it in LeRobot's merge.
    options["movie_timescale"] = str(math.lcm(timing.rate.numerator, 1000))
    written, damaged, period = 0, [], 1 / timing.rate
    with av.open(str(path), "w", format="mp4", container_options=options) as target:
        copy = _add_video_stream(target, runs[0], timing.rate)
        tracks = runs[0].sound.tracks if runs[0].sound else ()
        sounds = [SoundWriter(target, each, timing.rate) for each in tracks]
        for number, (run, packets) in enumerate(_packets_of_runs(runs)):
            times, start = probe_video(run.path).pts[run.positions.start : run.positions.stop], written
            places = {time: start + at for at, time in enumerate(times.tolist())}
            for packet in packets:
                if packet.pts not in places:
                    break
                packet.stream = copy
                packet.pts, packet.dts, packet.duration = places[packet.pts], written - timing.delay, 1
                packet.time_base = period
                target.mux(packet)
                written += 1
            if written - start != len(run.positions):
                raise RobolensError(f"{run.path} changed while it was read. Export again.")
            if run.sound:
                intact = [each.add(run.sound, run.sound.tracks[at]) for at, each in enumerate(sounds)]
                damaged += [] if all(intact) else [number]
        for writer in sounds:
            writer.finish()
    return damaged


def _packets_of_runs(runs: Sequence[PacketRun]) -> Iterator[tuple[PacketRun, Iterator[av.Packet]]]:
    """Each run with its packets. Runs that lie further on in one file share one opening of it."""
    openings = accumulate(
        (a.path != b.path or b.positions.start < a.positions.stop for a, b in pairwise(runs)), initial=0
    )
    for _, group in groupby(zip(openings, runs, strict=True), key=itemgetter(0)):
        together = [run for _, run in group]
        container, stream = open_video(together[0].path)
        with container:
            for run in together:
                with closing(_packets(container, stream, probe_video(run.path), run.positions)) as packets:
                    yield run, packets


def _add_video_stream(target: av.container.OutputContainer, run: PacketRun, rate: Fraction) -> av.VideoStream:
    container, stream = open_video(run.path)
    with container:
        copy = target.add_stream_from_template(stream, opaque=True)
    copy.time_base = 1 / rate
    copy.set_display_matrix(run.display.matrix)
    if run.display.aspect:
        copy.codec_context.sample_aspect_ratio = run.display.aspect
    for name, value in zip(COLOUR_FIELDS, run.display.colour, strict=True):
        setattr(copy.codec_context, name, value)
    return copy


def _packets(
    container: av.container.InputContainer, stream: av.VideoStream, probe: VideoProbe, positions: range
) -> Generator[av.Packet]:
    """As many packets as there are `positions`, in decoding order from the first one's."""
    first = int(probe.pts[positions.start])
    try:
        if positions.start:
            container.seek(first, stream=stream)
        with closing(container.demux(stream)) as packets:  # type: ignore[type-var]
            whole = (packet for packet in packets if packet.size and not packet.is_corrupt)
            for packet in whole:
                if packet.pts is None or packet.pts == first:
                    yield packet
                    yield from islice(whole, len(positions) - 1)
                    return
    except (av.FFmpegError, IndexError):
        return  # the caller sees that packets are missing


def _resets_decoder(codec: str, header: bytes, packet: bytes) -> bool:
    """Whether a keyframe is an IDR picture. Other keyframes of H.264 and HEVC depend on earlier ones."""
    if codec not in ("h264", "hevc"):
        return True
    if len(header) < (7 if codec == "h264" else 23):
        return False
    if header[0] == 1:
        heads, at, width = [], 0, (header[4 if codec == "h264" else 21] & 3) + 1
        while at + width < len(packet):
            heads.append(packet[at + width])
            at += width + int.from_bytes(packet[at : at + width])
    else:  # start codes rather than lengths, as in a transport stream
        heads = [unit[0] for unit in packet.split(b"\0\0\1")[1:] if unit]
    return any(head & 0x1F == 5 if codec == "h264" else head >> 1 in (19, 20) for head in heads)

"""Stretches of video that stand alone, and copying them packet by packet without decoding."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np

from robolens.datasets.pictures.container import open_video
from robolens.datasets.pictures.probe import VideoProbe, probe_video
from robolens.errors import RobolensError

_FIT_FOR_MP4 = ("av1", "h264", "hevc", "mpeg4", "vp9", "ffv1")
_TIME_TOLERANCE = 1e-5  # seconds; LeRobot allows ten times that


@dataclass(frozen=True)
class Run:
    """Pictures of a file, at `positions` in display order, whose packets decode with no others.

    Attributes:
        delay: By how many frames decoding runs ahead of display.
        leading: The most pictures that are decoded after a keyframe but shown before it.
        size: The packets' bytes.
        kind: Runs of one kind can follow each other in a file.
    """

    path: Path
    positions: range
    delay: int
    leading: int
    size: int
    kind: tuple[object, ...]


def find_run(path: Path, positions: range) -> Run | None:
    """Those pictures as a run, or None where they cannot be had without decoding."""
    probe = probe_video(path)
    if probe.codec not in _FIT_FOR_MP4 or positions.start not in probe.keyframes:
        return None
    container, stream = open_video(path)
    with container:
        header = stream.codec_context.extradata or b""
        shown: list[int | None] = []
        size, keys = 0, []
        for packet in _packets(container, stream, probe, positions):
            if not shown and not _resets_decoder(probe.codec, header, bytes(packet)):
                return None
            if packet.is_keyframe:
                keys.append(len(shown))
            shown.append(packet.pts)
            size += packet.size
    wanted = probe.pts[positions.start : positions.stop]
    if None in shown or not np.array_equal(np.sort(np.array(shown)), wanted):
        return None  # a picture at either end refers to one outside
    lateness = np.arange(len(shown)) - np.searchsorted(wanted, np.array(shown))
    delay, leading = int(lateness.max()), int(-lateness[keys].min(initial=0))
    return Run(
        path,
        positions,
        delay,
        leading,
        size,
        (probe.codec, probe.width, probe.height, probe.pixel_format, header),
    )


def join(runs: Sequence[Run], path: Path, rate: Fraction) -> None:
    """Write runs of one kind one after another, with picture n at n periods."""
    if len(runs) == 1 and _is_finished_file(runs[0], rate):
        shutil.copyfile(runs[0].path, path)
        return
    delay, written = max(run.delay for run in runs), 0
    with av.open(str(path), "w", format="mp4") as target:
        for run in runs:
            probe, start = probe_video(run.path), written
            container, stream = open_video(run.path)
            with container:
                if not target.streams:
                    copy = target.add_stream_from_template(stream, opaque=True)
                    copy.time_base = 1 / rate
                for packet in _packets(container, stream, probe, run.positions):
                    position = int(np.searchsorted(probe.pts, packet.pts or 0)) - run.positions.start
                    packet.stream = copy
                    packet.pts, packet.dts, packet.duration = start + position, written - delay, 1
                    packet.time_base = 1 / rate
                    target.mux(packet)
                    written += 1
            if written - start != len(run.positions):
                raise RobolensError(f"{run.path} changed while it was read. Export again.")


def _packets(
    container: av.container.InputContainer, stream: av.VideoStream, probe: VideoProbe, positions: range
) -> Iterator[av.Packet]:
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
        return  # too few packets tell the caller


def _resets_decoder(codec: str, header: bytes, packet: bytes) -> bool:
    """H.264 and HEVC also flag keyframes that count on from earlier pictures; an IDR one starts afresh."""
    if codec not in ("h264", "hevc"):
        return True
    if len(header) < (7 if codec == "h264" else 23) or header[0] != 1:
        return False  # start codes rather than lengths, as in a transport stream
    at, width = 0, (header[4 if codec == "h264" else 21] & 3) + 1
    while at + width < len(packet):
        head = packet[at + width]
        if head & 0x1F == 5 if codec == "h264" else head >> 1 in (19, 20):
            return True
        at += width + int.from_bytes(packet[at : at + width])
    return False


def _is_finished_file(run: Run, rate: Fraction) -> bool:
    probe = probe_video(run.path)
    if run.path.suffix != ".mp4" or len(run.positions) != len(probe) or probe.cut_short or probe.origin:
        return False
    return bool(np.abs(probe.times - np.arange(len(probe)) / float(rate)).max() < _TIME_TOLERANCE)

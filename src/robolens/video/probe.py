"""What a video file holds, read from its packets. Only the first picture is decoded."""

import math
import struct
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robolens import limits
from robolens.video.container import UnreadableVideoError, open_video

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.video.stream import VideoStream


@dataclass(frozen=True, eq=False)
class VideoProbe:
    """A file's pictures in display order. A picture's *position* is its place in that order.

    Attributes:
        codec: Its plain name, such as `av1` or `h264`.
        width, height: The size as stored, before any rotation.
        pts: `[pictures]` rising display times, in units of `time_base`.
        origin: The display time that counts as 0 seconds.
        keyframes: The rising positions at which decoding can start.
        leading: The most pictures that are decoded after a keyframe but shown before it.
        cut_short: Whether the file ends before the pictures that its header promises.
        display_matrix: FFmpeg's nine integers that rotate or mirror the pictures, if the file has them.
        has_display_times: False for an AVI file with B-frames, which stores only the order of decoding.
        lacks_edit_list: Whether it is an MP4 file that starts late only because its B-frames delay it.
        first_keyframe_decodes: Whether the first keyframe's packet alone gave a picture.
    """

    codec: str
    width: int
    height: int
    pixel_format: str
    fps: float | None
    time_base: Fraction
    pts: np.ndarray
    origin: int
    keyframes: np.ndarray
    leading: int
    cut_short: bool
    display_matrix: tuple[int, ...] | None = None
    has_display_times: bool = True
    lacks_edit_list: bool = False
    first_keyframe_decodes: bool = True

    def __len__(self) -> int:
        return len(self.pts)

    @cached_property
    def times(self) -> np.ndarray:
        """`[pictures]` seconds from the stream's start."""
        return (self.pts - self.origin) * float(self.time_base)

    @property
    def open_groups(self) -> bool:
        """Whether some pictures refer back across a keyframe."""
        return self.leading > 0

    @property
    def is_seekable(self) -> bool:
        """Whether LeRobot finds every picture. It seeks past those that lead up to a keyframe.

        It decodes depth with PyAV, which manages one such picture.
        """
        return self.leading <= (1 if self.is_depth else 0)

    @property
    def start(self) -> float:
        """The stream's start on the file's own clock, in seconds. LeRobot goes by that clock."""
        return float(self.origin * self.time_base)

    @cached_property
    def quarter_turns(self) -> int:
        """0 to 3, counter-clockwise. As in torchcodec, the angle is rounded and nothing is mirrored."""
        a, b, _, c, d = (self.display_matrix or (1, 0, 0, 0, 1))[:5]
        angle = -math.atan2(b * math.hypot(a, c), a * math.hypot(b, d))
        return round(angle / (math.pi / 2)) % 4

    @property
    def shown_size(self) -> tuple[int, int]:
        """(width, height) after rotation."""
        return (self.height, self.width) if self.quarter_turns % 2 else (self.width, self.height)

    @property
    def is_depth(self) -> bool:
        """Whether its pictures have one channel of more than eight bits."""
        return self.pixel_format.startswith("gray") and self.pixel_format != "gray"


def probe_video(path: Path) -> VideoProbe:
    """The probe of `path`, remembered until the file changes. Raises `UnreadableVideoError`."""
    return _probe(path.absolute(), file_version(path))


def as_fraction(ratio: Fraction) -> Fraction:
    """PyAV 19 gives ratios in a type of its own, which lacks some of a fraction's operators."""
    return Fraction(ratio.numerator, ratio.denominator)


def file_version(path: Path) -> tuple[int, ...]:
    """What changes when the file does. Raises `UnreadableVideoError`."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        raise UnreadableVideoError(path, "missing") from None
    return status.st_size, status.st_mtime_ns, status.st_ino


@lru_cache(maxsize=64)
def _probe(path: Path, version: tuple[int, ...]) -> VideoProbe:
    import av

    container, stream = open_video(path)
    shown, keys, packets, broken = [], [], 0, False
    leading: Counter[int] = Counter()
    first: Packet | None = None
    with container:
        context = stream.codec_context
        codec, width, height = context.codec.canonical_name, context.width, context.height
        pixels = context.format
        timed = not (container.format.name == "avi" and context.has_b_frames)
        try:
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    broken = True
                elif packet.size:
                    packets += 1
                    time = packet.dts if packet.pts is None or not timed else packet.pts
                    if time is None:
                        continue
                    if packet.is_keyframe:
                        keys.append(time)
                        first = packet if first is None else first
                    elif keys and time < keys[-1]:
                        leading[keys[-1]] += 1
                    if not packet.is_discard:  # what an edit list hides is decoded but never shown
                        shown.append(time)
        except (av.FFmpegError, IndexError):  # PyAV trips over a stream that appears in mid-file
            broken = True
        if not shown or pixels is None or stream.time_base is None:
            raise UnreadableVideoError(path, "damaged")
        pts = np.unique(np.array(shown, np.int64))
        # An edit list that ends early leaves packets out of the index on purpose.
        promised = len(getattr(stream, "index_entries", ())) or stream.frames
        picture = _decode_keyframe(stream, first)
        # PyAV gives a stream's display matrix only with a decoded picture.
        matrix = picture.side_data.get("DISPLAYMATRIX") if picture else None
        return VideoProbe(
            codec=codec,
            width=width,
            height=height,
            pixel_format=pixels.name,
            fps=float(stream.average_rate) if stream.average_rate else None,
            time_base=as_fraction(stream.time_base),
            pts=pts,
            origin=int(pts[0]) if stream.start_time is None or not timed else stream.start_time,
            keyframes=np.flatnonzero(np.isin(pts, keys if timed else keys[:1])),
            leading=max(leading.values(), default=0),
            cut_short=broken or packets < promised,
            display_matrix=None if matrix is None else struct.unpack("=9i", bytes(matrix)),
            first_keyframe_decodes=picture is not None,
            has_display_times=timed,
            lacks_edit_list="mp4" in container.format.name and first is not None and first.dts == 0 < pts[0],
        )


def _decode_keyframe(stream: "VideoStream", keyframe: "Packet | None") -> "VideoFrame | None":
    import av

    context = stream.codec_context
    context.thread_count, context.options = 1, {"max_pixels": str(limits.PICTURE_PIXELS)}
    with suppress(av.FFmpegError):
        # A new packet, because the decoder would drop the picture of one that an edit list hides.
        packet = None if keyframe is None else av.Packet(bytes(keyframe))
        return next(iter([*context.decode(packet), *context.decode(None)]), None)
    return None

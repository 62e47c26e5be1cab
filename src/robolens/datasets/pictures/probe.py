"""What a video file holds, read from its packets without decoding any."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from robolens.datasets.pictures.container import UnreadableVideoError, open_video


@dataclass(frozen=True, eq=False)
class VideoProbe:
    """A file's pictures in display order. A picture's *position* is its place in that order.

    Attributes:
        codec: Its plain name, such as `av1` or `h264`.
        pts: `[pictures]` rising display times, in units of `time_base`.
        origin: The display time that counts as 0 seconds.
        keyframes: The rising positions at which decoding can start.
        open_groups: Whether some pictures refer back across a keyframe.
        cut_short: Whether the file ends before the pictures that its header promises.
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
    open_groups: bool
    cut_short: bool

    def __len__(self) -> int:
        return len(self.pts)

    @cached_property
    def times(self) -> np.ndarray:
        """`[pictures]` seconds from the stream's start."""
        return (self.pts - self.origin) * float(self.time_base)

    @property
    def is_depth(self) -> bool:
        """Whether its pictures have one channel of more than eight bits."""
        return self.pixel_format.startswith("gray") and self.pixel_format != "gray"


def probe_video(path: Path) -> VideoProbe:
    """The probe of `path`, remembered until the file changes. Raises `UnreadableVideoError`."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        raise UnreadableVideoError(path, "missing") from None
    return _probe(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ino))


@lru_cache(maxsize=64)
def _probe(path: Path, version: tuple[int, ...]) -> VideoProbe:
    import av

    container, stream = open_video(path)
    shown, keys, packets, broken, open_groups = [], [], 0, False, False
    with container:
        try:
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    broken = True
                elif packet.size:
                    packets += 1
                    time = packet.dts if packet.pts is None else packet.pts
                    if time is None:
                        continue
                    if packet.is_keyframe:
                        keys.append(time)
                    elif keys and time < keys[-1]:
                        open_groups = True
                    if not packet.is_discard:  # what an edit list hides is decoded but never shown
                        shown.append(time)
        except (av.FFmpegError, IndexError):  # PyAV trips over a stream that appears in mid-file
            broken = True
        context = stream.codec_context
        if not shown or context.format is None or stream.time_base is None:
            raise UnreadableVideoError(path, "damaged")
        pts = np.unique(np.array(shown, np.int64))
        # An edit list that ends early leaves packets out of the index on purpose.
        promised = len(getattr(stream, "index_entries", ())) or stream.frames
        return VideoProbe(
            codec=context.codec.canonical_name,
            width=context.width,
            height=context.height,
            pixel_format=context.format.name,
            fps=float(stream.average_rate) if stream.average_rate else None,
            time_base=stream.time_base,
            pts=pts,
            origin=int(pts[0]) if stream.start_time is None else stream.start_time,
            keyframes=np.flatnonzero(np.isin(pts, keys)),
            open_groups=open_groups,
            cut_short=broken or packets < promised,
        )

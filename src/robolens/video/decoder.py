"""Decodes exactly the picture at a position in a video file, in as few steps as possible."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robolens import limits
from robolens.errors import CancelledError, MissingPictureError
from robolens.parallel import settings
from robolens.video.container import open_video
from robolens.video.probe import VideoProbe

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer
    from av.video.stream import VideoStream

# Decoding on through this many pictures costs less than a seek.
_SEEK_COST = 3
# In these codecs nothing depends on a picture that is marked as no reference, so a jump may skip it.
_SKIPPABLE = ("h264", "mpeg4")


class Decoder:
    """Holds a file open between pictures. One thread at a time may use it."""

    def __init__(self, path: Path, probe: VideoProbe) -> None:
        self._path, self._probe = path, probe
        self._opened: tuple[InputContainer, VideoStream] | None = None
        self._frames: Generator[VideoFrame] | None = None
        self._latest: tuple[int, VideoFrame] | None = None
        self._wanted = 0
        self._drained = False

    def frame(self, position: int) -> "VideoFrame":
        """The picture at `position`. One that the decoder would have to patch up is refused."""
        import av

        if self._latest and self._latest[0] == position:
            return self._latest[1]
        self._wanted = int(self._probe.pts[position])
        keyframes = self._probe.keyframes
        before = keyframes[: np.searchsorted(keyframes, position, side="right")]
        start = int(before[-1]) if len(before) else 0
        try:
            if not (self._latest and start - _SEEK_COST <= self._latest[0] < position):
                self._seek(start)
            found = self._advance()
            # Some containers seek too far, and some keyframes cannot be started from.
            for earlier in sorted({0, *before[-3:-1].tolist()} - {start}, reverse=True):
                if found is None:
                    self._seek(earlier)
                    found = self._advance()
        except (av.FFmpegError, IndexError):
            found = None
        if found is None:
            self.close()
            raise MissingPictureError(f"{self._path.name} is damaged at this frame.")
        self._latest = position, found
        return found

    def close(self) -> None:
        """Close the file. The next picture opens it again."""
        self._stop()
        if self._opened:
            self._opened[0].close()
        self._opened, self._drained = None, False

    def _stop(self) -> None:
        if self._frames:
            self._frames.close()
        self._frames = self._latest = None

    def _seek(self, position: int) -> None:
        self._stop()
        if self._drained or position == 0:
            self.close()  # a drained decoder can give stale pictures after a seek
        if self._opened is None:
            self._opened = open_video(self._path)
            context = self._opened[1].codec_context
            context.thread_count = 1  # cameras and files are decoded side by side instead
            # Starting at an open group's keyframe raises harmless errors about the pictures before it.
            strictness = "crccheck" if self._probe.open_groups else "crccheck+explode"
            context.options = {"err_detect": strictness, "max_pixels": str(limits.PICTURE_PIXELS)}
        container, stream = self._opened
        if position:
            container.seek(int(self._probe.pts[position]), stream=stream)
        frames = self._decode(container, stream)
        self._frames = frames if self._probe.has_display_times else self._counted(frames)

    def _counted(self, frames: "Generator[VideoFrame]") -> "Generator[VideoFrame]":
        """The pictures from the file's start, each with the time of its place in the order of display."""
        with closing(frames):
            for frame, time in zip(frames, self._probe.pts, strict=False):
                frame.pts = int(time)
                yield frame

    def _decode(self, container: "InputContainer", stream: "VideoStream") -> "Generator[VideoFrame]":
        context = stream.codec_context
        skippable = self._probe.codec in _SKIPPABLE and self._probe.has_display_times
        for packet in container.demux(stream):
            if packet.is_corrupt:
                break
            if packet.size:
                if packet.pts is None:
                    packet.pts = packet.dts
                if skippable:
                    early = packet.pts is not None and packet.pts < self._wanted
                    context.skip_frame = "NONREF" if early else "DEFAULT"
                yield from context.decode(packet)
        self._drained = True
        yield from context.decode(None)

    def _advance(self) -> "VideoFrame | None":
        cancel = settings().cancel
        for passed, frame in enumerate(self._frames or ()):
            if frame.is_corrupt:
                break
            if frame.pts is not None and frame.pts >= self._wanted:
                return frame if frame.pts == self._wanted else None
            if cancel and passed > _SEEK_COST and cancel.is_set():
                self._stop()
                raise CancelledError("Cancelled.")
        return None

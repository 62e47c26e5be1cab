"""An episode's pictures in a video file."""

import threading
from typing import TYPE_CHECKING

import numpy as np

from robolens.display import pluralize
from robolens.errors import MissingPictureError
from robolens.video.decoder import Decoder
from robolens.video.mp4 import probe_for_decoding
from robolens.video.pictures import Pictures, VideoWindow, require_frame
from robolens.video.pixels import fit_depth, fitted
from robolens.video.timing import NO_PICTURE, row_positions, window_positions

if TYPE_CHECKING:
    from av import VideoFrame
    from av.video.reformatter import VideoReformatter


class VideoPictures(Pictures):
    """Row n shows picture n where `window` has one for each row; otherwise rows go by time.

    `timestamps` is `[rows]` seconds from the window's start. The file is first touched by `picture`.
    Pictures are rotated as the file's metadata says.
    """

    def __init__(self, window: VideoWindow, timestamps: np.ndarray, fps: float) -> None:
        self._window, self._timestamps, self._fps = window, timestamps, fps
        self._lock = threading.Lock()
        self._decoder: Decoder | None = None
        self._reformatter: VideoReformatter | None = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return VideoPictures, (self._window, self._timestamps, self._fps)

    @property
    def is_video(self) -> bool:
        return True

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        require_frame(frame, len(self._timestamps))
        with self._lock:
            decoder = self._decoder or self._open()
            position = int(self._positions[frame])
            if position == NO_PICTURE:
                raise MissingPictureError(self._why_none())
            turns = self._probe.quarter_turns
            stored = self._to_array(decoder.frame(position), fit[::-1] if fit and turns % 2 else fit)
            return np.ascontiguousarray(np.rot90(stored, turns)) if turns else stored

    def close(self) -> None:
        with self._lock:
            if self._decoder:
                self._decoder.close()
            self._decoder = self._reformatter = None

    def _open(self) -> Decoder:
        from av.video.reformatter import VideoReformatter

        self._probe = probe_for_decoding(self._window.path)
        self._positions = row_positions(self._probe, self._window, self._timestamps, self._fps)
        self._reformatter = VideoReformatter()
        self._decoder = Decoder(self._window.path, self._probe)
        return self._decoder

    def _why_none(self) -> str:
        if self._probe.cut_short:
            return f"{self._window.path.name} is cut short before this frame."
        pictures = pluralize(len(window_positions(self._probe, self._window, self._fps)), "picture")
        return f"No picture at this time: the video has {pictures} for {len(self._timestamps):,} frames."

    def _to_array(self, frame: "VideoFrame", fit: tuple[int, int] | None) -> np.ndarray:
        if self._probe.is_depth:
            return fit_depth(_plane_values(frame), fit)
        assert self._reformatter
        width, height = fitted(frame.width, frame.height, fit)
        colour = self._reformatter.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1)
        # A frame that needed no converting is the decoder's own, which later ones may refer to.
        return colour.to_ndarray().copy() if colour is frame else np.ascontiguousarray(colour.to_ndarray())


def _plane_values(frame: "VideoFrame") -> np.ndarray:
    """`[height, width]` as stored. Converting to another format would stretch 12 bits to 16."""
    name, plane = frame.format.name, frame.planes[0]
    kind = np.dtype("f4" if "f32" in name else "u2")
    rows = np.frombuffer(memoryview(plane), kind.newbyteorder(">" if name.endswith("be") else "<"))
    return rows.reshape(frame.height, -1)[:, : frame.width].astype(kind)

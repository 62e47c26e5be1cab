"""Decodes the pictures that the browser asks for, and encodes them as JPEG."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from threading import Event, Lock, Thread

import numpy as np

from robolens.app.jobs import describe_error
from robolens.app.player.clip import Camera, Clip
from robolens.display import number
from robolens.errors import CancelledError, MissingPictureError
from robolens.parallel import running
from robolens.video.pictures import NoPictures, Pictures
from robolens.video.sampling import Size, encode_jpeg

JpegOrError = bytes | str  # a JPEG file's bytes, or the reason why there is no picture

_LARGEST = (4096, 4096)
_MAX_BYTES = 2 << 20
_MAX_THREADS = 8
_QUALITY, _FULL_QUALITY = 80, 92


class ClipDecoder:
    """Decodes all cameras of a clip. It opens them on first use, and any thread may call it."""

    def __init__(self, clip: Clip) -> None:
        self._cameras = [_CameraDecoder(camera) for camera in clip.cameras]

    @property
    def legends(self) -> list[str]:
        """For each camera, the depth range that its colours cover. It is empty for an RGB camera."""
        return [camera.legend for camera in self._cameras]

    def decode_frames(
        self, frames: Sequence[int], sizes: Sequence[Size] | None, seconds: float, cancel: Event
    ) -> Iterator[tuple[int, list[JpegOrError]]]:
        """Each frame's number, with a JPEG for every camera that fits in `sizes`, or in full size for None.

        It always gives the first frame, then more for about `seconds`. It stops at once on `cancel`.
        """

        def decode(camera: _CameraDecoder, frame: int, size: Size | None) -> JpegOrError:
            with running(cancel=cancel):
                return camera.decode(frame, size)

        count, total, deadline = len(self._cameras), 0, None
        with ThreadPoolExecutor(min(count, _MAX_THREADS) or 1) as pool, suppress(CancelledError):
            for frame in frames:
                jpegs = list(pool.map(decode, self._cameras, [frame] * count, sizes or [None] * count))
                yield frame, jpegs
                total += sum(map(len, jpegs))
                deadline = deadline or time.monotonic() + seconds
                if cancel.is_set() or total > _MAX_BYTES or time.monotonic() >= deadline:
                    return

    def close(self) -> None:
        """Close the files, without waiting for a decoder that is busy."""
        for camera in self._cameras:
            Thread(target=camera.close, daemon=True).start()


class _CameraDecoder:
    """One camera. A lock lets one thread at a time use its decoder."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._lock = Lock()
        self._pictures: Pictures | None = None
        self._depth_range: tuple[float, float] | None = None

    @property
    def legend(self) -> str:
        return " to ".join(number(end, 3) for end in self._depth_range or ())

    def decode(self, frame: int, size: Size | None) -> JpegOrError:
        try:
            with self._lock:
                if self._pictures is None:
                    self._pictures = self._camera.open()
                picture = self._pictures.picture(frame, size or _LARGEST)
                if picture.ndim == 2:
                    picture = self._colour_depth(self._pictures, picture)
            return encode_jpeg(picture, _FULL_QUALITY if size is None else _QUALITY)
        except CancelledError:
            raise
        except Exception as error:  # one bad camera must not hide the others
            return describe_error(error)

    def close(self) -> None:
        with self._lock:
            if self._pictures:
                self._pictures.close()
            self._pictures = NoPictures("The player shows another episode.")

    def _colour_depth(self, pictures: Pictures, depth: np.ndarray) -> np.ndarray:
        # The range is taken from frame 0, so that a colour means the same depth in the whole clip.
        if self._depth_range is None:
            with suppress(MissingPictureError):
                self._depth_range = depth_range(pictures.picture(0))
        self._depth_range = self._depth_range or depth_range(depth)
        return colour_depth(depth, self._depth_range)


def depth_range(depth: np.ndarray) -> tuple[float, float] | None:
    """The near and far depths that the colour map spans, or None where nothing was measured."""
    measured = depth[_is_measured(depth)]
    if not measured.size:
        return None
    near, far = np.quantile(measured.astype(np.float64), [0.01, 0.99]).tolist()
    return near, far if far > near else near + abs(near)


def colour_depth(depth: np.ndarray, span: tuple[float, float] | None) -> np.ndarray:
    """Depth `[height, width]` as RGB, from blue (near) to red (far). Where there is none it is black."""
    near, far = span or (0, 1)
    measured = _is_measured(depth)
    share = (np.where(measured, depth, near).astype(np.float32) - near) / (far - near or 1)
    return _colour_map()[np.clip(share * 255, 0, 255).astype(np.uint8)] * measured[..., None]


def _is_measured(depth: np.ndarray) -> np.ndarray:
    return np.isfinite(depth) & (depth != 0)


@cache
def _colour_map() -> np.ndarray:
    from bokeh.palettes import Turbo256

    turbo = np.array([list(bytes.fromhex(colour[1:])) for colour in Turbo256], np.uint8)
    return turbo[np.linspace(16, 245, 256).astype(int)]  # its ends are too close to black

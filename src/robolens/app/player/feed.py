"""Decoding for a player: the pictures that the browser asks for, all cameras in step."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Lock, Thread

import numpy as np

from robolens.app.jobs import describe_error
from robolens.app.player.clip import Camera, Clip
from robolens.app.player.encoding import coloured, depth_range, jpeg
from robolens.display import number
from robolens.errors import CancelledError, MissingPictureError
from robolens.parallel import running
from robolens.video.pictures import NoPictures, Pictures

Size = tuple[int, int]
Shot = bytes | str  # a JPEG, or why there is none

_LARGEST = (4096, 4096)
_MOST_BYTES = 2 << 20
_MOST_THREADS = 8


class Feed:
    """A clip's cameras, opened when first needed. Any thread may use it."""

    def __init__(self, clip: Clip) -> None:
        self._taps = [_Tap(camera) for camera in clip.cameras]

    @property
    def legends(self) -> list[str]:
        """For each camera, what its colours stand for where it shows depth."""
        return [tap.legend for tap in self._taps]

    def shots(
        self, frames: Sequence[int], sizes: Sequence[Size] | None, seconds: float, cancel: Event
    ) -> Iterator[tuple[int, list[Shot]]]:
        """Each frame with a shot of every camera, within `sizes` or in full.

        It gives the first frame, and more for about `seconds`, and ends at once on `cancel`.
        """

        def shot(tap: _Tap, frame: int, size: Size | None) -> Shot:
            with running(cancel=cancel):
                return tap.shot(frame, size)

        count, total, deadline = len(self._taps), 0, None
        with ThreadPoolExecutor(min(count, _MOST_THREADS) or 1) as pool, suppress(CancelledError):
            for frame in frames:
                shots = list(pool.map(shot, self._taps, [frame] * count, sizes or [None] * count))
                yield frame, shots
                total += sum(map(len, shots))
                deadline = deadline or time.monotonic() + seconds
                if cancel.is_set() or total > _MOST_BYTES or time.monotonic() >= deadline:
                    return

    def close(self) -> None:
        """Let go of the decoders, without waiting for one that is busy."""
        for tap in self._taps:
            Thread(target=tap.close, daemon=True).start()


class _Tap:
    """One camera's way from its file to JPEG."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._lock = Lock()
        self._pictures: Pictures | None = None
        self._span: tuple[float, float] | None = None

    @property
    def legend(self) -> str:
        return " to ".join(number(end, 3) for end in self._span or ())

    def shot(self, frame: int, size: Size | None) -> Shot:
        try:
            with self._lock:
                if self._pictures is None:
                    self._pictures = self._camera.open()
                picture = self._pictures.picture(frame, size or _LARGEST)
                if picture.ndim == 2:
                    picture = self._coloured(self._pictures, picture)
            return jpeg(picture, full=size is None)
        except CancelledError:
            raise
        except Exception as error:  # one bad camera must not hide the others
            return describe_error(error)

    def close(self) -> None:
        with self._lock:
            if self._pictures:
                self._pictures.close()
            self._pictures = NoPictures("The player has moved on.")

    def _coloured(self, pictures: Pictures, depth: np.ndarray) -> np.ndarray:
        # One span for the whole clip, wherever it is entered: a colour then always means one depth.
        if self._span is None:
            with suppress(MissingPictureError):
                self._span = depth_range(pictures.picture(0))
        self._span = self._span or depth_range(depth)
        return coloured(depth, self._span)

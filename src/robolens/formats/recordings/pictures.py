"""A recording's pictures, whether they are stored as pixels or as image files."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

import numpy as np

from robolens import limits
from robolens.errors import MissingPictureError
from robolens.formats.recordings.episode import cause_of
from robolens.video.pictures import Pictures, require_frame
from robolens.video.pixels import fit_depth, fitted, resized
from robolens.video.stills import decode_still

ReadPicture = Callable[[int], bytes | np.ndarray]
OpenCamera = Callable[[], AbstractContextManager[tuple[int, ReadPicture]]]


class RecordedPictures(Pictures):
    """The pictures of `count` frames. The file is opened when the first is asked for.

    Args:
        open: Gives the number of stored pictures, and the function that reads one.
        is_swapped: Whether red and blue are to be swapped back.
    """

    def __init__(self, count: int, open: OpenCamera, is_swapped: bool = False) -> None:
        self._count, self._open, self._is_swapped = count, open, is_swapped
        self._camera: tuple[int, ReadPicture] | None = None
        self._files, self._lock = ExitStack(), threading.Lock()

    def stored_count(self) -> int | None:
        try:
            with self._lock:
                count = self._opened()[0]
        except Exception:  # asking for a picture gives the reason
            return None
        return self._count if count == self._count + 1 else count  # the one after the last action has no row

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        require_frame(frame, self._count)
        try:
            with self._lock:
                count, read = self._opened()
                if frame >= count:
                    raise MissingPictureError(f"There are {count:,} pictures for {self._count:,} frames.")
                stored = read(frame)
        except MissingPictureError:
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            raise MissingPictureError(f"The picture cannot be read: {cause_of(error)}.") from None
        picture = decode_still(stored, fit) if isinstance(stored, bytes) else _from_pixels(stored, fit)
        return picture[..., ::-1].copy() if self._is_swapped and picture.ndim == 3 else picture

    def close(self) -> None:
        with self._lock:
            self._camera = None
            self._files.close()

    def _opened(self) -> tuple[int, ReadPicture]:
        self._camera = self._camera or self._files.enter_context(self._open())
        return self._camera


def require_picture_size(shape: tuple[int, ...]) -> None:
    """Raise before pixels of this shape are read, if they are past the limit."""
    if np.prod(sorted(shape)[-2:], dtype=float) > limits.PICTURE_PIXELS:
        raise MissingPictureError(f"The picture is past the limit of {limits.PICTURE_PIXELS:,} pixels.")


def _from_pixels(pixels: np.ndarray, fit: tuple[int, int] | None) -> np.ndarray:
    """The picture as `Pictures.picture` gives it. Colours that are floats may run to 1 or to 255."""
    if pixels.ndim == 3 and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 2 or pixels.shape[2] == 1:
        depth = pixels.reshape(pixels.shape[:2])
        is_storable = depth.dtype.name in ("uint8", "uint16")
        return fit_depth(depth.astype(depth.dtype.name if is_storable else np.float32), fit)
    colours = pixels[..., :3]
    if colours.dtype != np.uint8:
        colours = np.nan_to_num(colours.astype(np.float32))
        if (low := colours.min()) < -0.05 or (high := colours.max()) > 260:
            raise MissingPictureError(
                f"Its values from {low:.3g} to {colours.max():.3g} are no colours from 0 to 1 or to 255."
            )
        colours = (colours * (255 if high < 2 else 1)).round().clip(0, 255)
    return resized(np.array(colours, np.uint8, order="C"), fitted(colours.shape[1], colours.shape[0], fit))

"""An episode's pictures where each is an image file of its own, on disk or inside another file."""

import io
import struct
from collections.abc import Callable

import numpy as np

from robolens import limits
from robolens.errors import MissingPictureError, RobolensError
from robolens.files.reading import LFS_POINTER
from robolens.video.pictures import Pictures, require_frame
from robolens.video.pixels import fit_depth, fitted

# Pillow would hand some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP")


class StillPictures(Pictures):
    """`count` frames, whose encoded pictures `read` gives, or None where there is none."""

    def __init__(self, count: int, read: Callable[[int], bytes | None]) -> None:
        self._count, self._read = count, read

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        require_frame(frame, self._count)
        try:
            encoded = self._read(frame)
        except (RobolensError, OSError) as error:
            raise MissingPictureError(str(error)) from None
        return decode_still(encoded, fit)


def decode_still(encoded: bytes | None, fit: tuple[int, int] | None = None, mode: str = "RGB") -> np.ndarray:
    """An image file's picture as `Pictures.picture` gives it, or with Pillow's `mode` for its colours.

    Raises `MissingPictureError`.
    """
    from PIL import Image

    if not encoded:
        raise MissingPictureError("No picture is stored for this frame.")
    if encoded.startswith(LFS_POINTER):
        raise MissingPictureError("The picture is a Git LFS pointer. Run `git lfs pull`.")
    too_large = MissingPictureError(f"The picture is past the limit of {limits.PICTURE_PIXELS:,} pixels.")
    try:
        with Image.open(io.BytesIO(encoded), formats=_FORMATS) as image:
            if image.width * image.height > limits.PICTURE_PIXELS:
                raise too_large
            if image.mode.startswith(("I", "F")):
                depth = np.asarray(image)
                return fit_depth(depth.astype(depth.dtype.newbyteorder("=")), fit)
            size = fitted(image.width, image.height, fit)
            image.draft("RGB", size)
            return np.asarray(image.convert(mode).resize(size, Image.Resampling.BOX))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error):
        raise MissingPictureError("The picture is damaged or cut short.") from None

"""A few pictures of an episode, where a missing one costs only itself."""

import io
from collections.abc import Sequence

import numpy as np

from robolens.errors import MissingPictureError
from robolens.video.isolation import DecoderError, DecoderPool, report_progress
from robolens.video.pictures import Pictures

Size = tuple[int, int]
Sample = tuple[int, np.ndarray] | str
"""A frame's number and its picture, or the reason why there is none."""

_SHORT_BY = 2


def frame_at(moment: float, length: int) -> int:
    """The frame at `moment`, which is 0 for the first of `length` frames and 1 for the last."""
    return int(moment * (length - 1) + 0.5)


def sample_pictures(
    pictures: Pictures, length: int, frames: Sequence[int], fit: Size, decoders: DecoderPool | None = None
) -> list[Sample]:
    """The pictures at `frames` of an episode of `length`. It closes `pictures`.

    Many recorders stop a video a frame or two early, so the last frame gives way to one of the two before
    it. The sample then has that frame's number.

    Args:
        decoders: If given, a video is decoded there, since a damaged one may crash its decoder.
    """
    if decoders and pictures.is_video:
        try:
            return decoders.call(sample_pictures, pictures, length, frames, fit)
        except DecoderError as error:
            return [f"The decoder {error}."] * len(frames)
    with pictures:
        return [_sample(pictures, frame, _SHORT_BY * (frame == length - 1), fit) for frame in frames]


def _sample(pictures: Pictures, frame: int, earlier: int, fit: Size) -> Sample:
    report_progress()
    causes = []
    for each in range(frame, max(frame - earlier, 0) - 1, -1):
        try:
            return each, pictures.picture(each, fit)
        except MissingPictureError as error:
            causes.append(str(error))
    return causes[0]


def as_rgb(picture: np.ndarray) -> np.ndarray:
    """A picture as uint8 RGB. A depth map goes from black (near) to white (far)."""
    if picture.ndim == 3:
        return picture
    depth = np.nan_to_num(picture.astype(np.float64), posinf=0, neginf=0)
    return (255 * (depth - depth.min()) / (np.ptp(depth) or 1)).astype(np.uint8)[..., None].repeat(3, axis=2)


def encode_jpeg(picture: np.ndarray, quality: int = 80) -> bytes:
    """uint8 RGB `[height, width, 3]` as a JPEG file."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality)
    return file.getvalue()

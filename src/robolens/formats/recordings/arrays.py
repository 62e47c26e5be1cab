"""What a recording's arrays hold, and the key that each gets as a feature."""

import re
from dataclasses import dataclass

import numpy as np

from robolens.datasets.feature_names import words
from robolens.datasets.features import BOOKKEEPING

_OBSERVATIONS = ("obs", "observation", "observations")
_PICTURE_GROUPS = ("images", "image", "rgb_images", "cameras")
_MAPS = {"depth", "depths", "image", "images", "seg", "segmentation"}
_LEAST_SIDE = 5


@dataclass(frozen=True)
class StoredArray:
    """One array or topic, whose name is its path in an episode.

    Attributes:
        key: Its key as a feature of its own.
        dtype: A NumPy name, or `image` for a camera.
        shape: One frame's. A camera's is `(height, width, 3)`, or `(height, width, 1)` for depth.
        names: The dimensions' own names, if it has any.
        is_swapped: Whether a camera's files have red and blue swapped.
    """

    key: str
    dtype: str
    shape: tuple[int, ...]
    names: tuple[str, ...] = ()
    is_swapped: bool = False

    @property
    def is_camera(self) -> bool:
        return self.dtype == "image"


def describe_array(name: str, dtype: np.dtype, shape: tuple[int, ...]) -> StoredArray | None:
    """The array whose frames have this type and shape, as a camera or as numbers. None for anything else."""
    if dtype.kind not in "fiub" or dtype.itemsize > 8 or 0 in shape:
        return None
    if size := _picture_shape(name, dtype, shape):
        return StoredArray(camera_key(name), "image", size)
    return StoredArray(numeric_key(name), dtype.name, shape or (1,))


def camera_key(name: str) -> str:
    """As in `observation.images.top` for `observations/images/top`."""
    path = [piece for piece in name.split("/") if piece not in (*_OBSERVATIONS, *_PICTURE_GROUPS)]
    return "observation.images." + re.sub(r"[^\w-]", "_", "_".join(path or name.split("/")[-1:]))


def numeric_key(name: str) -> str:
    """As in `observation.joint_pos` for `obs/joint_pos`."""
    first, *rest = name.split("/")
    key = ".".join(["observation" if first in _OBSERVATIONS else first, *rest])
    return f"recorded.{key}" if key in BOOKKEEPING and key != "timestamp" else key


def _picture_shape(name: str, dtype: np.dtype, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """`(height, width, channels)` if frames of this shape are pictures, with their channels first or last."""
    if len(shape) == 2:
        is_map = min(shape) >= _LEAST_SIDE and not _MAPS.isdisjoint(words(name))
        return (*shape, 1) if is_map else None
    for *size, channels in (shape, (*shape[1:], shape[0])) if len(shape) == 3 else ():
        is_colour = channels in (3, 4) and (dtype == np.uint8 or dtype.kind == "f")
        if min(size) >= (_LEAST_SIDE if dtype == np.uint8 else 16) and (is_colour or channels == 1):
            return (*size, min(channels, 3))
    return None

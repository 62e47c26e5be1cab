"""What a camera's `Feature.declared` says about its pictures, and their pixels in the camera's units."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from robolens.datasets.features import Feature
from robolens.files import as_float

_DEPTH_FIELDS = ("depth_unit", "video.depth_min", "video.depth_max", "video.shift", "video.use_log")
_HIGHEST_DEPTH_CODE = 4095  # a depth video has 12 bits


def camera_info(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that describe a camera's pictures. LeRobot has stored them under two names."""
    tables = [entry.get("video_info"), entry.get("info")]
    return {name: value for table in tables if isinstance(table, dict) for name, value in table.items()}


def camera_name(key: str) -> str:
    """A camera's key without the words that all cameras have, as in "front"."""
    return key.removeprefix("observation.").removeprefix("images.")


def is_depth(entry: Mapping[str, Any]) -> bool:
    """Whether a camera is declared as a depth map."""
    info = camera_info(entry)
    return bool(info.get("is_depth_map") or info.get("video.is_depth_map"))


def holds_depth(camera: Feature) -> bool:
    """Whether a camera is declared as a depth map, or has one channel."""
    return is_depth(camera.declared) or len(camera.shape) == 2 or 1 in camera.shape[::2]


def picture_size(camera: Feature) -> list[int]:
    """The height and the width, wherever its shape has the channels."""
    return [size for size in camera.shape if size > 4]


def depth_coding(camera: Feature) -> tuple[object, ...] | None:
    """What must be equal for two cameras' values to mean the same depth. None for colour."""
    return (
        (camera.dtype, *map(camera_info(camera.declared).get, _DEPTH_FIELDS)) if holds_depth(camera) else None
    )


def sample_pixels(picture: np.ndarray, entry: Mapping[str, Any], count: int) -> np.ndarray:
    """`[pixels, channels]`: `count` or more pixels on an even grid. Colour is 0 to 1, depth in its unit.

    The other pixels are skipped, because scaling the picture down would narrow the spread of its values.
    """
    step = max(1, math.isqrt(picture.shape[0] * picture.shape[1] // count))
    values = picture[step // 2 :: step, step // 2 :: step] if step < min(picture.shape[:2]) else picture
    if picture.ndim == 3:
        return values.reshape(-1, 3) / 255
    return in_own_units(values.reshape(-1, 1).astype(float), entry)


def in_own_units(values: np.ndarray, entry: Mapping[str, Any]) -> np.ndarray:
    """A depth video's values in metres or millimetres, where they are codes for a declared range."""
    info = camera_info(entry)
    near, far, shift = (as_float(info.get(f"video.{name}")) for name in ("depth_min", "depth_max", "shift"))
    if entry.get("dtype") != "video" or near is None or far is None:
        return values
    share, shift = values / _HIGHEST_DEPTH_CODE, shift or 0.0
    if info.get("video.use_log") and min(near, far) + shift > 0:
        metres = (near + shift) * ((far + shift) / (near + shift)) ** share - shift
    else:
        metres = near + (far - near) * share
    return metres if info.get("depth_unit") == "m" else metres * 1000

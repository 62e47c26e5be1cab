"""Depth cameras, as LeRobot describes and stores them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robolens.files import as_float

_HIGHEST_CODE = 4095


def camera_info(entry: Mapping[str, Any]) -> dict[str, Any]:
    """What a feature's entry says of its pictures, under the older name or the newer."""
    tables = [entry.get("video_info"), entry.get("info")]
    return {name: value for table in tables if isinstance(table, dict) for name, value in table.items()}


def is_depth(entry: Mapping[str, Any]) -> bool:
    """Whether a feature's entry calls it a depth map."""
    info = camera_info(entry)
    return bool(info.get("is_depth_map") or info.get("video.is_depth_map"))


def in_own_units(values: np.ndarray, entry: Mapping[str, Any]) -> np.ndarray:
    """A depth video's values in the camera's unit, where they are codes for a declared range of metres."""
    info = camera_info(entry)
    near, far, shift = (as_float(info.get(f"video.{name}")) for name in ("depth_min", "depth_max", "shift"))
    if entry.get("dtype") != "video" or near is None or far is None:
        return values
    share, shift = values / _HIGHEST_CODE, shift or 0.0
    if info.get("video.use_log") and min(near, far) + shift > 0:
        metres = (near + shift) * ((far + shift) / (near + shift)) ** share - shift
    else:
        metres = near + (far - near) * share
    return metres if info.get("depth_unit") == "m" else metres * 1000

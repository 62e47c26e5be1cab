"""What the standard message types hold: named numbers, or a picture."""

import struct
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from robolens.errors import MissingPictureError
from robolens.formats.recordings.pictures import require_picture_size
from robolens.video.stills import decode_still

CAMERAS = ("Image", "CompressedImage")
JOINT_FIELDS = ("position", "velocity", "effort")
_POINT_FIELDS = dict(zip(JOINT_FIELDS, ("positions", "velocities", "effort"), strict=True))
_NANOSECONDS = 1e9
# The type and the channels of each raw encoding, and the order in which they give red, green and blue.
_ENCODINGS: Mapping[str, tuple[str, int, list[int] | None]] = {
    "rgb8": ("u1", 3, [0, 1, 2]),
    **dict.fromkeys(("bgr8", "8uc3"), ("u1", 3, [2, 1, 0])),
    "rgba8": ("u1", 4, [0, 1, 2]),
    **dict.fromkeys(("bgra8", "8uc4"), ("u1", 4, [2, 1, 0])),
    **dict.fromkeys(("mono8", "8uc1"), ("u1", 1, [0, 0, 0])),
    **dict.fromkeys(("mono16", "16uc1"), ("u2", 1, None)),
    "32fc1": ("f4", 1, None),
}
_YUYV, _UYVY = ("yuyv", "yuv422_yuy2"), ("uyvy", "yuv422")


class Sample(NamedTuple):
    """One message's numbers.

    Attributes:
        names: Its joints; empty where the values go by position.
        fields: `[points, dims]` for each field that it fills. The only field of most types is `position`.
        times: `[points]`, for a trajectory of several points: the seconds from its start to each.
    """

    names: Sequence[str]
    fields: Mapping[str, np.ndarray]
    times: np.ndarray | None = None

    def at(self, field: str, seconds: np.ndarray) -> np.ndarray:
        """`[len(seconds), dims]`: what a trajectory commands that long after it was received."""
        assert self.times is not None
        return np.column_stack([np.interp(seconds, self.times, each) for each in self.fields[field].T])


def _joint_state(message: Any) -> Sample:
    filled = ((name, getattr(message, name)) for name in JOINT_FIELDS)
    return Sample(message.name, {name: values[None] for name, values in filled if len(values)})


def _trajectory(message: Any) -> Sample:
    points, fields = message.points, {}
    for name, attribute in _POINT_FIELDS.items():
        if len(widths := {len(getattr(each, attribute)) for each in points}) == 1 and 0 not in widths:
            fields[name] = np.array([getattr(each, attribute) for each in points])
    times = [each.time_from_start.sec + each.time_from_start.nanosec / _NANOSECONDS for each in points]
    return Sample(message.joint_names, fields, np.array(times) if len(points) > 1 else None)


def _array(message: Any) -> Sample:
    values = np.array(message.data, np.float64).reshape(1, -1)
    return Sample((), {"position": values} if values.size else {})


def _members(inner: str, **paths: str) -> Callable[[Any], Sample]:
    """The reader of a type with fixed members, each under the name of its dimension."""
    values = attrgetter(*(f"{inner}.{path}".lstrip(".") for path in paths.values()))
    return lambda message: Sample(tuple(paths), {"position": np.array([values(message)], np.float64)})


_POSE = {axis: f"position.{axis}" for axis in "xyz"} | {f"q{axis}": f"orientation.{axis}" for axis in "xyzw"}
_TWIST = {f"v{axis}": f"linear.{axis}" for axis in "xyz"} | {
    f"omega_{axis}": f"angular.{axis}" for axis in "xyz"
}
_WRENCH = {f"{part}_{axis}": f"{part}.{axis}" for part in ("force", "torque") for axis in "xyz"}
JOINT_TYPES = ("JointState", "JointTrajectory")
ARRAY_TYPES = tuple(
    f"{kind}MultiArray" for kind in ("Float64", "Float32", "Int64", "Int32", "Int16", "UInt16")
)
SAMPLE_READERS: Mapping[str, Callable[[Any], Sample]] = {
    "JointState": _joint_state,
    "JointTrajectory": _trajectory,
    **dict.fromkeys((*ARRAY_TYPES, "Float64", "Float32", "Int32", "Bool"), _array),
    "Pose": _members("", **_POSE),
    "PoseStamped": _members("pose", **_POSE),
    "Twist": _members("", **_TWIST),
    "TwistStamped": _members("twist", **_TWIST),
    "Wrench": _members("", **_WRENCH),
    "WrenchStamped": _members("wrench", **_WRENCH),
}


def picture_of(message: Any) -> bytes | np.ndarray:
    """The image file of a `CompressedImage`, or an `Image`'s pixels: RGB, or `[height, width]` of depth."""
    if hasattr(message, "format"):
        return _compressed_depth(message) if "compressedDepth" in message.format else message.data.tobytes()
    encoding, (height, width) = message.encoding.lower(), (message.height, message.width)
    require_picture_size((height, width))
    rows = message.data[: height * message.step].reshape(height, message.step)
    if encoding in _ENCODINGS:
        kind, channels, order = _ENCODINGS[encoding]
        dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
        pixels = (
            rows[:, : width * channels * dtype.itemsize].copy().view(dtype).reshape(height, width, channels)
        )
        return pixels[..., 0] if order is None else pixels[..., order]
    import av

    if encoding in (*_YUYV, *_UYVY):
        pairs = rows[:, : 2 * width].reshape(height, width, 2)[..., :: -1 if encoding in _UYVY else 1]
        return av.VideoFrame.from_ndarray(pairs.copy(), "yuyv422").to_ndarray(format="rgb24")
    if encoding.startswith("bayer_") and encoding.endswith("8"):
        return av.VideoFrame.from_ndarray(rows[:, :width].copy(), encoding).to_ndarray(format="rgb24")
    raise MissingPictureError(f"Pictures in the encoding {message.encoding!r} are not read.")


def _compressed_depth(message: Any) -> np.ndarray:
    """A PNG after a 12-byte header. Depth in metres is stored as its inverse, scaled as the header says."""
    data = message.data.tobytes()
    depth = decode_still(data[12:])
    if not message.format.startswith("32FC1"):
        return depth
    scale, offset = struct.unpack_from("<ff", data, 4)
    return np.divide(
        scale, depth - np.float32(offset), out=np.zeros(depth.shape, np.float32), where=depth > 0
    )

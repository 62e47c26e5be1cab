"""What shows an episode's fault at a glance: one picture, and one joint's curves."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Joint
from robolens.errors import MissingPictureError
from robolens.findings import Finding
from robolens.report.joints import joint_sides
from robolens.video.isolation import DecoderError, DecoderPool
from robolens.video.pictures import Pictures, VideoWindow
from robolens.video.video_pictures import VideoPictures

Size = tuple[int, int]


def telling_frame(dataset: Dataset, id: int, reason: Finding | None) -> int:
    """The middle of the frames that `reason` is about, or else of the episode."""
    last = dataset.episodes[id].length - 1
    return min(sum((reason and reason.frames) or (0, last)) // 2, last)


def telling_picture(
    dataset: Dataset, id: int, reason: Finding | None, size: Size, decoders: DecoderPool
) -> tuple[str, str]:
    """A camera's key and its `telling_frame` as a data URL. The camera that `reason` names is tried first."""
    frame, causes = telling_frame(dataset, id, reason), []
    for camera in sorted(dataset.cameras, key=lambda key: not (reason and key == reason.feature)):
        try:
            pictures = dataset.pictures(id, camera)
            if isinstance(pictures, VideoPictures):  # a damaged video may crash its decoder
                window = dataset.video_window(id, camera)
                jpeg = decoders.call(_video_jpeg, window, dataset.timestamps(id), dataset.fps, frame, size)
            else:
                jpeg = _jpeg(pictures, frame, size)
        except MissingPictureError as error:
            causes.append(str(error))
        except DecoderError as error:
            causes.append(f"The decoder {error}.")
        else:
            return camera, f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    raise MissingPictureError(causes[0] if causes else "The dataset has no camera.")


def telling_curves(
    dataset: Dataset, id: int, reason: Finding | None, joints: Sequence[Joint]
) -> tuple[str, dict[str, np.ndarray]]:
    """The label and the curves of the joint that `reason` names, or else of the one that moves most."""
    columns = dataset.read(id, {key for joint in joints for key, _ in joint.dimensions})
    named = (joint for joint in joints if reason and (reason.feature, reason.dimension) in joint.dimensions)
    joint = next(named, None) or max(joints, key=lambda each: _range_in_steps(_curves(each, columns)))
    return joint.label(dataset), _curves(joint, columns)


def _curves(joint: Joint, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The joint's state and action, each `[frames]`."""
    return {
        side: columns[key].reshape(len(columns[key]), -1)[:, dim].astype(np.float64)
        for side, (key, dim) in joint_sides(joint).items()
    }


def _range_in_steps(curves: Mapping[str, np.ndarray]) -> float:
    """A joint's range over its largest step: high for an arm that moves, low for noise or a switch."""
    values = next(iter(curves.values()))
    values = values[np.abs(values) < 1e300]
    step = np.abs(np.diff(values)).max(initial=0)
    return float(np.ptp(values) / step) if step else 0.0


def _video_jpeg(window: VideoWindow, timestamps: np.ndarray, fps: float, frame: int, size: Size) -> bytes:
    return _jpeg(VideoPictures(window, timestamps, fps), frame, size)


def _jpeg(pictures: Pictures, frame: int, size: Size) -> bytes:
    from PIL import Image

    with pictures:
        picture = pictures.picture(frame, size)
    if picture.ndim == 2:
        depth = np.nan_to_num(picture.astype(np.float64), posinf=0, neginf=0)
        picture = (255 * (depth - depth.min()) / (np.ptp(depth) or 1)).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=82)
    return buffer.getvalue()

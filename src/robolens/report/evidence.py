"""What shows an episode's fault at a glance: one picture, and one joint's curves."""

import base64
from collections.abc import Mapping, Sequence

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Joint
from robolens.errors import MissingPictureError
from robolens.findings import Finding
from robolens.report.joints import joint_sides
from robolens.report.thumbnails import ON_THE_HUB
from robolens.video.isolation import DecoderPool
from robolens.video.sampling import Size, as_rgb, encode_jpeg, sample_pictures


def telling_frame(dataset: Dataset, id: int, reason: Finding | None) -> int:
    """The middle of the frames that `reason` is about, or else of the episode."""
    last = dataset.episodes[id].length - 1
    return min(sum((reason and reason.frames) or (0, last)) // 2, last)


def telling_picture(
    dataset: Dataset,
    id: int,
    reason: Finding | None,
    size: Size,
    decoders: DecoderPool,
    download: bool = True,
) -> tuple[str, str]:
    """A camera's key and its `telling_frame` as a data URL. The camera that `reason` names is tried first."""
    frame, length, causes = telling_frame(dataset, id, reason), dataset.episodes[id].length, []
    for camera in sorted(dataset.cameras, key=lambda key: not (reason and key == reason.feature)):
        if not (download or dataset.has_pictures_on_disk(id, camera)):
            causes.append(ON_THE_HUB)
            continue
        [sample] = sample_pictures(dataset.pictures(id, camera), length, [frame], size, decoders)
        if isinstance(sample, str):
            causes.append(sample)
            continue
        picture = as_rgb(sample[1])
        if reason and reason.region and camera == reason.feature:
            picture = _with_box(picture, reason.region)
        return camera, data_url(encode_jpeg(picture, 82))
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


def data_url(jpeg: bytes) -> str:
    """A JPEG file as the `src` of an image."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _with_box(picture: np.ndarray, region: tuple[float, float, float, float]) -> np.ndarray:
    from PIL import Image, ImageDraw

    image = Image.fromarray(picture)
    corners = np.multiply(region, [image.width - 1, image.height - 1] * 2).round().tolist()
    ImageDraw.Draw(image).rectangle(corners, outline=(255, 194, 51), width=max(2, image.width // 110))
    return np.asarray(image)

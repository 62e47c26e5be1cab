"""One picture of an episode, as a figure that carries its own bytes."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.errors import MissingPictureError
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.video.isolation import DecoderError, Isolation
from robolens.video.pictures import Pictures, VideoWindow
from robolens.video.video_pictures import VideoPictures

_FIT = (560, 420)


def snapshot(dataset: Dataset, episode: int, frame: int, cameras: Sequence[str], isolation: Isolation) -> str:
    """That frame from the first of `cameras` that has it, else why there is none."""
    reasons = []
    for camera in cameras:
        try:
            encoded = base64.b64encode(_jpeg(_picture(dataset, episode, frame, camera, isolation))).decode()
        except MissingPictureError as error:
            reasons.append(str(error))
        except DecoderError as error:
            reasons.append(f"The decoder {error}.")
        else:
            caption = escape(f"{camera.removeprefix('observation.images.')}, frame {frame}")
            return (
                f'<figure class="picture"><figcaption>{caption}</figcaption>'
                f'<img alt="{caption}" src="data:image/jpeg;base64,{encoded}"></figure>'
            )
    return f'<figure class="absent">No picture. {escape(reasons[0])}</figure>'


def _picture(dataset: Dataset, episode: int, frame: int, camera: str, isolation: Isolation) -> np.ndarray:
    pictures = dataset.pictures(episode, camera)
    if not (isinstance(dataset, LeRobotDataset) and isinstance(pictures, VideoPictures)):
        return _one_of(pictures, frame)
    times = np.arange(dataset.episodes[episode].length) / dataset.fps
    if "timestamp" in dataset.numeric_keys:
        times = dataset.read(episode, ["timestamp"])["timestamp"].reshape(len(times), -1)[:, 0]
    return isolation.call(_from_video, dataset.video_window(episode, camera), times, dataset.fps, frame)


def _from_video(window: VideoWindow, timestamps: np.ndarray, fps: float, frame: int) -> np.ndarray:
    return _one_of(VideoPictures(window, timestamps, fps), frame)


def _one_of(pictures: Pictures, frame: int) -> np.ndarray:
    with pictures:
        return pictures.picture(frame, _FIT)


def _jpeg(picture: np.ndarray) -> bytes:
    from PIL import Image

    if picture.ndim == 2:
        depth = np.nan_to_num(picture.astype(np.float64), posinf=0, neginf=0)
        picture = (255 * (depth - depth.min()) / (np.ptp(depth) or 1)).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=82)
    return buffer.getvalue()

"""The demo as a LeRobot dataset: a faithful conversion of its takes."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np

from robolens.datasets.arrays import ArrayDataset
from robolens.demo.drawing import CAMERAS, pictures
from robolens.demo.simulation import FPS, JOINTS, Take, takes
from robolens.export.exporting import write_dataset
from robolens.parallel import map_parts
from robolens.video.encoding import Encoder, encode

_QUICK = Encoder("libx264", {"preset": "ultrafast", "qp": "24"}, "yuv420p")
_KEYFRAME_GAP = 15


def write_lerobot_demo(out: Path) -> None:
    """Write the demo into a new or empty folder. Each frame's action is the next frame's joint values."""
    with TemporaryDirectory() as videos:
        work = partial(_episode, Path(videos))
        episodes = list(map_parts(work, list(enumerate(takes())), "Drawing the demo", local=True))
        names = dict.fromkeys(["observation.state", "action"], JOINTS)
        dataset = ArrayDataset(episodes, FPS, name="synthetic takes", names=names, robot_type="synthetic_arm")
        write_dataset(dataset, out, "v3.0")


def _episode(videos: Path, numbered_take: tuple[int, Take]) -> dict[str, Any]:
    """A take as an episode of an `ArrayDataset`. Its cameras are encoded into the folder `videos`."""
    number, take = numbered_take
    episode = {"observation.state": take.joints[:-1], "action": take.joints[1:], "task": take.task}
    for camera in CAMERAS:
        episode[f"observation.images.{camera}"] = path = videos / f"{camera}-{number}.mp4"
        drawn = pictures(take, camera, range(len(take.joints) - 1))
        frames = (av.VideoFrame.from_ndarray(np.asarray(each)) for each in drawn)
        encode(frames, path, Fraction(FPS), [_QUICK], _KEYFRAME_GAP)
    return episode

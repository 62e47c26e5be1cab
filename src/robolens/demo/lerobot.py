"""The demo as a LeRobot dataset: a faithful conversion of the simulated episodes."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np

from robolens.datasets.arrays import ArrayDataset
from robolens.demo.cameras import CAMERAS, render_frames
from robolens.demo.simulation import FPS, JOINTS, DemoEpisode, demo_episodes
from robolens.export.exporting import export_dataset
from robolens.parallel import map_parts
from robolens.video.encoding import Encoder, encode

_FAST_ENCODER = Encoder("libx264", {"preset": "ultrafast", "qp": "24"}, "yuv420p")
_KEYFRAME_GAP = 15


def write_lerobot_demo(out: Path) -> None:
    """Write the demo into a new or empty folder. Each frame's action is the next frame's joint values."""
    with TemporaryDirectory() as videos:
        work = partial(_encode_episode, Path(videos))
        episodes = list(map_parts(work, list(enumerate(demo_episodes())), "Drawing the demo", local=True))
        names = dict.fromkeys(["observation.state", "action"], JOINTS)
        dataset = ArrayDataset(
            episodes, FPS, name="synthetic episodes", names=names, robot_type="synthetic_arm"
        )
        export_dataset(dataset, out, format="v3.0")


def _encode_episode(videos: Path, numbered: tuple[int, DemoEpisode]) -> dict[str, Any]:
    """An episode as `ArrayDataset` takes it. Its cameras are encoded into the folder `videos`."""
    number, episode = numbered
    values = {"observation.state": episode.joints[:-1], "action": episode.joints[1:], "task": episode.task}
    for camera in CAMERAS:
        values[f"observation.images.{camera}"] = path = videos / f"{camera}-{number}.mp4"
        drawn = render_frames(episode, camera, range(len(episode.joints) - 1))
        frames = (av.VideoFrame.from_ndarray(np.asarray(each)) for each in drawn)
        encode(frames, path, Fraction(FPS), [_FAST_ENCODER], _KEYFRAME_GAP)
    return values

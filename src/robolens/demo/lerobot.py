"""The demo as a LeRobot dataset: a faithful conversion of its takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from robolens.demo.drawing import CAMERAS, pictures
from robolens.demo.simulation import FPS, JOINTS, Take, takes
from robolens.formats.lerobot.writing.dataset_spec import Blueprint
from robolens.formats.lerobot.writing.dataset_writer import write_lerobot
from robolens.formats.lerobot.writing.row_writer import Rows
from robolens.video.encoding import Encoder, encode
from robolens.video.remux import Run, whole_file

_QUICK = Encoder("libx264", {"preset": "ultrafast", "qp": "24"}, "yuv420p")
_KEYFRAME_GAP = 15


@dataclass(frozen=True)
class _Drawn:
    take: Take
    camera: str

    def __call__(self, spare: Path, blueprint: Blueprint) -> Run:
        frames = range(len(self.take.joints) - 1)
        drawn = (
            av.VideoFrame.from_ndarray(np.asarray(each)) for each in pictures(self.take, self.camera, frames)
        )
        encode(drawn, spare, blueprint.rate, [_QUICK], _KEYFRAME_GAP)
        return whole_file(spare, len(frames))


def fill(folder: Path) -> None:
    """Write the demo into an empty folder. Each frame's action is the next frame's joint values."""
    tasks = list(dict.fromkeys(take.task for take in takes()))
    joints = {"dtype": "float32", "shape": [len(JOINTS)], "names": list(JOINTS)}
    clips = {f"observation.images.{camera}": [_Drawn(take, camera) for take in takes()] for camera in CAMERAS}
    features: dict[str, Any] = {"observation.state": joints, "action": joints}
    features |= {key: {"dtype": "video"} for key in clips}
    episodes = [
        Rows(
            {"observation.state": take.joints[:-1], "action": take.joints[1:]},
            np.full(len(take.joints) - 1, tasks.index(take.task)),
            (take.task,),
        )
        for take in takes()
    ]
    info = {"robot_type": "synthetic_arm", "splits": {"train": f"0:{len(episodes)}"}}
    write_lerobot(folder, Blueprint("v3.0", FPS, features, tasks, info), len(episodes), episodes, clips)

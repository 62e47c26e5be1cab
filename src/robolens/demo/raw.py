"""The demo as a raw recording, of which the LeRobot demo is a faithful conversion."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np

from robolens.demo.cameras import CAMERAS, render_frames
from robolens.demo.simulation import DemoEpisode, demo_episodes
from robolens.files import staged_folder
from robolens.parallel import map_parts

_QUALITY = 90


def write_raw_demo(out: str | os.PathLike[str]) -> Path:
    """Write the recording into the new or empty folder `out`, and return that."""
    with staged_folder(Path(out)) as folder:
        numbered = list(enumerate(demo_episodes(), start=1))
        list(map_parts(partial(_write_episode, folder), numbered, "Drawing the demo", local=True))
    return Path(out)


def _write_episode(root: Path, numbered: tuple[int, DemoEpisode]) -> None:
    number, episode = numbered
    folder = root / f"{number:04d}"
    numbers = folder / "lowdim" / "head"
    numbers.mkdir(parents=True)
    metadata = {"num_frames": len(episode.joints), "language": {"prompt": [episode.task]}}
    (folder / "metadata.json").write_text(json.dumps(metadata, indent=2), encoding="utf-8")
    for frame, joints in enumerate(episode.joints):
        np.savez(numbers / f"{frame:010d}.npz", joints=joints)
    for camera in CAMERAS:
        (camera_folder := folder / "rgb" / camera).mkdir(parents=True)
        for frame, picture in enumerate(render_frames(episode, camera)):
            picture.save(camera_folder / f"{frame:010d}.jpg", quality=_QUALITY)

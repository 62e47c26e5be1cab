"""The demo as a raw recording, of which the LeRobot demo is a faithful conversion."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np

from robolens.demo.drawing import CAMERAS, pictures
from robolens.demo.simulation import Take, takes
from robolens.files import staged_folder
from robolens.formats.yam import layout
from robolens.parallel import map_parts

_QUALITY = 90


def write_raw_demo(out: str | os.PathLike[str]) -> Path:
    """Write the recording into the new or empty folder `out`, and return that."""
    with staged_folder(Path(out)) as folder:
        numbered = list(enumerate(takes(), start=1))
        list(map_parts(partial(_write_take, folder), numbered, "Drawing the demo", local=True))
    return Path(out)


def _write_take(root: Path, numbered: tuple[int, Take]) -> None:
    number, take = numbered
    folder = root / f"{number:04d}"
    numbers = folder / layout.NUMBERS / layout.STREAM
    numbers.mkdir(parents=True)
    metadata = {"num_frames": len(take.joints), "language": {"prompt": [take.task]}}
    (folder / layout.METADATA).write_text(json.dumps(metadata, indent=2), encoding="utf-8")
    for frame, joints in enumerate(take.joints):
        np.savez(numbers / f"{frame:0{layout.DIGITS}d}.npz", joints=joints)
    for camera in CAMERAS:
        (place := folder / layout.PICTURES / camera).mkdir(parents=True)
        for frame, picture in enumerate(pictures(take, camera)):
            picture.save(place / f"{frame:0{layout.DIGITS}d}.jpg", quality=_QUALITY)

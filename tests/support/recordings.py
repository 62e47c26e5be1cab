"""Raw recordings and their conversions, written without any of robolens's own code."""

import json
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from tests.support.datasets import edit_json, write_dataset, write_video

CAMERAS = ("head", "left_wrist")
PREFIX = "observation.images."
STATE = "observation.state"


@dataclass(frozen=True)
class Take:
    """`joints` is `[frames, dims]`; `pictures` has `[frames, height, width, 3]` for each camera."""

    joints: np.ndarray
    pictures: dict = field(default_factory=dict)
    task: str = "fold the towel"


@dataclass(frozen=True)
class Rows:
    """One converted episode."""

    state: np.ndarray
    action: np.ndarray
    pictures: dict
    task: str

    def but(self, **changes):
        return replace(self, **changes)

    def with_pictures(self, camera, change):
        return self.but(pictures=self.pictures | {camera: change(self.pictures[camera])})


def scene(frames, seed, size=(96, 128), speed=2.0, noise=2.0):
    """A small ball rolling through a nearly grey room, so that a mean difference sees next to nothing."""
    random = np.random.default_rng(seed)
    height, width = size
    blotches = Image.fromarray(random.integers(105, 130, (6, 8), np.uint8))
    room = np.asarray(blotches.resize((width, height), Image.Resampling.BICUBIC), "f4")[..., None].repeat(
        3, 2
    )
    room[height // 8 : height // 4, width // 8 : width // 4] = (170, 110, 70)
    y, x = np.mgrid[:height, :width]
    grain = random.normal(0, noise, (height + 16, width + 16, 1)).astype("f4")
    pictures = np.empty((frames, height, width, 3), np.uint8)
    for frame in range(frames):
        angle = seed + frame * speed / (0.3 * width)
        centre = width * (0.5 + 0.3 * np.cos(angle)), height * (0.55 + 0.25 * np.sin(angle))
        cover = np.clip(height / 12 - np.hypot(x - centre[0], y - centre[1]), 0, 1).astype("f4")[..., None]
        down, across = random.integers(0, 16, 2)
        picture = room + cover * (np.float32([40, 70, 210]) - room)
        pictures[frame] = (picture + grain[down : down + height, across : across + width]).clip(0, 255)
    return pictures


def arm_takes(lengths=(30, 26, 34, 28), joints=14, cameras=(), **look):
    """Takes of one task that start from one pose and follow much the same path."""
    takes = []
    for number, frames in enumerate(lengths):
        random = np.random.default_rng(number)
        phase = np.linspace(0, 1, frames)[:, None] * (2 + np.arange(joints) / 3)
        path = np.sin(phase) * random.normal(1, 0.05, joints) + np.arange(joints) / 10
        pictures = {name: scene(frames, 10 * number + at, **look) for at, name in enumerate(cameras)}
        takes.append(Take(path, pictures, f"fold towel {number % 2}"))
    return takes


def write_raw(root, takes, names=None, array="joints"):
    for name, take in zip(names or [f"{n + 1:04d}" for n in range(len(takes))], takes, strict=True):
        (numbers := root / name / "lowdim" / "head").mkdir(parents=True)
        metadata = {"num_frames": len(take.joints), "language": {"prompt": [take.task]}}
        (root / name / "metadata.json").write_text(json.dumps(metadata))
        for frame, joints in enumerate(take.joints):
            np.savez(numbers / f"{frame:010d}.npz", **{array: joints}, gripper_force=np.zeros(2))
        for camera, pictures in take.pictures.items():
            (place := root / name / "rgb" / camera).mkdir(parents=True)
            for frame, picture in enumerate(pictures):
                Image.fromarray(picture).save(place / f"{frame:010d}.jpg", quality=92)
    return root


def faithful(take):
    pictures = {camera: each[:-1] for camera, each in take.pictures.items()}
    return Rows(take.joints[:-1], take.joints[1:], pictures, take.task)


def write_converted(root, episodes, version="v2.1", prefix=PREFIX, keys=(STATE, "action"), **video):
    """Write `episodes`, a list of `Rows`, as a LeRobot dataset. `video` goes to `write_video`."""
    columns = {
        id: {keys[0]: rows.state.astype("f4"), keys[1]: rows.action.astype("f4")}
        for id, rows in enumerate(episodes)
    }
    tasks = {id: rows.task for id, rows in enumerate(episodes)}
    write_dataset(root, columns, version=version, tasks=tasks, per_file=len(episodes))
    for camera, first in episodes[0].pictures.items():
        key = prefix + camera
        entry = {"dtype": "video", "shape": list(first[0].shape), "names": ["height", "width", "channels"]}
        edit_json(root / "meta/info.json", lambda info: info["features"].update({key: entry}))  # noqa: B023
        runs = [[np.ascontiguousarray(each) for each in rows.pictures[camera]] for rows in episodes]
        if version == "v3.0":
            whole = [picture for run in runs for picture in run]
            write_video(root / f"videos/{key}/chunk-000/file-000.mp4", whole, **video)
            _add_windows(root, key, np.cumsum([0, *map(len, runs)]) / 30)
        else:
            for id, run in enumerate(runs):
                write_video(root / f"videos/chunk-000/{key}/episode_{id:06d}.mp4", run, **video)
    return root


def delayed(values, frames):
    """`values` running that many frames behind, or ahead if negative, with the end frame held."""
    return values[np.clip(np.arange(len(values)) - frames, 0, len(values) - 1)]


def _add_windows(root, key, edges):
    path = root / "meta/episodes/chunk-000/file-000.parquet"
    table, zeros = pq.read_table(path), [0] * (len(edges) - 1)
    columns = {
        "chunk_index": zeros,
        "file_index": zeros,
        "from_timestamp": edges[:-1],
        "to_timestamp": edges[1:],
    }
    for name, values in columns.items():
        table = table.append_column(f"videos/{key}/{name}", [values])
    pq.write_table(table, path)

"""The demo as a training pack: normalised values, action chunks and square pictures."""

import io
import json
import os
import tarfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from robolens.demo.cameras import CAMERAS, render_frames
from robolens.demo.simulation import FPS, demo_episodes
from robolens.files import staged_folder
from robolens.parallel import map_parts

_CHUNK = 16
_SIDE = 256
_EPISODES_PER_SHARD = 5


def write_pack_demo(out: str | os.PathLike[str]) -> Path:
    """Write the pack into the new or empty folder `out`, and return that."""
    states = np.concatenate([episode.joints[:-1] for episode in demo_episodes()])
    tasks = list(dict.fromkeys(episode.task for episode in demo_episodes()))
    ids = range(len(demo_episodes()))
    runs = [ids[first : first + _EPISODES_PER_SHARD] for first in ids[::_EPISODES_PER_SHARD]]
    shards = {f"shard-{number:05d}.tar": run for number, run in enumerate(runs)}
    manifest = {
        "shards": list(shards),
        "chunk": _CHUNK,
        "samples": len(states),
        "episodes": len(ids),
        "image_size": _SIDE,
        "fps": FPS,
    }
    with staged_folder(Path(out)) as folder:
        write = partial(_write_shard, folder, states.mean(axis=0), states.std(axis=0), tasks)
        list(map_parts(write, shards.items(), "Drawing the demo", local=True))
        for name, value in [("manifest.json", manifest), ("tasks.json", dict(enumerate(tasks)))]:
            (folder / name).write_text(json.dumps(value, indent=2), encoding="utf-8")
    return Path(out)


def _write_shard(
    folder: Path, mean: np.ndarray, std: np.ndarray, tasks: list[str], shard: tuple[str, Sequence[int]]
) -> None:
    name, ids = shard
    with tarfile.open(folder / name, "w") as archive:
        for member, data in (each for id in ids for each in _members(id, mean, std, tasks)):
            header = tarfile.TarInfo(member)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))


def _members(id: int, mean: np.ndarray, std: np.ndarray, tasks: list[str]) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each file of an episode's samples."""
    episode = demo_episodes()[id]
    joints = ((episode.joints - mean) / std).astype(np.float32)
    frames, width = range(len(joints) - 1), joints.shape[1]
    for frame, *views in zip(frames, *(render_frames(episode, c, frames) for c in CAMERAS), strict=True):
        key = f"{id:04d}_{frame:06d}"
        for number, view in enumerate(views):
            ImageOps.fit(view, (_SIDE, _SIDE), Image.Resampling.BILINEAR).save(jpeg := io.BytesIO(), "JPEG")
            yield f"{key}.cam{number}.jpg", jpeg.getvalue()
        steps = frame + 1 + np.arange(_CHUNK)
        np.savez(
            npz := io.BytesIO(),
            state=joints[frame],
            action_chunk=joints[steps.clip(max=len(joints) - 1)],
            action_is_pad=steps >= len(joints),
            state_dim=width,
            action_dim=width,
            task_index=tasks.index(episode.task),
        )
        yield f"{key}.meta.npz", npz.getvalue()

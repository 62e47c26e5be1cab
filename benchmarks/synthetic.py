"""Large synthetic datasets of a 26-joint robot: two arms of 7 and two hands of 6, about 360 frames a take.

The files are written as LeRobot writes them: Snappy, and in v3.0 a row group for each episode and about
100 MB a file. Measured joints are quantised like an encoder's readings; commands are not.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import scratch
from robolens.files import staged_folder

GROUPS = {"left_arm": (0, 7), "right_arm": (7, 14), "left_hand": (14, 20), "right_hand": (20, 26)}
JOINTS = 26
FPS = 30
_EPISODES_PER_FILE = 1200
_INDICES = ("frame_index", "episode_index", "index", "task_index")

CONFIG = """
from gr00t.configs.data.embodiment_configs import register_modality_config
from gr00t.data.types import ModalityConfig

groups = ["left_arm", "right_arm", "left_hand", "right_hand"]
reps = ["RELATIVE", "RELATIVE", "ABSOLUTE", "ABSOLUTE"]
actions = [{"rep": rep, "type": "NON_EEF", "format": "DEFAULT"} for rep in reps]
action = ModalityConfig(list(range(16)), groups, action_configs=actions)
register_modality_config({"state": ModalityConfig([0], groups), "action": action})
"""


def dataset(episodes: int, version: str, frames: int | None = None) -> Path:
    """The dataset's folder, generated on first use. Its `config.py` makes the arms relative over 16 steps.

    With `frames`, each episode has that many.
    """
    root = scratch() / "-".join(map(str, filter(None, ["arms", episodes, version, frames])))
    if not root.exists():
        with staged_folder(root) as folder:
            _write(folder, episodes, version, frames)
    return root


def _episode(episode: int, start: int, length: int | None = None) -> pa.Table:
    random = np.random.default_rng(episode)
    length = length or int(random.integers(260, 461))
    phase = np.linspace(0, 1, length + 3, dtype=np.float32)[:, None] * np.linspace(
        3, 9, JOINTS, dtype=np.float32
    )
    own = random.normal(0, 0.15, (3, JOINTS)).astype(np.float32)
    path = np.sin(phase + own[0]) * (0.6 + own[1]) + own[2]
    path[:, 14:] = np.clip(path[:, 14:] * 2 + 0.5, 0, 1)  # hands rest open or closed, so values tie
    state = np.round((path[:-3] + random.standard_normal((length, JOINTS), np.float32) * 1e-3) * 4096) / 4096
    frames = np.arange(length)
    offsets = np.arange(length + 1, dtype=np.int32) * JOINTS
    indices = [frames, np.full(length, episode), frames + start, np.zeros(length, np.int64)]
    return pa.table(
        {
            "observation.state": pa.ListArray.from_arrays(offsets, state.ravel()),
            "action": pa.ListArray.from_arrays(offsets, path[3:].ravel()),
            "timestamp": (frames / FPS).astype(np.float32),
            **dict(zip(_INDICES, indices, strict=True)),
        }
    )


def _write(root: Path, episodes: int, version: str, frames: int | None) -> None:
    v3 = version == "v3.0"
    template = (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
        if v3
        else "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    )
    per_file = _EPISODES_PER_FILE if v3 else 1
    listed, total = [], 0
    for file, first in enumerate(range(0, episodes, per_file)):
        path = root / template.format(
            chunk_index=0, file_index=file, episode_chunk=file // 1000, episode_index=file
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with pq.ParquetWriter(path, _episode(0, 0).schema) as writer:
            for episode in range(first, min(first + per_file, episodes)):
                writer.write_table(table := _episode(episode, total, frames))
                pointers = {"data/chunk_index": 0, "data/file_index": file, "dataset_from_index": total}
                total += len(table)
                entry = {"episode_index": episode, "tasks": ["wave"], "length": len(table)}
                listed.append(entry | pointers | {"dataset_to_index": total} if v3 else entry)

    meta = root / "meta"
    (meta / "episodes/chunk-000" if v3 else meta).mkdir(parents=True)
    if v3:
        pq.write_table(pa.Table.from_pylist(listed), meta / "episodes/chunk-000/file-000.parquet")
        pd.DataFrame({"task_index": [0]}, index=["wave"]).to_parquet(meta / "tasks.parquet")
    else:
        (meta / "episodes.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in listed))
        (meta / "tasks.jsonl").write_text('{"task_index": 0, "task": "wave"}\n')
    names = [f"{group}_{joint}" for group, (start, end) in GROUPS.items() for joint in range(end - start)]
    joints = {"dtype": "float32", "shape": [JOINTS], "names": names}
    features = {
        "observation.state": joints,
        "action": joints,
        "timestamp": {"dtype": "float32", "shape": [1]},
    }
    info = {
        "codebase_version": version,
        "fps": FPS,
        "total_episodes": episodes,
        "total_frames": total,
        "total_tasks": 1,
        "chunks_size": 1000,
        "data_path": template,
        "features": features | {key: {"dtype": "int64", "shape": [1]} for key in _INDICES},
    }
    slices = {group: {"start": start, "end": end} for group, (start, end) in GROUPS.items()}
    (meta / "info.json").write_text(json.dumps(info, indent=4))
    (meta / "modality.json").write_text(json.dumps({"state": slices, "action": slices}))
    (root / "config.py").write_text(CONFIG)

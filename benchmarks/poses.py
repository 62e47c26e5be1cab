"""Relative pose statistics against a loop over windows with SciPy, in one process.

Both start from the files and end with the same figures. The loop composes all 16 steps of a window in one
call. It takes the same time for every window, so it runs on the first episodes and is scaled by the count.
The target is set against that loop. For scale, one that composes a pose at a time is timed too.
"""

import json
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.spatial.transform import Rotation

import robolens
from benchmarks.harness import report, scratch
from robolens.embodiments.model import POSE_WIDTHS, ActionGroup, Embodiment, Group, Pose
from robolens.files import staged_folder

EPISODES, LOOPED, PER_FILE, FRAMES, HORIZON = 1_000, 20, 50, 360, 16
KEYS = ("observation.state", "action")
POSES: tuple[Pose, ...] = ("xyz_rot6d", "xyz_rotvec", "matrix", "xyz_quat_xyzw", "xyz_euler")


def written(position: np.ndarray, rotation: Rotation, pose: Pose) -> np.ndarray:
    if pose == "matrix":
        top = np.concatenate([rotation.as_matrix(), position[:, :, None]], axis=2).reshape(-1, 12)
        return np.hstack([top, np.broadcast_to([0, 0, 0, 1], (len(top), 4))])
    if pose == "xyz_rot6d":
        return np.hstack([position, rotation.as_matrix()[:, :2].reshape(-1, 6)])
    if pose == "xyz_rotvec":
        return np.hstack([position, rotation.as_rotvec()])
    return np.hstack([position, rotation.as_euler("xyz") if pose == "xyz_euler" else rotation.as_quat(True)])


def read(values: np.ndarray, pose: Pose) -> tuple[np.ndarray, Rotation]:
    if pose == "matrix":
        matrices = values.reshape(-1, 4, 4)
        return matrices[:, :3, 3], Rotation.from_matrix(matrices[:, :3, :3])
    position, turn = values[:, :3], values[:, 3:]
    if pose == "xyz_rot6d":
        first = turn[:, :3] / np.linalg.norm(turn[:, :3], axis=1, keepdims=True)
        second = turn[:, 3:] - first * (first * turn[:, 3:]).sum(axis=1, keepdims=True)
        second /= np.linalg.norm(second, axis=1, keepdims=True)
        return position, Rotation.from_matrix(np.stack([first, second, np.cross(first, second)], axis=1))
    if pose == "xyz_rotvec":
        return position, Rotation.from_rotvec(turn)
    return position, Rotation.from_euler("xyz", turn) if pose == "xyz_euler" else Rotation.from_quat(turn)


def dataset(pose: Pose) -> Path:
    """A synthetic v3.0 dataset of a tool's path, generated on first use."""
    root, width = scratch() / f"poses-{EPISODES}-{pose}", POSE_WIDTHS[pose]
    if root.exists():
        return root
    with staged_folder(root) as folder:
        (folder / "data/chunk-000").mkdir(parents=True)
        for file in range(EPISODES // PER_FILE):
            ids = np.arange(PER_FILE) + file * PER_FILE
            speed, phase = np.random.default_rng(file).uniform(1, 7, (2, PER_FILE, 1, 6))
            path = np.sin(np.linspace(0, 1, FRAMES + 2)[:, None] * speed + phase)
            columns = {
                "episode_index": ids.repeat(FRAMES),
                "frame_index": np.tile(np.arange(FRAMES), PER_FILE),
            }
            for key, moved in zip(
                KEYS, (path[:, :-2].reshape(-1, 6), path[:, 2:].reshape(-1, 6)), strict=True
            ):
                values = written(moved[:, :3], Rotation.from_rotvec(moved[:, 3:]), pose).astype(np.float32)
                columns[key] = pa.FixedSizeListArray.from_arrays(values.ravel(), width)
            pq.write_table(pa.table(columns), folder / f"data/chunk-000/file-{file:03d}.parquet")
        features = dict.fromkeys(KEYS, {"dtype": "float32", "shape": [width]})  # noqa: RUF024
        (folder / "meta").mkdir()
        info = {"codebase_version": "v3.0", "fps": 30, "features": features}
        (folder / "meta/info.json").write_text(json.dumps(info))
    return root


def looped(root: Path, pose: Pose, episodes: int = LOOPED, together: int = HORIZON) -> dict[str, np.ndarray]:
    table = pq.read_table(root / "data/chunk-000/file-000.parquet", columns=list(KEYS))[: LOOPED * FRAMES]
    states, actions = (
        np.stack(table[key].to_numpy()).astype(float).reshape(LOOPED, FRAMES, -1) for key in KEYS
    )
    windows = []
    for state, action in zip(states[:episodes], actions[:episodes], strict=True):
        for start in range(FRAMES - HORIZON + 1):
            origin, frame = read(state[start : start + 1], pose)
            inverse = frame.inv()
            for row in range(start, start + HORIZON, together):
                position, rotation = read(action[row : row + together], pose)
                windows.append(written(inverse.apply(position - origin), inverse * rotation, pose))
    values = np.array(windows, np.float32).reshape(-1, HORIZON, POSE_WIDTHS[pose])
    q01, q99 = np.quantile(values, [0.01, 0.99], axis=0)
    spread = {"mean": values.mean(axis=0, dtype=float), "std": values.std(axis=0, dtype=float)}
    return spread | {"min": values.min(axis=0), "max": values.max(axis=0), "q01": q01, "q99": q99}


def compare(pose: Pose) -> None:
    root, dims = dataset(pose), tuple(range(POSE_WIDTHS[pose]))
    action = ActionGroup("eef", "action", dims, "eef", True, pose)
    embodiment = Embodiment("tool", (Group("eef", KEYS[0], dims),), (action,), tuple(range(HORIZON)))
    found = robolens.summarize_relative(root, embodiment, episodes=range(LOOPED))["eef"]
    ours, theirs = [], []
    for _ in range(3):
        started = time.perf_counter()
        expected = looped(root, pose)
        theirs.append((time.perf_counter() - started) * EPISODES / LOOPED)
        started = time.perf_counter()
        robolens.summarize_relative(root, embodiment, histograms=False)
        ours.append(time.perf_counter() - started)
    for name, values in expected.items():
        np.testing.assert_allclose(
            getattr(found, name).reshape(values.shape), values, atol=2e-6, err_msg=name
        )
    work = f"relative {pose}, {EPISODES:,} episodes: times faster than a SciPy loop"
    detail = f"{np.median(ours):.2f} s against {np.median(theirs):.0f} s"
    report(work, np.median(theirs) / np.median(ours), at_least=200, detail=detail)
    started = time.perf_counter()
    looped(root, pose, episodes=2, together=1)
    singly = (time.perf_counter() - started) * EPISODES / 2
    report("  than a loop that takes a pose at a time", singly / np.median(ours), detail=f"{singly:.0f} s")


if __name__ == "__main__":
    for each in POSES:
        compare(each)

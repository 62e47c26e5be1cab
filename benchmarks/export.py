"""`export` against rewriting the rows with PyArrow, and against LeRobot's `delete_episodes`.

LeRobot is installed as for `make test-trainers`. Its dataset is the CR5 recording in `ROBOLENS_TEST_DATA`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import robolens
from benchmarks import baselines
from benchmarks.harness import OUT, ROBOLENS, measure, report, scratch, side_by_side
from benchmarks.synthetic import dataset
from tests.real_trainers.environments import installed

DROPPED = (5, 40)
DELETE_EPISODES = f"""
import sys, time
from lerobot.datasets.dataset_tools import delete_episodes
from lerobot.datasets.lerobot_dataset import LeRobotDataset

started = time.perf_counter()
delete_episodes(LeRobotDataset("local/cr5", root=sys.argv[1]), {list(DROPPED)}, sys.argv[2], "local/copy")
print(time.perf_counter() - started)
"""


def rows_only() -> None:
    for version in ("v2.1", "v3.0"):
        root = dataset(1_000, version)
        ours, theirs = side_by_side(
            [*ROBOLENS, "export", root, OUT],
            [sys.executable, baselines.__file__, "rewrite", root, OUT],
            runs=5,
        )
        detail = f"{ours.seconds:.2f} s against {theirs.seconds:.2f} s"
        work = f"{version} export, 1,000 episodes: time over PyArrow's rewrite"
        report(work, ours.seconds / theirs.seconds, at_most=1.3, detail=detail)


def lerobot_seconds(root: Path) -> float:
    """Without its imports."""
    with tempfile.TemporaryDirectory() as folder:
        command = [installed("lerobot"), "-c", DELETE_EPISODES, root, Path(folder, "copy")]
        own = {"PYTHONPATH": "", "HF_HOME": folder, "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def with_video(recording: Path) -> None:
    if not (root := scratch() / "cr5-v3.0").exists():
        robolens.export_dataset(recording, root, format="v3.0", accept="timestamp_gap")
    kept = ",".join(str(id) for id in range(81) if id not in DROPPED)
    export = [*ROBOLENS, "export", root, OUT, "--episodes", kept]
    rounds = [(measure(export).seconds, lerobot_seconds(root)) for _ in range(3)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    work = "export, 79 of 81 episodes with video: time over LeRobot's"
    report(work, ours / theirs, at_most=1, detail=f"{ours:.2f} s against {theirs:.2f} s")


if __name__ == "__main__":
    rows_only()
    if folder := os.environ.get("ROBOLENS_TEST_DATA"):
        with_video(Path(folder) / "real" / "cr5_banana")

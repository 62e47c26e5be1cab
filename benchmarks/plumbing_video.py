"""robolens' reader of MP4 indexes against FFmpeg, inside `check`."""

import sys
from pathlib import Path

from benchmarks.harness import ROBOLENS, report, side_by_side
from benchmarks.verify import generated
from tests.support.datasets import arm_episodes, write_dataset

EPISODES = 200
WITH_FFMPEG = """
from robolens.checks import videos
from robolens.cli import main

videos._inspect_index = lambda *_: None
if __name__ == "__main__":
    main()
"""


def write_data(folder: Path) -> None:
    """A dataset with a video file for each episode and camera."""
    write_dataset(folder / "dataset", arm_episodes([150] * EPISODES), cameras=("front", "wrist"))


if __name__ == "__main__":
    dataset = generated("plumbing-video", write_data) / "dataset"
    ours, theirs = side_by_side(
        [*ROBOLENS, "check", dataset], [sys.executable, "-c", WITH_FFMPEG, "check", dataset]
    )
    detail = f"{theirs.seconds:.1f} s against {ours.seconds:.1f} s"
    work = f"check on {2 * EPISODES} video files: time with FFmpeg over ours"
    report(work, theirs.seconds / ours.seconds, detail=detail)

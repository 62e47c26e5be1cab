"""robolens' reader of MP4 indexes against FFmpeg, inside `check`."""

from pathlib import Path

from benchmarks.harness import report_patched
from benchmarks.verify import generated
from tests.support.datasets import arm_episodes, write_dataset

EPISODES = 200
WITH_FFMPEG = """
from robolens.checks import videos

videos._inspect_index = lambda *_: None
"""


def write_data(folder: Path) -> None:
    """A dataset with a video file for each episode and camera."""
    write_dataset(folder / "dataset", arm_episodes([150] * EPISODES), cameras=("front", "wrist"))


if __name__ == "__main__":
    dataset = generated("plumbing-video", write_data) / "dataset"
    work = f"check on {2 * EPISODES} video files: time with FFmpeg over ours"
    report_patched(work, WITH_FFMPEG, "check", dataset)

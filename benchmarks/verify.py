"""`verify` against the plain way to do its job, and how a pack's check grows with its samples.

Run as `python -m benchmarks.verify`. The recording is synthetic, in the shape of a real one: 14 joints
and three 640x480 cameras, converted as LeRobot does by default.
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import ROBOLENS, report, scratch, side_by_side
from robolens.files import staged_folder
from tests.support.packs import pack_samples, write_pack
from tests.support.recordings import arm_takes, faithful, write_converted, write_raw

CAMERAS = ("head", "left_wrist", "right_wrist")
EPISODES, FRAMES = 16, 450
CODECS = {
    "AV1, keyframe every 2": {"codec": "libsvtav1", "keyframes": 2},
    "H.264, keyframe every 2": {"codec": "libx264", "keyframes": 2},
    "H.264, keyframe every 250": {"codec": "libx264", "keyframes": 250},
}
PLAIN = [sys.executable, Path(__file__).with_name("verify_plainly.py")]


def generated(name: str, fill: Callable[[Path], object]) -> Path:
    if not (out := scratch() / name).exists():
        with staged_folder(out) as folder:
            fill(folder)
    return out


def write_recording(folder: Path) -> None:
    """Every episode has joints of its own. They share their footage, which is slow to make."""
    [filmed] = arm_takes([FRAMES], cameras=CAMERAS, size=(480, 640), speed=4)
    takes = arm_takes([FRAMES] * EPISODES)
    raw = write_raw(folder / "raw", [filmed, *takes[1:]])
    for number in range(2, EPISODES + 1):
        shutil.copytree(raw / "0001/rgb", raw / f"{number:04d}/rgb", copy_function=os.link)
    for position, video in enumerate(CODECS.values()):
        one = write_converted(folder / "one", [faithful(filmed)], **video)
        out = write_converted(folder / f"converted-{position}", list(map(faithful, takes)))
        info = (one / "meta/info.json").read_text()
        info = info.replace('"total_episodes": 1,', f'"total_episodes": {EPISODES},')
        info = info.replace(f'"total_frames": {FRAMES - 1},', f'"total_frames": {EPISODES * (FRAMES - 1)},')
        (out / "meta/info.json").write_text(info)
        for path in one.rglob("*.mp4"):
            (place := out / path.parent.relative_to(one)).mkdir(parents=True)
            for id in range(EPISODES):
                os.link(path, place / f"episode_{id:06d}.mp4")
        shutil.rmtree(one)


def write_numbers(folder: Path) -> None:
    takes = arm_takes([FRAMES] * 100)
    write_raw(folder / "raw", takes)
    write_converted(folder / "converted", list(map(faithful, takes)))


def write_packs(folder: Path) -> None:
    for episodes in (20, 200):
        samples = pack_samples(episodes, length=100, chunk=30, state=14, action=14, side=256)
        write_pack(
            folder / str(episodes), samples, per_shard=1000, chunk=30, episodes=episodes, image_size=256
        )


def compare(work: str, raw: Path, converted: Path, *flags: str) -> None:
    ours, plain = side_by_side(
        [*ROBOLENS, "verify", converted, "--raw-dir", raw, *flags], [*PLAIN, raw, converted]
    )
    detail = f"{ours.seconds:.1f} s against {plain.seconds:.1f} s"
    report(f"verify against the plain way: {work}", plain.seconds / ours.seconds, at_least=3, detail=detail)


def main() -> None:
    os.environ.setdefault("SVT_LOG", "1")
    folder = generated("verify-recording", write_recording)
    for position, name in enumerate(CODECS):
        compare(name, folder / "raw", folder / f"converted-{position}")
    folder = generated("verify-numbers", write_numbers)
    compare("100 episodes without video", folder / "raw", folder / "converted", "--no-check-videos")
    folder = generated("verify-packs", write_packs)
    small, large = side_by_side(
        *([*ROBOLENS, "check", folder / name, "--samples", 0] for name in ("20", "200"))
    )
    detail = "; ".join(f"{each.seconds:.1f} s, {each.peak_bytes >> 20} MiB" for each in (small, large))
    report(
        "check on a pack, 20,000 samples against 2,000",
        large.seconds / small.seconds,
        at_most=10,
        detail=detail,
    )


if __name__ == "__main__":
    main()

"""`stats` on HDF5, Zarr, RLDS and ROS bags, against reading the same arrays with each one's library."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import recording_baselines
from benchmarks.harness import ROBOLENS, report, scratch, side_by_side
from robolens.files import staged_folder
from tests.support import bags, recorded
from tests.support.datasets import arm_episodes

JOINTS, FRAMES = 14, 400


def write_rlds(root: Path, episodes: dict, picture_bytes: int) -> None:
    """With `picture_bytes`, each step has a JPEG that is padded to that size."""
    jpeg = recorded.encoded(recorded.film(0, 1)[0]).ljust(picture_bytes, b"\0")
    camera = (
        {"steps/observation/image": (recorded.image(*recorded.SIZE, 3), [jpeg] * FRAMES)}
        if picture_bytes
        else {}
    )
    records = [recorded.rlds_episode(*each, cameras=False) | camera for each in episodes.items()]
    recorded.write_rlds(root / "arm", {"train": records}, 100)


# Each format's writer, and its episodes at the larger size.
FORMATS = {
    "robomimic": (lambda root, episodes: recorded.write_robomimic(root / "a.hdf5", episodes, False), 4_000),
    "aloha": (lambda root, episodes: recorded.write_aloha(root, episodes, None), 4_000),
    "zarr": (lambda root, episodes: recorded.write_replay(root, episodes, False, rows=200), 4_000),
    "rlds": (partial(write_rlds, picture_bytes=0), 4_000),
    "rlds_pictures": (partial(write_rlds, picture_bytes=4_000), 500),
    "mcap": (lambda root, episodes: bags.write_bags(root, episodes, "mcap", False), 200),
    "sqlite": (lambda root, episodes: bags.write_bags(root, episodes, "sqlite", False), 200),
}


def recording(name: str, episodes: int) -> Path:
    root = scratch() / f"recording-{name}-{episodes}"
    if not root.exists():
        with staged_folder(root) as folder:
            FORMATS[name][0](folder, arm_episodes(np.full(episodes, FRAMES), JOINTS))
    return root


def main() -> None:
    for name, (_, episodes) in FORMATS.items():
        small, large = recording(name, episodes // 10), recording(name, episodes)
        baseline = [sys.executable, recording_baselines.__file__, name]
        stats = [*ROBOLENS, "stats", "--json"]
        costs = side_by_side([*stats, small], [*baseline, small], [*stats, large], [*baseline, large])
        for count, (ours, theirs) in [(episodes // 10, costs[:2]), (episodes, costs[2:])]:
            work = f"{name} stats, {count:,} episodes: time over its library's read"
            detail = f"{ours.seconds:.2f} s against {theirs.seconds:.2f} s"
            report(work, ours.seconds / theirs.seconds, at_most=2, detail=detail)
        peaks = costs[2].peak_bytes, costs[0].peak_bytes
        detail = " against ".join(f"{each / 1e6:.0f} MB" for each in peaks)
        report(f"{name} stats: memory at ten times the size", peaks[0] / peaks[1], at_most=1.5, detail=detail)


if __name__ == "__main__":
    main()

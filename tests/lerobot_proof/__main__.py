"""Export datasets in both directions, and compare what LeRobot reads with what went in.

Run it as `python -m tests.lerobot_proof`. The first run installs two releases of LeRobot, about 12 GB.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

import robolens
from robolens.demo import write_demo
from robolens.demo.simulation import takes
from robolens.files import cache_folder
from robolens.verdicts.handover import delete_command
from tests.support import exports
from tests.support.datasets import CAMERA, arm_episodes, painted, stamp, write_dataset

RELEASES = {
    "v3.0": ["lerobot[dataset]"],
    # LeRobot 0.3 sets no upper bound on these, and breaks with their later releases.
    "v2.1": ["lerobot==0.3.3", "huggingface_hub<1", "av<16"],
}
LENGTHS = (24, 31, 20, 28, 26)
KEPT = {0: range(24), 2: range(10, 20), 3: range(7, 23), 4: range(26)}
TASKS = {0: "lift the cube", 1: "push it", 2: "把方块放进碗里", 3: "lift the cube", 4: "push it"}
CODECS = {"libsvtav1": 2, "libx264": 10, "libx265": 10, "mpeg4": 10}  # frames between keyframes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="Python 3.12 or later, which LeRobot needs")
    parser.add_argument("--environments", type=Path, default=cache_folder() / "lerobot-environments")
    arguments = parser.parse_args()
    pythons = {format: environment(arguments.environments / format, arguments.python) for format in RELEASES}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(HF_HOME=str(folder / "hub"), HF_HUB_OFFLINE="1", SVT_LOG="0")
        copies = dict(exported(folder))
        for format, python in pythons.items():
            roots = [root for root in copies if root.name.endswith(format)]
            subprocess.run([python, Path(__file__).with_name("reading.py"), *roots], check=True)
            for root in roots:
                compare(root, **copies[root])
        prove_demo(folder / "demo", pythons["v3.0"])
    print("LeRobot returns the same rows and frames.")


def environment(folder, python):
    """The environment's Python, with the release for the format that the folder is named after."""
    inside = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not inside.exists():
        subprocess.run([python or recent_python(), "-m", "venv", folder], check=True)
    subprocess.run([inside, "-m", "pip", "install", "--quiet", *RELEASES[folder.name]], check=True)
    return inside


def recent_python():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    # LeRobot 0.3's PyTorch has no builds for later ones.
    for version in ("3.12", "3.13"):
        for candidate in [shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}*/bin/python")]:
            if candidate and not subprocess.run([candidate, "-c", ""], capture_output=True).returncode:
                return candidate
    sys.exit("LeRobot needs Python 3.12 or 3.13. Name one with --python.")


def exported(folder):
    """Each copy's folder, with what it should hold."""
    episodes = arm_episodes(LENGTHS)
    for id, columns in episodes.items():
        columns["next.done"] = np.arange(LENGTHS[id]) == LENGTHS[id] - 1
        columns["pose"] = np.random.default_rng(id).normal(size=(LENGTHS[id], 2, 3)).astype("f4")
    for version in RELEASES:
        for codec, keyframes in CODECS.items():
            root = folder / f"{codec}-{version}"
            video = {"cameras": [CAMERA], "codec": codec, "keyframes": keyframes}
            write_dataset(root, episodes, version=version, tasks=TASKS, **video)
            if codec == "libx264":
                exports.add_stills(root)
                exports.edit_rows(
                    root, lambda t: exports.with_column(t, "remark", pa.array(["fine"] * len(t)))
                )
            if (codec, version) == ("libx264", "v2.1"):
                exports.add_depth_video(root, LENGTHS)
            review = robolens.open_review(root)
            review.mark(1, "drop")
            for id, frames in KEPT.items():
                review.mark(id, trim=(frames[0], frames[-1]))
            for format in RELEASES:
                out = folder / f"{root.name}-to-{format}"
                yield robolens.export_dataset(root, out, format=format).path, {"episodes": episodes}


def compare(root, episodes):
    read = np.load(f"{root}.npz")
    frames = [(id, frame) for id, kept in KEPT.items() for frame in kept]
    counted = np.concatenate([np.arange(len(kept)) for kept in KEPT.values()])
    for key in episodes[0]:
        np.testing.assert_array_equal(read[key], [episodes[id][key][frame] for id, frame in frames], key)
    np.testing.assert_array_equal(read["index"], np.arange(len(frames)))
    np.testing.assert_array_equal(read["frame_index"], counted)
    np.testing.assert_array_equal(read["episode_index"], [list(KEPT).index(id) for id, _ in frames])
    np.testing.assert_allclose(read["timestamp"], counted / 30, atol=1e-6)
    np.testing.assert_array_equal(read["task"], [TASKS[id] for id, _ in frames])
    np.testing.assert_allclose(read["stats/action/std"], read["action"].std(axis=0, dtype=float), rtol=1e-6)
    ahead = [episodes[id]["action"][min(frame + 2, KEPT[id][-1])] for id, frame in frames]
    np.testing.assert_array_equal(read["ahead"], ahead)
    cameras = [key for key in (CAMERA, exports.STILLS) if key in read]
    assert cameras == [CAMERA, exports.STILLS][: 1 + root.name.startswith("libx264")]
    for camera in cameras:
        shown = [painted(picture.transpose(1, 2, 0) * 255) for picture in read[camera]]
        assert shown == [stamp(*each) for each in frames], camera
    if root.name.startswith("libx264") and root.name.endswith("v3.0"):  # LeRobot 0.3 knows no depth
        codes = np.array([exports.depth_of(*each) for each in frames])
        np.testing.assert_array_equal(read[exports.DEPTH_STILLS][:, 0], codes)
        if "v2.1" in root.name:
            depths = read[exports.DEPTH_VIDEO][:, 0]
            np.testing.assert_allclose(depths, 3600 * (7.5 / 3.6) ** (codes / 4095) - 3500, atol=0.51)
            np.testing.assert_allclose(read[f"stats/{exports.DEPTH_VIDEO}/mean"], depths.mean(), rtol=0.01)
        cameras += [key for key in (exports.DEPTH_STILLS, exports.DEPTH_VIDEO) if key in read]
    print(f"same: {root.name} ({len(frames)} frames; {', '.join(key.rpartition('.')[2] for key in cameras)})")


def prove_demo(root, python):
    """LeRobot opens the demo, runs the delete command that we print, and verdicts follow the renumbering."""
    review = robolens.open_review(write_demo(root))
    review.mark([4, 26], "drop")
    review.mark(29, "unsure")
    program, *words = shlex.split(delete_command(review))
    subprocess.run([python.with_name(program), *words], check=True, capture_output=True)
    cleaned = robolens.open_dataset(root.with_name("demo_pruned"))
    left = [take for id, take in enumerate(takes()) if id not in (4, 26)]
    for id, take in zip(cleaned.episodes, left, strict=True):
        np.testing.assert_array_equal(cleaned.read(id)["action"], take.joints[1:])
    followed = robolens.open_review(cleaned, review.path)
    assert {id: mark.verdict for id, mark in followed.marks.items()} == {27: "unsure"}
    print("same: the demo after lerobot-edit-dataset, whose verdicts followed their episodes")


if __name__ == "__main__":
    main()

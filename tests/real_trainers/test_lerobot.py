"""LeRobot records a dataset, and then loads, merges and resumes our exports of it."""

import shlex
import subprocess

import numpy as np
import pytest

import robolens
from robolens.demo import write_demo
from robolens.demo.simulation import takes
from robolens.verdicts.handover import delete_command
from tests.real_trainers.episodes import (
    ALL,
    EPISODES,
    LENGTHS,
    TASKS,
    TRIMMED,
    WHOLE,
    assert_same_frames,
    assert_scaled_by_mean_and_std,
    export,
    frames_of,
)
from tests.support.datasets import CAMERA, SIZE, paint, stamp

DEPTH = "observation.images.depth"
AXES = ["height", "width", "channels"]
FEATURES = {
    "observation.state": {"dtype": "float32", "shape": [3], "names": ["lift", "reach", "gripper"]},
    "action": {"dtype": "float32", "shape": [3], "names": {"motors": ["lift", "reach", "gripper"]}},
    "pose": {"dtype": "float32", "shape": [2, 3], "names": None},
    CAMERA: {"dtype": "video", "shape": [*SIZE, 3], "names": AXES},
}
DEPTH_FEATURE = {"dtype": "video", "shape": [*SIZE, 1], "names": AXES, "info": {"is_depth_map": True}}
kinds_of_export = pytest.mark.parametrize("kept", [WHOLE, TRIMMED], ids=["whole", "trimmed"])


def millimetres(id, frame):
    return 500 + 600 * id + 15 * frame


class Recording:
    """A dataset that LeRobot itself recorded."""

    def __init__(self, lerobot, folder, kind):
        self._lerobot, self.root = lerobot, folder / "source"
        self.has_depth, self._codec = kind == "depth", "h264" if kind == "h264" else "libsvtav1"
        self._files = [folder / f"{id}.npz" for id in EPISODES]
        for id, file in enumerate(self._files):
            frames = range(LENGTHS[id])
            columns = {"pose": np.random.default_rng(id).normal(size=(len(frames), 2, 3)).astype("f4")}
            columns[CAMERA] = [paint(stamp(id, frame)) for frame in frames]
            if self.has_depth:
                columns[DEPTH] = [np.full((*SIZE, 1), millimetres(id, frame), "u2") for frame in frames]
            np.savez(file, task=[TASKS[id]] * len(frames), **EPISODES[id], **columns)
        features = FEATURES | ({DEPTH: DEPTH_FEATURE} if self.has_depth else {})
        lerobot.call("record", root=self.root, episodes=self._files, codec=self._codec, features=features)

    def resume(self, root, id):
        self._lerobot.call("record", root=root, episodes=[self._files[id]], codec=self._codec)

    def assert_holds(self, root, kept):
        samples = self._lerobot.call("samples", root=root)
        assert_same_frames(samples, kept, CAMERA)
        assert_scaled_by_mean_and_std(samples, kept)
        if self.has_depth:  # LeRobot stores 12 bits
            expected = [millimetres(*each) for each in frames_of(kept)]
            np.testing.assert_allclose(samples[f"pictures/{DEPTH}"][:, 0, 0, 0], expected, atol=2)
        findings = robolens.check(root, trainer="lerobot")
        assert findings.ok and "stats_stale" not in {finding.check for finding in findings}, findings


@pytest.fixture(scope="module", params=["h264", "av1", "depth"])
def recording(request, lerobot, tmp_path_factory):
    return Recording(lerobot, tmp_path_factory.mktemp(request.param), request.param)


def test_check_passes_what_lerobot_recorded(recording):
    recording.assert_holds(recording.root, ALL)


@kinds_of_export
def test_lerobot_merges_an_export_before_and_after_its_source(lerobot, recording, kept, tmp_path):
    copy = export(recording.root, tmp_path / "copy", kept, "v3.0")
    recording.assert_holds(copy, kept)
    lerobot.call("merge", roots=[copy, recording.root, copy, copy], out=tmp_path / "merged")
    recording.assert_holds(tmp_path / "merged", kept + ALL + kept + kept)


@kinds_of_export
def test_lerobot_resumes_recording_on_an_export(recording, kept, tmp_path):
    copy = export(recording.root, tmp_path / "copy", kept, "v3.0")
    recording.resume(copy, 1)
    recording.assert_holds(copy, [*kept, ALL[1]])


def test_lerobot_resumes_recording_after_norm(recording, tmp_path):
    robolens.norm_lerobot(copy := export(recording.root, tmp_path / "copy", WHOLE, "v3.0"))
    recording.resume(copy, 1)
    recording.assert_holds(copy, [*WHOLE, ALL[1]])


def test_lerobot_runs_our_delete_command_and_verdicts_follow_their_episodes(lerobot, tmp_path):
    review = robolens.open_review(write_demo(tmp_path / "demo"))
    review.mark([4, 26], "drop")
    review.mark(29, "unsure")
    program, *words = shlex.split(delete_command(review))
    subprocess.run([lerobot.python.with_name(program), *words], env=lerobot.variables, check=True)
    pruned = robolens.open_dataset(tmp_path / "demo_pruned")
    left = [take for id, take in enumerate(takes()) if id not in (4, 26)]
    for id, take in zip(pruned.episodes, left, strict=True):
        np.testing.assert_array_equal(pruned.read(id)["action"], take.joints[1:])
    followed = robolens.open_review(pruned, review.path)
    assert {id: mark.verdict for id, mark in followed.marks.items()} == {27: "unsure"}

"""LeRobot records a dataset, and then loads, merges and resumes our exports of it."""

import shlex
import subprocess
from functools import cache

import numpy as np
import pytest

import robolens
from robolens.demo import write_demo
from robolens.demo.simulation import demo_episodes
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
from tests.support.datasets import CAMERA, SIZE, stamp
from tests.support.videos import grainy

DEPTH = "observation.images.depth"
AXES = ["height", "width", "channels"]
FEATURES = {
    "observation.state": {"dtype": "float32", "shape": [3], "names": ["lift", "reach", "gripper"]},
    "action": {"dtype": "float32", "shape": [3], "names": {"motors": ["lift", "reach", "gripper"]}},
    CAMERA: {"dtype": "video", "shape": [*SIZE, 3], "names": AXES},
}
MATRIX_FEATURE = {"dtype": "float32", "shape": [2, 3], "names": None}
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
            # Without grain, the AV1 encoder of LeRobot's PyAV gets whole tiles wrong.
            columns = {CAMERA: [grainy(stamp(id, frame)) for frame in frames]}
            if kind == "matrix":
                columns["pose"] = np.random.default_rng(id).normal(size=(len(frames), 2, 3)).astype("f4")
            if self.has_depth:
                columns[DEPTH] = [np.full((*SIZE, 1), millimetres(id, frame), "u2") for frame in frames]
            np.savez(file, task=[TASKS[id]] * len(frames), **EPISODES[id], **columns)
        features = FEATURES | {"depth": {DEPTH: DEPTH_FEATURE}, "matrix": {"pose": MATRIX_FEATURE}}.get(
            kind, {}
        )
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


@pytest.fixture(scope="module")
def recordings(lerobot, tmp_path_factory):
    return cache(lambda kind: Recording(lerobot, tmp_path_factory.mktemp(kind), kind))


@pytest.fixture(params=["h264", "av1", "depth", "matrix"])
def recording(request, recordings):
    return recordings(request.param)


def test_check_passes_what_lerobot_recorded(recording):
    recording.assert_holds(recording.root, ALL)


@kinds_of_export
@pytest.mark.parametrize("kind", ["h264", "av1", "depth"])  # LeRobot cannot merge its own matrices
def test_lerobot_merges_an_export_before_and_after_its_source(lerobot, recordings, kind, kept, tmp_path):
    recording = recordings(kind)
    copy = export(recording.root, tmp_path / "copy", kept, "v3.0")
    recording.assert_holds(copy, kept)
    lerobot.call("merge", roots=[copy, recording.root, copy, copy], out=tmp_path / "merged")
    recording.assert_holds(tmp_path / "merged", kept + ALL + kept + kept)


@kinds_of_export
def test_lerobot_resumes_recording_on_an_export(recording, kept, tmp_path):
    copy = export(recording.root, tmp_path / "copy", kept, "v3.0")
    recording.resume(copy, 1)
    recording.assert_holds(copy, [*kept, ALL[1]])


def test_lerobot_resumes_recording_after_norm(recordings, tmp_path):
    recording = recordings("matrix")
    robolens.norm_lerobot(copy := export(recording.root, tmp_path / "copy", WHOLE, "v3.0"))
    recording.resume(copy, 1)
    recording.assert_holds(copy, [*WHOLE, ALL[1]])


def test_a_lance_dataset_that_lerobot_reads_is_refused_by_its_name(lerobot, recordings, tmp_path):
    """Here `check --trainer` gives no answer, since robolens cannot read the format."""
    lerobot.call("convert_to_lance", root=recordings("h264").root, out=tmp_path / "converted")
    assert_same_frames(lerobot.call("samples", root=tmp_path / "converted"), ALL, CAMERA)
    with pytest.raises(robolens.RobolensError, match=r"'lance' for .storage_format"):
        robolens.check(tmp_path / "converted", trainer="lerobot")


def test_lerobot_runs_our_delete_command_and_verdicts_follow_their_episodes(lerobot, tmp_path):
    review = robolens.open_review(write_demo(tmp_path / "demo"))
    review.mark([4, 26], "drop")
    review.mark(29, "unsure")
    program, *words = shlex.split(delete_command(review))
    subprocess.run([lerobot.python.with_name(program), *words], env=lerobot.variables, check=True)
    pruned = robolens.open_dataset(tmp_path / "demo_pruned")
    left = [take for id, take in enumerate(demo_episodes()) if id not in (4, 26)]
    for id, take in zip(pruned.episodes, left, strict=True):
        np.testing.assert_array_equal(pruned.read(id)["action"], take.joints[1:])
    followed = robolens.open_review(pruned, review.path)
    assert {id: mark.verdict for id, mark in followed.marks.items()} == {27: "unsure"}

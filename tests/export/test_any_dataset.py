"""Export of datasets that are not one LeRobot dataset: raw recordings, arrays and concatenations."""

import io
import json

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import robolens
from robolens import ArrayDataset, export_dataset
from robolens.datasets.derived import Concatenation, Subset
from robolens.datasets.selection import Selection
from tests.support import exports
from tests.support.datasets import CAMERA, arm_episodes, paint, painted, stamp, write_dataset, write_video
from tests.support.exports import Stored, declare, edit_rows, packets, with_column
from tests.support.packs import write_pack
from tests.support.recordings import arm_takes, write_raw


def texts(result, check="left_behind"):
    return " ".join(each.text for each in result.findings if each.check == check)


def shown(stored, episode, camera=CAMERA):
    return [painted(each) for each in stored.pictures(episode, camera)]


def row_tasks(stored, episode, key="task_index"):
    return [stored.tasks[id] for id in stored.column(episode, key)]


def problems(root, **options):
    return [each for each in robolens.check(root, **options) if each.severity != "note"]


def array_episodes(lengths=(12, 14)):
    return [
        columns
        | {CAMERA: np.stack([paint(stamp(id, frame)) for frame in range(lengths[id])]), "task": "lift"}
        for id, columns in arm_episodes(lengths).items()
    ]


@pytest.mark.parametrize(("format", "trainer"), [("v3.0", "lerobot"), ("v2.1", "openpi")])
def test_a_raw_recording_becomes_a_sound_and_faithful_copy_with_its_verdicts(cli, tmp_path, format, trainer):
    takes = arm_takes((20, 16, 24), cameras=["head"])
    raw, out = write_raw(tmp_path / "raw", takes), tmp_path / "out"
    (raw / "0001/notes.txt").write_text("rainy")
    cli("mark", raw, "1", "drop")
    cli("mark", raw, "2", "keep", "--trim", "3:20")
    result = export_dataset(raw, out, format=None if format == "v3.0" else format)
    stored = Stored(out)
    assert (result.format, result.episodes) == (format, {0: 0, 2: 1})
    np.testing.assert_array_equal(stored.column(1, "observation.state"), takes[2].joints[3:21], strict=True)
    np.testing.assert_array_equal(stored.column(1, "action"), takes[2].joints[4:22])
    pictures = np.array(stored.pictures(1, "observation.images.head"), float)
    errors = [np.abs(pictures - takes[2].pictures["head"][at : at + 18]).mean() for at in (2, 3, 4)]
    assert np.argmin(errors) == 1
    assert set(row_tasks(stored, 1)) == {"fold towel 0"}
    actions = np.concatenate([takes[0].joints[1:], takes[2].joints[4:22]])
    np.testing.assert_allclose(stored.stats["action"]["q99"], np.quantile(actions, 0.99, axis=0))
    assert all(name in texts(result) for name in ("0001/notes.txt", "gripper_force"))
    assert robolens.open_review(out).marks[1].verdict == "keep"
    assert problems(out, trainer=trainer) == []
    cli("verify", raw, out)


def test_a_raw_frame_without_numbers_is_refused_unless_it_is_trimmed_away(tmp_path):
    raw = write_raw(tmp_path / "raw", arm_takes((20, 16)))
    (raw / "0002/lowdim/head/0000000012.npz").unlink()
    with pytest.raises(robolens.RobolensError, match=r"0000000012\.npz is missing"):
        export_dataset(raw, tmp_path / "out")
    assert export_dataset(raw, tmp_path / "out", episodes=Selection((0, 1), {1: (0, 9)})).frames == 29


def test_arrays_keep_their_values_and_types_and_cameras_become_video(tmp_path):
    episodes = array_episodes()
    for each in episodes:
        count = len(each["action"])
        each |= {"clock": np.arange(count) + 2**60, "done": np.arange(count) == count - 1, "operator": "Kim"}
        each |= {"odd": np.full((count, 33, 35, 3), 200, np.uint8)}
    del episodes[1]["task"]
    dataset = ArrayDataset(episodes, 30, names={"action": ["a", "b", "c"]})
    result = export_dataset(dataset, tmp_path / "out", episodes=Selection((0, 1), {1: (2, 9)}))
    stored = Stored(result.path)
    for key in ("action", "clock"):
        np.testing.assert_array_equal(stored.column(1, key), episodes[1][key][2:10])
        assert stored.info["features"][key]["dtype"] == episodes[1][key].dtype.name
    assert stored.info["features"]["action"]["names"] == ["a", "b", "c"]
    assert stored.column(1, "done").tolist() == [False] * 7 + [True]
    assert shown(stored, 1) == [stamp(1, frame) for frame in range(2, 10)]
    assert stored.pictures(0, "odd")[0].shape == (33, 35, 3)
    assert [row_tasks(stored, id)[0] for id in (0, 1)] == ["lift", "unknown task"]
    assert "episode 1" in texts(result, "task_missing")
    assert "the feature operator" in texts(result)
    assert robolens.check(result.path).ok


def test_video_files_of_arrays_are_copied_without_encoding_and_other_files_are_named(tmp_path):
    episodes, root = array_episodes(), tmp_path / "source"
    for id, each in enumerate(episodes):
        write_video(path := root / f"{id}.mp4", list(each[CAMERA]))
        each[CAMERA] = path
    (root / "calibration.yaml").write_text("fx: 600")
    result = export_dataset(ArrayDataset(episodes, 30, root=root), tmp_path / "out", format="v2.1")
    assert packets(Stored(result.path).video(1, CAMERA)[0]) == packets(root / "1.mp4")
    assert texts(result).endswith(": calibration.yaml.")


def reverse_time(episode):
    episode["timestamp"] = episode["timestamp"][::-1]


def lose_pictures(episode):
    episode[CAMERA] = episode[CAMERA][:-2]


def add_pictures(episode):
    episode[CAMERA] = np.concatenate([episode[CAMERA]] * 2)


@pytest.mark.parametrize(
    ("damage", "check", "last_picture"),
    [
        (reverse_time, "timestamp_reversal", 13),
        (lose_pictures, "missing_picture", 11),
        (add_pictures, "video_length", 13),
    ],
)
def test_a_fault_of_arrays_that_the_copy_would_hide_must_be_accepted(tmp_path, damage, check, last_picture):
    episodes = [each | {"timestamp": np.arange(len(each["action"])) / 30} for each in array_episodes()]
    damage(episodes[1])
    dataset = ArrayDataset(episodes, 30)
    with pytest.raises(robolens.RobolensError, match=f"--accept {check}"):
        export_dataset(dataset, tmp_path / "out")
    assert not list(tmp_path.iterdir())
    out = export_dataset(dataset, tmp_path / "out", accept=check).path
    assert shown(Stored(out), 1) == [stamp(1, min(frame, last_picture)) for frame in range(14)]
    assert [each.episodes for each in robolens.check(out) if each.check == "accepted_fault"] == [(1,)]


def test_an_episode_that_cannot_be_loaded_needs_allow_partial(tmp_path):
    dataset = ArrayDataset([*array_episodes(), lambda: 1 / 0], 30)
    with pytest.raises(robolens.RobolensError, match="--allow-partial"):
        export_dataset(dataset, tmp_path / "out")
    assert export_dataset(dataset, tmp_path / "out", allow_partial=True).frames == 26


def test_an_error_from_a_plug_in_format_s_own_check_must_be_accepted(tmp_path):
    class Battery(robolens.Check):
        def run(self, dataset):
            yield robolens.Finding("battery_empty", "error", "The battery ran out.", episode=1)

    @robolens.register
    class Lab(robolens.Format):
        name, checks = "lab", (Battery,)

        def detect(self, path):
            return path.suffix == ".lab"

        def open(self, path):
            return ArrayDataset(array_episodes(), 30)

    (source := tmp_path / "day.lab").touch()
    with pytest.raises(robolens.RobolensError, match="--accept battery_empty"):
        export_dataset(source, tmp_path / "out")
    assert export_dataset(source, tmp_path / "first", episodes=0).frames == 12
    assert "day.lab" in texts(export_dataset(source, tmp_path / "out", accept="battery_empty"))


def test_a_pack_is_refused(cli, tmp_path):
    write_pack(tmp_path / "pack")
    assert "no episodes" in cli("export", tmp_path / "pack", tmp_path / "out", exit_code=2).stderr


def test_a_concatenation_has_the_rows_tasks_pictures_and_origins_of_its_parts(tmp_path):
    first, second = arm_episodes((12, 14)), arm_episodes((13, 11), seed=1)
    for columns in second.values():
        columns["action"] = columns["action"].astype("f8") / 3
    for columns in (*first.values(), *second.values()):
        columns["annotation.human.task"] = np.zeros(len(columns["action"]), "i8")
    a = write_dataset(
        tmp_path / "a", first, cameras=[CAMERA], names={"action": list("xyz")}, tasks={0: "lift", 1: "push"}
    )
    b = write_dataset(
        tmp_path / "b",
        second,
        version="v3.0",
        cameras=[CAMERA],
        names={"action": list("zyx")},
        tasks={0: "push", 1: "wipe"},
    )
    edit_rows(b, lambda table: with_column(table, "remark", pa.array(["ok"] * len(table))))
    declare(b, "remark", dtype="string", shape=[1])
    (b / "LICENSE").write_text("MIT")
    a, b = map(robolens.open_dataset, (a, b))
    joined = Concatenation([a, Subset(b, Selection((0, 1), {1: (3, 8)})), Subset(a, [0])])
    result = export_dataset(joined, tmp_path / "out", format="v3.0", accept=["calibration", "duplicate"])

    stored = Stored(result.path)
    assert stored.info["features"]["action"]["dtype"] == "float64"
    np.testing.assert_array_equal(stored.column(3, "action"), second[1]["action"][3:9, ::-1])
    np.testing.assert_array_equal(stored.column(4, "action"), first[0]["action"])
    assert stored.tasks == ["lift", "push", "wipe"]
    assert [row_tasks(stored, id)[0] for id in range(5)] == ["lift", "push", "push", "wipe", "lift"]
    assert row_tasks(stored, 3, "annotation.human.task") == ["push"] * 6
    assert shown(stored, 3) == [stamp(1, frame) for frame in range(3, 9)]
    assert shown(stored, 4) == [stamp(0, frame) for frame in range(12)]
    sources = json.loads((result.path / "meta/robolens_export.json").read_text())["sources"]
    assert [(each["source"], each["episodes"], each["trims"]) for each in sources] == [
        ("a", {"0": 0, "1": 1}, {}),
        ("b", {"0": 2, "1": 3}, {"1": [3, 8]}),
        ("a", {"0": 4}, {}),
    ]
    assert "the feature remark" in " ".join(each.text for each in result.findings if each.dataset == "b")
    assert (result.path / "LICENSE").read_text() == "MIT"
    assert robolens.check(result.path).ok


def test_images_of_a_concatenation_keep_their_exact_values(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes((3, 4)))
    exports.add_stills(root)
    dataset = robolens.open_dataset(root)
    result = export_dataset(
        Concatenation([Subset(dataset, [1]), dataset]), tmp_path / "out", accept="duplicate"
    )
    depth = Stored(result.path).table(0)[exports.DEPTH_STILLS][2]["bytes"].as_py()
    np.testing.assert_array_equal(Image.open(io.BytesIO(depth)), exports.depth_of(1, 2))


def test_a_fault_of_one_part_is_recorded_under_its_id_in_the_concatenation(tmp_path):
    episodes = [each | {"timestamp": np.arange(len(each["action"])) / 30} for each in array_episodes()]
    sound = ArrayDataset([dict(each) for each in episodes], 30)
    reverse_time(episodes[1])
    joined = Concatenation([sound, ArrayDataset(episodes, 30)])
    out = export_dataset(joined, tmp_path / "out", accept=["timestamp_reversal", "duplicate"]).path
    accepted = [each for each in robolens.check(out) if each.check == "accepted_fault"]
    assert [each.episodes for each in accepted if "timestamp_reversal" in each.message] == [(3,)]


@pytest.mark.parametrize(("fps", "scale", "words"), [(25, 1, "25 fps"), (30, 2, "another size")])
def test_parts_with_another_rate_or_picture_size_are_refused(tmp_path, fps, scale, words):
    other = [each | {CAMERA: each[CAMERA].repeat(scale, axis=1)} for each in array_episodes()]
    joined = Concatenation([ArrayDataset(array_episodes(), 30), ArrayDataset(other, fps)])
    with pytest.raises(robolens.RobolensError, match=words):
        export_dataset(joined, tmp_path / "out")


def test_verdicts_on_a_part_apply_to_an_export_of_a_derived_dataset(tmp_path):
    dataset = robolens.open_dataset(write_dataset(tmp_path / "arm"))
    robolens.open_review(dataset).mark(1, "drop")
    assert list(export_dataset(Subset(dataset, [1, 2]), tmp_path / "out").episodes) == [2]

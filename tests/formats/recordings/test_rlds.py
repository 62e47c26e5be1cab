import json
import zlib

import numpy as np
import pytest

import robolens
from tests.support.datasets import arm_episodes
from tests.support.recorded import (
    ACTION,
    STATE,
    TEXT,
    encoded,
    errors,
    image,
    rlds_episode,
    tensor,
    write_rlds,
)

EPISODES = arm_episodes([10, 11, 12, 13, 14, 15])


@pytest.fixture
def root(tmp_path):
    episodes = [rlds_episode(id, rows, cameras=False) for id, rows in EPISODES.items()]
    return write_rlds(tmp_path / "arm" / "0.1.0", {"train": episodes[:4], "test": episodes[4:]})


def test_every_split_is_read_whichever_path_is_given(root):
    for path in (root, root.parent, root.parent.parent, root / "features.json", next(root.glob("*train*"))):
        dataset = robolens.open_dataset(path)
        assert (dataset.name, dataset.splits) == ("arm", {"train": [0, 1, 2, 3], "test": [4, 5]})
    assert dataset.episodes[5].tasks == ("wave ✓",)


def test_nested_actions_are_joined_and_packed_tensors_and_depth_are_read(tmp_path):
    rows, depth = EPISODES[0], np.linspace(0, 2, 10 * 16 * 20, dtype="f4").reshape(10, 16, 20, 1)
    precise = np.linspace(0, 1, 20).reshape(10, 2) / 3
    episode = {
        "steps/action/gripper_closedness_action": (tensor(1), rows[ACTION][:, :1] + 2),
        "steps/action/rotation_delta": (tensor(3), rows[ACTION] + 1),
        "steps/action/terminate_episode": (tensor(3, dtype="int32"), np.ones((10, 3), int)),
        "steps/action/world_vector": (tensor(3), rows[ACTION]),
        "steps/observation/joint_pos": (tensor(3), rows[STATE]),
        "steps/observation/force": (
            tensor(2, dtype="float64", encoding="zlib"),
            [zlib.compress(e.tobytes()) for e in precise],
        ),
        "steps/observation/depth": (
            image(16, 20, 1, dtype="float32"),
            [encoded(e.view("u1"), "PNG") for e in depth],
        ),
        "steps/observation/wrist": (image(-1, -1, 3), [encoded(np.full((16, 24, 3), 9, "u1"), "PNG")] * 10),
        "steps/observation/natural_language_instruction": (TEXT, [b"reach"] * 4 + [b"lift"] * 6),
        "episode_metadata/success": (tensor(dtype="bool"), np.array([False])),
    }
    dataset = robolens.open_dataset(write_rlds(tmp_path / "rt1", {"train": [episode]}), fps=3)
    read = dataset.read(0)
    assert np.array_equal(read[ACTION], np.hstack([rows[ACTION], rows[ACTION] + 1, rows[ACTION][:, :1] + 2]))
    assert np.array_equal(read["observation.force"], precise) and np.array_equal(read[STATE], rows[STATE])
    assert read["action.terminate_episode"].dtype == "int32" and dataset.episodes[0].success is False
    assert dataset.features["observation.images.wrist"].shape == (16, 24, 3)
    robolens.export_dataset(dataset, tmp_path / "copy")
    copy = robolens.open_dataset(tmp_path / "copy")
    assert [copy.tasks[id] for id in copy.read(0)["task_index"][:, 0]] == ["reach"] * 4 + ["lift"] * 6
    with copy.pictures(0, "observation.images.depth") as pictures:
        assert np.array_equal(pictures.picture(4), depth[4, ..., 0])
    assert robolens.verify(tmp_path / "rt1", tmp_path / "copy").ok


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 255]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "check", "lost"),
    [
        (lambda data: data[:-50], "damaged_file", (3,)),
        (lambda data: b"", "damaged_file", (2, 3)),
        (lambda data: flipped(data, 12), "damaged_episode", (2,)),
        (lambda data: flipped(data, 5), "damaged_file", (2, 3)),
        (None, "missing_file", (2, 3)),
    ],
)
def test_a_damaged_shard_is_a_finding_and_the_other_episodes_keep_their_ids(root, damage, check, lost):
    shard = root / "arm-train.tfrecord-00001-of-00002"
    shard.write_bytes(damage(shard.read_bytes())) if damage else shard.unlink()
    dataset = robolens.open_dataset(root)
    assert errors(dataset) == {(check, lost)} and dataset.episodes.keys() == EPISODES.keys() - set(lost)
    assert np.array_equal(dataset.read(4)[ACTION], EPISODES[4][ACTION])


def test_a_changed_byte_is_found_by_the_deep_check_and_stops_an_export(cli, root, tmp_path):
    shard = root / "arm-train.tfrecord-00001-of-00002"
    shard.write_bytes(flipped(data := shard.read_bytes(), data.index(EPISODES[3][ACTION].tobytes())))
    first = robolens.check(root, deep=True)[0]
    assert (first.check, first.episodes) == ("record_checksum", (3,))
    assert "record_checksum" in cli("export", root, tmp_path / "copy", "--fps", 5, exit_code=2).stderr


def test_other_records_are_answered_with_what_they_hold(root):
    features = {"featuresDict": {"features": {"image": image(28, 28, 1), "label": {"classLabel": {}}}}}
    (root / "features.json").write_text(json.dumps(features))
    with pytest.raises(robolens.RobolensError, match=r"no steps\. They hold: image and label"):
        robolens.open_dataset(root)
    (root / "features.json").unlink()
    with pytest.raises(robolens.RobolensError, match=r"has no features\.json"):
        robolens.open_dataset(root)

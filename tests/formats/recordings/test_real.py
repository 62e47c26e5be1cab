"""Public recordings equal what their own libraries read, and convert."""

import io

import h5py
import numpy as np
import pytest
import zarr
from PIL import Image
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

import robolens
from tests.support.recorded import ACTION, STATE


@pytest.fixture
def other(test_data):
    return test_data / "other"


@pytest.mark.parametrize(("name", "count"), [("dataset", 10), ("generated_dataset_small_failed", 16)])
def test_isaac_lab(other, name, count):
    dataset = robolens.open_dataset(path := other / "isaaclab_stack" / f"{name}.hdf5")
    with h5py.File(path) as file:
        assert len(dataset.episodes) == len(file["data"]) == count
        for id, episode in dataset.episodes.items():
            demo, rows = file[f"data/demo_{id}"], dataset.read(id)
            assert episode.success == demo.attrs["success"]
            assert np.array_equal(rows[ACTION], demo["actions"])
            assert np.array_equal(
                rows[STATE], np.hstack([demo[f"obs/{n}"] for n in ("eef_pos", "eef_quat", "gripper_pos")])
            )
            assert all(np.array_equal(rows[f"observation.{n}"], each) for n, each in demo["obs"].items())
            assert np.array_equal(
                rows["states.rigid_object.cube_2.root_pose"], demo["states/rigid_object/cube_2/root_pose"]
            )


def test_pusht(other):
    dataset, buffer = (
        robolens.open_dataset(other / "pusht"),
        zarr.open_group(other / "pusht/replay.zarr", mode="r"),
    )
    ends = buffer["meta/episode_ends"][:]
    assert np.array_equal(np.cumsum([each.length for each in dataset.episodes.values()]), ends)
    names = {
        STATE: "state",
        ACTION: "action",
        "observation.keypoint": "keypoint",
        "observation.n_contacts": "n_contacts",
    }
    blocks = [block for part in dataset.parts() for block in part.blocks(list(names))]
    for key, name in names.items():
        assert np.array_equal(np.concatenate([block[key] for block in blocks]), buffer[f"data/{name}"][:])
    with dataset.pictures(77, "observation.images.img") as pictures:
        assert np.array_equal(pictures.picture(40), buffer["data/img"][ends[76] + 40])


def test_bridge(other):
    from tfrecord.reader import tfrecord_loader

    dataset = robolens.open_dataset(other / "bridge_rlds")
    records = (
        each
        for shard in sorted(other.glob("bridge_rlds/*/*/*.tfrecord*"))
        for each in tfrecord_loader(str(shard), None)
    )
    assert {name: len(ids) for name, ids in dataset.splits.items()} == {"train": 25, "val": 25}
    for id, record in zip(dataset.episodes, records, strict=True):
        rows = dataset.read(id)
        assert np.array_equal(rows[ACTION].ravel(), record["steps/action"])
        assert np.array_equal(rows[STATE].ravel(), record["steps/observation/state"])
        assert dataset.episodes[id].tasks == (record["steps/language_instruction"][0].decode(),)
        with dataset.pictures(id, "observation.images.image_1") as pictures:
            stored = Image.open(io.BytesIO(record["steps/observation/image_1"][7]))
            assert np.array_equal(pictures.picture(7), stored)


def test_hebi(other):
    dataset = robolens.open_dataset(other / "hebi_bags")
    assert (dataset.fps, dataset.features[STATE].names) == (100, ("base", "shoulder", "elbow"))
    for id, path in zip(dataset.episodes, sorted((other / "hebi_bags").iterdir()), strict=True):
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            sent = [
                (time, c.topic, bag.deserialize(data, c.msgtype).position) for c, time, data in bag.messages()
            ]
        topics = {STATE: "/joint_states", ACTION: "/joint_commands"}
        times = {key: [time for time, own, _ in sent if own == topic] for key, topic in topics.items()}
        clock = np.arange(max(each[0] for each in times.values()), times[STATE][-1] + 1, 10**7)
        for key, topic in topics.items():
            values = np.array([position for _, own, position in sent if own == topic])
            assert np.array_equal(dataset.read(id)[key], values[np.digitize(clock, times[key]) - 1])


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("isaaclab_stack", ["--fps", 20]),
        ("pusht", ["--fps", 10, "--episodes", "0-11"]),
        ("bridge_rlds", ["--fps", 5, "--episodes", "val"]),
        ("hebi_bags", []),
    ],
)
def test_the_copy_suits_lerobot_and_is_verified(cli, other, tmp_path, name, flags):
    cli("export", other / name, tmp_path / "copy", *flags)
    cli("check", tmp_path / "copy", "--trainer", "lerobot")
    assert cli("verify", other / name, tmp_path / "copy", "--json").json["compared"]["frames"] >= 250

import numpy as np
import pytest

import robolens
from robolens.errors import MissingPictureError
from tests.support.datasets import painted, snapshot
from tests.support.packs import pack_samples, write_pack


def stacked(samples, name):
    return np.stack([sample["meta.npz"][name] for sample in samples])


def test_a_shard_is_an_episode_and_its_samples_are_the_frames(tmp_path):
    samples = pack_samples()
    samples[11]["cam1.jpg"] = b""
    root = write_pack(tmp_path / "pack", samples, per_shard=10)
    before = snapshot(tmp_path)
    pack = robolens.open_dataset(root)
    assert (pack.format, pack.tasks) == ("pack", {0: "fold the towel", 1: "stack the cups"})
    assert [episode.length for episode in pack.episodes.values()] == [10, 10, 4]
    rows, second = pack.read(1), samples[10:20]
    np.testing.assert_array_equal(rows["observation.state"], stacked(second, "state"), strict=True)
    np.testing.assert_array_equal(rows["action_chunk"], stacked(second, "action_chunk"))
    np.testing.assert_array_equal(rows["action"], stacked(second, "action_chunk")[:, 0])
    np.testing.assert_array_equal(rows["action_is_pad"], stacked(second, "action_is_pad"))
    np.testing.assert_array_equal(rows["task_index"][:, 0], stacked(second, "task_index"))
    with pack.pictures(1, "observation.images.cam0") as pictures:
        assert [painted(pictures.picture(frame)) for frame in (9, 0, 4)] == [19, 10, 14]
    with pytest.raises(MissingPictureError, match="no picture from this camera"):
        pack.pictures(1, "observation.images.cam1").picture(1)
    assert snapshot(tmp_path) == before


def test_info_and_stats_take_a_pack(tmp_path, cli):
    root = write_pack(tmp_path / "pack")
    assert len(cli("info", root, "--json").json["episodes"]) == 4
    states = stacked(pack_samples(), "state").astype("f8")
    summary = cli("stats", root, "--json").json["observation.state"]
    np.testing.assert_allclose([summary["mean"], summary["std"]], [states.mean(axis=0), states.std(axis=0)])


@pytest.mark.parametrize("command", [["rank"], ["mse"], ["stats", "--relative"]])
def test_what_needs_episodes_refuses_a_pack(tmp_path, cli, command):
    message = cli(*command, write_pack(tmp_path / "named"), exit_code=2).stderr
    assert "pack" in message
    assert "episode" in message


def test_a_bad_sample_keeps_its_place_and_a_cut_shard_keeps_its_first_samples(tmp_path, cli):
    samples = pack_samples()
    samples[2]["meta.npz"] = b"junk"
    root = write_pack(tmp_path / "pack", samples)
    last = root / "shard-00003.tar"
    last.write_bytes(last.read_bytes()[: last.read_bytes().index(b"003_00002.meta")])
    pack = robolens.open_dataset(root)
    assert pack.episodes[3].length == 2
    assert np.isnan(pack.read(0)["observation.state"]).all(axis=1).tolist() == [0, 0, 1, 0, 0, 0]
    findings = cli("stats", root, "--json", exit_code=1).json["__findings__"]
    assert {"pack_broken_npz", "pack_cut_shard"} <= {each["check"] for each in findings}

import json
import shutil

import numpy as np
import pytest

from robolens import RobolensError, norm_gr00t, norm_lerobot, open_dataset
from robolens.trainers.stored import stored_findings
from tests.support.datasets import CAMERA, arm_episodes, edit_json, paint, snapshot, stamp, write_dataset
from tests.support.norms import LENGTHS, assert_describes, episodes_of, load, messages, rows_of, write_arm
from tests.support.robots import ARM_NAMES, STATE

STATS = "meta/stats.json"
FIELDS = ["min", "max", "mean", "std", "count", "q01", "q10", "q50", "q90", "q99"]


def windows(horizon, mask):
    return np.concatenate(
        [
            each["action"][start : start + horizon] - each[STATE][start] * np.float32(mask)
            for each in episodes_of().values()
            for start in range(len(each[STATE]) - horizon + 1)
        ]
    )


def test_the_gripper_of_piper_is_reported_and_then_mended(cli, copy_of):
    root = copy_of("real/piper_grape")
    before = load(root / STATS)
    findings = cli("norm", "lerobot", root, "--check", "--json", exit_code=1).json["findings"]
    [gripper] = [f for f in findings if (f.get("feature"), f.get("dimension")) == ("action", 5)]
    assert "q99 is stored as 61.2, true 93.1" in gripper["message"]

    cli("norm", "lerobot", root)
    assert cli("norm", "lerobot", root, "--check", "--json").json["findings"] == []
    for camera in ("observation.images.front", "observation.images.wrist"):
        assert load(root / STATS)[camera] == before[camera]
    assert (
        "drives joint_5.pos" in cli("norm", "lerobot", root, "--relative", "--horizon", 8, exit_code=2).stderr
    )


def test_every_numeric_feature_is_described(tmp_path):
    episodes = {id: each | {"done": each[STATE][:, 0] > 0} for id, each in episodes_of().items()}
    root = write_arm(tmp_path / "arm", episodes, version="v3.0")
    assert norm_lerobot(root).findings == ()
    stats = load(root / STATS)

    assert list(stats) == list(load(root / "meta/info.json")["features"])
    assert all(list(entry) == FIELDS for entry in stats.values())
    assert_describes(stats[STATE], rows_of(episodes, STATE))
    assert_describes(stats["done"], rows_of(episodes, "done")[:, None])
    assert_describes(stats["index"], np.arange(sum(LENGTHS))[:, None])


def test_a_camera_is_sampled_once_and_then_kept(tmp_path):
    root = write_dataset(tmp_path / "seen", arm_episodes((20, 25)), cameras=[CAMERA], version="v3.0")
    norm_lerobot(root)
    entry = load(root / STATS)[CAMERA]
    pictures = [
        paint(stamp(id, frame)) / 255 for id, length in enumerate((20, 25)) for frame in range(length)
    ]
    assert entry["count"] == [45]
    assert {np.shape(entry[name]) for name in FIELDS if name != "count"} == {(3, 1, 1)}
    np.testing.assert_allclose(entry["mean"], np.mean(pictures), atol=0.01)
    np.testing.assert_allclose(entry["std"], np.std(pictures), atol=0.01)

    edit_json(root / STATS, lambda stats: stats[CAMERA].update(count=[7]))
    assert norm_lerobot(root).written == ()
    edit_json(root / STATS, lambda stats: stats[CAMERA].update(mean=[[[float("nan")]]] * 3))
    assert not norm_lerobot(root, check=True).findings.ok
    norm_lerobot(root)
    assert load(root / STATS)[CAMERA] == entry

    (root / STATS).unlink()
    shutil.rmtree(root / "videos")
    assert "none of its pictures" in messages(norm_lerobot(root).findings, severity="warning")
    assert norm_lerobot(root, check=True).findings.ok


def test_what_the_trainer_cannot_make_a_tensor_of_is_removed(arm):
    norm_lerobot(arm)
    clean = load(arm / STATS)
    norm_gr00t(arm)
    assert "__fingerprints__" in messages(norm_lerobot(arm, check=True).findings, severity="error")
    assert not stored_findings(open_dataset(arm), trainer="lerobot").ok
    edit_json(arm / STATS, lambda stats: stats.update(by="me", about={"who": "me"}))
    assert "by and about" in messages(norm_lerobot(arm).findings, "stats_removed")
    assert load(arm / STATS).keys() == clean.keys()


@pytest.mark.parametrize(
    ("exclude", "mask"), [(None, [1, 1, 1, 0]), ("", [1, 1, 1, 1]), (["ELB", "wri,grip"], [1, 0, 0, 0])]
)
def test_relative_actions_are_whole_windows_less_the_first_state(arm, exclude, mask):
    findings = norm_lerobot(arm, relative=True, horizon=12, exclude=exclude).findings
    assert_describes(load(arm / STATS)["action"], windows(12, mask))
    assert_describes(load(arm / STATS)[STATE], rows_of(episodes_of(), STATE))
    assert "use_relative_actions=true and chunk_size=12" in messages(findings)
    assert norm_lerobot(arm, check=True).findings.ok
    assert not norm_lerobot(arm, check=True, relative=True, horizon=30).findings.ok


@pytest.mark.parametrize("names", [None, [ARM_NAMES]])
def test_an_exclusion_needs_a_flat_list_of_names(cli, tmp_path, names):
    command = ["norm", "lerobot", write_arm(tmp_path / "arm", names=names), "--relative", "--horizon", 4]
    assert "flat list" in cli(*command, exit_code=2).stderr
    cli(*command, "--exclude", "")
    assert_describes(load(tmp_path / "arm" / STATS)["action"], windows(4, 1))


@pytest.mark.parametrize("names", [{"motors": ARM_NAMES}, {"arm": ARM_NAMES[:3], "hand": ARM_NAMES[3:]}])
def test_an_exclusion_matches_grouped_names(tmp_path, names):
    norm_lerobot(root := write_arm(tmp_path / "arm", names=names), relative=True, horizon=4)
    assert_describes(load(root / STATS)["action"], windows(4, [1, 1, 1, 0]))


def test_a_matrix_is_described_along_its_last_axis_and_counted_in_frames(tmp_path):
    random = np.random.default_rng(0)
    episodes = {
        id: each | {"touch": random.normal(size=(len(each[STATE]), 2, 3))}
        for id, each in episodes_of().items()
    }
    norm_lerobot(root := write_arm(tmp_path / "arm", episodes, version="v3.0"))
    entry = load(root / STATS)["touch"]
    assert entry.pop("count") == [sum(LENGTHS)]
    assert_describes(entry, rows_of(episodes, "touch").reshape(-1, 3))
    assert norm_lerobot(root, check=True).findings == stored_findings(open_dataset(root)) == ()


def test_a_camera_is_sampled_again_once_the_dataset_has_grown(tmp_path):
    root = write_dataset(tmp_path / "seen", arm_episodes((20,)), cameras=[CAMERA], version="v3.0")
    norm_lerobot(root)
    write_dataset(root, arm_episodes((20, 25)), cameras=[CAMERA], version="v3.0")
    without_videos = shutil.copytree(root, tmp_path / "blind", ignore=shutil.ignore_patterns("videos"))
    for each, frames in ((root, 45), (without_videos, 20)):
        assert not messages(norm_lerobot(each).findings, "stats_missing")
        assert load(each / STATS)[CAMERA]["count"] == [frames]


def test_a_sampled_camera_counts_every_frame(tmp_path):
    root = write_dataset(tmp_path / "long", arm_episodes((130, 120)), cameras=[CAMERA], version="v3.0")
    assert "200 pictures" in messages(norm_lerobot(root).findings, "camera_sampled")
    assert load(root / STATS)[CAMERA]["count"] == [250]


@pytest.mark.parametrize(("offset", "ok"), [(0, True), (1, False)])
def test_a_check_of_v21_includes_the_file_that_the_trainer_reads(arm, offset, ok):
    def described(values):
        fields = {name: getattr(values + offset, name)(0).tolist() for name in ("min", "max", "mean", "std")}
        return fields | {"count": [len(values)]}

    lines = [
        json.dumps({"episode_index": id, "stats": {key: described(each) for key, each in columns.items()}})
        for id, columns in episodes_of().items()
    ]
    (arm / "meta/episodes_stats.jsonl").write_text("\n".join(lines))
    norm_lerobot(arm)
    assert norm_lerobot(arm, check=True).findings.ok == ok


def test_relative_is_refused_where_pairs_are_not_by_position(tmp_path):
    episodes = {id: each | {STATE: each[STATE][:, [1, 0, 2, 3]]} for id, each in episodes_of().items()}
    names = {"action": ARM_NAMES, STATE: ["elbow", "shoulder", "wrist", "gripper"]}
    root = write_dataset(tmp_path / "crossed", episodes, names=names)
    with pytest.raises(RobolensError, match="by position"):
        norm_lerobot(root, relative=True, horizon=4)
    assert not (root / STATS).exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"relative": True}, "needs --horizon"),
        ({"horizon": 4}, "Give --relative"),
        ({"relative": True, "horizon": 156}, "the longest has 155 frames"),
        ({"relative": True, "horizon": 4, "exclude": "e,r"}, "leaves no dimension"),
    ],
)
def test_bad_options_are_refused(arm, options, said):
    before = snapshot(arm)
    with pytest.raises(RobolensError, match=said):
        norm_lerobot(arm, **options)
    assert snapshot(arm) == before


def test_it_says_when_the_trainer_will_not_read_the_file(arm):
    (arm / ".cache/huggingface/download").mkdir(parents=True)
    said = messages(norm_lerobot(arm).findings, severity="warning")
    assert "episodes_stats.jsonl" in said
    assert "--format v3.0" in said
    assert "--dataset.root" in said

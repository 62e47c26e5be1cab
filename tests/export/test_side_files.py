import json

import numpy as np
import pytest

import robolens
from tests.support.datasets import CAMERA, arm_episodes, edit_json, write_dataset


def messages(result):
    return " ".join(each.text for each in result.findings)


def test_a_copy_in_which_nothing_moves_has_every_other_file(tmp_path):
    root = write_dataset(tmp_path / "arm")
    for name in ("scores.csv", "meta/episodes.csv", "scratch/plan.bin"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(f"episode 3 in {name}")
        (root / name).chmod(0o400)
    result = robolens.export_dataset(root, tmp_path / "out", format="v3.0")
    assert result.findings == ()
    for name in ("scores.csv", "meta/episodes.csv", "scratch/plan.bin"):
        assert (result.path / name).read_text() == f"episode 3 in {name}"
        assert (result.path / name).stat().st_mode & 0o077 == 0


def test_nothing_private_or_unclaimed_reaches_the_copy(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([3, 3]), cameras=[CAMERA])
    (tmp_path / "key").write_text("secret")
    (root / "README.md").symlink_to(tmp_path / "key")
    (root / ".env").write_text("secret")
    (root / "team_review.jsonl").write_text("secret")
    (root / f"videos/chunk-000/{CAMERA}/episode_000009.mp4").write_text("secret")
    result = robolens.export_dataset(root, tmp_path / "out")
    assert not [path for path in result.path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]
    record = json.loads((result.path / "meta/robolens_export.json").read_text())
    names = [each["name"] for each in record["left_behind"]]
    assert names == [
        ".env",
        "README.md",
        "team_review.jsonl",
        f"videos/chunk-000/{CAMERA}/episode_000009.mp4",
    ]
    assert all(name in messages(result) for name in names)


def test_entries_that_others_added_to_the_statistics_are_named(tmp_path):
    root = write_dataset(tmp_path / "arm")
    (root / "meta/stats.json").write_text(json.dumps({"action": {"mean": [0], "mask": [1]}, "delta": {}}))
    reported = messages(robolens.export_dataset(root, tmp_path / "out"))
    assert reported.endswith("the statistic action/mask, the statistic delta.")


def put(root, name, text="{}"):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


def test_settings_that_may_go_by_episode_are_left_or_named_once_episodes_move(tmp_path):
    root = write_dataset(tmp_path / "arm")
    left = ["calibration/000001.json", "labels/episode_0-3.json", "raw/episode_1.txt", "raw/episode_4.txt"]
    for name in (*left, "meta/intrinsics.json", "robot.urdf"):
        put(root, name)
    put(root, "folds.yaml", "test: [2, 3]")
    result = robolens.export_dataset(root, tmp_path / "out", episodes="1-3")
    record = json.loads((result.path / "meta/robolens_export.json").read_text())
    assert {each["name"] for each in record["left_behind"]} == {*left, "folds.yaml"}
    assert [each["name"] for each in record["copied_unchanged"]] == ["meta/intrinsics.json"]
    assert (result.path / "robot.urdf").exists()


def test_a_template_names_the_copy_s_files_whatever_its_padding(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([3] * 12))
    template = "masks/{episode_index}/mask_{episode_index:02d}.npz"
    edit_json(root / "meta/info.json", lambda info: info.update(mask_path=template))
    for id in range(12):
        put(root, name := template.format(episode_index=id))
        np.savez(root / name, masks=np.arange(3) + 10 * id, keyframes=[0, 2])
    robolens.open_review(root).mark(11, trim=(1, 2))
    result = robolens.export_dataset(root, tmp_path / "out", episodes="10-11")
    masks = [np.load(result.path / template.format(episode_index=id))["masks"].tolist() for id in (0, 1)]
    assert masks == [[100, 101, 102], [111, 112]]
    assert "for each frame: masks/11/mask_11.npz" in messages(result)


def test_a_file_that_changes_during_the_export_stops_it_and_a_new_one_is_named(tmp_path):
    root = write_dataset(tmp_path / "arm")
    put(root, "labels/a.json")

    def export(out, name):
        with robolens.running(progress=lambda label, *_: label == "Writing rows" and put(root, name, "[1]")):
            return robolens.export_dataset(root, tmp_path / out)

    with pytest.raises(robolens.DatasetChangedError, match=r"labels/a\.json"):
        export("new/out", "labels/a.json")
    assert list(tmp_path.iterdir()) == [root]
    assert "appeared during the export: labels/b.json" in messages(export("out", "labels/b.json"))


def test_no_copy_is_written_among_a_dataset_s_rows(tmp_path):
    root = write_dataset(tmp_path / "arm")
    (root / "data").rename(tmp_path / "disk")
    (root / "data").symlink_to(tmp_path / "disk")
    with pytest.raises(robolens.RobolensError, match="lies inside"):
        robolens.export_dataset(root, root / "data/clean")

import numpy as np
import pandas as pd
import pytest

import robolens
from tests.support.datasets import CAMERA, arm_episodes, write_dataset


def test_episodes_that_share_pictures_are_refused_even_alone(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes((20, 20, 20)), version="v3.0", cameras=[CAMERA])
    listing = next(root.glob("meta/episodes/*/*.parquet"))
    starts = np.array([0, 25, 40]) / 30
    window = {f"videos/{CAMERA}/from_timestamp": starts, f"videos/{CAMERA}/to_timestamp": starts + 20 / 30}
    pd.read_parquet(listing).assign(**window).to_parquet(listing)
    with pytest.raises(robolens.RobolensError, match="gives episodes 1-2 pictures"):
        robolens.export_dataset(root, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(robolens.RobolensError, match="gives episode 1 pictures"):
        robolens.export_dataset(root, tmp_path / "out", episodes=[0, 1])
    assert robolens.export_dataset(root, tmp_path / "out", episodes=[0]).episodes == {0: 0}


def test_doubled_rows_are_told_of_before_the_new_numbers_hide_them(tmp_path):
    episodes = arm_episodes((20, 20))
    episodes[1]["frame_index"] = np.arange(20) // 2
    exported = robolens.export_dataset(write_dataset(tmp_path / "arm", episodes), tmp_path / "out")
    assert [(each.check, each.episode) for each in exported.findings] == [("frame_numbers", 1)]


def test_a_mistyped_review_file_does_not_bring_dropped_episodes_back(cli, tmp_path):
    root = write_dataset(tmp_path / "arm")
    result = cli("export", root, tmp_path / "out", "--review", tmp_path / "typo.jsonl", exit_code=2)
    assert "There is no file" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_task_id_with_no_text_is_not_replaced_silently(tmp_path):
    episodes = arm_episodes((20, 20))
    episodes[1]["task_index"] = np.full(20, 9)
    exported = robolens.export_dataset(write_dataset(tmp_path / "arm", episodes), tmp_path / "out")
    assert [(each.check, each.episode) for each in exported.findings] == [("unknown_task", 1)]


def with_actions_as_text(root, episodes):
    for id in episodes:
        rows = pd.read_parquet(file := root / f"data/chunk-000/episode_{id:06d}.parquet")
        rows.assign(action=rows["action"].map(str)).to_parquet(file)
    return root


def test_actions_that_were_stored_as_text_do_not_pass_in_silence(tmp_path):
    root = with_actions_as_text(write_dataset(tmp_path / "arm"), range(4))
    exported = robolens.export_dataset(root, tmp_path / "out")
    assert [(each.check, each.feature) for each in exported.findings] == [("declared_feature", "action")]
    with pytest.raises(robolens.RobolensError, match="declares action as floats"):
        robolens.norm_gr00t(root)


@pytest.mark.parametrize("faulty", [0, 2])
def test_the_episode_that_has_text_for_numbers_is_the_one_blamed(tmp_path, faulty):
    root = with_actions_as_text(write_dataset(tmp_path / "arm"), [faulty])
    with pytest.raises(robolens.RobolensError, match=f"cannot be copied for episode {faulty} "):
        robolens.export_dataset(root, tmp_path / "out")

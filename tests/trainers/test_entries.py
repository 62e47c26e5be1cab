import numpy as np
import pytest

from robolens import gr00t_stats_valid, norm_gr00t, norm_lerobot, norm_openpi, norm_wallx, open_dataset
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.trainers.stored import stored_findings
from tests.support.datasets import edit_json, write_dataset
from tests.support.norms import assert_describes, episodes_of, load, messages, rows_of
from tests.support.robots import STATE, robot, tool_path


def test_features_of_any_shape_keep_it_for_gr00t(tmp_path):
    episodes = {id: each | {"touch": each[STATE].reshape(-1, 2, 2)} for id, each in episodes_of().items()}
    root = write_dataset(tmp_path / "odd", episodes)
    empty = {"dtype": "float32", "shape": [0], "names": None}
    edit_json(root / "meta/info.json", lambda info: info["features"].update(nothing=empty))
    norm_gr00t(root)
    assert_describes(load(root / "meta/stats.json")["touch"], rows_of(episodes, "touch"))
    assert norm_gr00t(root, check=True).findings.ok
    assert not messages(stored_findings(open_dataset(root)), "stats_stale")
    assert gr00t_stats_valid(root)


def test_one_frame_under_other_keys_is_enough(tmp_path):
    row = np.array([[1.0, 2.0]])
    root = write_dataset(tmp_path / "tiny", {5: {"state": row, "actions": row * 3}})
    norm_openpi(root, tmp_path, horizon=3, delta_mask="1")
    assert load(tmp_path / "norm_stats.json")["norm_stats"]["actions"]["mean"] == [2, 6]
    norm_wallx(root, tmp_path, keys={"propri": {"b": [1, 2]}})
    assert load(tmp_path / "all_robots_action_stats.json")["tiny"]["b"]["max"] == [2]


def test_a_dataset_with_no_state_or_action_still_gets_its_statistics(tmp_path):
    root = write_dataset(tmp_path / "bare", {0: {"heat": np.arange(9.0)}}, version="v3.0")
    assert norm_lerobot(root).to_frame().set_index("entry").loc["heat", "mean"] == 4
    assert stored_findings(open_dataset(root)) == ()


def test_subtracting_a_rotation_is_warned_of(tmp_path):
    dataset = robot(tmp_path / "tool", lambda random: tool_path(random, "xyz_rotvec"))
    dims = tuple(range(6))
    action = ActionGroup("tool", "action", dims, state="tool", pose="xyz_rotvec")
    options = {
        "horizon": 4,
        "replace": True,
        "embodiment": Embodiment("tool", (Group("tool", STATE, dims),), (action,)),
    }
    assert messages(norm_openpi(dataset, tmp_path, delta_mask="6", **options).findings, "pose_subtracted")
    assert not messages(norm_openpi(dataset, tmp_path, delta_mask="3", **options).findings, "pose_subtracted")


def test_a_link_into_a_cache_is_replaced_and_not_written_through(arm, tmp_path):
    (tmp_path / "blob").write_text("{}")
    try:
        (arm / "meta/stats.json").symlink_to(tmp_path / "blob")
    except OSError:
        pytest.skip("needs symbolic links")
    norm_lerobot(arm)
    assert (tmp_path / "blob").read_text() == "{}"
    assert "action" in load(arm / "meta/stats.json")

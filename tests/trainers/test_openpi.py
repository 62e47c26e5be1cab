import json

import numpy as np
import pytest

from robolens import RobolensError, norm_openpi
from tests.support.datasets import arm_episodes, edit_json, write_dataset
from tests.support.norms import assert_describes, episodes_of, load, messages, write_arm
from tests.support.robots import ARM_NAMES, STATE

FILE = "norm_stats.json"


def padded(episodes, horizon, mask):
    return [
        each["action"][min(frame + step, len(each[STATE]) - 1)] - each[STATE][frame] * np.float32(mask)
        for each in episodes
        for frame in range(len(each[STATE]))
        for step in range(horizon)
    ]


@pytest.mark.parametrize(
    ("runs", "mask"),
    [
        (None, [0, 0, 0, 0]),
        ("3,-1", [1, 1, 1, 0]),
        ((-1, 1, -1), [0, 1, 0, 0]),
        ((True, False, True), [1, 0, 1, 0]),
    ],
)
def test_windows_are_padded_masked_and_pooled_over_datasets(arm, tmp_path, runs, mask):
    short = arm_episodes((3, 30), joints=4, seed=2)
    norm_openpi([arm, write_arm(tmp_path / "short", short)], tmp_path, horizon=10, delta_mask=runs)
    stored, episodes = load(tmp_path / FILE), [*episodes_of().values(), *short.values()]

    assert {key: list(entry) for key, entry in stored["norm_stats"].items()} == {
        key: ["mean", "std", "q01", "q99"] for key in ("state", "actions")
    }
    assert_describes(stored["norm_stats"]["state"], np.concatenate([each[STATE] for each in episodes]))
    assert_describes(stored["norm_stats"]["actions"], padded(episodes, 10, mask))
    assert (tmp_path / FILE).read_text() == json.dumps(stored, indent=2)


def test_a_long_horizon_is_worked_in_pieces_with_the_same_result(arm, tmp_path, monkeypatch):
    monkeypatch.setattr("robolens.trainers.relative_actions._PIECE_VALUES", 3000)
    norm_openpi(arm, tmp_path, horizon=20, delta_mask="4")
    assert_describes(load(tmp_path / FILE)["norm_stats"]["actions"], padded(episodes_of().values(), 20, 1))


def test_a_check_goes_by_the_recorded_mask_unless_given_another(cli, arm, tmp_path):
    command = ["norm", "openpi", arm, "--horizon", 10, "--output-dir", tmp_path]
    assert "ALOHA" in cli(*command, "--delta-mask", "3,-1").stdout
    cli(*command, "--check")
    cli(*command, "--check", "--delta-mask", "-1,3", exit_code=1)
    edit_json(tmp_path / FILE, lambda stored: stored["norm_stats"]["state"]["std"].__setitem__(3, 5))
    assert "gripper of state in norm_stats.json" in cli(*command, "--check", exit_code=1).stdout


def test_a_mask_over_joints_in_another_order_is_refused_until_accepted(tmp_path):
    episodes = {id: each | {STATE: each[STATE][:, [1, 0, 2, 3]]} for id, each in episodes_of().items()}
    names = {"action": ARM_NAMES, STATE: ["elbow", "shoulder", "wrist", "gripper"]}
    root = write_dataset(tmp_path / "crossed", episodes, names=names, version="v3.0")
    with pytest.raises(RobolensError, match="--accept pairs_not_by_position"):
        norm_openpi(root, tmp_path, horizon=4, delta_mask="3")
    findings = norm_openpi(root, tmp_path, horizon=4, delta_mask="3", accept="pairs_not_by_position").findings
    assert "shoulder (position 0) drives shoulder (position 1)" in messages(findings, "pairs_not_by_position")
    assert "only v2" in messages(findings, "trainer_format")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"delta_mask": "4,-1"}, "action has 4"),
        ({"delta_mask": "three"}, "not a delta mask"),
        ({"delta_mask": "3,0"}, "not a delta mask"),
        ({"horizon": 0}, "from 1 to"),
        ({"horizon": 10**9}, "from 1 to"),
        ({"action_key": "act"}, "Did you mean 'action'"),
    ],
)
def test_bad_options_are_refused(arm, tmp_path, options, said):
    with pytest.raises(RobolensError, match=said):
        norm_openpi(arm, tmp_path / "out", **{"horizon": 4} | options)
    assert not (tmp_path / "out").exists()


def test_only_different_datasets_with_the_same_dimensions_are_pooled(arm, tmp_path):
    with pytest.raises(RobolensError, match=r"\[4\] in arm but \[3\] in narrow"):
        norm_openpi([arm, write_dataset(tmp_path / "narrow")], tmp_path, horizon=4)
    with pytest.raises(RobolensError, match="different orders"):
        norm_openpi([arm, write_arm(tmp_path / "reversed", names=ARM_NAMES[::-1])], tmp_path, horizon=4)
    with pytest.raises(RobolensError, match="wrist in arm but not in leg"):
        norm_openpi(
            [arm, write_arm(tmp_path / "leg", names=["shoulder", "elbow", "knee", "gripper"])],
            tmp_path,
            horizon=4,
        )
    with pytest.raises(RobolensError, match="named twice"):
        norm_openpi([arm, arm], tmp_path, horizon=4)

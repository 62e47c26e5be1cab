"""Joints that ignore or oppose their commands are named by `check`, `rank` and `norm` alike."""

import numpy as np
import pytest

from robolens import check, norm_lerobot, rank
from tests.support.scenes import reasons
from tests.support.takes import ACTION, GRIPPER, NAMES, STATE, robot_episodes, write_robot

CHECKS = ("not_following", "opposed", "no_command")


def dead_gripper(episode):
    episode[ACTION][:, GRIPPER] *= 0.76
    episode[STATE][:, GRIPPER] = 0


def loose_wrist(episode):
    episode[STATE][:, 3] = 0.3 + np.random.default_rng(0).normal(0, 0.002, len(episode[STATE]))


def mirrored_gripper(episode):
    episode[STATE][:, GRIPPER] = 1 - episode[ACTION][:, GRIPPER]


def mirrored_elbow(episode):
    episode[STATE][:, 2] *= -1


def no_actions(episode):
    episode[ACTION][:] = 0


FAULTS = {
    dead_gripper: ("not_following", "gripper does not follow its command: it is commanded from 0 to 0.76"),
    loose_wrist: ("not_following", "wrist does not follow its command"),
    mirrored_gripper: ("opposed", "gripper moves against its command"),
    mirrored_elbow: ("opposed", "elbow moves against its command"),
    no_actions: ("no_command", "Every action is 0 while the robot moves."),
}


def written(root, plant, count, ids=None, names=NAMES):
    episodes = robot_episodes(count)
    for id in episodes if ids is None else ids:
        plant(episodes[id])
    return write_robot(root, episodes, names=names)


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("plant", FAULTS, ids=lambda plant: plant.__name__)
def test_a_fault_of_all_episodes_is_one_warning_that_says_what_it_is(tmp_path, plant, count):
    root, (name, words) = written(tmp_path, plant, count), FAULTS[plant]
    ranking, checked = rank(root), check(root)
    for findings in (ranking.findings, checked):
        [finding] = [each for each in findings if each.check in CHECKS]
        assert (finding.check, finding.severity) == (name, "warning")
        assert words in finding.message
    assert ranking.flagged == []
    assert not any("padding" in each.message for each in checked)


def test_a_joint_without_a_name_is_found_by_its_place(tmp_path):
    findings = check(written(tmp_path, loose_wrist, 6, names=None))
    assert [(each.check, each.dimension) for each in findings if each.check in CHECKS] == [
        ("not_following", 3)
    ]


@pytest.mark.parametrize(
    ("plant", "reason"), [(dead_gripper, "stuck"), (no_actions, "no_command"), (mirrored_elbow, "opposed")]
)
def test_a_fault_of_some_episodes_flags_those(tmp_path, plant, reason):
    assert reasons(rank(written(tmp_path, plant, 12, [2, 5, 9]))) == dict.fromkeys([2, 5, 9], reason)


def test_a_healthy_robot_with_a_parked_joint_has_none(tmp_path):
    assert [each for each in check(write_robot(tmp_path, 12)) if each.check in CHECKS] == []


def test_so101s_wrist_is_named_and_is_not_blamed_on_a_few_frames(copy_of):
    root = copy_of("real/so101_wrist")
    for findings in (check(root), norm_lerobot(root, relative=True, horizon=10).findings):
        [finding] = [each for each in findings if "wrist_roll" in each.message and "stats" not in each.check]
        assert (finding.severity, finding.check) == ("warning", "not_following")


@pytest.mark.parametrize(
    "name", ["g1_bottle", "dual_arm_open", "piper_grape", "gr1_pick_place", "cr5_banana"]
)
def test_the_other_real_recordings_have_none(test_data, name):
    assert [each for each in rank(test_data / "real" / name).findings if each.check in CHECKS] == []

"""Second grasps, several takes in one episode and a first frame from before, among many episodes or alone."""

import numpy as np
import pytest

from robolens import ArrayDataset, open_review, rank
from tests.support.scenes import reasons
from tests.support.takes import ACTION, GRIPPER, NAMES, STATE, robot_episodes, write_robot


def ranked(episodes):
    return rank(ArrayDataset(episodes, 30, names=dict.fromkeys((STATE, ACTION), NAMES)))


def with_second_grasp(episode):
    """The arm waits where it grasps, while the gripper closes and opens once more."""
    at = int(episode[ACTION][:, GRIPPER].argmin()) - 1
    rows = np.r_[:at, [at] * 45, at : len(episode[STATE])]
    longer = {key: values[rows] for key, values in episode.items()}
    longer[ACTION][at : at + 22, GRIPPER] = 0
    longer[STATE][at : at + 32, GRIPPER] = np.interp(np.arange(32), [3, 9, 25, 31], [1, 0.1, 0.1, 1])
    return longer, at


def joined(*episodes):
    return {key: np.concatenate([each[key] for each in episodes]) for key in (STATE, ACTION)}


@pytest.mark.parametrize("count", [1, 4, 24])
def test_a_second_grasp_is_found_with_its_frames(count):
    episodes = robot_episodes(count)
    episodes[0], at = with_second_grasp(episodes[0])
    ranking = ranked(episodes.values())
    assert reasons(ranking) == {0: "regrasp"}
    finding = ranking.episode(0).findings[0]
    assert (finding.dimension, finding.frames) == (GRIPPER, pytest.approx((at, at + 46), abs=3))
    assert "second try" in finding.message


def test_where_every_episode_grasps_twice_that_is_the_task():
    assert ranked(with_second_grasp(each)[0] for each in robot_episodes(12).values()).flagged == []


@pytest.mark.parametrize("count", [1, 24])
@pytest.mark.parametrize("takes", [2, 3])
@pytest.mark.parametrize("returns", [True, False], ids=["back at home", "reset"])
def test_several_takes_are_found_with_a_trim_to_the_first(count, takes, returns):
    made = list(robot_episodes(count + takes - 1).values())
    if not returns:
        made = [{key: values[: len(values) * 4 // 5] for key, values in each.items()} for each in made]
    ranking = ranked([joined(*made[:takes]), *made[takes:]])
    assert reasons(ranking) == {0: "takes"}
    assert f"{takes} takes" in ranking.episode(0).findings[0].message
    assert ranking.episode(0).trim == (0, pytest.approx(len(made[0][STATE]) - 1, abs=35 if returns else 0))


def test_a_task_that_is_done_twice_in_every_episode_is_one_take():
    made = list(robot_episodes(24).values())
    assert ranked(joined(*made[at : at + 2]) for at in range(0, 24, 2)).flagged == []


def test_a_cyclic_motion_alone_is_one_take():
    path = np.sin(np.linspace(0, 8 * np.pi, 601)[:, None] + np.arange(7)).astype("f4")
    assert "takes" not in reasons(ranked([{STATE: path[:-1], ACTION: path[1:]}])).values()


def with_stale_start(ids):
    episodes = robot_episodes(20)
    for id in ids:
        episodes[id][STATE][0, :5] += np.random.default_rng(id).uniform(0.2, 0.6, 5)
    return episodes


def test_a_first_frame_from_before_in_one_episode_flags_it():
    ranking = ranked(with_stale_start([4]).values())
    assert reasons(ranking) == {4: "first_frame"}
    assert ranking.episode(4).trim[0] == 1


def test_in_many_it_is_one_finding_whose_command_trims_them_and_changes_nothing_else(tmp_path, cli):
    ids = [1, 2, 6, 11, 12, 19]
    episodes = with_stale_start(ids)
    root = write_robot(tmp_path / "arm", episodes)
    ranking = rank(root)
    assert ranking.flagged == []
    [finding] = ranking.findings
    assert (finding.check, list(finding.episodes)) == ("first_frame", ids)
    cli("mark", root, "2", "drop")
    cli("mark", root, "6", "keep", "--trim", "30:200")
    cli(*(root if each == "DATASET" else each for each in finding.action.arguments))
    expected = {id: (None, (1, len(episodes[id][STATE]) - 1)) for id in ids}
    expected |= {2: ("drop", expected[2][1]), 6: ("keep", (30, 200))}
    assert {id: (mark.verdict, mark.trim) for id, mark in open_review(root).marks.items()} == expected
    assert [ranking.episode(id).trim for id in (1, 19)] == [expected[1][1], expected[19][1]]

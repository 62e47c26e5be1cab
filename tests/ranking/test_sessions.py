"""Changes between sessions: each is one finding with its episodes. Drift and variety are none."""

from dataclasses import replace

import numpy as np
import pytest

from robolens import ArrayDataset, rank
from tests.support.scenes import FRONT, SIDE, changes, filmed, takes
from tests.support.takes import ACTION, GRIPPER, NAMES, STATE, robot_episode, robot_episodes

BOTH = (STATE, ACTION)


def ranked(episodes):
    return rank(ArrayDataset(list(episodes.values()), 30, names=dict.fromkeys(BOTH, NAMES)))


def column(joint, change, keys=BOTH):
    def plant(episode):
        for key in keys:
            episode[key][:, joint] = change(episode[key][:, joint])

    return plant


def reorder(episode):
    for key in BOTH:
        episode[key][:, [0, 1, 3]] = episode[key][:, [1, 3, 0]]


def delay(episode):
    episode[STATE] = np.pad(episode[STATE], [(5, 0), (0, 0)], "edge")[:-5]


# name: (check, how it is planted, what its message must say)
CHANGES = {
    "zero": ("session_zero", column(2, lambda v: v + 90), "elbow lies 90 higher"),
    "small zero": ("session_zero", column(1, lambda v: v - 0.6), "shoulder lies 0.6"),
    "zero of the state": ("session_zero", column(3, lambda v: v + 0.5, [STATE]), "in the state,"),
    "sign": ("session_sign", column(1, np.negative), "shoulder moves the opposite way"),
    "sign of the gripper": ("session_sign", column(GRIPPER, lambda v: 1 - v, [ACTION]), "gripper"),
    "degrees": ("session_scale", column(2, np.degrees), "elbow is 5"),
    "all in degrees": ("session_scale", column(slice(None), np.degrees), "times as large"),
    "order": ("session_order", reorder, "base, shoulder and wrist are in another order"),
    "lag": ("session_lag", delay, "by 8 frames, and elsewhere by 3"),
}


@pytest.mark.parametrize("changed", [range(17, 20), range(12, 20), range(5, 20), range(1, 20, 3)], ids=str)
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_in_the_numbers_is_one_finding_at_any_share(name, changed):
    check, plant, words = CHANGES[name]
    episodes = robot_episodes(20)
    for id in changed:
        plant(episodes[id])
    ranking = ranked(episodes)
    assert changes(ranking) == [(check, list(changed))]
    assert ranking.changes[0].finding in ranking.findings
    assert name == "small zero" or words in ranking.changes[0].finding.message
    assert ranking.sessions == (tuple(id for id in range(20) if id not in changed), tuple(changed))


def test_three_calibrations_are_two_findings():
    episodes = robot_episodes(24)
    for id, episode in episodes.items():
        column(2, lambda v, id=id: v + 4 * (id // 8))(episode)
    assert sorted(changes(ranked(episodes))) == [
        ("session_zero", list(range(8, 16))),
        ("session_zero", list(range(16, 24))),
    ]


def paced(seconds):
    random = np.random.default_rng(0)
    return {id: robot_episode(random, seconds=each) for id, each in enumerate(seconds)}


def test_another_pace_is_a_change():
    ranking = ranked(paced([10] * 18 + [17] * 12))
    assert changes(ranking) == [("session_pace", list(range(18, 30)))]
    assert "times as slowly" in ranking.changes[0].finding.message


@pytest.mark.parametrize(
    "seconds", [np.linspace(16, 7, 40), [10, 16] * 15], ids=["practice", "two operators"]
)
def test_a_pace_that_drifts_or_varies_is_none(seconds):
    assert changes(ranked(paced(seconds))) == []


def test_a_zero_that_drifts_is_none():
    episodes = robot_episodes(40)
    for id, episode in episodes.items():
        column(2, lambda v, id=id: v + id / 20)(episode)
    assert changes(ranked(episodes)) == []


@pytest.mark.parametrize("has_tasks", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_other_tasks_and_a_joint_parked_elsewhere_are_none(has_tasks, seed):
    random = np.random.default_rng(seed)
    episodes = {id: robot_episode(random, task=3 * seed + id // 10) for id in range(30)}
    for id, episode in episodes.items():
        column(5, lambda v, id=id: v + id // 10)(episode)
        episode |= {"task": f"task {id // 10}"} if has_tasks else {}
    assert changes(ranked(episodes)) == []


def looked_at(listed, changed=(), cameras=(FRONT,), **change):
    listed = [replace(take, **change) if id in changed else take for id, take in enumerate(listed)]
    return rank(filmed(listed, cameras), pictures=True)


VIEWS = {
    "bumped": ("session_view", {"shift": (12, 0)}, "moved right by 7% of its width"),
    "darker": ("session_light", {"gain": (0.7, 0.7, 0.7)}, "30% darker"),
    "warmer": ("session_light", {"gain": (1.12, 1, 0.85)}, "warmer in colour"),
    "out of focus": ("session_light", {"blur": 2}, "more blurred"),
}


@pytest.mark.parametrize("changed", [range(20, 24), range(6, 24), range(8, 15)], ids=str)
@pytest.mark.parametrize("name", VIEWS)
def test_a_change_in_the_pictures_is_one_finding_and_flags_no_episode(name, changed):
    check, change, words = VIEWS[name]
    ranking = looked_at(takes(24), changed, **change)
    assert changes(ranking) == [(check, list(changed))]
    assert words in ranking.changes[0].finding.message
    assert ranking.changes[0].finding.feature == FRONT
    assert ranking.flagged == []


def test_a_failure_after_the_camera_moved_is_still_found():
    listed = takes(30)
    listed[25].end = (70, 100)
    ranking = looked_at(listed, range(18, 30), shift=(12, 6))
    assert ranking.flagged == [25]
    assert ranking.episode(25).findings[0].usual[0] >= 18


@pytest.mark.parametrize("changed", [[8, 9, 10, 11], [5], [3, 4, 5, 6, 7, 8, 9, 10, 11]], ids=str)
def test_swapped_cameras_are_one_finding(changed):
    ranking = looked_at(takes(12), changed, (FRONT, SIDE), is_swapped=True)
    assert changes(ranking) == [("session_cameras", changed)]
    assert "front and side are swapped" in ranking.changes[0].finding.message
    assert ranking.flagged == []


def test_a_camera_that_creeps_and_light_that_fades_are_none():
    listed = [replace(take, shift=(id // 2, 0), gain=(1 - id / 80,) * 3) for id, take in enumerate(takes(40))]
    assert changes(looked_at(listed)) == []


def test_objects_that_are_placed_elsewhere_in_a_later_session_are_none():
    assert changes(looked_at(takes(24), range(12, 24), start=(80, 20))) == []


def test_a_task_with_a_view_of_its_own_is_none():
    assert changes(looked_at(takes(24), range(12, 24), shift=(14, 8), task="wipe the table")) == []


def test_a_view_that_changes_often_is_still_one_finding():
    places = [(0, 0), (14, 0), (-14, 0), (0, 14), (0, -14), (14, 14)]
    ranking = looked_at([replace(take, shift=places[id // 5]) for id, take in enumerate(takes(30))])
    assert changes(ranking) == [("session_view", list(range(5, 30)))]
    assert len(ranking.sessions) == 6


@pytest.mark.parametrize("name", ["g1_bottle", "dual_arm_open", "piper_grape", "cr5_banana"])
def test_the_numbers_of_real_recordings_have_none(test_data, name):
    assert changes(rank(test_data / "real" / name)) == []

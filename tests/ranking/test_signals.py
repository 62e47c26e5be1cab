"""Each fault is planted in an episode of its own, and must be that episode's first reason."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robolens import Signal, rank
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.ranking import batch
from robolens.ranking.curve_math import weighted_sum
from robolens.registry import built_in
from tests.support.takes import ACTION, GRIPPER, NAMES, STATE, robot_episodes, write_robot

WHOLE = "whole"


def frames(episode, rows):
    episode.update({key: values[rows] for key, values in episode.items()})


def shifted(episode, keys, rows, joint, by):
    for key in keys:
        episode[key][rows, joint] += by


def put(episode, keys, rows, joint, values):
    for key in keys:
        episode[key][rows, joint] = values


def swap(episode, keys):
    for key in keys:
        episode[key][:, [1, 3]] = episode[key][:, [3, 1]]


def clip(episode):
    top = episode[STATE][:, 0].max() - 0.35 * np.ptp(episode[STATE][:, 0])
    put(episode, [STATE], ALL, 0, np.minimum(episode[STATE][:, 0], top))


ALL, BOTH = slice(None), (STATE, ACTION)
NOISE = np.random.default_rng(0).normal(0, 0.04, 80)
# name: (check, how it is planted, the joints to name, the frames to name)
FAULTS = {
    "push": (
        "residual",
        lambda e: shifted(e, [STATE], slice(80, 140), 2, 0.6 * np.hanning(60)),
        [2],
        (88, 132),
    ),
    "late state": (
        "lag",
        lambda e: e.update({STATE: np.pad(e[STATE], [(6, 0), (0, 0)], "edge")[:-6]}),
        [None],
        WHOLE,
    ),
    "offset": ("offset", lambda e: shifted(e, [STATE], ALL, 1, 0.2), [1], WHOLE),
    "stuck": ("stuck", lambda e: put(e, [STATE], slice(40, 150), 4, e[STATE][40, 4]), [4], (40, 149)),
    "dead gripper": ("stuck", lambda e: put(e, [STATE], ALL, GRIPPER, 1), [GRIPPER], WHOLE),
    "state swapped": ("swapped", lambda e: swap(e, [STATE]), [1, 3], WHOLE),
    "both swapped": ("swapped", lambda e: swap(e, BOTH), [1, 3], WHOLE),
    "copied": ("copied", lambda e: e.update({ACTION: e[STATE]}), [None, *range(7)], None),
    "spike in state": ("spike", lambda e: shifted(e, [STATE], 70, 0, 0.4), [0], (70, 70)),
    "spike in action": ("spike", lambda e: shifted(e, [ACTION], slice(50, 53), 3, -0.6), [3], (50, 52)),
    "spike in gripper": ("spike", lambda e: put(e, [ACTION], 20, GRIPPER, 0), [GRIPPER], (20, 20)),
    "spike in parked joint": ("spike", lambda e: shifted(e, [STATE], 90, 5, 0.5), [5], (90, 90)),
    "lost frames": ("jump", lambda e: frames(e, np.r_[:28, 38 : len(e[STATE])]), range(5), (27, 28)),
    "jitter": ("jitter", lambda e: shifted(e, [ACTION], slice(100, 180), 2, NOISE), [2], (100, 179)),
    "clipped": ("limit", clip, [0], None),
    "chatter": (
        "chatter",
        lambda e: put(e, BOTH, slice(10, 70), GRIPPER, np.arange(60) // 4 % 2),
        [GRIPPER],
        (10, 70),
    ),
    "wrap": ("wrap", lambda e: shifted(e, [STATE], slice(60, 120), 4, -2 * np.pi), [4], (59, 120)),
    "idle start": ("idle_start", lambda e: frames(e, np.r_[[0] * 120, : len(e[STATE])]), [None], (0, 140)),
    "idle end": ("idle_end", lambda e: frames(e, np.r_[: len(e[STATE]), [-1] * 200]), [None], None),
    "pause": (
        "pause",
        lambda e: frames(e, np.r_[:140, [140] * 200, 140 : len(e[STATE])]),
        [None],
        (140, 340),
    ),
    "cut short": ("too_short", lambda e: frames(e, slice(120)), [None], (119, 119)),
    "thrice": (
        "too_long",
        lambda e: e.update({k: np.concatenate([v, v[::-1], v]) for k, v in e.items()}),
        [None],
        WHOLE,
    ),
    "degrees": ("units", lambda e: e.update({k: np.degrees(v) for k, v in e.items()}), range(7), WHOLE),
    "one in degrees": ("units", lambda e: put(e, [ACTION], ALL, 2, np.degrees(e[ACTION][:, 2])), [2], WHOLE),
    "zero": ("zero", lambda e: shifted(e, BOTH, ALL, 3, 1.0), [3], WHOLE),
    "detour": ("path", lambda e: shifted(e, BOTH, slice(60, 240), 1, 1.5 * np.hanning(180)), [1], None),
    "other sign": ("opposed", lambda e: put(e, [STATE], ALL, 2, -e[STATE][:, 2]), [2], WHOLE),
    "no command": ("no_command", lambda e: put(e, [ACTION], ALL, 0, 0), [0], WHOLE),
    "first frame": ("first_frame", lambda e: shifted(e, [STATE], 0, 3, 0.5), [3], (0, 1)),
    "nan": ("non_finite", lambda e: put(e, [ACTION], slice(30, 33), 1, np.nan), [1], (30, 32)),
    "infinity": ("non_finite", lambda e: put(e, [STATE], 0, 4, np.inf), [4], (0, 0)),
}
IDS = {name: 3 * position + 1 for position, name in enumerate(FAULTS)}
COPIES = {"exact": (0, 90), "noisy": (3, 93), "recut": (6, 96)}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    episodes = robot_episodes(110)
    for name, (_, plant, _, _) in FAULTS.items():
        plant(episodes[IDS[name]])
    noise = np.random.default_rng(1).normal(0, 5e-4, episodes[3][STATE].shape).astype("f4")
    episodes[90] = episodes[0]
    episodes[93] = {key: values + noise for key, values in episodes[3].items()}
    episodes[96] = {key: values[3:-5] for key, values in episodes[6].items()}
    return episodes, rank(write_robot(tmp_path_factory.mktemp("planted"), episodes))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_flagged_named_and_located(planted, name):
    episodes, ranking = planted
    check, _, joints, where = FAULTS[name]
    ranked, last = ranking.episode(IDS[name]), len(episodes[IDS[name]][STATE]) - 1
    first = ranked.findings[0]
    assert ranked.flagged
    assert (first.check, first.severity, first.episode) == (check, "warning", IDS[name])
    assert first.dimension in joints
    assert 0 <= first.frames[0] <= first.frames[1] <= last
    if where:
        start, end = (0, last) if where == WHOLE else where
        assert first.frames == pytest.approx((start, end), abs=min(12, (end - start) // 4))


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_names_its_original_and_ranks_before_it(planted, kind):
    original, copy = map(planted[1].episode, COPIES[kind])
    assert copy.labels[0] == original.labels[0] == "Duplicate"
    assert f"as episode {original.episode}" in copy.findings[0].message
    assert copy.score > original.score


def test_no_healthy_episode_is_flagged_beside_them(planted):
    assert set(planted[1].flagged) == {*IDS.values(), *(id for pair in COPIES.values() for id in pair)}


def test_every_signal_is_tried(planted):
    """The last two are in test_takes.py."""
    assert (
        {check for check, *_ in FAULTS.values()} | {"duplicate", "sign_flip", "regrasp", "takes"}
        == {each.name for each in built_in(Signal)}
        == set(planted[1].signals)
    )


def test_a_suggested_trim_takes_off_the_wait_and_none_of_the_motion(planted):
    episodes, ranking = planted
    start, end = ranking.episode(IDS["idle start"]), ranking.episode(IDS["idle end"])
    assert start.trim[0] >= 120
    assert end.trim[1] < len(episodes[end.episode][STATE]) - 200
    for each in (start, end):
        state = episodes[each.episode][STATE]
        np.testing.assert_allclose(state[list(each.trim)], state[[0, -1]], atol=0.03)
    assert sum(each.trim is not None for each in ranking) == 3  # and that of the first frame


def with_orientation(episodes, notation):
    """The first three joints as a turn of the tool, about half a turn from its zero."""
    for episode in episodes.values():
        for key, values in episode.items():
            turn = Rotation.from_rotvec(values[:, :3] * 0.3) * Rotation.from_euler("x", np.pi - 0.1)
            episode[key] = np.hstack([values[:, 3:], notation(turn)]).astype("f4")
    return episodes


def test_a_quaternion_that_changes_sign_is_named_as_that_alone(tmp_path):
    episodes = with_orientation(robot_episodes(), Rotation.as_quat)
    episodes[5][STATE][100:160, 4:] *= -1
    episodes[9][STATE][:, 4:] *= -1  # the same rotation throughout
    ranking = rank(write_robot(tmp_path, episodes, names=[*NAMES[3:], "qx", "qy", "qz", "qw"]))
    assert ranking.flagged == [5]
    assert [(each.check, each.dimension, each.frames) for each in ranking.episode(5).findings] == [
        ("sign_flip", 4, (99, 160))
    ]


def test_a_quaternion_that_changes_sign_in_a_third_of_the_episodes_is_said_once(tmp_path):
    episodes = with_orientation(robot_episodes(), Rotation.as_quat)
    for episode in list(episodes.values())[::3]:
        episode[STATE][100:160, 4:] *= -1
    ranking = rank(write_robot(tmp_path, episodes, names=[*NAMES[3:], "qx", "qy", "qz", "qw"]))
    assert (ranking.flagged, [each.check for each in ranking.findings]) == ([], ["sign_flip"])


def test_an_angle_that_wraps_in_every_episode_is_said_once_and_hides_no_fault(tmp_path):
    episodes = robot_episodes()
    for episode in episodes.values():
        for values in episode.values():
            values[:, 0] = (values[:, 0] - np.median(robot_episodes(1)[0][STATE][:, 0])) % (2 * np.pi) - np.pi
    episodes[5][STATE][5, 0] *= 0.8
    ranking = rank(write_robot(tmp_path, episodes))
    assert [(each.check, each.dimension) for each in ranking.findings] == [("wrap", 0)]
    assert [(id, ranking.episode(id).labels[0]) for id in ranking.flagged] == [(5, "Spike")]


COMMON_FAULTS = {
    "copied": lambda e: e.update({ACTION: e[STATE]}),
    "offset": FAULTS["offset"][1],
    "idle_start": FAULTS["idle start"][1],
    "not_following": FAULTS["dead gripper"][1],
    "spike": lambda e: shifted(e, [STATE], 70, 0, 1),
    "chatter": FAULTS["chatter"][1],
    "jitter": lambda e: shifted(
        e, [STATE], ALL, 2, np.random.default_rng(len(e[STATE])).normal(0, 0.04, len(e[STATE]))
    ),
    "non_finite": lambda e: put(e, [STATE], ALL, 5, np.nan),
    "limit": lambda e: put(e, [STATE], ALL, 0, np.minimum(e[STATE][:, 0], 0.4)),
    "lag": lambda e: e.update({STATE: np.pad(e[STATE], [(0, 6), (0, 0)], "edge")[6:]}),
}


@pytest.mark.parametrize("check", COMMON_FAULTS)
def test_a_fault_of_every_episode_is_one_finding_and_flags_none(tmp_path, check):
    episodes = robot_episodes(16)
    for episode in episodes.values():
        COMMON_FAULTS[check](episode)
    joints = tuple(range(len(NAMES)))  # inference would not pair a state that ignores its command
    paired = Embodiment("arm", (Group("arm", STATE, joints),), (ActionGroup("arm", ACTION, joints, "arm"),))
    ranking = rank(write_robot(tmp_path, episodes), paired)
    assert [each.check for each in ranking.findings].count(check) == 1
    assert ranking.flagged == []


@pytest.mark.parametrize("name", ["spike in action", "degrees", "copied", "wrap", "late state", "idle start"])
def test_a_fault_of_a_third_of_the_episodes_is_flagged_in_each(tmp_path, name):
    episodes = robot_episodes(24)
    for id in range(0, 24, 3):
        FAULTS[name][1](episodes[id])
    assert sorted(rank(write_robot(tmp_path, episodes)).flagged) == list(range(0, 24, 3))


def test_measuring_a_few_curves_at_a_time_changes_no_score_or_reason(planted, tmp_path, monkeypatch):
    root = write_robot(tmp_path, {id: planted[0][id] for id in [0, 90, *IDS.values()]})
    at_once = rank(root)
    monkeypatch.setattr(batch, "_MAX_EPISODE_VALUES", 0)
    monkeypatch.setattr(batch, "_BATCH_VALUES", 1500)  # about four curves, so that one piece has both sides
    in_pieces = rank(root)
    assert [[f.message for f in e.findings] for e in in_pieces] == [
        [f.message for f in e.findings] for e in at_once
    ]
    for name, expected in (at_once.signals | at_once.measures).items():
        np.testing.assert_allclose((in_pieces.signals | in_pieces.measures)[name], expected, atol=1e-3)


def test_the_sum_over_no_curves_is_zero_whatever_the_memory_behind_them_holds():
    no_curves = np.broadcast_to(np.float32("nan"), (2, 0, 5))
    assert weighted_sum(no_curves, np.ones(0, np.float32)).tolist() == [[0] * 5] * 2

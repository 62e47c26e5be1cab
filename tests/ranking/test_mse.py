import json

import numpy as np
import pytest

import robolens
from robolens import RobolensError, rank_by_mse
from robolens.datasets.derived import concatenate
from tests.support.datasets import arm_episodes, write_dataset
from tests.support.packs import write_pack

STATE, ACTION = "observation.state", "action"


def gaps(*sizes, length=4):
    """Episodes whose state is a constant distance from their action."""
    ones = np.ones((length, 2), "f4")
    return {id: {STATE: ones * size, ACTION: ones * 0} for id, size in enumerate(sizes)}


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("per_frame", [False, True])
@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("scale", [False, True])
def test_scores_equal_a_plain_computation(tmp_path, version, per_frame, lag, scale):
    episodes = arm_episodes()
    std = (
        np.concatenate([each[STATE] for each in episodes.values()]).astype(float).std(axis=0) if scale else 1
    )
    expected = {}
    for id, each in episodes.items():
        squares = (((each[STATE][lag:] - each[ACTION][: len(each[ACTION]) - lag]) / std) ** 2).mean(axis=1)
        expected[id] = squares.mean() if per_frame else squares.sum()
    root = write_dataset(tmp_path, episodes, version=version)
    ranking = rank_by_mse(root, per_frame=per_frame, lag=lag, scale=scale)
    assert ranking.mse == pytest.approx(expected, rel=1e-5)
    assert list(ranking.mse) == sorted(expected, key=expected.get, reverse=True)


def test_the_script_s_scores_are_reproduced(test_data):
    expected = json.loads((test_data / "expected/g1_bottle/mse.json").read_text())
    ranking = rank_by_mse(test_data / "real/g1_bottle", top_percent=expected["top_percent"])
    assert ranking.top == expected["top"]
    assert ranking.mse == pytest.approx({int(id): score for id, score in expected["mse"].items()}, rel=1e-4)


def test_the_top_is_rounded_up_and_ties_keep_episode_order(tmp_path):
    root = write_dataset(tmp_path, gaps(1, 3, 2, 3, 0), version="v3.0")
    tops = [rank_by_mse(root, top_percent=percent).top for percent in (0, 20, 21, 100)]
    assert tops == [[1], [1], [1, 3], [1, 3, 2, 0, 4]]


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("settings", [{}, {"lag": 2}, {"scale": True}])
def test_an_episode_that_is_not_finite_leads_with_its_reason(tmp_path, bad, word, settings):
    episodes = gaps(1, 2, 3, 5)
    episodes[1][ACTION][3, 1] = bad
    ranking = rank_by_mse(write_dataset(tmp_path, episodes), **settings)
    assert ranking.episodes.tolist() == [1, 3, 2, 0]
    assert np.isnan(ranking.scores).tolist() == [True, False, False, False]
    assert f"action holds {word} from frame 3" in ranking.reasons[1]
    assert ranking.statistics["median"] == ranking.mse[2]
    assert ranking.findings.ok


def test_in_a_concatenation_scores_and_reasons_have_its_own_ids():
    episodes = gaps(1, 2, 3)
    episodes[2][STATE][1, 0] = np.nan
    parts = [robolens.ArrayDataset([episodes[id] for id in ids], 30) for ids in ([0, 1], [2])]
    ranking = rank_by_mse(concatenate(parts))
    assert ranking.mse == pytest.approx({2: np.nan, 1: 16, 0: 4}, nan_ok=True)
    assert list(ranking.reasons) == [2]


def test_integers_and_huge_values_do_not_overflow(tmp_path):
    small = {0: {STATE: np.full((2, 2), 0, "u1"), ACTION: np.full((2, 2), 200, "u1")}}
    assert rank_by_mse(write_dataset(tmp_path / "small", small)).mse == {0: 80_000}
    assert rank_by_mse(write_dataset(tmp_path / "huge", gaps(1e30))).mse == pytest.approx({0: 4e60})


def test_a_constant_joint_counts_as_nothing_when_scaled(tmp_path):
    state = np.array([[0, 0.1], [2, 0.1]], "f4")
    root = write_dataset(tmp_path, {0: {STATE: state, ACTION: state + 3}})
    assert rank_by_mse(root, scale=True).mse == pytest.approx({0: 9})


def test_unequal_widths_are_named_and_then_compared_in_pairs(tmp_path):
    episodes = arm_episodes()
    for each in episodes.values():
        each[ACTION] = each[ACTION][:, [2, 0]]
    root = write_dataset(tmp_path, episodes, names={STATE: ["pan", "lift", "roll"], ACTION: ["roll", "pan"]})
    with pytest.raises(RobolensError, match=r"\[3\].*\[2\].*--paired"):
        rank_by_mse(root)
    expected = {id: ((e[STATE][:, [2, 0]] - e[ACTION]) ** 2).mean(axis=1).sum() for id, e in episodes.items()}
    assert rank_by_mse(root, paired=True).mse == pytest.approx(expected, rel=1e-5)


def test_an_episode_shorter_than_the_lag_is_noted(tmp_path):
    ranking = rank_by_mse(write_dataset(tmp_path, arm_episodes([5, 30])), lag=8, per_frame=True)
    assert ranking.mse[0] == 0
    assert [(each.check, each.episode) for each in ranking.findings] == [("shorter_than_lag", 0)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"state_key": "state"}, "Choose from: observation.state, action"),
        ({"top_percent": 101}, "from 0 to 100"),
        ({"top_percent": np.nan}, "from 0 to 100"),
        ({"lag": -1}, "0 or more"),
        ({"lag": 10**30}, "longer than the lag"),
        ({"episodes": [9]}, "no episode 9"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(RobolensError, match=message):
        rank_by_mse(write_dataset(tmp_path), **settings)


@pytest.mark.parametrize("ranker", [rank_by_mse, robolens.rank])
def test_a_pack_is_refused(tmp_path, ranker):
    with pytest.raises(RobolensError, match="name no episode"):
        ranker(write_pack(tmp_path / "pack"))


def test_the_result_shows_as_a_frame_a_table_and_a_plot(tmp_path):
    ranking = rank_by_mse(write_dataset(tmp_path, gaps(1, 3, 2)))
    assert ranking.to_frame().to_dict("index")[1] == {"mse": 36, "top": True}
    assert "<td>1</td><td>36</td>" in ranking._repr_html_()
    assert sorted(ranking.plot().dimension_values("y")) == [4, 16, 36]


def test_naming_the_one_key_that_cannot_be_inferred_is_enough(tmp_path):
    episodes = {id: {"q": each[STATE], ACTION: each[ACTION]} for id, each in gaps(1, 2).items()}
    ranking = rank_by_mse(write_dataset(tmp_path, episodes), state_key="q")
    assert (ranking.action_key, ranking.mse) == (ACTION, {1: 16, 0: 4})


@pytest.mark.parametrize("suffix", ["", ".pos"])
def test_the_same_joints_in_another_order_are_matched_by_name(tmp_path, suffix):
    state = np.tile(np.float32([10, 20, 30]), (5, 1))
    names = {STATE: [f"{name}{suffix}" for name in "abc"], ACTION: ["c", "a", "b"]}
    episode = {STATE: state, ACTION: state[:, [2, 0, 1]] + 2}
    ranking = robolens.rank_by_mse(write_dataset(tmp_path, {0: episode}, names=names))
    assert ranking.mse == {0: 5 * 2**2}
    assert [(each.check, each.severity) for each in ranking.findings] == [("joint_order", "note")]

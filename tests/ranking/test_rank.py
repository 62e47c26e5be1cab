import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robolens
from robolens import RobolensError, limits, rank
from robolens.datasets.derived import Subset, concatenate
from robolens.ranking import batch
from robolens.ranking import rank as ranking_module
from robolens.ranking.result import score_text
from tests.support.datasets import CAMERA, arm_episodes, write_dataset
from tests.support.recordings import arm_takes, write_raw
from tests.support.takes import ACTION, LAG_SECONDS, NAMES, STATE, robot_episode, robot_episodes, write_robot


def with_faults(count=30, **kind):
    episodes = robot_episodes(count, **kind)
    episodes[2][STATE][50, 1] += 1
    episodes[11][STATE][:, 3] += 0.3
    episodes[17][STATE][60:90, 0] += 2 * np.pi
    return episodes


def scores(ranking):
    return {each.episode: each.score for each in ranking}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return rank(write_robot(tmp_path_factory.mktemp("reference"), with_faults()))


@pytest.mark.parametrize("fps", [10, 30, 100])
def test_healthy_episodes_pass_and_faults_show_at_any_frame_rate(tmp_path, fps):
    ranking = rank(write_robot(tmp_path, with_faults(fps=fps), fps=fps))
    assert sorted(ranking.flagged) == [2, 11, 17]
    assert ranking.lag == ranking.lags[ACTION, 0] == round(LAG_SECONDS * fps)
    assert ranking.findings == ()


@pytest.mark.parametrize("factor", [57.29578, 1e-3, 4096, [1e3, 1, 57.3, 0.01, 7, 2, 100]])
def test_units_change_no_rank(tmp_path, reference, factor):
    scaled = {id: {key: (v * factor).astype("f4") for key, v in e.items()} for id, e in with_faults().items()}
    ranking = rank(write_robot(tmp_path, scaled))
    assert list(scores(ranking)) == list(scores(reference))
    assert scores(ranking) == pytest.approx(scores(reference), abs=2e-3)


def test_the_declared_frame_rate_and_the_layout_change_no_score(tmp_path, reference):
    assert scores(rank(write_robot(tmp_path, with_faults(), fps=7, version="v2.1"))) == scores(reference)


def test_arrays_and_derived_datasets_rank_as_the_stored_dataset_does(reference):
    arrays = robolens.ArrayDataset(with_faults().values(), 30, names={STATE: NAMES, ACTION: NAMES})
    assert rank(arrays).episodes == reference.episodes
    halves = concatenate([Subset(arrays, range(15)), Subset(arrays, range(15, 30))])
    assert rank(halves).episodes == reference.episodes


def test_a_raw_recording_is_ranked(tmp_path):
    dataset = robolens.open_dataset(write_raw(tmp_path, arm_takes()))
    assert (
        sorted(scores(rank(dataset))) == sorted(robolens.rank_by_mse(dataset).mse) == list(dataset.episodes)
    )


def test_an_episode_s_score_does_not_depend_on_its_batch(tmp_path, reference, monkeypatch):
    monkeypatch.setattr(batch, "_BATCH_VALUES", 1)
    assert scores(rank(write_robot(tmp_path, with_faults()))) == pytest.approx(scores(reference), abs=2e-4)


def test_in_chunks_faults_are_found_and_so_are_copies_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking_module, "_CHUNK_EPISODES", 16)
    episodes, progress = with_faults(45), []
    episodes[44] = episodes[0]
    with robolens.running(progress=lambda label, done, total: progress.append((done, total))):
        ranking = rank(write_robot(tmp_path, episodes, per_file=7))
    assert sorted(ranking.flagged) == [0, 2, 11, 17, 44]
    assert len(ranking) == 45
    assert progress[-1][0] == progress[-1][1]


def test_a_chunk_that_differs_as_a_whole_is_not_taken_for_normal(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking_module, "_CHUNK_EPISODES", 12)
    episodes = robot_episodes(48)
    for id in range(12):
        episodes[id] = {key: np.degrees(values) for key, values in episodes[id].items()}
        episodes[id + 12][ACTION] = episodes[id + 12][STATE]
    ranking = rank(write_robot(tmp_path, episodes))
    assert {id: ranking.episode(id).labels[0] for id in ranking.flagged} == dict.fromkeys(
        range(12), "Other units"
    )
    assert [each.episodes for each in ranking.findings if each.check == "copied"] == [tuple(range(12, 24))]


def test_an_episode_is_compared_with_those_of_its_task(tmp_path):
    random = np.random.default_rng(0)
    tasks = {id: "wipe" if id % 4 == 0 else "stack" for id in range(40)}
    kinds = {"wipe": {"task": 1, "seconds": 5}, "stack": {"task": 2, "seconds": 16}}
    episodes = {id: robot_episode(random, **kinds[task]) for id, task in tasks.items()}
    episodes[5] = robot_episode(random, **kinds["wipe"])
    assert rank(write_robot(tmp_path, episodes, tasks=tasks)).flagged == [5]


def test_with_torques_for_actions_the_tracking_signals_are_reported_as_skipped(tmp_path):
    episodes = robot_episodes()
    for episode in episodes.values():
        episode[ACTION][:, :-1] = np.gradient(np.gradient(episode[ACTION][:, :-1], axis=0), axis=0)
    episodes[3][ACTION][100, 2] += 0.3
    ranking = rank(write_robot(tmp_path, episodes, names=None))
    assert [each.check for each in ranking.findings] == ["no_pairs"]
    assert ranking.lag is None
    assert "residual" not in ranking.signals
    assert "opposed, copied, lag, stuck, offset, residual were skipped" in ranking.findings[0].message
    assert [(f.check, f.feature) for id in ranking.flagged for f in ranking.episode(id).findings[:1]] == [
        ("spike", ACTION)
    ]


@pytest.mark.parametrize("key", [STATE, ACTION])
def test_a_state_or_an_action_alone_is_enough(tmp_path, key):
    episodes = {id: {key: episode[key]} for id, episode in robot_episodes(12).items()}
    episodes[3][key][100, 2] += 1
    assert rank(write_robot(tmp_path, episodes)).flagged == [3]


def test_action_equal_to_the_next_state_is_normal(tmp_path):
    episodes = {id: {STATE: e[STATE][:-1], ACTION: e[STATE][1:]} for id, e in robot_episodes().items()}
    ranking = rank(write_robot(tmp_path, episodes))
    assert (ranking.flagged, ranking.findings, ranking.lag) == ([], (), 1)


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_of_a_few_episodes_only_a_plain_fault_is_flagged(tmp_path, count):
    episodes = robot_episodes(count)
    healthy = rank(write_robot(tmp_path / "healthy", episodes))
    assert healthy.flagged == []
    assert [each.check for each in healthy.findings] == ["few_episodes"]
    skipped = ["zero", "path"] if count < 3 else ["path"]
    assert [name for name in healthy.labels if name not in healthy.signals] == skipped
    assert f"{', '.join(skipped)} w" in healthy.findings[0].message
    episodes[0][STATE][70, 2] += 4
    assert rank(write_robot(tmp_path / "spiked", episodes)).flagged == [0]


def test_constant_joints_change_nothing(tmp_path, reference):
    padded = {
        id: {
            key: np.hstack([v, np.broadcast_to(np.float32([0, 0, 250]), (len(v), 3))]) for key, v in e.items()
        }
        for id, e in with_faults().items()
    }
    names = ["base", "shoulder", "elbow", "wrist", "roll", "parked", "gripper", "a", "b", "c"]
    assert scores(rank(write_robot(tmp_path, padded, names=names))) == pytest.approx(
        scores(reference), abs=2e-4
    )


def test_a_dataset_in_which_nothing_moves_says_so_and_flags_nothing(tmp_path):
    still = {id: {key: np.ones((20 + id, 3), "f4") for key in (STATE, ACTION)} for id in range(8)}
    ranking = rank(write_dataset(tmp_path, still))
    assert ranking.flagged == []
    assert any("Nothing moves" in each.message for each in ranking.findings)
    assert any("idle_start, idle_end, path were skipped" in each.message for each in ranking.findings)


@given(
    lengths=st.lists(st.sampled_from([1, 2, 3, 5, 9, 40, 200]), min_size=1, max_size=8),
    joints=st.sampled_from([1, 2, 5]),
    dtype=st.sampled_from(["f2", "f4", "f8", "i2", "u1", "?"]),
    oddity=st.sampled_from([0, np.nan, np.inf, 6e4, 3e38, 1e300, 1e-300]),
    share=st.sampled_from([0, 0.02, 0.5, 1]),
)
def test_any_numbers_give_finite_scores_and_frames_that_exist(
    tmp_path_factory, lengths, joints, dtype, oddity, share
):
    random, episodes = np.random.default_rng(0), arm_episodes(lengths, joints)
    with np.errstate(all="ignore"):
        for episode in episodes.values():
            for key, values in episode.items():
                episode[key] = np.where(
                    random.random(values.shape) < share, oddity, values.astype(float) * 50
                ).astype(dtype)
    names = {key: [f"joint_{at}" for at in range(joints)] for key in (STATE, ACTION)}
    ranking = rank(
        write_dataset(tmp_path_factory.mktemp("odd"), episodes, version="v3.0", per_file=9, names=names)
    )
    assert len(ranking) == len(lengths)
    assert all(
        np.isfinite(values).all() for values in [*ranking.signals.values(), *ranking.measures.values()]
    )
    for each in ranking:
        assert each.findings or not each.flagged
        assert all(0 <= f.frames[0] <= f.frames[1] < lengths[each.episode] for f in each.findings)
        assert not any(word in f.message.split() for f in each.findings for word in ("nan", "inf", "–"))


def test_more_dimensions_than_the_limit_are_refused(tmp_path):
    root = write_dataset(tmp_path, {0: {STATE: np.zeros((3, limits.RANKED_DIMENSIONS + 1), "f4")}})
    with pytest.raises(RobolensError, match="--embodiment"):
        rank(root)


def test_a_missing_video_moves_nothing(tmp_path):
    root = write_dataset(tmp_path, cameras=[CAMERA])
    before = rank(root)
    shutil.rmtree(root / "videos")
    after = rank(root)
    assert (after.episodes, after.findings) == (before.episodes, before.findings)


def test_no_score_is_shown_as_flagged_that_is_not():
    assert [score_text(each) for each in (0.456, 0.996, 1.0, 1.004)] == ["0.46", "0.99", "1.00", "1.00"]


def test_the_result_shows_as_a_frame_a_table_and_a_plot(reference):
    frame, episodes = reference.to_frame(), with_faults()
    assert frame.loc[2, "reasons"] == "Spike"
    assert frame.loc[2, "spike"] == frame.loc[2, "score"] > 1
    assert frame["Length (s)"].to_dict() == {id: len(each[STATE]) / 30 for id, each in episodes.items()}
    assert frame["Lag (frames)"].median() == pytest.approx(3, abs=0.1)
    assert "3 of 30 episodes flagged" in reference._repr_html_()
    assert dict(zip(*map(reference.plot().dimension_values, "xy"), strict=True)) == scores(reference)
    with pytest.raises(RobolensError, match="0-29"):
        reference.episode(30)


@pytest.mark.parametrize("name", ["g1_bottle", "dual_arm_open", "piper_grape", "gr1_pick_place"])
def test_at_most_a_tenth_of_a_real_dataset_is_flagged(test_data, name):
    ranking = rank(test_data / "real" / name)
    assert len(ranking.flagged) <= len(ranking) / 10

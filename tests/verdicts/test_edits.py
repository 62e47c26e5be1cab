"""Task text, open-ended and suggested trims, and verdicts on several datasets at once."""

import numpy as np
import pytest

import robolens
from robolens import open_review
from robolens.formats.opening import open_together
from robolens.verdicts.marks import Mark
from tests.support.datasets import snapshot, write_dataset
from tests.support.sessions import day_episodes, write_day
from tests.verdicts.support import SAMPLED, SAMPLES, on_disk, rewrite


def test_a_task_text_is_stored_kept_beside_a_verdict_and_undone(root, review):
    review.mark([1, 2], task=" stack the cups ")
    review.mark(1, "keep")
    assert on_disk(root) == {1: Mark(1, "keep", task="stack the cups"), 2: Mark(2, task="stack the cups")}
    assert review.to_csv().splitlines()[:2] == [
        "episode,verdict,trim_first,trim_last,note,task",
        "1,keep,,,,stack the cups",
    ]
    assert (review.undo(), review.undo(), on_disk(root)) == ((1,), (1, 2), {})


def test_version_1_with_a_task_text_keeps_opening(tmp_path):
    marks = on_disk(write_dataset(tmp_path / "arm", SAMPLED), SAMPLES / "review-1-task.jsonl")
    assert marks == {2: Mark(2, "keep", task="stack the cups")}


def test_a_task_text_whose_episode_has_changed_stops_an_export(tmp_path):
    root = write_day(tmp_path / "arm", 0, 3)
    open_review(root).mark(1, task="push")
    rewrite(root, list(day_episodes(1, 3).values()))
    with pytest.raises(robolens.UnresolvedVerdictsError):
        robolens.export_dataset(root, tmp_path / "out")


def test_an_open_end_goes_by_each_episode_s_length_and_only_narrows(root, cli):
    cli("mark", root, "1", "--trim", "10:30")
    cli("mark", root, "all", "--trim", "1:")
    cli("mark", root, "all", "--trim", ":-5")
    assert [mark.trim for mark in on_disk(root).values()] == [(1, 34), (10, 30), (1, 26), (1, 41)]
    before = snapshot(root)
    assert (
        "Nothing would be left of episode 2" in cli("mark", root, "all", "--trim", ":-33", exit_code=2).stderr
    )
    assert snapshot(root) == before


def test_all_suggested_trims_are_one_step(tmp_path, cli):
    episodes = day_episodes(0, 20)
    for id in (3, 8, 12):
        episodes[id] = {key: np.concatenate([each[[0] * 60], each]) for key, each in episodes[id].items()}
    review = open_review(root := write_dataset(tmp_path / "arm", episodes))
    review.mark(12, "drop")
    assert review.accept_trims(robolens.rank(root)) == (3, 8)
    trimmed = on_disk(root)
    assert all(50 <= trimmed[id].trim[0] <= 60 for id in (3, 8))
    assert (review.undo(), list(on_disk(root))) == ((3, 8), [12])
    cli("mark", root, "all", "--trim", "suggested")
    assert on_disk(root) == trimmed


def test_several_datasets_are_ranked_as_one_and_verdicts_go_to_each_one_s_own(tmp_path, cli):
    spiked = day_episodes(1, 4)
    spiked[2]["observation.state"][15, 1] += 3
    roots = [write_dataset(tmp_path / "monday", day_episodes(0)), write_dataset(tmp_path / "tuesday", spiked)]
    worst = cli("rank", *roots, "--json").json["episodes"][0]
    assert (worst["episode"], worst["dataset"], worst["source_episode"]) == (12, "tuesday", 2)
    review = open_review(open_together(roots))
    review.mark([3, 12], "drop")
    assert [on_disk(each) for each in roots] == [{3: Mark(3, "drop")}, {2: Mark(2, "drop")}]
    review.undo()
    assert [on_disk(each) for each in roots] == [{}, {}]

from itertools import combinations

import numpy as np
import pytest

import robolens
from robolens.verdicts import identity
from robolens.verdicts.log import VerdictLog
from tests.support.datasets import arm_episodes, write_dataset
from tests.verdicts.support import SAMPLED, SAMPLES, on_disk, rewrite

TAKES = dict(zip("abcde", arm_episodes([20] * 5).values(), strict=True))


@pytest.fixture
def carried(tmp_path):
    """Marks a dataset of the takes `before`, and opens those verdicts on one of the takes `after`."""

    def carry(before, notes, after, version="v2.1", takes=TAKES):
        folder = tmp_path / f"{before}-{after}-{len(list(tmp_path.iterdir()))}"
        old = write_dataset(folder / "old", {id: TAKES[name] for id, name in enumerate(before)})
        review = robolens.open_review(old)
        for id, note in notes.items():
            review.mark(id, "drop", note=note)
        review.log.wait()
        episodes = {id: takes[name] for id, name in enumerate(after)}
        new = write_dataset(folder / "new", episodes, version=version, tasks={0: "another task"})
        return robolens.open_review(new, review.path)

    return carry


def notes(review):
    return {id: mark.note for id, mark in review.marks.items()}


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_verdict_follows_its_episode_to_a_new_id(carried, version):
    review = carried("abcde", {1: "b", 3: "d"}, "edca" + "b", version)
    assert (notes(review), review.findings) == ({1: "d", 4: "b"}, ())


def test_a_verdict_on_a_deleted_episode_is_stale_until_withdrawn(carried):
    review = carried("abc", {1: "b"}, "ac")
    assert (notes(review), [mark.note for mark in review.stale]) == ({}, ["b"])
    assert [finding.check for finding in review.findings] == ["stale_verdict"]
    review.clear_stale()
    assert robolens.open_review(review.dataset, review.path).findings == ()


def test_one_changed_value_makes_it_stale_and_a_wider_type_does_not(carried):
    changed = {key: values.copy() for key, values in TAKES["a"].items()}
    changed["action"][7, 1] += 1e-3
    widened = {key: values.astype(float) for key, values in TAKES["b"].items()}
    assert notes(carried("ab", {0: "a"}, "a", takes={"a": changed})) == {}
    assert notes(carried("ab", {1: "b"}, "b", takes={"b": widened})) == {0: "b"}


def test_a_column_added_since_costs_no_verdict_and_a_lost_one_misplaces_none(carried):
    rewarded = {name: take | {"reward": np.ones((20, 1), np.float32)} for name, take in TAKES.items()}
    review = carried("abc", {1: "b", 2: "c"}, "cab", takes=rewarded)
    assert (notes(review), review.findings) == ({0: "c", 2: "b"}, ())
    review.mark(0, "clear")
    review.mark(1, "keep", note="a")
    assert notes(robolens.open_review(review.dataset.root, review.path)) == {1: "a", 2: "b"}

    review = carried("abc", {1: "b"}, "abc", takes={n: {"action": t["action"]} for n, t in TAKES.items()})
    assert (notes(review), [mark.note for mark in review.stale]) == ({}, ["b"])


def test_a_new_verdict_replaces_one_that_followed(carried):
    review = carried("abc", {2: "c"}, "bc")
    review.mark(1, "clear")
    assert notes(robolens.open_review(review.dataset, review.path)) == {}


def test_among_copies_the_recorded_id_decides(carried):
    assert notes(carried("abca", {0: "first", 3: "second"}, "abca")) == {0: "first", 3: "second"}
    assert notes(carried("abca", {0: "first", 3: "second"}, "abc")) == {0: "first"}
    assert notes(carried("ab", {0: "first"}, "aba")) == {0: "first"}


@pytest.mark.parametrize("full_search", [True, False])
def test_no_deletion_lands_a_verdict_on_a_copy(carried, monkeypatch, full_search):
    if not full_search:
        monkeypatch.setattr(identity, "_FRAMES_FOR_FULL_SEARCH", 0)
        monkeypatch.setattr(identity, "_NEAREST", 1)
    before = "baaa"
    for left in [*combinations(range(4), 3), *combinations(range(4), 2)]:
        review = carried(before, {id: str(id) for id in range(4)}, "".join(before[id] for id in left))
        assert all(int(note) == left[id] for id, note in notes(review).items()), left
        assert len(review.marks) + len(review.stale) == 4


@pytest.mark.parametrize(
    "change",
    [
        lambda take: {key: take[key] for key in TAKES["a"]},
        lambda take: take | {"next.reward": take["next.reward"] + 1, "timestamp": np.arange(20) / 30},
        lambda take: {key.replace("next.reward", "score"): values for key, values in take.items()},
        lambda take: {key.replace("observation.state", "arm"): values for key, values in take.items()},
    ],
    ids=["removed", "recomputed", "renamed", "state renamed"],
)
def test_only_the_values_of_state_and_action_matter(tmp_path, change):
    takes = [take | {"next.reward": np.ones((20, 1), np.float32)} for take in TAKES.values()]
    root = write_dataset(tmp_path / "arm", dict(enumerate(takes)))
    robolens.open_review(root).mark([1, 3], "drop")
    rewrite(root, [change(take) for take in takes[1:]])
    assert robolens.open_review(root).dropped == [0, 2]


def test_a_copy_that_takes_the_id_while_the_count_stays_gets_no_verdict(carried):
    assert notes(carried("aab", {0: "first"}, "abc")) == {}
    assert notes(carried("aba", {2: "second"}, "cdab")) == {}


def test_no_deletion_in_a_long_run_of_copies_moves_a_verdict(carried):
    assert notes(carried("a" * 12, {1: "second"}, "a" * 11)) == {}


@pytest.mark.parametrize("search_finishes", [True, False])
def test_in_a_large_dataset_a_distant_copy_gets_no_verdict(carried, monkeypatch, search_finishes):
    monkeypatch.setattr(identity, "_FRAMES_FOR_FULL_SEARCH", 0)
    monkeypatch.setattr(identity, "_NEAREST", 1)
    if not search_finishes:
        monkeypatch.setattr(VerdictLog, "_search_twins_later", lambda *_: None)
    assert notes(carried("abcdae", {4: "copy"}, "abcdae")) == {4: "copy"}
    assert notes(carried("abcdae", {4: "copy"}, "abcde")) == {}
    assert notes(carried("abcabc", {1: "original"}, "abc")) == {}
    assert notes(carried("abcde", {3: "d"}, "bcde")) == ({2: "d"} if search_finishes else {})


def test_in_a_large_dataset_marking_waits_for_three_episodes_only(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "_FRAMES_FOR_FULL_SEARCH", 0)
    dataset = robolens.open_dataset(write_dataset(tmp_path / "arm", arm_episodes([5] * 20)))
    asked, parts = [], dataset.parts
    monkeypatch.setattr(dataset, "parts", lambda ids: asked.append(sorted(ids)) or parts(ids))
    review = robolens.open_review(dataset)
    review.mark(10, "drop")
    review.log.wait()
    assert asked == [[9, 10, 11], [*range(9), *range(12, 20)]]


def test_an_old_line_does_not_move_in_a_dataset_too_large_for_its_twins_to_be_known(tmp_path, monkeypatch):
    root = write_dataset(tmp_path / "arm", dict(enumerate(list(SAMPLED.values())[::-1])))
    assert sorted(on_disk(root, SAMPLES / "review-1-notes.jsonl")) == [0, 2, 4]
    monkeypatch.setattr(identity, "_FRAMES_FOR_FULL_SEARCH", 0)
    monkeypatch.setattr(identity, "_NEAREST", 1)
    assert sorted(on_disk(root, SAMPLES / "review-1-notes.jsonl")) == [2]

from itertools import combinations

import numpy as np
import pytest

import robolens
from robolens.verdicts import identity
from tests.support.datasets import arm_episodes, write_dataset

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
    before = "baaa"
    for left in [*combinations(range(4), 3), *combinations(range(4), 2)]:
        review = carried(before, {id: str(id) for id in range(4)}, "".join(before[id] for id in left))
        assert all(int(note) == left[id] for id, note in notes(review).items()), left
        assert len(review.marks) + len(review.stale) == 4

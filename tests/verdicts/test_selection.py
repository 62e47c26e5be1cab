import numpy as np
import pytest

import robolens
from robolens.datasets.selection import Selection
from robolens.verdicts.selection import kept
from tests.support.datasets import arm_episodes, write_dataset


@pytest.fixture
def dataset(tmp_path):
    dataset = robolens.open_dataset(write_dataset(tmp_path / "arm"))
    review = robolens.open_review(dataset)
    review.mark(0, "drop", trim=(1, 2))
    review.mark(1, "unsure", trim=(5, 44))
    return dataset


def test_it_leaves_out_drops_and_trims_and_says_so(dataset):
    selection, [note] = kept(dataset)
    assert selection == Selection((1, 2, 3), {1: (5, 44)})
    assert "episode 0 (marked drop) and 15 frames trimmed from episode 1" in note.message


def test_statistics_go_by_it(dataset):
    actions = [episode["action"] for episode in arm_episodes().values()]
    left = np.concatenate([actions[1][5:45], *actions[2:]], dtype=float)
    np.testing.assert_allclose(robolens.summarize(dataset)["action"].q99, np.quantile(left, 0.99, axis=0))


def test_everything_and_untouched_episodes_need_no_note(dataset):
    assert kept(dataset, everything=True) == (Selection((0, 1, 2, 3)), ())
    assert kept(dataset, "2-3") == (Selection((2, 3)), ())


def test_frames_that_were_asked_for_are_narrowed_by_a_trim(dataset):
    assert kept(dataset, Selection((1,), {1: (0, 10)}))[0].trims == {1: (5, 10)}
    assert kept(dataset, Selection((1, 2), {1: (0, 4)}))[0] == Selection((2,))


def test_nothing_left_is_an_error_with_the_way_out(dataset):
    with pytest.raises(robolens.RobolensError, match="--all"):
        kept(dataset, 0)


def test_a_mistyped_file_does_not_pass_silently(dataset, tmp_path):
    with pytest.raises(robolens.RobolensError, match=r"no file .*reveiw\.jsonl"):
        kept(dataset, review=tmp_path / "reveiw.jsonl")


def test_an_open_review_needs_no_file_yet(dataset, tmp_path):
    review = robolens.open_review(dataset, tmp_path / "new.jsonl")
    assert kept(dataset, review=review) == (Selection((0, 1, 2, 3)), ())

import numpy as np
import pytest

import robolens
from robolens.datasets.selection import Selection
from robolens.verdicts.marks import UnresolvedVerdictsError
from robolens.verdicts.selection import select_kept
from tests.support.datasets import arm_episodes, write_dataset
from tests.verdicts.support import rewrite


@pytest.fixture
def dataset(tmp_path):
    dataset = robolens.open_dataset(write_dataset(tmp_path / "arm"))
    review = robolens.open_review(dataset)
    review.mark(0, "drop", trim=(1, 2))
    review.mark(1, "unsure", trim=(5, 44))
    return dataset


def test_it_leaves_out_drops_and_trims_and_says_so(dataset):
    selection, [note] = select_kept(dataset)
    assert selection == Selection((1, 2, 3), {1: (5, 44)})
    assert "episode 0 (marked drop) and 15 frames trimmed from episode 1" in note.message


def test_statistics_go_by_it(dataset):
    actions = [episode["action"] for episode in arm_episodes().values()]
    left = np.concatenate([actions[1][5:45], *actions[2:]], dtype=float)
    np.testing.assert_allclose(robolens.summarize(dataset)["action"].q99, np.quantile(left, 0.99, axis=0))


def test_everything_and_untouched_episodes_need_no_note(dataset):
    assert select_kept(dataset, everything=True) == (Selection((0, 1, 2, 3)), ())
    assert select_kept(dataset, "2-3") == (Selection((2, 3)), ())


def test_frames_that_were_asked_for_are_narrowed_by_a_trim(dataset):
    assert select_kept(dataset, Selection((1,), {1: (0, 10)}))[0].trims == {1: (5, 10)}
    assert select_kept(dataset, Selection((1, 2), {1: (0, 4)}))[0] == Selection((2,))


def test_nothing_left_is_an_error_with_the_way_out(dataset):
    with pytest.raises(robolens.RobolensError, match="--all"):
        select_kept(dataset, 0)


def test_a_mistyped_file_does_not_pass_silently(dataset, tmp_path):
    with pytest.raises(robolens.RobolensError, match=r"no file .*reveiw\.jsonl"):
        select_kept(dataset, review=tmp_path / "reveiw.jsonl")


def test_an_open_review_needs_no_file_yet(dataset, tmp_path):
    review = robolens.open_review(dataset, tmp_path / "new.jsonl")
    assert select_kept(dataset, review=review) == (Selection((0, 1, 2, 3)), ())


def change_rows(root, id):
    takes = list(arm_episodes().values())
    takes[id] = takes[id] | {"action": takes[id]["action"] + 1}
    rewrite(root, takes)


def assert_refused_until_cleared(root, dropped):
    review = robolens.open_review(root)
    before = review.path.read_bytes()
    for attempt in (
        lambda: robolens.summarize(root),
        lambda: review.kept,
        lambda: review.dropped,
        review.to_csv,
    ):
        with pytest.raises(UnresolvedVerdictsError, match="--clear-stale"):
            attempt()
    assert select_kept(review.dataset, everything=True)[0].episodes == (0, 1, 2, 3)
    review.clear_stale()
    assert review.dropped == robolens.open_review(root).dropped == dropped
    assert review.path.read_bytes().startswith(before)


@pytest.mark.parametrize(("changed", "dropped"), [(0, []), (1, [0])])
def test_a_stale_drop_or_trim_blocks_and_counts_again_when_its_rows_return(dataset, changed, dropped):
    change_rows(dataset.root, changed)
    assert_refused_until_cleared(dataset.root, dropped)
    rewrite(dataset.root, list(arm_episodes().values()))
    assert select_kept(robolens.open_dataset(dataset.root))[0] == Selection((1, 2, 3), {1: (5, 44)})


def test_a_stale_keep_blocks_nothing_though_it_replaced_a_drop(root, review):
    review.mark(2, "drop")
    review.mark(2, "keep")
    change_rows(root, 2)
    selection, [warning] = select_kept(robolens.open_dataset(root))
    assert (selection.episodes, warning.check) == ((0, 1, 2, 3), "stale_verdict")


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line[:40] + b"\n",
        lambda line: line.replace(b'"verdict"', b'"verdct"'),
        lambda line: line.replace(b'"drop"', b'"dorp"'),
        lambda line: b"\0" * len(line),
        lambda line: b"\xff" + line,
    ],
)
@pytest.mark.parametrize("others", [[], [3]])
def test_a_damaged_line_blocks(root, review, damage, others):
    review.mark([0, *others], "drop")
    first, *rest = review.path.read_bytes().splitlines(keepends=True)
    review.path.write_bytes(b"".join([damage(first), *rest]))
    assert_refused_until_cleared(root, others)

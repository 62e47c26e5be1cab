import shutil

import numpy as np
import pytest

from robolens import (
    ArrayDataset,
    RobolensError,
    UnresolvedVerdictsError,
    export_dataset,
    open_review,
)
from robolens.datasets.derived import Concatenation, Subset
from robolens.datasets.selection import Selection
from robolens.verdicts.handover import delete_command
from robolens.verdicts.marks import Mark
from robolens.verdicts.selection import select_kept
from tests.verdicts.support import files_with


def episodes(seed, count=4):
    values = np.random.default_rng(seed).normal(size=(count, 2, 20, 3))
    return [{"observation.state": state, "action": action} for state, action in values]


def arrays(seed=0, **options):
    return ArrayDataset(episodes(seed), 30, **options)


def test_marks_on_a_dataset_in_memory_follow_its_content():
    open_review(arrays()).mark(2, "drop", note="slipped")
    assert open_review(arrays(name="again")).marks == {2: Mark(2, "drop", None, "slipped")}
    assert open_review(ArrayDataset(episodes(0)[1:], 30)).dropped == [1]
    other = open_review(arrays(seed=1))
    assert (other.marks, other.stale) == ({}, ())


@pytest.mark.parametrize("changed", [0, 2])
def test_a_drop_in_memory_is_stale_once_its_rows_change(changed):
    open_review(arrays()).mark(changed, "drop")
    rows = episodes(0)
    rows[changed]["action"] += 1
    dataset = ArrayDataset(rows, 30)
    with pytest.raises(UnresolvedVerdictsError, match=r"review\.clear_stale\(\)"):
        select_kept(dataset)
    open_review(dataset).clear_stale()
    assert select_kept(dataset)[0] == Selection((0, 1, 2, 3))


@pytest.mark.parametrize("root", ["data/take.bin", "data"])
def test_nothing_is_written_into_a_dataset_without_a_metadata_folder(tmp_path, root):
    (tmp_path / "data/meta").mkdir(parents=True)
    (tmp_path / "data/take.bin").write_bytes(b"rows")
    review = open_review(arrays(root=tmp_path / root))
    review.mark(1, "drop", note="slipped")
    assert not files_with(tmp_path / "data", "drop") + files_with(tmp_path / "data", "slipped")
    with pytest.raises(RobolensError, match=r"\(arrays\).*robolens export"):
        delete_command(review)
    moved = shutil.move(tmp_path / "data", tmp_path / "moved")
    assert open_review(arrays(root=moved)).dropped == [1]


def test_a_verdict_file_that_lies_in_such_a_dataset_is_read_and_left_alone(tmp_path):
    file = tmp_path / "data/meta/review.jsonl"
    open_review(arrays(), file).mark([0, 3], "drop")
    before = file.read_bytes()
    open_review(arrays(root=tmp_path / "data")).mark(0, "keep")
    assert open_review(arrays(root=tmp_path / "data")).dropped == [3]
    assert file.read_bytes() == before


def test_a_derived_dataset_applies_its_sources_verdicts_under_its_own_ids_and_frames(tmp_path):
    first, second = arrays(0), arrays(1)
    excerpt = Subset(second, Selection((1, 2, 3), {1: (5, 14), 2: (0, 4), 3: (6, 9)}))
    review = open_review(Concatenation([first, excerpt]))
    assert not review.marks
    open_review(first).mark(1, "drop")
    open_review(second).mark(0, "drop")
    open_review(second).mark([1, 2, 3], trim=(6, 17))
    assert review.marks == {1: Mark(1, "drop"), 4: Mark(4, None, (1, 9)), 5: Mark(5, "drop")}
    assert select_kept(review.dataset)[0] == Selection((0, 2, 3, 4, 6), {4: (1, 9)})

    copy = export_dataset(review.dataset, tmp_path / "copy", episodes=4, everything=True).path
    assert open_review(copy).marks == {0: Mark(0, None, (1, 9))}


def test_a_derived_dataset_marks_only_whole_episodes_and_fails_closed(root, review):
    subset = Subset(review.dataset, Selection((1, 2), {1: (2, 9)}))
    with pytest.raises(RobolensError, match="only a part of episode 1 of arm"):
        open_review(subset).mark([1, 2], "drop")
    assert not review.marks
    open_review(subset).mark(2, "drop")
    assert review.dropped == [2]
    review.path.write_text('{"version": 1, "epis')
    with pytest.raises(UnresolvedVerdictsError, match=f"robolens marks .*{root.name}.? --clear-stale"):
        select_kept(subset)

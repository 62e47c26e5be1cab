import errno
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robolens
from robolens import limits
from robolens.errors import DatasetChangedError
from robolens.verdicts.marks import Mark, VerdictConflictError
from tests.support.datasets import arm_episodes, snapshot, write_dataset
from tests.verdicts.support import SAMPLES, on_disk, rewrite


def test_opening_writes_nothing(root):
    before = snapshot(root)
    assert on_disk(root) == {}
    assert snapshot(root) == before


def test_marks_are_on_disk_and_only_appended(root, review):
    review.mark("0-1", "drop", note="slipped")
    first = (root / "meta/review.jsonl").read_bytes()
    review.mark(1, "KEEP", trim=(3, 20))
    assert review.path.read_bytes().startswith(first)
    assert on_disk(root) == {0: Mark(0, "drop", None, "slipped"), 1: Mark(1, "keep", (3, 20), "slipped")}
    assert (review.kept, review.dropped) == ([1, 2, 3], [0])


def test_none_removes_one_thing_and_clear_all(root, review):
    review.mark([0, 1], "unsure", trim=(1, 5), note="why")
    review.mark(0, trim=None)
    review.mark(1, "clear")
    assert on_disk(root) == {0: Mark(0, "unsure", None, "why")}


def test_a_trim_of_all_frames_is_no_trim(review):
    review.mark(0, "keep", trim=(0, 39))
    assert review.marks[0].trim is None


@pytest.mark.parametrize(
    ("episodes", "changes", "words"),
    [
        ([0, 9], {"verdict": "drop"}, "no episode 9"),
        ([0, 2], {"trim": (0, 35)}, "episode 2 of arm, which has frames 0:31"),
        (0, {"trim": (9, 3)}, "out of range"),
        (0, {"trim": (-1, 3)}, "out of range"),
        (0, {"trim": "3:9"}, "first and last frame"),
        (0, {"verdict": "dorp"}, "Did you mean 'drop'"),
        (0, {"note": "x" * 10_001}, "past the limit"),
        (None, {"verdict": "drop"}, "Name the episodes"),
    ],
)
def test_bad_input_writes_nothing(review, episodes, changes, words):
    with pytest.raises(robolens.RobolensError, match=words):
        review.mark(episodes, **changes)
    assert not review.path.exists()


def test_undo_takes_back_whole_changes_in_turn(root, review):
    review.mark(0, "keep", note="good")
    review.mark([0, 1], "drop")
    assert review.undo() == (0, 1)
    assert on_disk(root) == {0: Mark(0, "keep", None, "good")}
    assert (review.undo(), review.undo()) == ((0,), ())
    assert on_disk(root) == {}


def test_two_tabs_add_to_each_other_and_undo_only_their_own(root, review):
    other = robolens.open_review(root)
    review.mark([0, 1], "drop")
    other.mark(1, note="look again")
    assert review.marks[1] == Mark(1, "drop", None, "look again")
    with pytest.raises(VerdictConflictError, match='episode 1: drop, note "look again"'):
        review.undo()
    assert review.undo() == ()
    assert dict(other.marks) == {0: Mark(0, "drop"), 1: Mark(1, "drop", None, "look again")}


def test_processes_that_write_at_once_lose_nothing(root):
    program = (
        "import sys, robolens; review = robolens.open_review(sys.argv[1]); print(flush=True); input()\n"
        "for step in range(40):\n"
        "    review.mark(0, **{'note': str(step)} if sys.argv[2] == 'note' else {'trim': (0, step % 30)})"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", program, root, f], **pipes) for f in ("note", "trim")]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0]
    assert len((root / "meta/review.jsonl").read_text().splitlines()) == 80
    assert on_disk(root) == {0: Mark(0, None, (0, 9), "39")}


@pytest.mark.parametrize("whole_lines", [0, 1])
@pytest.mark.parametrize("cut", [1, 30, -3])
def test_a_half_written_line_costs_that_line_alone(root, review, whole_lines, cut):
    review.mark([0, 1], "drop")
    lines = review.path.read_bytes().splitlines(keepends=True)
    review.path.write_bytes(b"".join(lines[:whole_lines]) + lines[1][:cut])
    robolens.open_review(root).mark(2, "keep")
    reopened = robolens.open_review(root)
    assert list(reopened.marks) == [0, 2][1 - whole_lines :]
    assert [(f.check, f.message[:6]) for f in reopened.findings] == [
        ("review_line", f"Line {whole_lines + 1}")
    ]


def test_a_newer_file_is_refused_untouched(root, review):
    review.mark(0, "keep")
    content = review.path.read_bytes() + b'{"version": 2, "anything": true}\n'
    review.path.write_bytes(content)
    for attempt in (lambda: review.mark(1, "drop"), review.undo, lambda: robolens.summarize(root)):
        with pytest.raises(robolens.RobolensError, match="newer robolens"):
            attempt()
    assert review.path.read_bytes() == content


@pytest.mark.parametrize(
    "file", ["meta/info.json", "meta/tasks.jsonl", "data/chunk-000/episode_000000.parquet"]
)
def test_another_kind_of_file_is_never_appended_to(root, file):
    before = snapshot(root)
    with pytest.raises(robolens.RobolensError, match="not a file of verdicts"):
        robolens.open_review(root, root / file).mark(0, "drop")
    assert snapshot(root) == before


def test_a_verdict_that_did_not_reach_the_disk_says_so_and_does_not_count(root, review, monkeypatch):
    review.mark(0, "keep")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(robolens.RobolensError, match=r"not saved.*No space left"):
        review.mark(1, "drop")
    assert list(review.marks) == list(on_disk(root)) == [0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_is_read_and_added_to(root, review, encoding):
    review.mark(0, "drop")
    line = json.loads(review.path.read_text()) | {"verdict": "Drop", "episode": "0", "note": "滑落"}
    review.path.write_bytes(f"\r\n{json.dumps(line, ensure_ascii=False)}".encode(encoding))
    review.mark(1, "keep")
    assert on_disk(root) == {0: Mark(0, "drop", None, "滑落"), 1: Mark(1, "keep")}


@pytest.mark.parametrize(
    ("start", "encoding"), [("\ufeff", "utf-16-be"), ("", "utf-16-le"), ("\0\0", "utf-8")]
)
def test_adding_to_a_file_keeps_its_lines_whatever_its_first_bytes(root, review, start, encoding):
    review.mark(0, "drop")
    review.path.write_bytes((start + review.path.read_text()).encode(encoding))
    review.mark(1, "keep")
    assert on_disk(root) == {0: Mark(0, "drop"), 1: Mark(1, "keep")}
    assert not robolens.open_review(root).findings


def test_a_named_file_takes_the_place_of_the_datasets_own(root, tmp_path):
    before = snapshot(root)
    robolens.open_review(root, tmp_path / "new/mine.jsonl").mark(3, "drop")
    assert (snapshot(root), on_disk(root)) == (before, {})
    assert list(on_disk(root, tmp_path / "new/mine.jsonl")) == [3]


def test_a_read_only_dataset_keeps_its_verdicts_and_gets_new_ones_in_the_users_folder(root, review):
    review.mark([0, 1], "drop")
    before = snapshot(root)
    review.path.chmod(0o444)
    moved = robolens.open_review(root)
    moved.mark(1, "keep")
    assert moved.path.is_relative_to(os.environ["ROBOLENS_DATA"])
    review.path.chmod(0o644)
    assert snapshot(root) == before
    assert on_disk(root) == {0: Mark(0, "drop"), 1: Mark(1, "keep")}


def test_revisions_in_the_hub_cache_share_verdicts_kept_outside_it(root, tmp_path):
    old, new = (shutil.copytree(root, tmp_path / "datasets--lab--arm/snapshots" / name) for name in "ab")
    robolens.open_review(old).mark(2, "drop")
    assert snapshot(old) == snapshot(root)
    assert list(on_disk(new)) == [2]


def test_version_1_keeps_opening(tmp_path):
    counting = {id: {"action": np.arange(10.0)[:, None] * min(id + 1, 3)} for id in range(4)}
    assert on_disk(write_dataset(tmp_path / "arm", counting), SAMPLES / "review-1.jsonl") == {
        0: Mark(0, "keep", (2, 7), "slow start"),
        3: Mark(3, "drop"),
    }


def test_version_1_with_its_features_named_keeps_opening(tmp_path):
    grown = {0: {"action": np.arange(10.0)[:, None], "reward": np.ones((10, 1))}}
    marks = on_disk(write_dataset(tmp_path / "arm", grown), SAMPLES / "review-1-features.jsonl")
    assert marks == {0: Mark(0, "keep", (2, 7), "slow start")}


def test_it_shows_itself_with_notes_as_text(review):
    review.mark(2, "unsure", trim=(1, 4), note="<b>")
    assert repr(review) == "<Review of arm: 0 keep, 0 drop, 1 unsure of 4 episodes>"
    assert "&lt;b&gt;" in review._repr_html_()
    assert review.to_frame().loc[2].tolist() == ["unsure", (1, 4), "<b>"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
FIELDS = [
    "version",
    "episode",
    "verdict",
    "trim",
    "note",
    "length",
    "digest",
    "features",
    "twins",
    "total_episodes",
    *("columns", "before", "after", "twins_unknown", "id", "replaces", "note_id", "author", "time"),
]


@given(st.dictionaries(st.sampled_from(FIELDS), JSON, max_size=2), st.integers(0, 200), st.binary(max_size=4))
def test_a_mutated_line_never_costs_the_others(root, changes, at, noise):
    (root / "meta/review.jsonl").unlink(missing_ok=True)
    review = robolens.open_review(root)
    review.mark([0, 1], "drop")
    first, second = review.path.read_bytes().splitlines()
    mutated = json.dumps(json.loads(second) | changes).encode()
    review.path.write_bytes(first + b"\n" + mutated[:at] + noise + mutated[at:])
    try:
        marks = on_disk(root)
    except robolens.RobolensError as error:
        assert "newer robolens" in str(error)
    else:
        assert marks[0] == Mark(0, "drop")
        assert set(marks) <= {0, 1}


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_a_mask_is_not_taken_for_episodes_0_and_1(review, kind):
    with pytest.raises(robolens.RobolensError, match="not by a mask"):
        review.mark(kind([False, False, True, False]), "drop")
    assert not review.marks


def test_a_mark_that_was_not_shown_is_not_replaced_until_the_error_has_shown_it(root, review):
    robolens.open_review(root).mark(1, "drop", note="hit the table")
    review.mark(1, trim=(0, 5))
    assert review.dropped == [1]
    with pytest.raises(VerdictConflictError, match="hit the table") as refusal:
        review.mark([0, 1], "keep")
    assert refusal.value.marks == on_disk(root) == {1: Mark(1, "drop", (0, 5), "hit the table")}
    review.mark([0, 1], "keep")
    assert [mark.verdict for mark in on_disk(root).values()] == ["keep", "keep"]


def test_whole_marks_are_saved_together_or_not_at_all(root, review):
    review.mark(1, "drop")
    marks = [Mark(0, "keep", (1, 9)), Mark(1, "keep", (2, 8))]
    with pytest.raises(VerdictConflictError):
        review.save(marks, seen={})
    with pytest.raises(robolens.RobolensError, match="out of range"):
        review.save([*marks, Mark(2, "keep", (0, 99))])
    assert on_disk(root) == {1: Mark(1, "drop")}
    review.save(marks, seen=review.marks)
    assert list(on_disk(root).values()) == marks
    assert (review.undo(), on_disk(root)) == ((0, 1), {1: Mark(1, "drop")})


def test_nothing_is_marked_or_handed_on_once_the_rows_have_changed(root, review):
    review.mark(0, "keep")
    before = review.path.read_bytes()
    rewrite(root, list(arm_episodes().values())[::-1])
    for attempt in (lambda: review.mark(0, "drop"), review.undo, lambda: review.kept, review.to_csv):
        with pytest.raises(DatasetChangedError):
            attempt()
    assert review.path.read_bytes() == before


def test_no_marks_are_given_under_ids_that_have_moved(root, review):
    review.mark(2, "drop")
    rewrite(root, list(arm_episodes().values())[1:])
    for attempt in (lambda: review.marks, review.to_frame):
        with pytest.raises(DatasetChangedError):
            attempt()
    assert on_disk(root) == {1: Mark(1, "drop")}


def test_a_link_to_verdicts_that_are_not_there_is_not_taken_as_none(root, review, tmp_path):
    review.mark(2, "drop")
    away, share = review.path.rename(tmp_path / "away"), tmp_path / "share.jsonl"
    (root / "meta/review.jsonl").symlink_to(share)
    with pytest.raises(robolens.UnresolvedVerdictsError, match="link to a file that is not there"):
        robolens.summarize(root)
    robolens.open_review(root).clear_stale()
    assert robolens.open_review(root).dropped == []
    away.rename(share)
    assert robolens.open_review(root).dropped == [2]


def test_an_episode_past_the_limit_can_be_dropped_beside_the_others(root, monkeypatch):
    width = sum(values.shape[1] for values in arm_episodes()[1].values())
    monkeypatch.setattr(limits, "EPISODE_VALUES", 50 * width)  # only episode 1 has over 50 frames
    robolens.open_review(root).mark([0, 1], "drop")
    assert robolens.open_review(root).dropped == [0, 1]

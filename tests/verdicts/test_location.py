"""Verdicts on read-only datasets and on downloads."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

import robolens
from robolens.verdicts.marks import Mark, UnresolvedVerdictsError
from robolens.verdicts.selection import select_kept
from tests.support.datasets import arm_episodes, snapshot, write_dataset
from tests.verdicts.support import SAMPLED, SAMPLES, on_disk, rewrite

TAKES = list(arm_episodes([20] * 12).values())


def mark_privately(root, *arguments, **options):
    (root / "meta").chmod(0o555)
    review = robolens.open_review(root)
    review.mark(*arguments, **options)
    path = review.path
    (root / "meta").chmod(0o755)
    return path


def dataset_of(folder, takes):
    return write_dataset(folder, dict(enumerate(takes)))


def edit_last_line(path, **fields):
    *lines, last = path.read_text().splitlines()
    path.write_text("\n".join([*lines, json.dumps(json.loads(last) | fields), ""]))


@pytest.fixture
def marked(tmp_path):
    root = dataset_of(tmp_path / "arm", TAKES[:6])
    mark_privately(root, [1, 4], "drop", note="slipped")
    assert not (root / "meta/review.jsonl").exists()
    return root


def test_private_verdicts_follow_a_move_and_a_renumbering(marked, tmp_path):
    moved = marked.rename(tmp_path / "elsewhere")
    assert on_disk(moved) == {id: Mark(id, "drop", None, "slipped") for id in (1, 4)}
    rewrite(moved, TAKES[1:9])
    assert robolens.open_review(moved).dropped == [0, 3]


@pytest.mark.parametrize("appended", [0, 2])
def test_a_moved_dataset_whose_dropped_rows_changed_is_refused(marked, tmp_path, appended):
    moved = marked.rename(tmp_path / "elsewhere")
    takes = TAKES[: 6 + appended]
    takes[4] = takes[4] | {"action": takes[4]["action"] * 2}
    rewrite(moved, takes)
    with pytest.raises(UnresolvedVerdictsError, match="episode 4"):
        select_kept(robolens.open_dataset(moved))


def test_other_datasets_and_cleaned_copies_get_nothing_and_are_not_blocked(marked, tmp_path):
    unrelated = dataset_of(tmp_path / "other/arm", TAKES[6:])
    cleaned = dataset_of(tmp_path / "cleaned", [TAKES[id] for id in (0, 2, 3, 5)])
    shutil.rmtree(marked)
    at_the_same_path = write_dataset(marked)
    for root in (unrelated, cleaned, at_the_same_path):
        review = robolens.open_review(root)
        assert (dict(review.marks), review.findings) == ({}, ()), root


def test_a_motionless_episode_does_not_relate_two_datasets(tmp_path):
    still = {key: values * 0 for key, values in TAKES[0].items()}
    mark_privately(dataset_of(tmp_path / "one", [still, *TAKES[1:3]]), 0, "drop")
    assert on_disk(dataset_of(tmp_path / "two", [still, *TAKES[3:5]])) == {}


def test_a_private_file_of_the_first_release_is_found_under_any_path(tmp_path):
    root = write_dataset(tmp_path / "arm", SAMPLED)
    name = f"arm-{hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:12]}.jsonl"
    (folder := Path(os.environ["ROBOLENS_DATA"], "reviews")).mkdir(parents=True, exist_ok=True)
    shutil.copy(SAMPLES / "review-1-notes.jsonl", folder / name)
    expected = {
        0: Mark(0, "keep", (2, 7), "slow start"),
        2: Mark(2, "drop", None, "滑落"),
        4: Mark(4, "drop"),
    }
    assert on_disk(root) == on_disk(root.rename(tmp_path / "moved")) == expected
    cleaned = dataset_of(tmp_path / "cleaned", [SAMPLED[id] for id in (0, 1, 3)])
    assert robolens.open_review(cleaned).kept == [0, 1, 2]


@pytest.mark.parametrize("clock", [{}, {"time": "2001-01-01T00:00:00+00:00"}])
def test_a_later_shared_verdict_wins_whatever_its_clock_said(root, colleague, clock):
    mark_privately(root, 1, "keep")
    with colleague():
        robolens.open_review(root).mark(1, "drop")
    edit_last_line(root / "meta/review.jsonl", **clock)
    robolens.open_review(root).mark(3, "drop")
    assert robolens.open_review(root).dropped == [1, 3]
    with colleague():
        assert robolens.open_review(root).dropped == [1, 3]


def test_a_later_private_verdict_wins_over_one_from_a_fast_clock(root, review):
    review.mark(1, "keep")
    edit_last_line(review.path, time="2999-01-01T00:00:00+00:00")
    mark_privately(root, 1, "drop")
    assert review.dropped == [1]


def test_a_drop_that_may_be_the_later_verdict_blocks_until_it_is_given_again(root, colleague):
    mark_privately(root, 1, "drop")
    with colleague():
        robolens.open_review(root).mark(1, "keep")
    edit_last_line(root / "meta/review.jsonl", time="2001-01-01T00:00:00+00:00")
    review = robolens.open_review(root)
    with pytest.raises(UnresolvedVerdictsError):
        select_kept(review.dataset)
    review.mark(1, "keep")
    assert review.dropped == robolens.open_review(root).dropped == []


def test_repeating_a_private_verdict_shares_it(root, colleague):
    mark_privately(root, 1, "drop")
    robolens.open_review(root).mark(1, "drop")
    with colleague():
        assert robolens.open_review(root).dropped == [1]


def download(source, folder):
    """Copy `source` as `snapshot_download(local_dir=folder)` leaves it."""
    from huggingface_hub._local_folder import write_download_metadata

    shutil.copytree(source, folder, dirs_exist_ok=True)
    for path in (source / "meta").iterdir():
        data = path.read_bytes()
        etag = hashlib.sha1(b"blob " + str(len(data)).encode() + b"\0" + data).hexdigest()
        write_download_metadata(folder, f"meta/{path.name}", "c" * 40, etag)
    return folder


@pytest.fixture
def published(root, colleague):
    with colleague():
        review = robolens.open_review(root)
        review.mark([0, 1], "drop", note="private")
        review.mark(2, "keep", trim=(3, 9))
    return root


@pytest.mark.parametrize("way", ["snapshot", "local_dir"])
def test_the_publishers_verdicts_count_only_once_adopted(published, tmp_path, way):
    if way == "snapshot":
        root = shutil.copytree(published, tmp_path / "datasets--lab--arm/snapshots" / ("c" * 40))
    else:
        root = download(published, tmp_path / "home/lab/arm")
    before, review = snapshot(root), robolens.open_review(root)
    selection, [note] = select_kept(review.dataset)
    assert (selection.episodes, dict(selection.trims), note.check) == ((0, 1, 2, 3), {}, "published_verdicts")
    assert dict(review.published) == {0: Mark(0, "drop"), 1: Mark(1, "drop"), 2: Mark(2, "keep", (3, 9))}
    review.mark(1, "keep")
    review.mark(3, "drop")
    assert robolens.open_review(root).dropped == [3]
    assert review.adopt() == (0, 2)
    selection, _ = select_kept(robolens.open_dataset(root))
    assert (selection.episodes, dict(selection.trims), dict(review.published)) == ((1, 2), {2: (3, 9)}, {})
    assert (snapshot(root) == before) == (way == "snapshot")


def test_marks_made_in_a_download_are_shared_and_outlast_the_next_download(published, tmp_path, monkeypatch):
    root = download(published, tmp_path / "home/lab/arm")
    robolens.open_review(root).mark(3, "drop")
    with monkeypatch.context() as patch:
        patch.setenv("ROBOLENS_DATA", str(tmp_path / "third"))
        assert robolens.open_review(root).dropped == [3]
    assert robolens.open_review(download(published, root)).dropped == [3]


def test_verdicts_that_did_not_come_with_the_download_are_the_users(root, tmp_path):
    from huggingface_hub._local_folder import write_download_metadata

    robolens.open_review(root).mark(2, "drop")
    write_download_metadata(root, "meta/info.json", "c" * 40, "e" * 40)
    assert robolens.open_review(root).dropped == [2]


def test_the_publishers_stale_drop_blocks_only_once_adopted(published, tmp_path):
    takes = list(arm_episodes().values())
    rewrite(published, [takes[0] | {"action": -takes[0]["action"]}, *takes[1:]])
    review = robolens.open_review(download(published, tmp_path / "home/lab/arm"))
    assert review.dropped == []
    review.adopt()
    assert [finding.check for finding in review.unresolved] == ["stale_verdict"]
    review.clear_stale()
    review.adopt()
    assert review.dropped == [1]


def test_a_private_drop_of_a_twin_blocks_a_changed_dataset_and_not_its_export(tmp_path):
    root = dataset_of(tmp_path / "arm", [TAKES[0], TAKES[1], TAKES[1], TAKES[2]])
    mark_privately(root, 2, "drop")
    assert robolens.open_review(dataset_of(tmp_path / "changed", TAKES[:3])).unresolved
    copy = robolens.export_dataset(root, tmp_path / "copy").path
    assert robolens.open_review(copy).kept == [0, 1, 2]

import shutil

import pytest

import robolens
from robolens.datasets.selection import Selection
from robolens.verdicts.marks import Mark
from tests.support.datasets import snapshot, write_dataset
from tests.verdicts.support import SAMPLED, SAMPLES, files_with, on_disk


def test_a_note_lies_outside_the_dataset_and_follows_it(root, review, tmp_path, colleague):
    review.mark(1, "drop", note="a secret")
    moved = root.rename(tmp_path / "moved")
    assert (files_with(moved, "a secret"), on_disk(moved)) == ([], {1: Mark(1, "drop", None, "a secret")})
    with colleague():
        assert on_disk(moved) == {1: Mark(1, "drop")}


@pytest.mark.parametrize("verdict", ["keep", "clear"])
def test_colleagues_do_not_erase_each_others_notes(root, review, colleague, verdict):
    review.mark(1, "drop", note="mine")
    with colleague():
        theirs = robolens.open_review(root)
        theirs.mark(1, note="theirs")
        theirs.mark(1, verdict)
        theirs.mark(1, note="theirs again")
    assert review.marks[1].note == "mine"
    review.mark(1, note=None)
    assert on_disk(root).get(1, Mark(1)).note == ""
    with colleague():
        assert on_disk(root)[1].note == "theirs again"


def test_a_named_file_holds_notes_only_outside_datasets(root, tmp_path):
    other = write_dataset(tmp_path / "other")
    (tmp_path / "link").symlink_to(root / "meta")
    inside = [root / "mine.jsonl", root / "meta/review.jsonl", other / "x.jsonl", tmp_path / "link/y.jsonl"]
    for path in [*inside, tmp_path / "outside.jsonl"]:
        robolens.open_review(root, path).mark(0, "drop", note="a secret")
        assert on_disk(root, path) == {0: Mark(0, "drop", None, "a secret")}
    assert files_with(tmp_path, "a secret") == [tmp_path / "outside.jsonl"]


def test_a_downloaded_bag_does_not_make_a_home_folder_a_dataset(root, tmp_path):
    for name in ("Downloads", "Music", "team"):
        (tmp_path / name).mkdir()
    (tmp_path / "Downloads/take.bag").touch()
    robolens.open_review(root, tmp_path / "team/review.jsonl").mark(0, "drop", note="for all")
    assert files_with(tmp_path, "for all") == [tmp_path / "team/review.jsonl"]


def test_a_named_file_is_never_one_that_a_trainer_reads(root):
    before = snapshot(root)
    with pytest.raises(robolens.RobolensError, match="belongs to the dataset"):
        robolens.open_review(root, root / "meta/modality.json").mark(0, "drop")
    assert snapshot(root) == before


def test_a_data_folder_inside_a_dataset_takes_no_note(root, review, monkeypatch):
    monkeypatch.setenv("ROBOLENS_DATA", str(root / "mine"))
    before = snapshot(root)
    with pytest.raises(robolens.RobolensError, match="inside a dataset"):
        review.mark(0, "drop", note="a secret")
    assert snapshot(root) == before


def test_stored_notes_are_read_not_copied_forward_and_can_be_moved_out(tmp_path):
    root = write_dataset(tmp_path / "arm", SAMPLED)
    path = shutil.copyfile(SAMPLES / "review-1-notes.jsonl", root / "meta/review.jsonl")
    with path.open("a") as file:
        file.write('{"version": 1, "episode": 3, "note": "torn off')
    review = robolens.open_review(root)
    review.clear_stale()
    review.mark(0, "unsure")
    expected = {
        0: Mark(0, "unsure", (2, 7), "slow start"),
        2: Mark(2, "drop", None, "滑落"),
        4: Mark(4, "drop"),
    }
    assert (on_disk(root), path.read_text().count("slow start")) == (expected, 1)
    assert [finding.check for finding in review.findings] == ["public_notes"]

    before = path.read_bytes()
    assert review.move_notes().read_bytes() == before
    assert [files_with(root, text) for text in ("slow start", "taken back", "u6ed1", "torn off")] == [[]] * 4
    assert (on_disk(root), review.findings) == (expected, ())


def test_a_copy_gets_verdicts_under_its_ids_and_keeps_notes_private(review, tmp_path, colleague):
    review.mark(0, "drop")
    review.mark(1, "keep", trim=(5, 20), note="a secret")
    review.mark(2, "drop")
    review.mark(3, "unsure", trim=(4, 12))
    selection = Selection((1, 2, 3), {1: (5, 20), 3: (2, 30)})
    exported = robolens.export_dataset(
        review.dataset, tmp_path / "staging", episodes=selection, everything=True
    )
    copy = exported.path.rename(tmp_path / "copy")

    found = {each.check: each.episodes for each in exported.findings}
    assert found == {"notes_left_behind": (0,), "verdicts_copied": (1, 2)}
    rest = {1: Mark(1, "drop"), 2: Mark(2, "unsure", (2, 10))}
    assert (on_disk(copy), files_with(copy, "a secret")) == (
        {0: Mark(0, "keep", None, "a secret")} | rest,
        [],
    )
    with colleague():
        assert on_disk(copy) == {0: Mark(0, "keep")} | rest


def test_a_stray_hdf5_file_at_home_does_not_stop_notes_unless_they_would_lie_beside_it(
    review, tmp_path, monkeypatch
):
    (home := tmp_path / "home").mkdir()
    (home / "weights.h5").touch()
    monkeypatch.setenv("ROBOLENS_DATA", str(home / "robolens"))
    with pytest.raises(robolens.RobolensError, match="inside a dataset"):
        review.mark(0, "drop", note="a secret")
    monkeypatch.setenv("ROBOLENS_DATA", str(home / ".local/share/robolens"))
    review.mark(0, "drop", note="a secret")
    assert review.marks[0].note == "a secret"

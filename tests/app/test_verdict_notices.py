"""Verdicts that need a decision, on the Review and Export pages."""

import shutil

import pytest

import robolens
from robolens.app.access import Access
from robolens.app.pages.export import ExportView
from robolens.app.pages.review.review_page import ReviewView
from robolens.app.session import Session
from robolens.errors import RobolensError
from tests.support.datasets import arm_episodes, write_dataset
from tests.support.explorer import click_link, text_of
from tests.support.review_page import do


def pages_of(root, **options):
    session = Session(robolens.open_dataset(root), **options)
    return session, ReviewView(session), ExportView(session).verdicts


def change_episode_1(root):
    episodes = arm_episodes([20] * 4)
    episodes[1]["action"] += 1
    shutil.rmtree(root / "data")
    shutil.copytree(write_dataset(root.with_name("other"), episodes) / "data", root / "data")


def cut_the_line(root):
    file = root / "meta" / "review.jsonl"
    file.write_bytes(file.read_bytes()[:60] + b"\n")


@pytest.fixture
def root(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([20] * 4))
    robolens.open_review(root).mark(1, "drop")
    return root


@pytest.mark.parametrize(
    ("spoil", "words"), [(change_episode_1, "is stale"), (cut_the_line, "cannot be read")]
)
def test_no_ids_are_handed_on_until_a_lost_drop_is_set_aside_and_review_goes_on(root, spoil, words):
    spoil(root)
    assert "Set aside" not in text_of(pages_of(root, access=Access(read_only=True))[1])
    session, review, listed = pages_of(root)
    assert words in text_of(review) and words in text_of(listed)
    assert not listed.ids.visible and "Kept episodes" not in text_of(listed)
    do(review, "open", episode=2)
    do(review, "set_verdict", verdict="drop")
    with pytest.raises(RobolensError, match="unknown which frames"):
        session.kept_selection.wait()

    click_link(review, "Set aside")
    assert words not in text_of(review) + text_of(listed)
    assert listed.ids.visible and "[0, 1, 3]" in text_of(listed)
    assert session.kept_selection.wait()[0].episodes == (0, 1, 3)


def test_a_button_does_not_act_on_what_came_after_it_was_shown(root):
    cut_the_line(root)
    _, review, _ = pages_of(root)
    with (root / "meta" / "review.jsonl").open("a") as file:
        file.write('{"version": 1, "episode": 3, "verdict": "dr\n')
    click_link(review, "Set aside")
    assert "Look again" in text_of(review) and robolens.open_review(root).unresolved


def test_the_publishers_verdicts_are_shown_as_theirs_until_adopted(root, tmp_path):
    download = shutil.copytree(root, tmp_path / f"datasets--lab--{tmp_path.name}/snapshots" / ("c" * 40))
    session, review, listed = pages_of(download)

    def shown():
        [row] = [row for row in review.desk.table["rows"] if row["episode"] == 1]
        return row["published"], row["verdict"], listed.table.widget.value["verdict"].tolist()

    assert (
        shown() == ("drop", None, ["publisher: drop"]) and len(session.kept_selection.wait()[0].episodes) == 4
    )
    click_link(listed, "Adopt")
    assert shown() == (None, "drop", ["drop"]) and session.kept_selection.wait()[0].episodes == (0, 2, 3)
    do(review, "undo")
    assert len(session.kept_selection.wait()[0].episodes) == 4

"""Recordings in the explorer."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import robolens
from tests.support import bags
from tests.support.browser import open_tab, panel_serve, shown_number
from tests.support.datasets import arm_episodes, stamp, write_dataset
from tests.support.recorded import ACTION, STATE, write_robomimic
from tests.support.review_page import choose

EPISODES = arm_episodes([30] * 6)


def test_a_column_of_success_filters_review_unless_it_is_never_set(tmp_path):
    for name, good in [("some", (1, 4)), ("none", ())]:
        ends = {id: {"next.success": (np.arange(30) == 29)[:, None] & (id in good)} for id in EPISODES}
        write_dataset(tmp_path / name, {id: rows | ends[id] for id, rows in EPISODES.items()})
    assert not robolens.explore(tmp_path / "none", "review").desk.table["hasSuccess"]
    view = robolens.explore(tmp_path / "some", "review")
    choose(view, success="yes", order="episode")
    assert [(row["episode"], row["success"]) for row in view.desk.table["rows"]] == [(1, True), (4, True)]


@pytest.mark.browser
def test_failed_demos_are_found_played_and_exported_once_the_frame_rate_is_given(page, tmp_path):
    masks, success = {"train": [0, 1, 2, 3], "valid": [4, 5]}, [True, False, True, True, False, True]
    path = write_robomimic(tmp_path / "lift.hdf5", EPISODES, masks=masks, success=success)
    with panel_serve(path, cwd=tmp_path) as server:
        page.goto(f"{server.url}?episode=4&frame=7")
        assert shown_number(page.locator('canvas[role="img"]').first, 7) == stamp(4, 7)
        expect(page.locator(".origin")).to_have_text("demo_4 · valid")
        expect(page.locator(".rows .success.failed")).to_have_count(2)
        page.get_by_role("combobox", name="Success").select_option(label="Failed (2)")
        page.get_by_label("Split", exact=True).select_option(label="train (4)")
        expect(page.locator(".rows .id")).to_have_text(["1"])
        expect(page).to_have_url(re.compile("review.success=no&review.split=train"))
        page.reload()
        expect(page.locator(".rows .id")).to_have_text(["1"])
        open_tab(page, "Export")
        expect(page.get_by_text("20 fps is only assumed. Give it in the side bar.")).to_be_visible()
        page.get_by_label("Frame rate (fps)").fill("25")
        page.keyboard.press("Enter")
        expect(page.get_by_text("--fps 25")).to_be_visible()
        page.reload()
        expect(page.get_by_text("--fps 25")).to_be_visible()
        page.goto(f"{server.url}?view=export")
        expect(page.get_by_text("20 fps is only assumed")).to_be_visible()


@pytest.mark.browser
def test_other_topics_are_chosen_in_the_side_bar(page, tmp_path):
    make = bags.Messages("mcap")
    topics = {
        "/joint_states": EPISODES[0][STATE],
        "/command": EPISODES[0][ACTION],
        "/planned": EPISODES[1][ACTION][:, :2],
    }
    messages = [
        (t / 10, topic, make.joints(bags.JOINTS, row) if len(row) == 3 else make.array(row))
        for topic, rows in topics.items()
        for t, row in enumerate(rows)
    ]
    with panel_serve(bags.write_bag(tmp_path / "bag", "mcap", messages), cwd=tmp_path) as server:
        page.goto(f"{server.url}?view=export")
        page.get_by_role("button", name="Choose topics").click()
        expect(page.get_by_text("/command: 10 Hz, up to 0 ms stale")).to_be_visible()
        action = page.locator(
            ".choices", has=page.locator('.choices__list--multiple [data-value="/command"]')
        )
        action.locator("input").click()
        page.locator(".choices__list--dropdown.is-active").get_by_text("/planned").click()
        page.keyboard.press("Escape")
        action.locator('[data-value="/command"] button').click()
        page.get_by_role("button", name="Read with these").click()
        expect(page.get_by_text("--use action=/planned")).to_be_visible()
        expect(page.get_by_text("/planned: 10 Hz")).to_be_visible()
        assert "use.action=" in page.url

"""Pages that stay open while files and verdicts change under them, some behind a slow connection."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from robolens import open_review
from tests.support.browser import panel_serve, shown_number
from tests.support.datasets import CAMERA, arm_episodes, edit_json, snapshot, stamp, write_dataset
from tests.support.explorer import record_more
from tests.support.exports import Stored
from tests.support.norms import assert_describes, load, rows_of, write_arm
from tests.support.recordings import arm_takes, faithful, write_converted, write_raw
from tests.support.slow_link import SlowLink

pytestmark = pytest.mark.browser

EPISODES = arm_episodes([60, 62, 64, 66, 68], joints=4)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with panel_serve(write_dataset(folder / "first"), cwd=folder) as server, SlowLink(server) as link:
        yield folder, server, link


@pytest.fixture
def root(served, request):
    """Where this test's dataset goes, in a folder that the server may open."""
    return served[0] / request.node.name[5:35] / "arm"


@pytest.fixture
def visit(served, root, new_page):
    """Opens a tab on this test's dataset."""

    def open_tab(query, slow=False):
        page = new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{served[2 if slow else 1].url}?dataset={root}&{query}")
        return page

    return open_tab


@pytest.fixture
def link(served):
    return served[2]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).last  # a tab may have the same name


def first(count):
    return {id: EPISODES[id] for id in range(count)}


def verdicts_of(root):
    return {id: mark.verdict for id, mark in open_review(root).marks.items() if mark.verdict}


def replace_folder(root, write):
    """As a tool does that writes a new dataset and then moves it into place."""
    write(new := root.with_name("new"))
    shutil.rmtree(root)
    new.rename(root)


def test_added_episodes_reach_two_tabs_the_statistics_and_the_copy(root, visit):
    write_arm(root, first(2))
    norms, export = visit("view=normalisation&horizon=8"), visit("view=export", slow=True)
    button(norms, "Write files").click()
    expect(norms.get_by_text("agrees with the frames")).to_be_visible()
    expect(export.get_by_text("2 of 2", exact=True)).to_be_visible()

    write_arm(root, EPISODES)
    for page in (norms, export):
        expect(page.get_by_text("arm changed on disk and was opened again")).to_be_in_viewport()
    expect(norms.get_by_text("dimensions off")).to_be_visible()
    expect(norms.get_by_text("agrees with the frames")).to_have_count(0)
    expect(norms.get_by_label("Horizon")).to_have_value("8")
    button(norms, "Write files").click()
    expect(norms.get_by_text("agrees with the frames")).to_be_visible()
    assert_describes(load(root / "meta/stats.json")["action"], rows_of(EPISODES, "action"))

    expect(export.get_by_text("5 of 5", exact=True)).to_be_visible()
    button(export, "Export").click()
    expect(export.get_by_text("(v2.1, 5 episodes, 320 frames)")).to_be_visible()

    edit_json(root / "meta/stats.json", lambda stats: stats["action"]["max"].__setitem__(0, 99))
    expect(norms.get_by_text("stats.json changed on disk")).to_be_visible()
    expect(norms.get_by_text("1 dimension off")).to_be_visible()


def test_the_player_follows_its_episode_and_a_missing_dataset_is_told_of(root, visit):
    write_dataset(root, first(4), cameras=[CAMERA])
    page = visit("episode=2&frame=5")
    camera = page.get_by_role("img", name=CAMERA)
    assert shown_number(camera, 5) == stamp(2, 5)

    root.rename(away := root.with_name("away"))
    expect(page.get_by_text("is gone. The page keeps trying.")).to_be_in_viewport()
    write_dataset(
        away, dict(enumerate([EPISODES[1], EPISODES[2], EPISODES[3], EPISODES[4]])), cameras=[CAMERA]
    )
    away.rename(root)
    expect(page.get_by_text("Episode 2, which was open, is episode 1 now")).to_be_visible()
    page.wait_for_url("**episode=1&frame=5")
    button(page, "Dismiss").click()
    expect(page.get_by_text("which was open")).to_have_count(0)


def test_a_passed_verification_goes_when_either_side_changes(root, visit):
    takes = arm_takes([12, 14])
    right = list(map(faithful, takes))
    write_converted(root, right)
    raw = write_raw(root.with_name("raw"), takes)
    page = visit("view=verify")
    page.get_by_label("Raw recording").fill(str(raw))
    page.get_by_label("Raw recording").press("Enter")
    passed = page.get_by_text("matches its recording")
    expect(passed).to_be_visible()

    replace_folder(root, lambda new: write_converted(new, [right[0].but(task="wave"), right[1]]))
    expect(page.get_by_text("The task differs").first).to_be_visible()
    expect(passed).to_have_count(0)

    edit_json(raw / "0001/metadata.json", lambda facts: facts.update(language={"prompt": ["wave"]}))
    expect(page.get_by_text("The raw recording changed on disk")).to_be_visible()
    expect(passed).to_be_visible()


def test_a_double_click_on_save_does_not_answer_the_question(root, visit):
    write_arm(root, first(2))
    theirs = (file := root / "meta/modality.json").read_text()
    page = visit("view=embodiment", slow=True)
    button(page, "modality.json").click()
    expect(page.get_by_label("Folder", exact=True)).to_have_value(str(root / "meta"))
    button(page, "Save").dblclick()
    expect(page.get_by_role("alertdialog")).to_be_in_viewport()
    button(page, "Cancel").click()
    expect(page.get_by_role("alertdialog")).to_have_count(0)
    assert file.read_text() == theirs

    button(page, "Save").click()
    button(page, "Replace").click()
    kept = page.locator(".backups code")
    expect(kept).to_be_in_viewport()
    assert file.read_text() != theirs
    assert Path(kept.inner_text()).read_text() == theirs


def test_normalisation_reloads_with_the_stored_horizon_and_asks_before_another(root, visit):
    write_arm(root, EPISODES)
    page = visit("view=normalisation&horizon=32")
    expect(page.get_by_text("not written yet")).to_have_count(1)
    button(page, "Relative").click()
    expect(page.get_by_text("not written yet")).to_have_count(2)
    button(page, "Write files").click()
    expect(page.get_by_text("agrees with the frames")).to_have_count(2)
    before = snapshot(root)

    page = visit("view=normalisation", slow=True)
    expect(page.get_by_text("agrees with the frames")).to_have_count(2)
    expect(page.get_by_label("Horizon")).to_have_attribute("placeholder", "32")
    page.get_by_label("Horizon").fill("8")
    page.get_by_label("Horizon").press("Enter")
    expect(page.get_by_text("other settings or dataset")).to_be_visible()
    button(page, "Write files").dblclick()
    expect(page.get_by_role("alertdialog")).to_contain_text("horizon 32")
    expect(button(page, "Cancel")).to_be_in_viewport()
    button(page, "Cancel").click()
    expect(page.get_by_role("alertdialog")).to_have_count(0)
    assert snapshot(root) == before

    button(page, "Write files").click()
    button(page, "Replace").click()
    expect(page.locator(".backups code")).to_have_count(2)
    assert len(load(root / "meta/relative_stats.json")["arm"]["mean"]) == 8


def test_export_asks_about_a_verdict_that_had_not_reached_the_screen(root, visit, link):
    write_dataset(root, EPISODES)
    export, nearby, review = visit("view=export", slow=True), visit("view=export"), visit("episode=3")
    expect(export.get_by_text("5 of 5", exact=True)).to_be_visible()
    expect(button(export, "Export")).to_be_enabled()
    with link.held():
        review.get_by_role("button", name="Drop").click()
        expect(nearby.get_by_text("4 of 5", exact=True)).to_be_visible()  # so the server knows of it
        expect(export.get_by_text("5 of 5", exact=True)).to_be_visible()
        button(export, "Export").dblclick()
    question = export.get_by_role("alertdialog")
    expect(question).to_contain_text("The page showed 5 episodes with 320 frames")
    expect(question).to_contain_text("Left out: episode 3.")
    assert not root.with_name("arm_cleaned").exists()
    button(export, "Export 4 episodes").click()
    expect(export.get_by_text("(v2.1, 4 episodes, 254 frames)")).to_be_visible()
    assert Stored(root.with_name("arm_cleaned")).info["total_frames"] == 254


def test_a_gap_in_time_is_exported_with_one_tick(root, visit):
    times = (np.arange(60) + 9 * (np.arange(60) > 5)).astype("f4") / 30
    write_dataset(root, EPISODES | {0: EPISODES[0] | {"timestamp": times}})
    page = visit("view=export", slow=True)
    button(page, "Export").click()
    page.get_by_label("Accept timestamp_gap").check()
    assert not root.with_name("arm_cleaned").exists()
    button(page, "Export").click()
    expect(page.get_by_text("(v2.1, 5 episodes, 320 frames)")).to_be_visible()


def test_new_episodes_are_offered_while_the_review_goes_on(root, visit):
    write_dataset(root, first(3), cameras=[CAMERA])
    page, other = visit("episode=0&review.order=episode"), visit("view=export")
    camera, rows = page.get_by_role("img", name=CAMERA), page.locator("[data-episode]")
    assert shown_number(camera, 0) == stamp(0, 0)
    page.keyboard.press("d")
    expect(other.get_by_text("2 of 3", exact=True)).to_be_visible()
    for count, offer in ((4, "1 new episode on disk"), (5, "2 new episodes on disk")):
        record_more(root, first(count), cameras=[CAMERA])
        expect(page.get_by_text(offer)).to_be_in_viewport()
    page.keyboard.press("k")
    expect(page.get_by_role("heading", name="Episode 2")).to_be_visible()
    assert verdicts_of(root) == {0: "drop", 1: "keep"}
    page.keyboard.press("z")
    expect(page.get_by_role("heading", name="Episode 1")).to_be_visible()
    expect(rows).to_have_count(3)

    button(page, "Load them").click()
    expect(rows).to_have_count(5)
    expect(page.get_by_role("heading", name="Episode 1")).to_be_visible()
    button(page, "Undo").click()
    expect(page.get_by_role("heading", name="Episode 0")).to_be_visible()
    assert verdicts_of(root) == {}

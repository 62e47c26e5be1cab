"""The Gallery in Chromium. Every picture has its episode and frame painted into it."""

import re

import pytest
from playwright.sync_api import expect

from robolens import open_review
from tests.support.browser import READ_PAINTED, open_tab, panel_serve, shown_number
from tests.support.datasets import CAMERA, arm_episodes, stamp, write_dataset
from tests.support.slow_link import SlowLink

pytestmark = pytest.mark.browser

EPISODES, FRAMES, SPIKED, MISSING = 60, 41, 17, 4
READ_IMAGE = f"""async (image) => {{
    await image.decode();
    const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight);
    canvas.getContext("2d").drawImage(image, 0, 0);
    return ({READ_PAINTED})(canvas);
}}"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    episodes = arm_episodes([FRAMES] * EPISODES)
    episodes[SPIKED]["observation.state"][22, 1] += 3
    root = write_dataset(tmp_path_factory.mktemp("gallery") / "arm", episodes, cameras=[CAMERA])
    next(root.rglob(f"episode_{MISSING:06d}.mp4")).unlink()
    with panel_serve(root) as server:
        yield root, server


@pytest.fixture
def review(served):
    review = open_review(served[0])
    review.mark(range(EPISODES), "clear", seen=review.marks)
    return review


def tile(page, id):
    return page.locator(f'[data-tile="{id}"]')


def shown(page, id, frame):
    image = tile(page, id).locator("img")
    expect(image).to_have_attribute("data-frame", str(frame))
    return image.evaluate(READ_IMAGE)


def visit(page, site, query="review.order=episode"):
    page.goto(f"{site.url}?view=gallery&{query}")
    expect(page.locator(".tile img:visible").nth(8)).to_be_visible()
    expect(page.get_by_label("Finding").locator("visible=true")).to_contain_text("Flagged (1)")


def point_at(page, id, share=0.5):
    box = tile(page, id).locator(".picture").bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] * 0.7, steps=3)


def expect_verdicts(page, review, verdicts):
    expect(page.locator('.tile:not([data-verdict=""]):not([data-empty])')).to_have_count(len(verdicts))
    for id, verdict in verdicts.items():
        expect(tile(page, id)).to_have_attribute("data-verdict", verdict)
    assert {id: mark.verdict for id, mark in review.marks.items()} == verdicts


def test_tiles_show_the_chosen_moment_in_the_order_of_the_ranking(page, served):
    visit(page, served[1], "")
    expect(page.locator("[data-tile]").first).to_contain_text(f"{SPIKED}Spike")
    assert shown(page, SPIKED, FRAMES - 1) == stamp(SPIKED, FRAMES - 1)
    page.get_by_role("button", name="First").click()
    assert shown(page, SPIKED, 0) == stamp(SPIKED, 0)
    page.get_by_role("slider").focus()
    for _ in range(10):
        page.keyboard.press("ArrowRight")
    assert shown(page, SPIKED, 20) == stamp(SPIKED, 20)
    expect(tile(page, SPIKED)).to_have_attribute("aria-current", "true")


def test_scrolling_builds_only_the_tiles_in_sight_and_a_missing_video_says_so(page, served):
    visit(page, served[1], "review.order=episode&gallery.size=large")
    expect(tile(page, MISSING)).to_contain_text("No picture")
    assert page.locator(".tile").count() < EPISODES / 2
    page.keyboard.press("End")
    assert shown(page, EPISODES - 1, FRAMES - 1) == stamp(EPISODES - 1, FRAMES - 1)
    expect(tile(page, 0)).to_have_count(0)


def test_hovering_scrubs_and_a_click_opens_the_player_there(page, served):
    visit(page, served[1])
    point_at(page, 2, 0.6)
    page.wait_for_timeout(400)
    point_at(page, 2, 0.25)
    assert shown(page, 2, 10) == stamp(2, 10)
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("heading", name="Episode 2")).to_be_visible()
    assert shown_number(page.locator(".camera canvas"), 10) == stamp(2, 10)
    page.go_back()
    assert shown(page, 2, FRAMES - 1) == stamp(2, FRAMES - 1)


def test_a_reason_opens_the_player_at_its_frames(page, served):
    visit(page, served[1], "")
    tile(page, SPIKED).get_by_text("Spike").click()
    assert shown_number(page.locator(".camera canvas"), 22) == stamp(SPIKED, 22)


def test_keys_act_on_the_tiles_that_were_meant_however_slow_the_server(page, served, review):
    with SlowLink(served[1], 0.3) as link:
        visit(page, link)
        expect(page.locator(".picture.waiting")).to_have_count(0)
        for key in ("k", "u", "ArrowRight", "k"):
            page.keyboard.press(key)
        point_at(page, 9)
        page.wait_for_timeout(250)
        page.keyboard.press("d")
        page.keyboard.press("d")
        expect(page.get_by_text("A double press counts once")).to_be_visible()
        expect_verdicts(page, review, {0: "keep", 1: "unsure", 3: "keep", 9: "drop"})
        page.keyboard.press("z")
        expect_verdicts(page, review, {0: "keep", 1: "unsure", 3: "keep"})


def test_a_key_does_nothing_to_a_tile_that_was_scrolled_out_of_sight(page, served, review):
    visit(page, served[1], "review.order=episode&gallery.size=large")
    page.locator(".scroller").evaluate("(scroller) => { scroller.scrollTop = 2000; }")
    expect(tile(page, 0)).to_have_count(0)
    page.keyboard.press("d")
    expect(page.get_by_text("not on screen")).to_be_visible()
    assert review.marks == {}


def test_a_key_acts_on_the_tile_under_the_pointer_after_scrolling(page, served, review):
    visit(page, served[1], "review.order=episode&gallery.size=large")
    point_at(page, 1)
    page.mouse.wheel(0, 300)
    pointed = page.locator('.tile:hover[aria-current="true"]:not([data-tile="1"])')
    expect(pointed.locator(".picture:not(.waiting)")).to_be_visible()
    page.keyboard.press("k")
    expect_verdicts(page, review, {int(pointed.get_attribute("data-tile")): "keep"})


def test_a_key_asks_before_it_acts_on_a_selection_that_is_out_of_sight(page, served, review):
    visit(page, served[1], "review.order=episode&gallery.size=large")
    tile(page, 1).locator(".pick").click()
    expect(page.locator(".toolbar .scope")).to_have_text("1 selected")
    page.keyboard.press("End")
    page.keyboard.press("d")
    expect(page.get_by_role("alertdialog")).to_contain_text("out of sight")
    assert review.marks == {}
    page.keyboard.press("Enter")
    expect(page.locator(".tally")).to_contain_text("1 drop")
    assert list(review.marks) == [1]


def test_a_range_does_not_start_at_a_selection_that_was_ended(page, served):
    visit(page, served[1])
    tile(page, 8).locator(".pick").click()
    page.keyboard.press("Escape")
    tile(page, 2).locator(".picture").click(modifiers=["Shift"])
    expect(tile(page, 2)).to_have_attribute("data-selected", "true")
    expect(page.locator('[data-selected="true"]')).to_have_count(1)


def test_the_selection_and_the_filters_are_reviews_too(page, served, review):
    visit(page, served[1])
    tile(page, 1).locator(".pick").click()
    tile(page, 3).locator(".picture").click(modifiers=["Shift"])
    expect(page.locator('[data-selected="true"]')).to_have_count(3)
    open_tab(page, "Review")
    expect(page.locator(".heading .scope").first).to_have_text("3 selected")
    page.get_by_label("Select episode 5").locator("visible=true").click()
    open_tab(page, "Gallery")
    expect(page.locator('[data-selected="true"]')).to_have_count(4)
    page.locator(".toolbar").get_by_role("button", name="Drop").click()
    expect_verdicts(page, review, dict.fromkeys([1, 2, 3, 5], "drop"))
    page.get_by_label("Verdict").locator("visible=true").select_option("Drop")
    expect(page.locator("[data-tile]")).to_have_count(4)
    open_tab(page, "Review")
    expect(page.locator("[data-episode]")).to_have_count(4)


def test_replacing_a_verdict_that_was_not_in_sight_asks_first(page, served, review):
    review.mark(EPISODES - 1, "keep")
    visit(page, served[1], "review.order=episode&gallery.size=large")
    page.get_by_role("button", name="Select all").click()
    page.keyboard.press("d")
    expect(page.get_by_role("alertdialog")).to_contain_text(f"Episode {EPISODES - 1}")
    page.keyboard.press("Enter")
    expect(page.locator(".tally")).to_contain_text(f"{EPISODES - 1} drop")
    assert review.marks[EPISODES - 1].verdict == "keep"


def test_the_overlay_is_of_the_listed_episodes(page, served):
    visit(page, served[1])
    page.get_by_role("button", name="Overlay").click()
    expect(page.get_by_role("heading", name=re.compile("What was there"))).to_contain_text(
        "59 of 60 episodes"
    )
    expect(page.locator(".tile:visible")).to_have_count(0)


def test_a_selection_gets_a_task_text_that_can_be_filtered_for_and_undone(page, served, review):
    visit(page, served[1])
    for id in (1, 2):
        point_at(page, id)
        page.keyboard.press("x")
    page.keyboard.press("e")
    page.keyboard.type("<b>dunk</b>\n")
    expect(tile(page, 2).locator(".stamp")).to_have_attribute("title", "New task: <b>dunk</b>")
    assert {id: (mark.verdict, mark.task) for id, mark in review.marks.items()} == dict.fromkeys(
        (1, 2), (None, "<b>dunk</b>")
    )
    expect(page.get_by_label("Task", exact=True).locator("visible=true")).to_contain_text("<b>dunk</b> (2)")
    page.keyboard.press("z")
    expect(tile(page, 2).locator(".stamp")).to_be_hidden()
    assert not review.marks

import pytest
from playwright.sync_api import expect

from robolens.verdicts.review import open_review
from tests.support.browser import LOST_CONNECTION, panel_serve, shown_number
from tests.support.datasets import BITS, CAMERA, stamp

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(pristine_arm):
    with panel_serve(pristine_arm, "--read-only") as server:
        yield server


def row(page, episode):
    return page.locator(f"[data-episode='{episode}']")


def expect_picture(page, episode, frame):
    expect(page.get_by_role("heading", name=f"Episode {episode}", exact=True)).to_be_visible()
    camera = page.get_by_role("img", name=CAMERA, exact=True)
    assert shown_number(camera, frame) == stamp(episode, frame) % 2**BITS  # all that a picture can hold


def test_a_row_opens_its_own_episode_after_sorting_filtering_and_paging(page, server):
    page.goto(f"{server.url}?view=review")
    row(page, 17).get_by_text("Spike").click()
    expect_picture(page, 17, 22)
    expect(page.get_by_role("button", name="elbow")).to_have_attribute("aria-pressed", "true")

    by_id = page.get_by_role("columnheader", name="Episode")
    for direction in ("ascending", "descending"):
        by_id.get_by_role("button").click()
        expect(by_id).to_have_attribute("aria-sort", direction)
    page.get_by_label("Task", exact=True).select_option(index=2)
    expect(page.get_by_text("1–50 of 101")).to_be_visible()
    page.get_by_role("button", name="Next page").click()
    expect(page.get_by_text("51–100 of 101")).to_be_visible()
    expected = [id for id in range(123, 0, -1) if id % 6 and id not in (5, 61)][52:54]
    page.locator("[data-episode]").nth(2).click()
    expect_picture(page, expected[0], 0)
    page.keyboard.press("ArrowDown")
    expect_picture(page, expected[1], 0)

    box = page.get_by_role("slider", name="Timeline").locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 9, box["y"] + 10, steps=5)
    page.mouse.up()
    last = 39 + expected[1] % 7
    expect_picture(page, expected[1], last)
    page.wait_for_url(lambda url: f"frame={last}" in url and f"episode={expected[1]}" in url)

    page.keyboard.press("c")
    page.get_by_label("Go to episode").fill("12")
    page.keyboard.press("Enter")
    expect_picture(page, 12, 0)
    page.keyboard.press("Shift+ArrowRight")
    beside = page.get_by_role("img", name=f"of episode {expected[1]}")
    assert shown_number(beside, 10) == stamp(expected[1], 10)
    expect(page.locator(".task")).to_have_text("<b>stack</b> the cups")
    expect(page.get_by_role("button", name="Drop", exact=True)).to_be_disabled()

    for part in (page.get_by_role("group", name="Review"), page.locator(".plot").last):
        box = part.bounding_box()
        assert box["x"] + box["width"] <= 1440 and box["y"] + box["height"] <= 900


def test_verdicts_given_by_keyboard_outlast_a_killed_server(new_page, arm):
    page = new_page(ignore=LOST_CONNECTION)
    with panel_serve(arm) as server:
        page.goto(f"{server.url}?view=review")
        expect(row(page, 17)).to_contain_text("Spike")
        ids = [int(each.get_attribute("data-episode")) for each in page.locator("[data-episode]").all()[:5]]
        expect_picture(page, ids[0], 0)
        page.keyboard.type("dkuk")  # without a click first, and faster than the page can follow
        expect_picture(page, ids[4], 0)
        expect(page.get_by_text("4 of 120 reviewed")).to_be_visible()
        page.keyboard.press("z")
        expect_picture(page, ids[3], 0)
        page.keyboard.press("Shift+ArrowRight")
        page.keyboard.type("i")
        expect(page.get_by_text("Keeps 10–")).to_be_visible()
        page.keyboard.type("n<i>kid</i> dropped it\nd")
        expect(row(page, ids[3])).to_contain_text("drop")

        server.kill()
        page.keyboard.press("k")
        expect(page.get_by_text("The server is not answering")).to_be_visible()
        server.start()
        expect(page.get_by_text("The server is not answering")).to_be_hidden()
        row(page, ids[3]).locator(".id").click()
        expect_picture(page, ids[3], 0)
        expect(page.get_by_label("Note")).to_have_value("<i>kid</i> dropped it")
        expect(page.get_by_text("Keeps 10–")).to_be_visible()
        verdicts = dict(zip(ids, ["drop", "keep", "unsure", "drop"], strict=False))
        for id, verdict in verdicts.items():
            expect(row(page, id).locator(".verdict")).to_have_text(verdict)
        assert {id: mark.verdict for id, mark in open_review(arm).marks.items()} == verdicts
        page.goto("about:blank")

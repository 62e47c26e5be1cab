"""The explorer's own look at the pictures, in Chromium."""

import os

import pytest
from playwright.sync_api import expect

from robolens import export_dataset
from tests.support.browser import Server, open_tab, panel_serve
from tests.support.hub import serving_hub
from tests.support.scenes import FRAMES, filmed, takes
from tests.support.screens import wait_for_results

pytestmark = pytest.mark.browser

DROPPED, ALIKE, BUMPED = 9, 12, range(22, 30)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    listed = takes(30)
    listed[DROPPED].end, listed[ALIKE].end = (70, 100), (73, 100)
    for id in BUMPED:
        listed[id].shift = (12, 0)
    return export_dataset(filmed(listed), tmp_path_factory.mktemp("scenes") / "arm", format="v2.1").path


@pytest.fixture
def settings(tmp_path):
    return {"ROBOLENS_PICTURES": "", "ROBOLENS_CACHE": str(tmp_path / "cache")}


def first_tiles(page, count):
    places = page.locator("[data-tile]").evaluate_all(
        "all => all.map((e) => [e.getBoundingClientRect().y, e.getBoundingClientRect().x, +e.dataset.tile])"
    )
    return [id for *_, id in sorted(places)][:count]


def test_the_overview_gets_the_failures_and_the_sessions_and_the_player_marks_the_region(
    page, root, settings
):
    with panel_serve(root, env=settings) as server:
        page.goto(server.url)
        expect(page.get_by_role("heading", name="Worst episodes")).to_contain_text("2 of 30 flagged")
        expect(page.locator(".answer")).to_contain_text("1 warning and 2 flagged episodes")
        expect(page.get_by_role("group", name="Sessions").get_by_role("button")).to_have_text(
            ["0-21", "22-29 · front moved"]
        )
        page.get_by_role("button", name=f"Episode {DROPPED}", exact=True).click()
        marked = page.locator(f'canvas[data-marked][data-frame="{FRAMES - 1}"]')
        expect(marked).to_have_count(2)
        expect(page.locator(".camera figcaption").nth(1)).to_contain_text("usual: episode")
        page.keyboard.press("Home")
        expect(page.locator('canvas[data-marked][data-frame="0"]')).to_have_count(1)
        open_tab(page, "Overview")
        page.get_by_role("button", name="22-29").click()
        expect(page.locator("[data-episode]")).to_have_count(len(BUMPED))


def test_no_tile_moves_until_the_user_asks_and_a_reload_keeps_the_new_order(page, root, settings):
    with panel_serve(root, env=settings | {"ROBOLENS_PICTURES": "off"}) as server:
        page.goto(f"{server.url}?view=gallery")
        wait_for_results(page, "Gallery")
        before = first_tiles(page, 12)
        page.get_by_role("button", name="Look now").click()
        expect(page.get_by_text("The pictures flag 2 more episodes.")).to_be_visible()
        assert first_tiles(page, 12) == before
        open_tab(page, "Review")
        expect(page.locator("[data-episode]").first).to_have_attribute("data-episode", str(before[0]))
        page.get_by_role("button", name="Sort with the pictures").locator("visible=true").click()
        expect(page.locator("[data-episode]").first).to_contain_text("Unusual ending")
        page.goto(f"{server.url}?view=gallery")
        expect(page.locator(".tile .region:visible")).to_have_count(2)
        assert sorted(first_tiles(page, 2)) == [DROPPED, ALIKE]
        expect(page.get_by_text("Sort with the pictures")).to_have_count(0)


def test_more_like_this_sorts_by_likeness_and_a_link_keeps_that(page, new_page, root, settings):
    with panel_serve(root, env=settings) as server:
        page.goto(f"{server.url}?view=gallery&review.reason=unusual_ending")
        expect(page.locator("[data-tile]")).to_have_count(2)
        page.get_by_label("Finding").select_option("All findings")
        page.locator(f'[data-tile="{ALIKE}"]').get_by_role("button", name="More like this").click()
        expect(page.get_by_label("Order").locator("option:checked")).to_have_text(f"Like episode {ALIKE}")
        for each in (page, other := new_page()):
            if each is other:
                other.goto(page.url)
            expect(each.locator(f'[data-tile="{ALIKE}"] .value')).to_have_text("0.00")
            assert first_tiles(each, 2) == [ALIKE, DROPPED]


def test_no_video_is_fetched_from_the_hub_until_the_user_asks(page, root, settings, tmp_path):
    with serving_hub() as hub:
        hub.repos["lab/arm"] = {"v2.1": root}
        home = {"HF_HOME": str(tmp_path), "HF_LEROBOT_HOME": "", "HF_TOKEN": "", "NO_PROXY": "127.0.0.1"}
        env = os.environ | settings | home | {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}
        with Server(
            "-m", "robolens", "explore", "lab/arm", "--port", "{port}", "--no-browser", env=env
        ) as server:
            page.goto(server.url)
            expect(page.get_by_text("Some videos are still on the Hub")).to_have_count(2)
            wait_for_results(page, "Overview")
            open_tab(page, "Gallery")
            expect(page.locator(".tile").first).to_contain_text("No picture")
            assert [file for file in hub.downloads if "videos" in file] == []
            page.get_by_role("button", name="Download the videos").locator("visible=true").click()
            expect(page.locator(".tile img:visible").first).to_be_visible()
            expect(page.get_by_text("The pictures flag 2 more episodes.")).to_be_visible()

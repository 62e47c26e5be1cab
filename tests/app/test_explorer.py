"""The explorer under `panel serve`, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from robolens.plots.grid import Grid
from tests.support.browser import READ_PAINTED, open_tab, panel_serve, shown_number
from tests.support.datasets import CAMERA, stamp, write_dataset
from tests.support.explorer import IDS, MARKUP, SPIKE, write_spiked

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_spiked(folder / "spiked", cameras=True)
    write_dataset(folder / "work" / "other")
    write_dataset(folder / "private")
    with panel_serve(folder / "spiked", cwd=folder / "work") as running:
        yield running


def camera(page):
    return page.get_by_role("img", name=CAMERA)


def column(table, name):
    return table.locator(f'.tabulator-cell[tabulator-field="{name}"]')


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def test_the_embodiment_the_keys_and_the_horizon_change_the_views_and_the_address(server, page):
    page.goto(f"{server.url}?view=distributions")
    features = column(page, "Feature")
    expect(features.nth(1)).to_have_text("action")

    page.get_by_label("Embodiment").select_option("SIMPLER_ENV_GOOGLE")
    expect(page.get_by_role("alert").first).to_contain_text("rx")
    page.get_by_label("Embodiment").select_option("LIBERO_PANDA")
    expect(page.get_by_text("No action is relative")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_label("Action key").select_option("effort")
    expect(page.get_by_role("alert").first).to_contain_text("effort")
    page.get_by_label("Action key").select_option("leader")
    expect(features.nth(1)).to_have_text("leader")

    page.get_by_label("Embodiment").select_option("Inferred")
    page.get_by_label("Horizon").fill("500")
    page.get_by_label("Horizon").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("500")
    expect(page).to_have_url(
        f"{server.url}?embodiment=inferred&action_key=leader&horizon=500&view=distributions"
    )


def test_an_unfit_embodiment_is_told_of_once_in_every_view(server, page):
    page.goto(f"{server.url}?embodiment=SIMPLER_ENV_GOOGLE&episode=2&frame=4")
    assert shown_number(camera(page), 4) == stamp(2, 4)
    for view in ("Review", "Overview", "Distributions", "Normalisation"):
        open_tab(page, view)
        expect(page).to_have_url(re.compile("GOOGLE&episode" if view == "Review" else f"view={view.lower()}"))
        expect(page.locator("progress:visible")).to_have_count(0)
        expect(page.get_by_role("alert")).to_have_count(1)


def test_a_histograms_tail_leads_to_its_frame_and_a_sorted_row_to_its_episode(server, page):
    page.goto(f"{server.url}?view=distributions")
    table = page.locator(".in-range")
    expect(column(table, "Episode").first).to_be_visible()
    figure, grid = page.locator(".histograms .bk-Canvas").bounding_box(), Grid(7)

    def drag_over(cell, start, end):
        box = grid.box(cell)
        y = figure["y"] - box.y(0.5)
        drag(
            page,
            *((figure["x"] + box.x(at, (0, 1)) / grid.columns * figure["width"], y) for at in (start, end)),
        )

    drag_over(SPIKE["dimension"], 0.6, 1.9)  # most of it lies over the next joint
    expect(page.get_by_text("1 frame in 1 episode")).to_be_visible()
    column(table, "Episode").click()
    assert shown_number(camera(page), SPIKE["frame"]) == stamp(SPIKE["episode"], SPIKE["frame"])
    expect(page).to_have_url(re.compile(r"\?episode=11&frame=23&focus=observation.state:1&distributions"))

    open_tab(page, "Distributions")
    expect(table).to_be_visible()
    drag_over(0, 0.01, 0.99)
    expect(page.get_by_text(f"in {len(IDS)} episodes")).to_be_visible()
    table.get_by_role("columnheader", name="Episode").click()
    expect(column(table, "Episode").first).to_have_text("0")
    table.get_by_role("button", name="Show Page 2").click()
    expect(column(table, "Episode").nth(1)).to_have_text(str(IDS[11]))
    frame = int(column(table, "At frame").nth(1).inner_text())
    column(table, "Episode").nth(1).click()
    expect(page).to_have_url(re.compile(rf"\?episode={IDS[11]}&frame={frame}&"))
    page.wait_for_function(
        f"number => ({READ_PAINTED})(number[0]) === number[1]",
        arg=[camera(page).element_handle(), stamp(IDS[11], frame)],
    )


def test_the_overview_keeps_text_as_text_and_its_scatter_selects_into_review(server, new_page):
    page = new_page(color_scheme="dark")
    page.goto(server.url)
    expect(page.get_by_text(MARKUP)).to_be_visible()
    expect(page).to_have_title("robolens")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(page.locator("html")).to_have_css("color-scheme", "light")

    expect(page.get_by_text("LeRobot looks them up by position")).to_be_visible()
    expect(page.locator(".scatter .bk-Canvas")).to_be_visible()
    figure = page.locator(".scatter .bk-Canvas").bounding_box()
    left, top = figure["x"], figure["y"]
    drag(page, (left + 60, top + 80), (left + figure["width"] - 15, top))
    expect(page).to_have_url(re.compile(r"\?episode=11&frame=\d+&selected="))


def test_back_and_forward_move_between_views_without_loading_the_page_again(server, page):
    page.goto(f"{server.url}?episode=2&frame=4")
    assert shown_number(camera(page), 4) == stamp(2, 4)
    page.evaluate("window.stayed = true")
    camera(page).click()
    page.keyboard.press("ArrowRight")
    expect(page).to_have_url(f"{server.url}?episode=2&frame=5")
    open_tab(page, "Export")
    expect(page).to_have_url(f"{server.url}?view=export&episode=2&frame=5")
    page.get_by_role("button", name="3", exact=True).click()
    assert shown_number(camera(page), 0) == stamp(3, 0)

    page.go_back()
    expect(page.get_by_text("Cleaned copy")).to_be_visible()
    page.go_back()
    assert shown_number(camera(page), 5) == stamp(2, 5)
    page.go_forward()
    expect(page.get_by_text("Cleaned copy")).to_be_visible()
    assert page.evaluate("window.stayed")


def test_a_bad_address_or_path_gets_a_message_and_the_page_stays_usable(server, page):
    page.goto(f"{server.url}?episode=7")
    expect(page.get_by_role("alert")).to_contain_text(
        "There is no episode 7 in spiked. Its episodes are 0, 2-6"
    )
    page.goto(f"{server.url}?dataset=../private&episode=2")
    expect(page.get_by_role("alert")).to_contain_text("outside the folders")
    expect(page.get_by_role("heading", level=1)).to_contain_text("spiked")

    path = page.get_by_placeholder("Open a path or repo id")
    path.fill("other/data/chunk-000")
    path.press("Enter")
    expect(page.get_by_text("is not a dataset")).to_be_visible()
    path.fill("other")
    path.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("other")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_ten_visitors_at_once_each_get_their_own_frames(server, new_page):
    pages = {id: new_page() for id in IDS[:10]}
    for id, page in pages.items():
        page.goto(f"{server.url}?episode={id}&frame={id + 3}", wait_until="commit")
    for id, page in pages.items():
        assert shown_number(camera(page), id + 3) == stamp(id, id + 3)
    camera(pages[0]).click()
    pages[0].keyboard.press("Shift+ArrowRight")
    assert shown_number(camera(pages[0]), 13) == stamp(0, 13)
    assert shown_number(camera(pages[2]), 5) == stamp(2, 5)
    assert "Traceback" not in server.output

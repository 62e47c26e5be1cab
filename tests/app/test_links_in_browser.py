"""A link, a reload, Back and a restarted server all lead to the screen that was left."""

import re
import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from robolens import compare, open_dataset
from robolens.app.session import Session
from tests.support.browser import LOST_CONNECTION, open_tab, panel_serve, shown_number
from tests.support.datasets import CAMERA, stamp
from tests.support.explorer import STATE, write_spiked
from tests.support.screens import expect_screen, same_screen, settled_screen, wait_for_results
from tests.support.slow_link import SlowLink

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    shutil.copytree(write_spiked(folder / "a/lerobot", cameras=True), folder / "b/lerobot")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with panel_serve("a/lerobot", "b/lerobot", cwd=folder) as running:
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def field(page, label):
    return page.get_by_label(label, exact=True).locator("visible=true")


def enter(page, label, text):
    field(page, label).fill(text)
    field(page, label).press("Enter")


def set_side_bar(page):
    field(page, "Dataset").select_option("b/lerobot")
    expect(page).to_have_url(re.compile("b/lerobot"))
    press(page, "openpi")
    open_tab(page, "Embodiment")
    enter(page, "Name of action group 2", "sideways")
    expect(field(page, "Embodiment")).to_contain_text("(yours)")
    field(page, "State key").select_option(STATE)
    field(page, "Action key").select_option("leader")
    enter(page, "Horizon (frames)", "7")


def set_overview(page):
    field(page, "Across").select_option("Episode")
    field(page, "Up").select_option("Length (s)")


def set_gallery(page):
    for name in ("First", "L", "Overlay"):
        press(page, name)
    expect(page).to_have_url(re.compile("gallery.show"))


def set_distributions(page):
    press(page, "Log")
    field(page, "Dimension").select_option("gripper")
    press(page, "Above q99")
    press(page, "Action")
    press(page, "Range")
    enter(page, "From", "-5")
    enter(page, "To", "5.5")
    field(page, "Group").select_option("gripper")


def set_review(page):
    wait_for_results(page, "Review")  # the Gallery, which it replaces, has the same filters
    field(page, "Task").select_option("pick up the cube (15)")
    field(page, "Verdict").select_option("Undecided")
    field(page, "Finding").select_option(index=1)
    field(page, "Order").select_option("By length")
    page.get_by_role("columnheader").get_by_role("button", name="Frames").click()
    expect(page).to_have_url(re.compile("review.reverse"))
    press(page, "Usual path")
    press(page, "Compare")
    expect(page).to_have_url(re.compile("review.compare"))
    enter(page, "Go to episode", "4")
    expect(page.get_by_role("heading", name="Episode 4")).to_be_visible()
    page.keyboard.press("Shift+ArrowRight")
    expect(page).to_have_url(re.compile("frame=10"))


def set_compare(page):
    field(page, "Compare with").select_option(label="Its tasks")
    press(page, "Player")
    enter(page, "Episode", "4")
    enter(page, "Other episode", "0")


def set_normalisation(page):
    for name in ("Kept", "Relative", "mean-std"):
        press(page, name)
    enter(page, "Delta mask", "2")
    enter(page, "Folder", "assets")
    press(page, "Write files")
    press(page, "Stored")


def set_embodiment(page):
    press(page, "GR00T config")
    enter(page, "Folder", "configs")


def set_verify(page):
    press(page, "Options")
    for label, text in {"Action shift": "0", "Tolerance": "0.5", "Pictures a video": "2"}.items():
        enter(page, label, text)
    enter(page, "Array", STATE)
    enter(page, "Cameras", CAMERA)
    enter(page, "Raw recording", "a/lerobot")
    page.get_by_role("gridcell", name="3", exact=True).first.click()


def set_export(page):
    press(page, "v3.0")
    page.get_by_label(CAMERA, exact=True).and_(page.locator("input")).uncheck()
    enter(page, "Another dataset's path or repo id", "a/lerobot")
    enter(page, "Even clock (fps)", "15")
    enter(page, "To", "a, b & 'c'")
    expect(page).to_have_url(re.compile("export.edits"))
    press(page, "Split")
    enter(page, "Fractions", "a=0.5,b=0.5")
    enter(page, "Seed", "3")
    enter(page, "New folder", "my copy & more")


# What has no control on this dataset, or is set from another page, comes in with an address.
WITHOUT_CONTROL = (
    "selected=2-12&focus=leader:1&review.task_contains=cube&normalisation.exclude=roll&normalisation.allow_partial=true"
    f"&verify.demo_recording=true&verify.camera={CAMERA}&gallery.camera={CAMERA}"
    f"&review.like=3&review.like_camera={CAMERA}&review.like_moment=0.5"
)
OF_RECORDINGS = {"review.success", "review.split"}  # test_recordings.py reloads with those
STEPS = [
    set_overview,
    set_gallery,
    set_review,
    set_distributions,
    set_compare,
    set_normalisation,
    set_embodiment,
    set_verify,
    set_export,
]


def test_every_option_comes_back_in_a_new_tab_after_a_reload_and_after_back(server, folder, page, new_page):
    page.goto(server.url)
    set_side_bar(page)
    for step in STEPS:
        open_tab(page, step.__name__.removeprefix("set_").capitalize())
        step(page)
    settled_screen(page)
    [pair] = compare(folder / "b/lerobot", by="task", pictures=False).pairs
    page.goto(f"{page.url}&{WITHOUT_CONTROL}&compare.dimensions=1&compare.group={quote(pair.other.name)}")
    press(page, "Show or hide the side bar")
    expect(page).to_have_url(re.compile("side_bar=false"))
    session = Session(open_dataset(folder / "b/lerobot"))
    every = [f"{name}.{option}" for name, options in session.pages.items() for option in options.names()]
    assert (
        set(re.findall(r"[?&]([\w.]+)=", page.url)) == {"dataset", *session.names(), *every} - OF_RECORDINGS
    )
    press(page, "Show or hide the side bar")

    other, screens = new_page(), {}
    for name in map(str.capitalize, session.pages):
        open_tab(page, name)
        expect(page).to_have_url(
            re.compile(r"horizon=7&trainer=openpi&episode" if name == "Review" else f"view={name.lower()}")
        )
        other.goto(page.url)
        for each in (page, other):
            wait_for_results(each, name)
        screens[name] = same_screen(page, other)
        assert not [each for each in screens[name] if re.search("was not used|Choose from", each)]
    assert {"[7]", "[leader]", "[b/lerobot]", "[my copy & more]"} <= set(screens["Export"])
    page.reload()
    for name in reversed(screens):
        expect_screen(page, screens[name])
        page.go_back()


def test_back_returns_to_the_last_dataset_with_its_edits_and_a_failed_path_can_be_tried_again(
    server, folder, page
):
    page.goto(f"{server.url}?view=embodiment")
    enter(page, "Name of action group 1", "forward")
    expect(page).to_have_url(re.compile("edited:"))
    before = settled_screen(page)
    page.evaluate("window.stayed = true")

    enter(page, "Path or repo id", "later")
    expect(page.get_by_role("alert")).to_contain_text("later")
    expect(field(page, "Dataset").locator(":checked")).to_have_text("a/lerobot")
    write_spiked(folder / "later")
    field(page, "Path or repo id").press("Enter")
    expect(field(page, "Name of action group 1")).to_have_value("x")
    expect(page.get_by_role("alert")).to_have_count(0)

    page.go_back()
    expect(field(page, "Name of action group 1")).to_have_value("forward")
    assert settled_screen(page) == before
    page.go_forward()
    expect(field(page, "Dataset").locator(":checked")).to_have_text("later")
    assert page.evaluate("window.stayed")


def test_a_wrong_horizon_and_one_key_for_both_are_told_of_in_the_side_bar(server, page):
    page.goto(f"{server.url}?view=distributions")
    enter(page, "Horizon (frames)", "0")
    alert, box = page.get_by_role("alert"), field(page, "Horizon (frames)").bounding_box()
    expect(alert).to_contain_text("must be from 1")
    assert 0 <= alert.bounding_box()["y"] - box["y"] - box["height"] < 20
    enter(page, "Horizon (frames)", "56")
    expect(page.get_by_text("These are of 2 of 16 episodes")).to_be_visible()
    expect(alert).to_have_count(0)
    field(page, "Action key").select_option(STATE)
    expect(page.get_by_text("are one feature")).to_be_visible()


def test_a_lost_server_is_told_of_and_the_page_comes_back_with_its_unsaved_note(folder, new_page):
    page = new_page(ignore=LOST_CONNECTION)
    banner, camera = page.get_by_text("The server is not answering"), page.get_by_role("img", name=CAMERA)
    with panel_serve("a/lerobot", cwd=folder) as server:
        page.goto(f"{server.url}?episode=3&frame=9&review.order=episode")
        assert shown_number(camera, 9) == stamp(3, 9)
        page.keyboard.type("nnot finished")
        page.reload()
        expect(page.get_by_label("Note")).to_have_value("not finished")
        page.keyboard.press("Escape")
        open_tab(page, "Export")
        enter(page, "New folder", "kept")
        expect(page).to_have_url(re.compile("export.folder=kept"))
        wait_for_results(page, "Export")
        before = settled_screen(page)

        server.kill()
        expect(banner).to_be_in_viewport()
        server.start()
        expect(banner).to_be_hidden()
        expect_screen(page, before)
        open_tab(page, "Review")
        assert shown_number(camera, 9) == stamp(3, 9)
        expect(page.get_by_label("Note")).to_have_value("")
        page.goto("about:blank")


def test_a_stalled_connection_is_told_of_until_it_flows_again(server, page):
    with SlowLink(server, seconds=0) as link:
        page.goto(f"{link.url}?view=verify")
        expect(page.get_by_text("What is compared")).to_be_visible()
        with link.held():
            expect(page.get_by_text("The server is not answering")).to_be_in_viewport()
        expect(page.get_by_text("The server is not answering")).to_be_hidden()

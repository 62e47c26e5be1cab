"""Double clicks, and a click straight after typing, over a slow connection: nothing is lost or done twice."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import panel_serve
from tests.support.exports import Stored
from tests.support.norms import episodes_of, load, write_arm
from tests.support.screens import settled_screen
from tests.support.slow_link import SlowLink

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impatient")
    with (
        panel_serve(write_arm(folder / "arm", episodes_of()), cwd=folder) as server,
        SlowLink(server, 0.3) as link,
    ):
        yield folder, link


def type_then_double_click(page, link, label, text, name):
    """The server gets the text and both clicks at once."""
    with link.held():
        page.get_by_label(label, exact=True).last.fill(text)
        page.get_by_role("button", name=name, exact=True).last.dblclick()


def test_statistics_are_written_once_with_what_was_just_typed(served, page):
    folder, link = served
    page.goto(f"{link.url}?view=normalisation&trainer=openpi&normalisation.relative=true")
    expect(page.get_by_text("not written yet")).to_be_visible()
    page.get_by_label("Delta mask").fill("2")
    page.get_by_label("Horizon (frames)").fill("3")
    type_then_double_click(page, link, "Folder", "assets", "Write files")
    expect(page.get_by_text("Wrote norm_stats.json")).to_be_visible()
    expect(page.get_by_text("agrees with the frames")).to_be_visible()
    expect(page.get_by_text("Wrote norm_stats.json")).to_be_visible()
    expect(page.get_by_text("--horizon 3 --delta-mask 2")).to_be_visible()
    assert not (folder / "arm/meta/norm_stats.json").exists()

    downloads = []
    page.on("download", lambda each: downloads.append(each))
    page.get_by_label("Delta mask").fill("1")
    with page.expect_download():
        page.get_by_text("Download", exact=True).dblclick()
    expect(page.get_by_text("other settings or dataset")).to_be_visible()
    [download] = downloads
    downloaded = json.loads(zipfile.ZipFile(download.path()).read("norm_stats.json"))
    typed, written = (
        each["norm_stats"]["actions"]["mean"]
        for each in (downloaded, load(folder / "assets/norm_stats.json"))
    )
    assert [a == b for a, b in zip(typed, written, strict=True)] == [True, False, True, True]


def test_a_copy_is_made_once_in_the_folder_just_typed(served, page):
    folder, link = served
    page.goto(f"{link.url}?view=export")
    expect(page.get_by_text("the copy has every episode")).to_be_visible()
    type_then_double_click(page, link, "New folder", "typed", "Export")
    expect(page.get_by_text("Wrote ")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert Stored(folder / "typed").info["total_episodes"] == len(episodes_of())
    assert not (folder / "arm_cleaned").exists()


def test_a_group_is_removed_once_and_a_name_just_typed_is_saved(served, page):
    folder, link = served
    page.goto(f"{link.url}?view=embodiment")
    names, remove = (
        page.get_by_label("Name of action group"),
        page.get_by_role("button", name="Remove action group").first,
    )
    expect(names).to_have_count(2)
    remove.dblclick(delay=400)  # long enough for the next row to move under the pointer
    expect(names).to_have_count(1)
    page.get_by_role("button", name="Undo").dblclick()
    expect(names).to_have_count(2)
    with link.held():
        remove.click()
        remove.click()
    expect(names).to_have_count(1)
    type_then_double_click(page, link, "Name", "mine", "Save")
    expect(page.get_by_text(re.compile("^Saved "))).to_be_visible()
    assert [group["name"] for group in load(folder / "mine_embodiment.json")["actions"]] == ["gripper"]


def test_a_reload_asks_about_text_that_was_never_sent(served, page):
    page.goto(f"{served[1].url}?view=export")
    page.get_by_label("New folder").press_sequentially("half")
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    asked.value.dismiss()
    assert asked.value.type == "beforeunload"


def test_an_input_that_crosses_the_server_s_own_change_is_what_both_end_with(served, page):
    link = served[1]
    page.goto(f"{link.url}?view=embodiment")
    folder = page.get_by_label("Folder", exact=True)
    expect(page.get_by_text("Once it is saved")).to_be_visible()
    page.get_by_role("button", name="modality.json").click()  # for which the server suggests another folder
    page.wait_for_timeout(450)
    folder.fill("mine")
    folder.press("Enter")
    expect(page).to_have_url(re.compile("embodiment.folder=mine"))
    settled_screen(page)
    expect(folder).to_have_value("mine")

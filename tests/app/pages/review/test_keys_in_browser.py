"""Verdicts in Chromium, with two tabs and with a server that is behind."""

import re

import pytest
from playwright.sync_api import expect

from robolens.verdicts.review import open_review
from tests.support.browser import open_tab, panel_serve
from tests.support.datasets import CAMERA, arm_episodes, write_dataset
from tests.support.slow_link import SlowLink

pytestmark = pytest.mark.browser

EPISODES = 12


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = tmp_path_factory.mktemp("keys") / "arm"
    write_dataset(root, arm_episodes([40] * EPISODES), version="v3.0", cameras=[CAMERA])
    with panel_serve(root) as server, SlowLink(server) as link:
        yield root, server, link


@pytest.fixture
def review(served):
    """The verdicts as another process sees them. Each test starts with none."""
    review = open_review(served[0])
    review.mark(range(EPISODES), "clear", seen=review.marks)
    return review


@pytest.fixture
def server(served):
    return served[1]


@pytest.fixture
def link(served):
    return served[2]


def visit(page, site):
    """Open Review in the order of the ids, at episode 0."""
    page.goto(f"{site.url}?episode=5")
    expect(page.get_by_label("Finding")).to_contain_text("Flagged")
    expect(row(page, 0).locator(".figure")).to_contain_text(".")  # the ranking has come
    page.get_by_label("Order").select_option("By episode")
    expect_shown(page, 0)
    return page


def row(page, episode):
    return page.locator(f"[data-episode='{episode}']")


def expect_shown(page, episode):
    expect(page.get_by_role("heading", name=f"Episode {episode}", exact=True)).to_be_visible()
    expect(page.get_by_role("img", name=CAMERA)).to_have_attribute("data-frame", "0")
    expect_idle(page)


def expect_idle(page):
    expect(page.locator(".queued")).to_be_hidden()
    expect(page.locator(".leaving")).to_have_count(0)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(review):
    return {id: (mark.verdict, mark.trim, mark.note) for id, mark in review.marks.items()}


def verdicts(review):
    return {id: mark.verdict for id, mark in review.marks.items()}


def test_keys_pressed_ahead_of_the_server_act_on_the_episodes_meant(page, link, review):
    review.mark(0, note="an old note")
    visit(page, link)
    with link.held():
        page.keyboard.type("kkn")
        expect(page.get_by_text("Waiting for the server: Keep")).to_be_visible()
        page.keyboard.type("the cup ")
    expect_shown(page, 2)  # two episodes have come in the middle of the sentence
    page.keyboard.type("slid out\n")
    with link.held():
        press(page, "ArrowDown", "Shift+ArrowRight", "i", "End", "ArrowLeft", "o")
        press(page, "ArrowDown", "x", "ArrowDown", "ArrowDown", "x")
    expect(page.get_by_text("2 selected")).to_be_visible()
    assert [id for id in range(EPISODES) if row(page, id).locator("input").is_checked()] == [4, 6]
    assert saved(review) == {
        0: ("keep", None, "an old note"),
        1: ("keep", None, ""),
        2: (None, None, "the cup slid out"),
        3: (None, (10, 38), ""),
    }


def test_nothing_is_dropped_or_trimmed_before_it_is_on_screen(page, link, review):
    visit(page, link)
    page.get_by_role("button", name="Drop", exact=True).dblclick()
    expect(page.get_by_text("Not done: Drop.")).to_be_visible()
    expect_shown(page, 1)
    for _ in range(6):  # held down
        page.keyboard.down("d")
    page.keyboard.up("d")
    expect_shown(page, 2)
    with link.held():
        press(page, "k", "o")
        expect(page.get_by_text("Not done: End here.")).to_be_visible()
        page.keyboard.type("dunfor the fifth\n")
    expect(page.get_by_role("alertdialog")).to_contain_text("Drop episode 3?")
    press(page, "k")
    expect(page.get_by_role("alertdialog")).to_contain_text("Answer this first")
    press(page, "Escape")
    expect(page.get_by_text("Not done: Drop, Unsure, Note “for the fifth”.")).to_be_visible()
    expect_shown(page, 3)
    assert saved(review) == {0: ("drop", None, ""), 1: ("drop", None, ""), 2: ("keep", None, "")}


def test_a_verdict_that_was_not_on_screen_is_replaced_only_after_a_question(new_page, server, link, review):
    ours, theirs = visit(new_page(), link), visit(new_page(), server)
    with link.held():
        theirs.keyboard.type("n<b>blurred</b>\nd")
        expect_shown(theirs, 1)
        ours.keyboard.type("ku")
    question = ours.get_by_role("alertdialog")
    for words in ("Episode 0", "drop", "<b>blurred</b>"):
        expect(question).to_contain_text(words)
    assert verdicts(review) == {0: "drop"}
    press(ours, "Enter")
    expect(row(theirs, 1).locator(".verdict")).to_have_text("unsure")  # with no key pressed there
    assert saved(review) == {0: ("keep", None, "<b>blurred</b>"), 1: ("unsure", None, "")}

    press(theirs, "z")
    expect(
        theirs.get_by_text("Nothing was undone, because of changes since: episode 0: keep")
    ).to_be_visible()
    open_tab(theirs, "Export")
    expect(theirs.get_by_text("on 2 episodes")).to_be_visible()
    review.mark([5, 6, 7], "drop")
    expect(theirs.get_by_text("on 5 episodes")).to_be_visible()
    expect(theirs.get_by_text(f"9 of {EPISODES}", exact=True)).to_be_visible()


def test_typing_in_a_filter_runs_no_key_and_select_all_spares_later_verdicts(page, link, review):
    review.mark(0, "keep")
    visit(page, link)
    for label, word, value in [
        ("Finding", "flagged", re.compile("Flagged")),
        ("Verdict", "undecided", "Undecided"),
    ]:
        select = page.get_by_label(label, exact=True)
        select.focus()
        page.keyboard.type(word, delay=30)
        expect_idle(page)
        expect(select).to_have_value(value)
        expect(select).to_be_focused()
    page.get_by_label("Finding").select_option("All findings")
    press(page, "Enter")
    expect_shown(page, 1)
    assert verdicts(review) == {0: "keep"}

    press(page, "k")
    page.get_by_label("Select all").click()
    expect(page.get_by_text("10 selected")).to_be_visible()
    expect_idle(page)
    review.mark(4, "unsure")
    expect(row(page, 4).locator(".verdict")).to_have_text("unsure")
    press(page, "d")
    page.get_by_role("button", name="Change only the other 9").click()
    expect(page.get_by_text("9 drop")).to_be_visible()
    spared = {0: "keep", 1: "keep", 4: "unsure"}
    assert verdicts(review) == dict.fromkeys(range(EPISODES), "drop") | spared
    press(page, "z")
    expect(page.locator(".count.drop")).to_have_count(0)
    assert verdicts(review) == spared


def test_a_note_outlasts_a_reopening_as_text_and_runs_no_key(page, served, review):
    root, server, _ = served
    visit(page, server)
    page.keyboard.type("nthe cup ")
    info = root / "meta" / "info.json"
    info.write_text(info.read_text() + "\n")
    expect(page.get_by_text("changed on disk and was opened again")).to_be_visible()
    expect_shown(page, 0)
    page.keyboard.type("kept sliding\n")
    expect(page.get_by_text("Not done: Note “the cup kept sliding”.")).to_be_visible()
    assert saved(open_review(root)) == {}
    press(page, "k")
    expect_shown(page, 1)
    assert verdicts(open_review(root)) == {0: "keep"}

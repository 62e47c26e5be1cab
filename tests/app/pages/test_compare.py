import shlex

import panel as pn
import pytest
from playwright.sync_api import expect

import robolens
from robolens.app.access import Access
from robolens.app.pages.compare import CompareView
from robolens.app.session import Session
from robolens.verdicts.marks import Mark
from tests.support.browser import open_tab, panel_serve, shown_number
from tests.support.datasets import CAMERA, painted, stamp
from tests.support.explorer import click_link, parts, text_of
from tests.support.exports import Stored
from tests.support.sessions import shift_elbow, write_day


@pytest.fixture
def monday(tmp_path):
    return write_day(tmp_path / "open/monday", 0, cameras=True)


def compared(monday, other):
    view = CompareView(Session(robolens.open_dataset(monday), access=Access((monday.parent,))))
    view.path.typed.path = str(other)
    return view


def test_a_finding_leads_to_its_plots_and_to_an_episode_of_each(monday):
    view = compared(monday, write_day(monday.with_name("tuesday"), 1, change=shift_elbow, cameras=True))
    assert "tuesday against monday" in text_of(view)
    assert "belong together" not in text_of(view)
    click_link(view, "Show")
    assert (view.options.show, len(parts(view, pn.pane.HoloViews))) == ("paths", 1)
    click_link(view, "Play both")
    player = view.evidence.pair_player.player
    assert (len(player.clip.cameras), player.seek["front"][1]) == (2, "elbow")
    view.options.other_episode = 99
    assert "99 is no kept episode of tuesday" in text_of(view)
    view.options.show = "pictures"
    assert (player.clip, text_of(view).count(", episode")) == (None, 2)


def test_a_dataset_at_another_rate_plays_at_its_own_speed(monday):
    view = compared(monday, write_day(monday.with_name("slow"), 1, fps=15, cameras=True))
    assert "It has 15 fps" in text_of(view)
    view.options.param.update(show="player", episode=2, other_episode=3)
    pictures = [each.open() for each in view.evidence.pair_player.player.clip.cameras]
    assert [painted(each.picture(20)) for each in pictures] == [stamp(2, 20), stamp(3, 10)]


def test_it_opens_only_what_the_page_may(monday, tmp_path):
    view = compared(monday, outside := write_day(tmp_path / "outside", 1))
    assert "outside the folders" in text_of(view)
    view.options.against = str(outside)  # as a link would
    assert view.evidence.pair is None


def test_it_follows_the_verdicts_and_the_task_texts(monday):
    view = CompareView(Session(robolens.open_dataset(monday)))
    view.options.against = "by:task"
    assert "has one task" in text_of(view)
    with view.session.changing_verdicts() as review:
        review.mark("6-9", task="push")
    assert "“push” against “pick up the cube”" in text_of(view)


@pytest.mark.browser
def test_a_visitor_goes_from_two_sessions_to_a_training_and_a_validation_set(monday, page, cli):
    tuesday = write_day(
        monday.with_name("tuesday"), 1, cameras=True, version="v3.0", tasks={4: "pick up teh cube"}
    )
    with panel_serve(monday, tuesday, cwd=monday.parent) as server:
        page.goto(f"{server.url}?view=compare&compare.episode=2&compare.other_episode=5")
        expect(page.get_by_text("tuesday against monday")).to_be_visible()
        page.get_by_role("button", name="Player", exact=True).click()
        assert shown_number(page.get_by_role("img", name=f"{CAMERA} of monday"), 0) == stamp(2, 0)
        assert shown_number(page.get_by_role("img", name=f"{CAMERA} of tuesday"), 0) == stamp(5, 0)

        page.get_by_role("button", name="Open both as one").click()
        expect(page.get_by_text("2 datasets as one")).to_be_visible()
        page.goto(f"{page.url}&view=review&episode=13&review.order=episode")
        camera = page.get_by_role("img", name=CAMERA, exact=True)
        assert shown_number(camera, 0) == stamp(3, 0)
        expect(page.get_by_text("tuesday 3", exact=True)).to_be_visible()
        page.keyboard.press("e")
        page.keyboard.type("dunk the cube\n")  # none of its letters is a verdict
        expect(page.locator(".task.new")).to_have_text("dunk the cube")
        page.keyboard.press("ArrowUp")
        expect(page.get_by_text("tuesday 2", exact=True)).to_be_visible()
        page.get_by_role("button", name="Drop", exact=True).click()
        expect(page.get_by_text("1 drop")).to_be_visible()

        open_tab(page, "Export")
        page.get_by_label("Of", exact=True).select_option(label="pick up teh cube")
        page.get_by_label("To", exact=True).fill("pick up the cube")
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_role("button", name="Remove")).to_be_visible()
        page.get_by_role("button", name="Split", exact=True).click()
        expect(page.get_by_role("columnheader", name="val", exact=True)).to_be_visible()
        command = page.get_by_text("robolens split").inner_text()
        page.get_by_role("button", name="Export", exact=True).last.click()
        expect(page.get_by_text("How to train on it")).to_be_visible()

    assert dict(robolens.open_review(tuesday).marks) == {2: Mark(2, "drop"), 3: Mark(3, task="dunk the cube")}
    assert not robolens.open_review(monday).marks
    out, pressed = monday.with_name("monday_split"), monday.with_name("pressed")
    out.rename(pressed)
    cli(*shlex.split(command)[1:])
    train, val = (Stored(pressed / name) for name in ("train", "val"))
    assert (len(train.episodes), len(val.episodes)) == (17, 2)
    assert {*train.tasks, *val.tasks} == {"pick up the cube", "dunk the cube"}
    assert (train.rows, val.rows) == (Stored(out / "train").rows, Stored(out / "val").rows)

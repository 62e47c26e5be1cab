import json
import shlex
import shutil

import numpy as np
import panel as pn
import pytest
from playwright.sync_api import expect

import robolens
from robolens.app.access import Access
from robolens.app.pages.distributions.view import DistributionsView
from robolens.app.pages.export import ExportView
from robolens.app.pages.overview import OverviewView
from robolens.app.session import Session
from tests.support.browser import panel_serve
from tests.support.datasets import CAMERA, arm_episodes, painted, stamp, write_dataset
from tests.support.explorer import click_link, parts, text_of
from tests.support.exports import Stored

NOTE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def root(tmp_path):
    root = write_dataset(tmp_path / "open/arm", arm_episodes([20] * 3), version="v3.0", cameras=[CAMERA])
    review = robolens.open_review(root)
    review.mark(0, "drop", note=NOTE)
    review.mark(2, "keep", trim=(3, 9))
    return root


def panel(root, **access):
    return ExportView(Session(robolens.open_dataset(root), access=Access((root.parent,), **access)))


def test_the_command_shown_writes_what_the_button_does(root, cli):
    form = panel(root).form
    form.options.format, form.options.cameras = "v2.1", []
    form.start.param.trigger("clicks")
    pressed = Stored(root.with_name("arm_cleaned"))
    form.options.folder = str(root.with_name("it's typed"))
    cli(*shlex.split(form._same_command())[1:])
    typed = Stored(root.with_name("it's typed"))
    assert (typed.info, typed.rows) == (pressed.info, pressed.rows)
    assert (typed.info["total_frames"], typed.info["video_path"]) == (27, None)


def test_a_review_file_that_is_yet_to_be_started_stands_for_no_verdicts(root, cli):
    form = ExportView(Session(robolens.open_dataset(root), review=root.with_name("new.jsonl"))).form
    form.start.param.trigger("clicks")
    form.options.folder = str(root.with_name("typed"))
    cli(*shlex.split(form._same_command())[1:])
    assert [Stored(root.with_name(name)).info["total_frames"] for name in ("arm_cleaned", "typed")] == [
        60,
        60,
    ]


@pytest.mark.parametrize(
    ("read_only", "out", "words"), [(True, "open/out", "read-only"), (False, "out", "outside")]
)
def test_it_writes_only_where_the_page_may(root, tmp_path, read_only, out, words):
    form = panel(root, read_only=read_only).form
    form.options.folder = str(tmp_path / out)
    form.start.param.trigger("clicks")
    assert form.start.disabled == read_only
    assert words in form.alert.object
    assert not (tmp_path / out).exists()


def test_it_tells_what_the_copy_will_hold_and_each_tile_opens_its_episode(root):
    view = panel(root)
    assert "Episodes 2 of 3 Frames 27 of 60 Duration 1 s" in text_of(view.form)
    click_link(view, "1")
    assert (view.session.view, view.session.episode) == ("review", 1)


def test_it_follows_the_verdicts_and_the_dataset(root):
    view = panel(root)
    with view.session.changing_verdicts() as review:
        review.mark(1, "unsure")
    assert view.verdicts.table.widget.value["verdict"].tolist() == ["drop", "unsure", "keep"]
    view.session.dataset = robolens.open_dataset(write_dataset(root.with_name("other")))
    assert (view.verdicts.table.widget, view.form.options.format, view.form.options.cameras) == (
        None,
        "v2.1",
        [],
    )
    assert view.form.options.folder == str(root.with_name("other_cleaned"))


@pytest.mark.browser
def test_a_visitor_downloads_the_verdicts_and_exports(root, page):
    with panel_serve(root, cwd=root.parent) as server:
        page.goto(f"{server.url}?view=export")
        expect(page.get_by_text(NOTE, exact=True)).to_be_visible(timeout=60_000)
        expect(page.get_by_text("are not applied")).to_be_visible()
        expect(page.get_by_text("--operation.episode_indices '[0]'")).to_be_visible()
        downloads = {}
        for label in ("Verdicts as CSV", "Kept ids as JSON"):
            with page.expect_download() as download:
                page.get_by_text(label).click()
            downloads[label] = download.value.path().read_text(encoding="utf-8-sig")
        assert downloads["Verdicts as CSV"].splitlines()[1:] == [f"0,drop,,,{NOTE}", "2,keep,3,9,"]
        assert json.loads(downloads["Kept ids as JSON"]) == [1, 2]

        start = page.get_by_role("button", name="Export", exact=True).last
        start.click()
        expect(page.get_by_text("(v3.0, 2 episodes, 27 frames)")).to_be_visible(timeout=60_000)
        start.click()
        expect(page.get_by_role("alert")).to_contain_text("already has content", timeout=30_000)
    pictures = Stored(root.with_name("arm_cleaned")).pictures(1, CAMERA)
    assert list(map(painted, pictures)) == [stamp(2, frame) for frame in range(3, 10)]


def test_missing_video_is_told_of_before_the_button_is_pressed(root):
    shutil.rmtree(root / "videos")
    form = panel(root).form
    form.session.findings.wait()
    assert "Untick that camera" in text_of(form)
    form.options.cameras = []
    assert "Untick that camera" not in text_of(form)


@pytest.mark.parametrize(
    ("change", "told", "frames"),
    [
        ({"episodes": 1, "verdict": "drop"}, "1 episode with 7 frames. Left out: episode 1.", 7),
        ({"episodes": 0, "verdict": "keep"}, "3 episodes with 47 frames. Taken back: episode 0.", 47),
        ({"episodes": 2, "trim": (4, 10)}, "2 episodes with 27 frames. Trimmed otherwise: episode 2.", 27),
    ],
)
def test_a_verdict_that_the_page_has_not_shown_is_asked_about(root, change, told, frames):
    form, out = panel(root).form, root.with_name("arm_cleaned")
    robolens.open_review(root).mark(**change)
    form.start.param.trigger("clicks")
    assert f"The page showed 2 episodes with 27 frames, and the copy would have {told}" in text_of(form)
    assert not out.exists()
    click_link(form, f"Export {told.partition(' with')[0]}")
    assert Stored(out).info["total_frames"] == frames


def test_an_answer_covers_only_the_verdicts_that_its_question_named(root):
    form, review = panel(root).form, robolens.open_review(root)
    review.mark(0, "keep")
    form.start.param.trigger("clicks")
    review.mark(1, "drop")
    click_link(form, "Export 3 episodes")
    assert "Left out: episode 1." in text_of(form)
    assert not root.with_name("arm_cleaned").exists()


def test_added_episodes_refuse_the_press_and_the_form_keeps_its_choices(root):
    form = panel(root).form
    form.options.format, form.options.cameras, form.options.folder = (
        "v2.1",
        [],
        str(out := root.with_name("mine")),
    )
    write_dataset(root, arm_episodes([20] * 5), version="v3.0", cameras=[CAMERA])
    form.start.param.trigger("clicks")
    assert "Nothing was written" in text_of(form)
    assert "Episodes 4 of 5" in text_of(form)
    assert not out.exists()
    form.start.param.trigger("clicks")
    info = Stored(out).info
    assert (info["codebase_version"], info["total_episodes"], info["video_path"]) == ("v2.1", 4, None)


def test_each_hidden_fault_needs_its_own_tick_and_what_is_left_behind_is_shown(tmp_path, cli):
    episodes = arm_episodes([20] * 3)
    episodes[1]["timestamp"] = (np.arange(20) + 9 * (np.arange(20) > 5)).astype("f4") / 30
    root = write_dataset(tmp_path / "arm", episodes)
    listing = root / "meta/episodes.jsonl"
    listing.write_text("".join(listing.read_text().splitlines(keepends=True)[:2]))
    (root / "scratch").mkdir()
    (root / "scratch/episode_000001.npy").write_bytes(b"masks")
    form, out = panel(root).form, root.with_name("arm_cleaned")
    form.start.param.trigger("clicks")
    boxes = parts(form.accept, pn.widgets.CheckBoxGroup)
    assert sorted(box.labels for box in boxes) == [["Accept timestamp_gap"], ["Accept unlisted_episode"]]
    for at in range(2):
        form.start.param.trigger("clicks")
        assert not out.exists()
        box = parts(form.accept, pn.widgets.CheckBoxGroup)[at]
        box.value = box.values
    command = form._same_command()
    form.start.param.trigger("clicks")
    assert Stored(out).info["total_frames"] == 60
    assert "Left behind" in text_of(form)
    out.rename(tmp_path / "pressed")
    cli(*shlex.split(command)[1:])
    assert Stored(out).rows == Stored(tmp_path / "pressed").rows


def test_a_drop_whose_rows_have_changed_stops_the_export_and_the_figures_until_it_is_settled(root):
    episodes = arm_episodes([20] * 3)
    episodes[0]["action"] += 1
    write_dataset(root, episodes, version="v3.0", cameras=[CAMERA])
    view = panel(root)
    distributions, overview = DistributionsView(view.session), OverviewView(view.session)
    view.form.start.param.trigger("clicks")
    assert view.form.start.disabled
    assert not root.with_name("arm_cleaned").exists()
    for each in (view.form, view, distributions, overview):
        assert "stale" in text_of(each)
    assert "Quantiles" not in text_of(distributions)

    click_link(distributions, "Set aside")
    assert not view.form.start.disabled
    assert "Quantiles" in text_of(distributions)
    for each in (view, distributions, overview):
        assert "stale" not in text_of(each)


def test_edits_are_previewed_removed_and_written_as_the_command_does(root, cli):
    form = panel(root).form
    for kind, old, new in [
        ("--rename-task", "pick up the cube", NOTE),
        ("--drop-dimension", "action[1]", ""),
    ]:
        form.edits.new_edit.kind = kind
        form.edits.new_edit.param.update(old=old, new=new)
        form.edits.add.clicks += 1
    form.options.resample = 15
    assert all(each in text_of(form.contents) for each in ("at 15 fps", "action 2", f"{NOTE} 2"))
    assert "Frames 14 Duration" in text_of(form)
    click_link(form.edits, "Remove")
    assert "pick up the cube 2" in text_of(form.contents)
    form.start.clicks += 1
    form.options.folder = str(root.with_name("typed"))
    cli(*shlex.split(form._same_command())[1:])
    pressed, typed = (Stored(root.with_name(name)) for name in ("arm_cleaned", "typed"))
    assert (pressed.rows, pressed.column(0, "action").shape) == (typed.rows, (10, 2))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"edits": ["--drop-feature acton"]}, "Did you mean 'action'"),
        ({"edits": ["--format 'v2"]}, "is not an edit"),
        ({"resample": -1}, "frame rate"),
        ({"parts": "split", "fractions": "a=0.5,b=0.4"}, "add up to 0.9"),
        ({"merge": ["/elsewhere"]}, "outside the folders"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_can_be_written(root, options, words):
    form = panel(root).form
    form.options.param.update(options)
    assert (words in text_of(form), form.start.disabled) == (True, True)
    form.start.clicks += 1
    assert list(root.parent.iterdir()) == [root]


def test_a_dataset_that_does_not_fit_is_merged_after_one_click(root):
    form = panel(root).form
    form.path.typed.path = str(write_dataset(root.with_name("slow"), arm_episodes([20] * 2, seed=1), fps=15))
    assert ("cannot be merged" in text_of(form), form.start.disabled) == (True, True)
    click_link(form, "Add the edits that mend this")
    assert "Episodes 4 of 5" in text_of(form)
    form.start.clicks += 1
    info = Stored(root.with_name("arm_merged")).info
    assert (info["fps"], info["total_episodes"], CAMERA in info["features"]) == (15, 4, False)


def test_a_task_text_that_the_page_has_not_shown_is_asked_about(root):
    form = panel(root).form
    robolens.open_review(root).mark(1, task="push")
    form.start.clicks += 1
    assert ("A task text is another" in text_of(form), root.with_name("arm_cleaned").exists()) == (
        True,
        False,
    )


def test_every_kept_episode_is_trimmed_in_one_step_that_can_be_undone(root):
    view, before = panel(root), dict(robolens.open_review(root).marks)
    view.trims.ends.param.update(first=5, last=2)
    view.trims.trim_all.clicks += 1
    assert [mark.trim for mark in robolens.open_review(root).marks.values()] == [None, (5, 17), (5, 9)]
    assert "Frames 18 of 60" in text_of(view.form)
    view.trims.undo.clicks += 1
    assert (dict(robolens.open_review(root).marks), view.trims.undo.visible) == (before, False)


def test_the_button_of_a_gap_sets_the_even_clock(tmp_path):
    episodes = arm_episodes([20] * 12)
    for each in episodes.values():
        each["timestamp"] = (np.arange(20) + 3 * (np.arange(20) > 5)).astype("f4") / 30
    explorer = robolens.explore(write_dataset(tmp_path / "arm", episodes))
    click_link(explorer, "Resample a copy")
    assert (
        explorer.session.pages["export"].resample,
        "12 gaps in time were filled" in text_of(explorer),
    ) == (
        30,
        True,
    )

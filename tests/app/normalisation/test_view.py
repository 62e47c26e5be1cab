import io
import json
import shlex
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

import robolens
from robolens import norm_lerobot, open_dataset
from robolens.app.access import Access
from robolens.app.normalisation import NormalisationView
from robolens.app.session import Session
from tests.support.browser import panel_serve
from tests.support.datasets import edit_json, snapshot
from tests.support.explorer import MARKUP, click_link, text_of
from tests.support.norms import assert_describes, episodes_of, load, write_arm
from tests.support.robots import ARM_NAMES, STATE


def spiked():
    episodes = episodes_of()
    episodes[2][STATE][77, 1] = 40
    return episodes


@pytest.fixture
def root(tmp_path):
    return write_arm(tmp_path / "my arm", spiked())


def view_of(root, trainer="gr00t", relative=False, **options):
    view = NormalisationView(Session(open_dataset(root), **options))
    view.trainer.value, view.relative.value = trainer, relative
    return view


@pytest.mark.parametrize(
    ("trainer", "relative", "picks"),
    [
        ("gr00t", False, {}),
        ("gr00t", True, {}),
        ("gr00t", True, {"embodiment": "config.py"}),
        ("gr00t", True, {"embodiment": "config.py", "horizon": 5}),
        ("lerobot", False, {}),
        ("lerobot", True, {"horizon": 5}),
        ("openpi", False, {}),
        ("openpi", True, {}),
        ("wallx", False, {"state_key": "action"}),
    ],
)
def test_the_button_the_download_and_the_command_make_the_same_files(cli, root, trainer, relative, picks):
    picks = picks | ({"embodiment": root / picks["embodiment"]} if "embodiment" in picks else {})
    before = snapshot(root / "meta")
    view = view_of(root, trainer, relative, **picks)
    assert "not written yet" in text_of(view)
    name, content = view._request.download()
    assert snapshot(root / "meta") == before

    view.write.clicks += 1
    written = {path.name: each for path, each in snapshot(root / "meta").items() if path not in before}
    assert "agrees with the frames" in text_of(view)
    assert ("relative" in text_of(view).partition("Files")[0]) == relative
    if name.endswith(".zip"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        assert {each: archive.read(each) for each in archive.namelist()} == written
    else:
        assert {name: content} == written
    command = view._request.command()
    assert command in text_of(view)
    assert cli(*shlex.split(command)[1:], "--json").json["written"] == []


def test_a_stretched_range_is_one_click_from_its_frame_and_stays_after_a_verdict(root):
    view = view_of(root, "lerobot")
    session = view.session
    assert "elbow stretched" in text_of(view)
    click_link(view, "Play episode 2")
    assert (session.view, session.episode, session.frame, session.focus) == ("review", 2, 77, (STATE, 1))

    with session.changing_verdicts() as review:
        review.mark(2, verdict="drop")
    assert "elbow stretched" in text_of(view)
    assert "include all rows of 1 dropped episode" in text_of(view)


def test_stored_statistics_stand_beside_the_true_ones(root):
    norm_lerobot(root)
    edit_json(root / "meta/stats.json", lambda stats: stats["action"]["mean"].__setitem__(0, 123))
    view = view_of(root, "lerobot")
    assert "1 dimension off" in text_of(view)
    assert "100.0%" not in text_of(view)
    view.stored.value = True
    assert "shoulder 100.0%" in text_of(view)


def test_a_refusal_shows_in_place_and_the_view_recovers(root):
    view = view_of(root, "openpi", relative=True)
    assert view.detail.value == "3,-1"
    view.detail.value = "9"
    assert "but action has 4" in text_of(view)
    assert view.write.disabled
    view.detail.value = "2"
    assert "--delta-mask 2" in text_of(view)
    assert not view.write.disabled


def test_partial_data_is_written_only_when_asked(tmp_path):
    episodes = episodes_of()
    episodes[0][STATE][3, 0] = np.nan
    view = view_of(write_arm(tmp_path / "arm", episodes), "lerobot")
    view.write.clicks += 1
    assert not (tmp_path / "arm/meta/stats.json").exists()
    assert view.partial.visible
    view.partial.value = True
    view.write.clicks += 1
    assert "--allow-partial" in view._request.command()
    assert load(tmp_path / "arm/meta/stats.json")[STATE]["count"] == [574]


def test_a_page_writes_only_where_it_may(root, tmp_path):
    before = snapshot(tmp_path)
    view = view_of(root, access=Access((root,), read_only=True))
    assert view.write.disabled
    assert not view.download.disabled
    view.write.clicks += 1
    assert "Start it without --read-only" in text_of(view)

    view = view_of(root, access=Access((root,)))
    view.folder.value = str(tmp_path / "elsewhere")
    assert "outside the folders" in text_of(view)
    view.write.clicks += 1
    assert snapshot(tmp_path) == before


@pytest.mark.browser
def test_in_a_browser_files_are_downloaded_and_written_and_names_stay_text(page, tmp_path):
    root = write_arm(tmp_path / "arm", spiked(), names=[MARKUP, *ARM_NAMES[1:]])
    with panel_serve(root, cwd=tmp_path) as server:
        page.goto(f"{server.url}?view=normalisation")
        page.get_by_role("button", name="LeRobot").click()
        expect(page.get_by_text("robolens norm lerobot")).to_be_visible()
        page.get_by_role("button", name="min-max").click()
        expect(page.get_by_text("True min, max")).to_have_count(2)
        expect(page.get_by_role("img", name=f"{MARKUP}, normalised")).to_have_count(2)

        with page.expect_download() as offered:
            page.get_by_role("button", name="Download").click()
        assert offered.value.suggested_filename == "stats.json"
        stats = load(offered.value.path())
        assert_describes(stats[STATE], np.concatenate([each[STATE] for each in spiked().values()]))
        page.get_by_role("button", name="Write files").click()
        expect(page.get_by_text("agrees with the frames")).to_be_visible()
        assert load(root / "meta/stats.json") == stats

        page.get_by_role("button", name="Play episode 2").click()
        page.wait_for_url("**episode=2&frame=77*")
    assert page.title() != "1"


def test_check_compares_relative_files_by_the_embodiment_that_was_saved_beside_them(root):
    (root / "meta/modality.json").unlink()  # which would otherwise tell the groups
    view_of(root, "gr00t", relative=True).write.clicks += 1

    def told(**options):
        return [f.check for f in robolens.check(root, **options) if "relative_stats.json" in f.message]

    assert told() == []
    stats = load(file := root / "meta/relative_stats.json")
    next(entry for entry in stats.values() if "q99" in entry)["q99"][-1][0] = 99
    file.write_text(json.dumps(stats))
    assert told() == ["stats_differ"]
    moved = (root / "meta/robolens_embodiment.json").rename(root.parent / "mine.json")
    assert (told(), told(embodiment=moved)) == (["stats_settings"], ["stats_differ"])


def test_relative_actions_are_not_carried_to_another_dataset(root):
    view = view_of(root, "openpi", relative=True)
    view.session.dataset = open_dataset(write_arm(root.with_name("other"), spiked()))
    assert not view.relative.value

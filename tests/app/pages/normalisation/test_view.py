import io
import json
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import panel as pn
import pytest
from playwright.sync_api import expect

import robolens
from robolens import norm_lerobot, open_dataset
from robolens.app.access import Access
from robolens.app.address import address_query
from robolens.app.pages.normalisation.view import NormalisationView
from robolens.app.pages.overview import OverviewView
from robolens.app.session import Session
from robolens.embodiments.saved import EMBODIMENT_FILE
from tests.support.browser import panel_serve
from tests.support.datasets import edit_json, snapshot
from tests.support.explorer import MARKUP, click_link, parts, text_of, widget
from tests.support.norms import assert_describes, episodes_of, load, rows_of, write_arm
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
    view.controls.trainer = trainer
    view.options.relative = relative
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
    name, content = view.request.download()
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
    command = view.session.command_line(view.request.arguments())
    assert command in text_of(view)
    assert cli(*shlex.split(command)[1:], "--json").json["written"] == []


def test_a_stretched_range_is_one_click_from_its_frame_and_goes_with_its_episode(root):
    view = view_of(root, "lerobot")
    session = view.session
    assert "elbow stretched" in text_of(view)
    click_link(view, "Play episode 2")
    assert (session.view, session.episode, session.frame, session.focus) == ("review", 2, 77, (STATE, 1))

    with session.changing_verdicts() as review:
        review.mark(2, verdict="drop")
    assert "elbow stretched" in text_of(view)
    assert "include all rows of 1 dropped episode" in text_of(view)
    view.options.kept = True
    assert "elbow stretched" not in text_of(view)
    assert "leave out episode 2" in text_of(view)


def test_stored_statistics_stand_beside_the_true_ones(root):
    norm_lerobot(root)
    edit_json(root / "meta/stats.json", lambda stats: stats["action"]["mean"].__setitem__(0, 123))
    view = view_of(root, "lerobot")
    assert "1 dimension off" in text_of(view)
    assert "100.0%" not in text_of(view)
    view.options.stored = True
    assert "shoulder 100.0%" in text_of(view)


def test_a_refusal_shows_in_place_and_the_view_recovers(root):
    view = view_of(root, "openpi", relative=True)
    assert view.options.delta_mask == "3,-1"
    view.options.delta_mask = "9"
    assert "but action has 4" in text_of(view)
    view.write.clicks += 1
    assert not (root / "meta/norm_stats.json").exists()
    view.options.delta_mask = "2"
    assert "--delta-mask 2" in text_of(view)
    assert "but action has 4" not in text_of(view)


def test_a_typed_mask_outlives_a_change_of_horizon(root):
    view = view_of(root, "openpi", relative=True)
    widget(view, "Delta mask").value = "2"
    view.session.horizon = 5
    assert "--horizon 5 --delta-mask 2" in text_of(view)


def test_a_command_is_shown_only_once_the_file_that_it_names_is_there(root):
    view = view_of(root, "gr00t", relative=True, horizon=5)
    assert "robolens norm" not in text_of(view)
    view.write.clicks += 1
    assert f"--embodiment '{root / 'meta' / EMBODIMENT_FILE}'" in text_of(view)


def test_partial_data_is_written_only_when_asked(tmp_path):
    episodes = episodes_of()
    episodes[0][STATE][3, 0] = np.nan
    view = view_of(write_arm(tmp_path / "arm", episodes), "lerobot")
    view.write.clicks += 1
    assert not (tmp_path / "arm/meta/stats.json").exists()
    assert widget(view, "Leave out what cannot be read")
    view.options.allow_partial = True
    view.write.clicks += 1
    assert "--allow-partial" in view.session.command_line(view.request.arguments())
    assert load(tmp_path / "arm/meta/stats.json")[STATE]["count"] == [574]


def test_a_page_writes_only_where_it_may(root, tmp_path):
    before = snapshot(tmp_path)
    view = view_of(root, access=Access((root,), read_only=True))
    assert view.write.disabled
    assert not view.download.disabled
    view.write.clicks += 1
    assert "Start it without --read-only" in text_of(view)

    view = view_of(root, access=Access((root,)))
    view.options.folder = str(tmp_path / "elsewhere")
    assert "outside the folders" in text_of(view)
    view.write.clicks += 1
    assert snapshot(tmp_path) == before
    view.options.relative, view.options.folder = True, ""
    assert "outside the folders" not in text_of(view)


@pytest.mark.browser
def test_in_a_browser_files_are_downloaded_and_written_and_names_stay_text(page, tmp_path):
    root = write_arm(tmp_path / "arm", spiked(), names=[MARKUP, *ARM_NAMES[1:]])
    with panel_serve(root, cwd=tmp_path) as server:
        page.goto(f"{server.url}?view=normalisation")
        page.get_by_role("button", name="LeRobot").click()
        expect(page.get_by_text("robolens norm lerobot")).to_be_visible()
        page.get_by_role("button", name="min-max").click()
        expect(page.get_by_text("True min, max")).to_have_count(2)
        expect(page.get_by_role("cell", name=MARKUP)).to_have_count(2)

        with page.expect_download() as offered:
            page.get_by_text("Download", exact=True).click()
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
    assert not view.options.relative


def reloaded(root, **picks):
    return NormalisationView(Session(open_dataset(root), **picks))


def test_statistics_are_of_all_rows_unless_the_kept_episodes_are_chosen(cli, root):
    robolens.open_review(root).mark(2, "drop")
    view = view_of(root, "lerobot")
    view.write.clicks += 1
    assert_describes(load(root / "meta/stats.json")[STATE], rows_of(spiked(), STATE))
    overview = text_of(OverviewView(view.session))
    assert "robolens norm" not in overview

    view.options.kept = True
    view.write.clicks += 1
    click_link(view, "Replace")
    rest = {id: columns for id, columns in spiked().items() if id != 2}
    assert_describes(load(root / "meta/stats.json")[STATE], rows_of(rest, STATE))
    assert (
        cli(*shlex.split(view.session.command_line(view.request.arguments()))[1:], "--json").json["written"]
        == []
    )
    again = reloaded(root)
    assert (again.controls.trainer, again.options.kept) == ("lerobot", True)


@pytest.mark.parametrize(
    ("trainer", "detail", "picks"),
    [
        ("gr00t", None, {"horizon": 32}),
        ("gr00t", None, {"horizon": 32, "embodiment": "inferred"}),
        ("lerobot", "wrist", {"horizon": 32}),
        ("openpi", "2", {"horizon": 32}),
    ],
)
def test_a_new_page_starts_from_the_settings_of_the_stored_files(root, trainer, detail, picks):
    view = view_of(root, trainer, relative=True, **picks)
    dims = {{"lerobot": "exclude", "openpi": "delta_mask"}[trainer]: detail} if detail else {}
    view.options.param.update(dims)
    view.write.clicks += 1
    before = snapshot(root)

    view = reloaded(root)
    assert (view.controls.trainer, view.options.relative) == (trainer, True)
    assert view.session.resolved_embodiment.value.horizon == 32
    assert {name: getattr(view.options, name) for name in dims} == dims
    assert "agrees with the frames" in text_of(view)
    assert "mend this" not in text_of(view)
    view.write.clicks += 1
    assert "up to date already" in text_of(view)
    assert snapshot(root) == before


def test_a_typed_folder_changes_no_setting(root, tmp_path):
    view_of(root, "gr00t", relative=True, horizon=8).write.clicks += 1
    view = reloaded(root)
    view.options.folder = str(tmp_path / "new")
    view.write.clicks += 1
    assert len(load(tmp_path / "new/relative_stats.json")["arm"]["mean"]) == 8
    assert address_query(view.session)[0].startswith("embodiment=saved&")


def test_the_horizon_of_files_that_the_command_wrote_is_found_from_their_fingerprints(root):
    groups = robolens.load_embodiment(root, root / "config.py", horizon=32)
    robolens.norm_gr00t(root, embodiment=groups)
    view = reloaded(root)
    assert (view.session.horizon, view.options.relative) == (32, True)
    assert text_of(view).count("agrees with the frames") == 2


def test_files_of_another_horizon_are_not_called_stale_and_are_replaced_only_by_an_answer(root):
    view_of(root, "gr00t", relative=True, horizon=32).write.clicks += 1
    before = snapshot(root)
    old = {name: (root / "meta" / name).read_bytes() for name in ("relative_stats.json", EMBODIMENT_FILE)}
    view = reloaded(root, horizon=8)
    assert "for horizon 32" in text_of(view)
    assert "stale" not in text_of(view)
    assert "mend this" not in text_of(view)
    view.write.clicks += 1
    view.write.clicks += 1
    assert snapshot(root) == before

    click_link(view, "Replace")
    assert len(load(root / "meta/relative_stats.json")["arm"]["mean"]) == 8
    copies = re.findall(r"/.*?\.bak", text_of(view).partition("are kept as")[2])
    kept = {Path(each).name.rsplit(".", 2)[0]: Path(each) for each in copies}
    assert {name: path.read_bytes() for name, path in kept.items()} == old


@pytest.mark.parametrize("theirs", ["another dataset's", "no statistics", "written since the page looked"])
def test_another_project_s_file_is_replaced_only_by_an_answer(root, tmp_path, theirs):
    folder = tmp_path / "assets"
    view = view_of(root, "openpi")
    if theirs == "written since the page looked":
        view.options.folder = str(folder)
    if theirs == "no statistics":
        folder.mkdir()
        (folder / "norm_stats.json").write_text("[1, 2]")
    else:
        other = write_arm(tmp_path / "other", episodes_of(seed=5))
        robolens.norm_openpi(other, folder, horizon=4, delta_mask="1")
    before = snapshot(folder)
    view.options.folder = str(folder)
    assert (view.options.relative, view.session.horizon) == (False, None)
    view.write.clicks += 1
    assert snapshot(folder) == before
    click_link(view, "Replace")
    assert_describes(load(folder / "norm_stats.json")["norm_stats"]["state"], rows_of(spiked(), STATE))


def test_a_write_that_meets_added_episodes_writes_nothing_and_the_choices_stay(tmp_path):
    episodes = episodes_of()
    root = write_arm(tmp_path / "arm", {id: episodes[id] for id in (0, 1)})
    view = view_of(root, "openpi", relative=True)
    view.options.delta_mask = "2"
    write_arm(root, episodes)
    view.write.clicks += 1
    assert "Nothing was written" in text_of(view)
    assert not (root / "meta/norm_stats.json").exists()
    assert (view.controls.trainer, view.options.relative, view.options.delta_mask) == ("openpi", True, "2")
    view.write.clicks += 1
    assert "Nothing was written" not in text_of(view)
    assert_describes(load(root / "meta/norm_stats.json")["norm_stats"]["state"], rows_of(episodes, STATE))


def test_a_fault_that_stops_the_command_is_accepted_with_a_tick(root):
    listing = root / "meta/episodes.jsonl"
    listing.write_text("".join(listing.read_text().splitlines(keepends=True)[:-1]))
    view = view_of(root, "lerobot")
    view.write.clicks += 1
    assert not (root / "meta/stats.json").exists()
    assert "--accept" not in text_of(view)
    [box] = parts(view, pn.widgets.CheckBoxGroup)
    box.value = ["unlisted_episode"]
    view.write.clicks += 1
    assert "--accept unlisted_episode" in text_of(view)
    assert_describes(load(root / "meta/stats.json")[STATE], rows_of(spiked(), STATE))

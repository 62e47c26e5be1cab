"""The explorer on datasets that are not a LeRobot folder, and with a user's plug-ins."""

import shlex

import numpy as np
import pytest
from playwright.sync_api import expect

import robolens
from robolens import ArrayDataset, Finding, RobolensError, open_dataset
from robolens.app.access import Access
from robolens.app.catalog import DatasetCatalog
from robolens.app.components.findings import FindingList
from robolens.app.pages import Page
from robolens.app.pages.export import ExportView
from robolens.app.pages.review.review_page import ReviewView
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.derived import Concatenation, Subset
from robolens.datasets.selection import Selection
from robolens.findings import Action
from robolens.registry import built_in
from tests.support.browser import Server, open_tab, panel_serve, shown_number
from tests.support.datasets import arm_episodes, paint, write_dataset
from tests.support.explorer import click_link, text_of
from tests.support.exports import Stored
from tests.support.recordings import arm_takes, write_raw
from tests.support.review_page import do

PLUGINS = """
import numpy as np
import robolens

@robolens.register
class Npz(robolens.Format):
    name, label = "npz_log", "Lab log"

    def detect(self, path):
        return path.suffix == ".npz"

    def open(self, path):
        with np.load(path) as file:
            arrays = dict(file)
        episodes = [{key: values[at] for key, values in arrays.items()} for at in range(6)]
        return robolens.ArrayDataset(episodes, 30, root=path)

@robolens.register
class Overheat(robolens.Signal):
    name, label, needs = "overheat", "Hot motor", ["celsius"]

    def score(self, rows, dataset):
        return rows["celsius"] / 80

@robolens.register
class Broken(robolens.Signal):
    name = "broken"

    def score(self, rows, dataset):
        return 1 / 0

@robolens.register
class Estop(robolens.Check):
    name, label = "estop", "Emergency stop"

    def run(self, dataset):
        for id in dataset.episodes:
            if frames := np.flatnonzero(dataset.read(id, "stop")["stop"]).tolist():
                message, span = f"Stopped in episode {id}.", (frames[0], frames[-1])
                yield robolens.Finding("estop", "error", message, id, span, details="By foot.")
"""


def log_episodes():
    """Episode 2 is hot in frames 20 to 23. Episodes 1 to 5 are stopped in frames 10 + id to 12 + id."""
    episodes = list(arm_episodes([30] * 6).values())
    for id, columns in enumerate(episodes):
        columns["celsius"], columns["stop"] = np.full(30, 40.0), np.zeros(30)
        columns["stop"][10 + id : 13 + id] = id > 0
        columns["top"] = np.stack([paint(30 * id + frame) for frame in range(30)])
    episodes[2]["celsius"][20:24] = 200
    return episodes


def write_log(path):
    episodes = log_episodes()
    path.parent.mkdir(exist_ok=True)
    np.savez_compressed(path, **{key: np.stack([each[key] for each in episodes]) for key in episodes[0]})
    return path


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (path := tmp_path / "lab.py").write_text(PLUGINS)
    monkeypatch.setenv("ROBOLENS_PLUGINS", str(path))
    return path


@pytest.mark.parametrize("kind", ["memory", "file", "raw", "subset", "concatenation"])
def test_every_page_opens_and_the_export_has_the_frames(kind, tmp_path, monkeypatch, request, caplog):
    monkeypatch.chdir(tmp_path)
    if kind == "file":
        request.getfixturevalue("plugins")
    dataset = {
        "memory": lambda: ArrayDataset(log_episodes(), 30),
        "file": lambda: open_dataset(write_log(tmp_path / "log.npz")),
        "raw": lambda: open_dataset(write_raw(tmp_path / "raw", arm_takes(cameras=["head"]))),
        "subset": lambda: Subset(open_dataset(write_dataset(tmp_path / "a")), Selection((1, 3), {1: (2, 9)})),
        "concatenation": lambda: Concatenation(
            [open_dataset(write_dataset(tmp_path / str(seed), arm_episodes(seed=seed))) for seed in (1, 2)]
        ),
    }[kind]()
    explorer = robolens.explore(dataset)
    assert dataset.format_label in text_of(explorer)
    for page in built_in(Page):
        explorer.session.view = page.name
        assert "unexpected" not in text_of(explorer)
    assert not caplog.records
    assert explorer._views["review"].player.clip.plots
    form = explorer._views["export"].form
    form.start.param.trigger("clicks")
    assert Stored(tmp_path / form.options.folder).info["total_frames"] == dataset.frames


def test_the_command_shown_has_the_frame_rate_of_a_format_that_stores_none(tmp_path, cli):
    form = ExportView(Session(open_dataset(write_raw(tmp_path / "raw", arm_takes()), fps=12))).form
    cli(*shlex.split(form._same_command())[1:])
    assert Stored(tmp_path / "raw_cleaned").info["fps"] == 12


def test_two_datasets_in_memory_keep_their_own_options():
    first, second = (ArrayDataset(log_episodes(), 30) for _ in range(2))
    session = Session(first, horizon=4)
    session.dataset = second
    assert session.horizon is None
    session.dataset = first
    assert session.horizon == 4


def test_a_named_file_or_a_dataset_in_memory_opens_up_no_folder(plugins, tmp_path):
    named, beside = (write_log(tmp_path / "logs" / name) for name in ("named.npz", "beside.npz"))
    catalog = DatasetCatalog([open_dataset(named), ArrayDataset(log_episodes(), 30)], Access(()))
    assert catalog.open(str(named)).root == named
    for refused in (beside, named.parent, "None"):
        with pytest.raises(RobolensError, match="outside the folders"):
            catalog.open(str(refused))
    with pytest.raises(RobolensError, match="outside the folders"):
        catalog.access.writable(named.with_name("copy"))


def test_a_format_that_reads_a_dataset_outside_the_allowed_folders_is_refused(tmp_path):
    private = write_dataset(tmp_path / "private")

    @robolens.register
    class Pointer(robolens.Format):
        name = "pointer"

        def detect(self, path):
            return path.suffix == ".pointer"

        def open(self, path):
            return Subset(open_dataset(path.read_text()))

    (tmp_path / "open").mkdir()
    (pointer := tmp_path / "open/a.pointer").write_text(str(private))
    with pytest.raises(RobolensError, match="outside the folders"):
        DatasetCatalog([], Access((pointer.parent,))).open(str(pointer))


def test_a_users_check_is_at_the_frames_of_a_trimmed_episode(plugins):
    view = ReviewView(Session(Subset(ArrayDataset(log_episodes(), 30), Selection((3, 4), {4: (5, 25)}))))
    do(view, "open", episode=4, reason="Emergency stop")
    assert view.session.frame == 14 - 5


def test_an_action_is_a_button_in_the_explorer_and_a_command_elsewhere(spiked):
    def finding(*arguments):
        return Finding(
            "a", "error", "Old <format>.", details="Since 2024.", action=Action("Do it", arguments)
        )

    export = finding("export", "DATASET", "OUT", "--format", "v2.1")
    explorer = robolens.explore(spiked)
    listed = FindingList(explorer._views["overview"])
    listed.show_findings([export, finding("stats", "DATASET")])
    assert f"Old <format>. Since 2024. robolens stats {spiked.root}" in text_of(listed)
    click_link(listed, "Do it")
    assert (explorer.session.view, explorer._views["export"].form.options.format) == ("export", "v2.1")
    alone = FindingList(View(explorer.session))
    alone.show_findings([export])
    assert f"robolens export {spiked.root} OUT --format v2.1" in text_of(alone)


@pytest.mark.browser
def test_a_users_format_signal_and_check_reach_the_overview_the_queue_and_the_timeline(
    page, plugins, tmp_path
):
    log = write_log(tmp_path / "log.npz")
    command = ["-m", "robolens", "--plugin", plugins, "explore", log, "--port", "{port}", "--no-browser"]
    with Server(*command, cwd=tmp_path, env={"ROBOLENS_PLUGINS": ""}) as server:
        page.goto(server.url)
        expect(page.get_by_role("heading", name="log.npz")).to_contain_text("Lab log")
        stopped = page.locator(".finding", has_text="Stopped in episode 1")
        expect(stopped.get_by_text("By foot.")).to_be_hidden()
        stopped.get_by_text("Stopped in episode 1").click()
        expect(stopped.get_by_text("By foot.")).to_be_visible()

        open_tab(page, "Review")
        camera, rows = page.get_by_role("img", name="top"), page.locator("[data-episode]")
        page.get_by_label("Finding", exact=True).select_option(label="Emergency stop (5)")
        expect(rows).to_have_count(5)
        page.locator("[data-episode='4']").get_by_text("Emergency stop").click()
        assert shown_number(camera, 14) == 30 * 4 + 14
        page.get_by_label("Order").select_option(label="By hot motor")
        page.get_by_label("Finding", exact=True).select_option(label="Hot motor (1)")
        expect(page.get_by_role("heading", name="Episode 2")).to_be_visible()
        page.locator(".player .findings").get_by_text("Hot motor").click()
        assert shown_number(camera, 20) == 30 * 2 + 20
        page.get_by_text("on the whole dataset").click()
        expect(page.get_by_text("The signal broken failed").locator("visible=true")).to_be_visible()


@pytest.mark.browser
def test_a_users_format_opens_from_the_side_bar_under_panel_serve(page, plugins, tmp_path):
    write_log(tmp_path / "log.npz")
    with panel_serve(write_dataset(tmp_path / "arm"), cwd=tmp_path) as server:
        page.goto(server.url)
        page.get_by_placeholder("Open a path").fill("log.npz")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="log.npz")).to_contain_text("Lab log")
        open_tab(page, "Export")
        expect(page.get_by_text(f"robolens --plugin {plugins} export")).to_be_visible()

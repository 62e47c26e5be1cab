import shutil

import holoviews as hv
import numpy as np
import panel as pn
import pytest
from playwright.sync_api import expect

from robolens import ArrayDataset, open_dataset
from robolens.app.access import Access
from robolens.app.pages.review.action_chunk import ActionChunkView
from robolens.app.pages.verify.view import VerifyView
from robolens.app.session import Session
from robolens.demo import cached_demo
from tests.support.browser import panel_serve, shown_number
from tests.support.datasets import edit_json, paint, painted, stamp
from tests.support.explorer import MARKUP, click_link, parts, text_of, widget
from tests.support.packs import pack_samples, write_pack
from tests.support.recordings import Take, arm_takes, delayed, faithful, write_converted, write_raw

TAKES = [
    Take(
        take.joints,
        {
            name: np.stack([paint(stamp(id + at, n)) for n in range(24)])
            for name, at in [("head", 0), ("wrist", 8)]
        },
    )
    for id, take in enumerate(arm_takes([24] * 4, joints=9))
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Episode 1 has a wrong joint from frame 7, episode 2 a late wrist video; the last take is skipped."""
    folder = tmp_path_factory.mktemp("view")
    write_raw(folder / "raw", TAKES)
    first, second, third = map(faithful, TAKES[:3])
    action = second.action.copy()
    action[7:12, 8] += 0.5
    third = third.with_pictures("wrist", lambda each: delayed(each, 2)).but(task=MARKUP)
    write_converted(folder / "converted", [first, second.but(action=action), third], "v3.0")
    write_pack(folder / "pack")
    return folder


def verifying(session, source):
    session.pages["verify"].source = str(source)
    return VerifyView(session)


@pytest.fixture
def view(folder):
    session = Session(open_dataset(folder / "converted"), access=Access((folder,)))
    yield verifying(session, folder / "raw")
    session.close()


def test_only_the_demo_offers_its_own_recording_which_lies_outside_the_allowed_folders(folder):
    assert "demo" not in text_of(VerifyView(Session(open_dataset(folder / "converted"))))
    demo = open_dataset(cached_demo())
    view = VerifyView(Session(demo, access=Access((demo.root,))))
    click_link(view, "Try it on the demo&#x27;s recording")
    assert "demo matches its recording: 30 episodes" in text_of(view)
    view.close()


def test_the_first_failing_episode_opens_at_its_first_bad_frame_with_its_curves_in_front(view):
    assert "1 of 3 episodes pass" in text_of(view)
    assert (view.shown.episode, view.player.frame) == (1, 7)
    [plot] = [each for each in view.player.clip.plots if not each.folded]
    curves = {curve.name: curve.values for curve in plot.curves if curve.label == "action[8]"}
    np.testing.assert_array_equal(curves["raw"], TAKES[1].joints[1:, 8])
    np.testing.assert_allclose(curves["difference"], [0] * 7 + [0.5] * 5 + [0] * 11, atol=1e-6)
    np.testing.assert_allclose(curves["dataset"], curves["raw"] + curves["difference"], atol=1e-6)


def test_the_table_lists_failures_first(view):
    [table] = parts(view, pn.widgets.Tabulator)
    assert table.value[["episode", "folder"]].to_numpy().tolist() == [
        ["1", "0002"],
        ["2", "0003"],
        ["–", "0004"],
        ["0", "0001"],
    ]
    assert table.value.iloc[1, 2:].tolist() == ["✓", "✓", "✓", "✓", "other task", "✓", "video late"]


def test_the_camera_at_fault_is_shown_raw_converted_and_as_their_difference(view):
    view.options.episode = 2
    sources = [camera.open() for camera in view.player.clip.cameras]
    raw, converted, difference = (painted(source.picture(9, (64, 64))) for source in sources)
    assert (raw, converted, difference) == (stamp(10, 9), stamp(10, 7), 9 ^ 7)
    for source in sources:
        source.close()


def test_a_skipped_folder_has_nothing_to_play(view):
    view._choose(view.result.episodes[3])
    assert (view.player.clip, "No episode holds 0004" in text_of(view)) == (None, True)


def test_options_reach_the_comparison(view):
    widget(view, "Options").value = True
    widget(view, "Tolerance").value, widget(view, "Pictures a video").value = "1", 0
    widget(view, "Verify").param.trigger("clicks")
    assert [each.check for each in view.result.findings] == ["episode_skipped", "task_mismatch"]
    assert view.player.clip.cameras == ()


def test_the_raw_folder_must_lie_in_the_allowed_folders(view, folder, tmp_path):
    for typed, why in [
        (write_raw(tmp_path / "elsewhere", TAKES[:1]), "outside the folders"),
        (folder / "raw" / ".." / "..", "outside the folders"),
        (folder / "converted", "not a raw recording"),
        ("", "No path is given"),
    ]:
        view.options.source = str(typed)
        widget(view, "Verify").param.trigger("clicks")
        assert view.result is None
        assert why in text_of(view)


def test_a_dataset_in_memory_is_compared_with_a_source_that_is_no_recording(folder):
    rows = [faithful(each) for each in TAKES[:3]]
    episodes = [{"state": each.state, "action": each.action, "task": each.task} for each in rows]
    view = verifying(Session(ArrayDataset(episodes, 30)), folder / "converted")
    assert "arrays does not match its source: 1 of 3 episodes pass" in text_of(view)
    assert (view.shown.episode, view.player.frame) == (1, 7)
    view.close()


def test_another_dataset_clears_the_result(view, folder):
    view.session.dataset = open_dataset(folder / "raw")
    assert (view.result, view.player.clip, widget(view, "Verify").disabled) == (None, None, True)
    assert "Open the dataset that was converted from it" in text_of(view)


def test_a_sample_shows_its_action_chunk_and_padding(folder):
    session = Session(open_dataset(folder / "pack"), episode=1)
    chunks = ActionChunkView(session)
    [pane] = parts(chunks, pn.pane.HoloViews)
    assert not pane.object.traverse(specs=[hv.VSpan])
    session.frame = 4
    expected = pack_samples()[10]["meta.npz"]["action_chunk"]
    np.testing.assert_array_equal([each["normalised"] for each in pane.object.Contours.I.data], expected.T)
    assert pane.object.VSpan.I.x1 == 1.5
    assert "2 padded · stack the cups" in text_of(chunks)


@pytest.mark.browser
def test_a_visitor_sees_a_late_video_and_browses_a_pack_and_a_recording(folder, page):
    def picture(name):
        return page.get_by_role("img", name=name, exact=True)

    with panel_serve("converted", "pack", "raw", cwd=folder) as server:
        page.goto(f"{server.url}?view=verify")
        page.get_by_label("Raw recording").fill("raw")
        page.keyboard.press("Enter")
        assert shown_number(picture("converted"), 7) == stamp(1, 7)
        expect(page.get_by_text(MARKUP[:40]).first).to_be_attached()  # a long task is cut
        page.get_by_role("gridcell", name="video late").click()
        expect(page.get_by_text("raw wrist")).to_be_visible()
        picture("raw").click()
        page.keyboard.press("End")
        assert [shown_number(picture(name), 22) for name in ("raw", "converted")] == [
            stamp(10, 22),
            stamp(10, 20),
        ]
        page.goto(f"{server.url}?dataset=pack&view=review&episode=1&frame=4")
        assert shown_number(picture("observation.images.cam0"), 4) == 10
        expect(page.get_by_text("sample 4 · 4 steps, 2 padded")).to_be_visible()
        page.goto(f"{server.url}?dataset=raw&view=review&episode=3&frame=5")
        assert shown_number(picture("observation.images.head"), 5) == stamp(3, 5)
        page.close()


def test_each_press_reads_the_conversion_its_videos_and_the_recording_afresh(tmp_path):
    takes = TAKES[:2]
    right = list(map(faithful, takes))
    raw, converted = write_raw(tmp_path / "raw", takes), tmp_path / "converted"
    write_converted(converted, right)
    view = verifying(Session(open_dataset(converted)), raw)

    def failures():
        view.form.button.clicks += 1
        return [each.check for each in view.result.findings if each.severity == "error"]

    assert failures() == []
    shutil.rmtree(converted)
    write_converted(converted, [right[0].but(task="another task"), right[1]])
    assert failures() == ["task_mismatch"]
    assert "opened again" in view.session.notice[0]
    shutil.rmtree(converted)
    write_converted(converted, right)
    assert failures() == []

    first, second = sorted(converted.glob("videos/*/*head/*.mp4"))
    own = first.read_bytes()
    first.write_bytes(second.read_bytes())
    assert failures()
    first.write_bytes(own)
    assert failures() == []

    edit_json(raw / "0001/metadata.json", lambda facts: facts.update(language={"prompt": ["wave"]}))
    assert failures() == ["task_mismatch"]
    view.close()

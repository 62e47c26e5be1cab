"""The Review view without a browser: commands in, the player's parameters out."""

import gc
import shutil
import weakref

import numpy as np
import pytest

import robolens
from robolens.app.access import Access
from robolens.app.pages.review.review_page import ReviewView
from robolens.app.session import Session
from robolens.verdicts.review import open_review
from tests.support.datasets import CAMERA, arm_episodes, snapshot, write_dataset
from tests.support.explorer import text_of
from tests.support.packs import write_pack
from tests.support.recordings import arm_takes, write_raw
from tests.support.review_page import choose, do

SPIKED, IDLE = 17, 40


@pytest.fixture
def view(arm):
    return view_of(arm)


def view_of(root, **options):
    return ReviewView(Session(robolens.open_dataset(root), **options))


def listed(view):
    return [row["episode"] for row in view.desk.table["rows"]]


def saved(root):
    return {id: (mark.verdict, mark.trim, mark.note) for id, mark in open_review(root).marks.items()}


def curves(view, style):
    return {curve.label: curve.values for curve in view.player.clip.curves if curve.style == style}


def test_it_opens_on_the_worst_episode(view, arm):
    worst = [each.episode for each in robolens.rank(arm)]
    assert listed(view) == worst[:50] and set(worst[:2]) == {SPIKED, IDLE}
    assert view.session.episode == view.desk.heading["episode"] == worst[0]
    assert not view.alert.visible


def test_each_order_starts_from_its_own_top(view):
    dataset = view.session.dataset
    rows = {id: dataset.read(id) for id in dataset.episodes}
    mse = {id: ((r["action"] - r["observation.state"]) ** 2).mean(axis=1).sum() for id, r in rows.items()}
    choose(view, order="mse")
    assert listed(view) == sorted(mse, key=mse.get, reverse=True)[:50]
    for choices, top in [
        ({"order": "spike"}, SPIKED),
        ({"order": "length"}, IDLE),
        ({"order": "episode"}, 1),
    ]:
        choose(view, **choices)
        assert listed(view)[0] == view.session.episode == top
    choose(view, reverse=True)
    do(view, "show_page", page=99)
    assert listed(view) == sorted(rows)[:20][::-1]


def test_filters_combine_and_may_leave_nothing(view):
    choose(view, order="episode", task_contains="STACK")
    assert listed(view) == list(range(12, 124, 6))
    choose(view, reason="spike")
    assert listed(view) == [] and view.desk.heading["episode"] == 12
    choose(view, task_contains="")
    assert listed(view) == [SPIKED]


def test_a_reason_leads_to_its_frames_and_its_joint(view):
    do(view, "open", episode=3)
    do(view, "open", episode=SPIKED, reason="Spike")
    band = view.player.clip.bands[view.player.seek["band"]]
    assert band.joint == "elbow" and band.frames[0] <= 22 <= band.frames[1]
    assert (view.session.episode, view.session.frame) == (SPIKED, band.frames[0])


def test_python_moves_the_player_and_the_player_moves_python(view):
    view.session.go_to(123, 9, "action", 2)
    assert (view.desk.heading["episode"], view.player.frame, view.player.seek["front"][1]) == (
        123,
        9,
        "wrist",
    )
    assert 123 in listed(view)
    view.player._handle_msg(
        {"kind": "paused", "view": "a", "seekSerial": view.player.seek["serial"], "frame": 30}
    )
    assert view.session.frame == 30
    view.session.review_episodes([8, 9])
    assert sorted(listed(view)) == [8, 9]
    do(view, "show_all")
    assert view.desk.table["total"] == 120


def test_the_curves_are_the_rows_of_that_episode(view):
    do(view, "open", episode=62)
    rows = view.session.dataset.read(62)
    state, action = rows["observation.state"][:, 1], rows["action"][:, 1]
    np.testing.assert_array_equal(curves(view, "solid")["elbow"], state)
    np.testing.assert_array_equal(curves(view, "dashed")["elbow"], action)
    np.testing.assert_allclose(
        curves(view, "residual")["elbow"], [*(action[:-1] - state[1:]), np.nan], atol=1e-6
    )
    do(view, "show_usual_path", on=True)
    assert np.mean((curves(view, "low")["elbow"] <= state) & (state <= curves(view, "high")["elbow"])) > 0.3


def test_two_episodes_play_side_by_side_for_as_long_as_the_longer(view):
    do(view, "compare", episode=IDLE)
    do(view, "open", episode=7)
    assert [camera.key for camera in view.player.clip.cameras] == [CAMERA, f"{CAMERA} of episode {IDLE}"]
    assert view.player.clip.frames == len(curves(view, "other")["wrist"]) == 105
    view.player.frame = 90
    assert (view.session.frame, view.player.frame) == (39, 90)


def test_verdicts_move_on_and_undo_comes_back(view, arm):
    first, second, third = listed(view)[:3]
    do(view, "set_verdict", verdict="drop")
    do(view, "set_verdict", verdict="keep")
    assert saved(arm) == {first: ("drop", None, ""), second: ("keep", None, "")}
    assert view.session.episode == third
    assert view.desk.table["tally"] == {"keep": 1, "drop": 1, "unsure": 0}
    do(view, "undo")
    assert list(saved(arm)) == [first] and view.session.episode == second
    choose(view, verdict="none")
    assert view.desk.table["total"] == 119


def test_a_verdict_goes_to_the_episode_seen_when_python_has_moved_meanwhile(view, arm):
    seen = view.session.episode
    view.session.episode = 99
    do(view, "set_verdict", verdict="drop", episodes=[seen], seen=[])
    assert list(saved(arm)) == [seen]


def test_a_trim_is_set_at_the_playhead_or_accepted(view, arm):
    do(view, "open", episode=7)
    for end, trim in [
        ({"first": 5}, (5, 39)),
        ({"last": 30}, (5, 30)),
        ({"first": 35}, (35, 39)),
        ({}, None),
    ]:
        do(view, "set_trim", **end)
        assert view.player.clip.trim == trim
    do(view, "accept_trim")
    assert "No trim is suggested" in view.alert.object
    do(view, "open", episode=IDLE)
    do(view, "accept_trim")
    assert 45 <= saved(arm)[IDLE][1][0] <= 61 and view.desk.heading["suggested"] is None


def test_a_selection_takes_one_change_and_one_undo(view, arm):
    choose(view, task_contains="stack")
    do(view, "select", episodes=None, on=True)
    do(view, "select", episodes=[12], on=False)
    do(view, "set_trim", first=4)  # their lengths differ, so this is several changes
    do(view, "set_note", text="blurred")
    do(view, "set_verdict", verdict="unsure")
    assert saved(arm) == {id: ("unsure", (4, 39 + id % 7), "blurred") for id in range(18, 124, 6)}
    assert (view.desk.table["selected"], view.desk.table["tally"]["unsure"]) == (0, 18)
    for _ in range(3):
        do(view, "undo")
    assert saved(arm) == {} and not view.desk.heading["canUndo"]


def test_a_verdict_that_is_not_saved_says_so_and_stays_put(arm, tmp_path):
    view = view_of(arm, review=tmp_path / "taken" / "review.jsonl")
    (tmp_path / "taken").write_text("a file where the folder should be")
    episode = view.session.episode
    do(view, "set_verdict", verdict="drop")
    assert "not saved" in view.alert.object
    assert (view.session.episode, view.desk.heading["verdict"]) == (episode, None)


def test_read_only_refuses_whatever_the_page_sends(arm):
    view, before = view_of(arm, access=Access(read_only=True)), snapshot(arm)
    do(view, "set_verdict", verdict="drop")
    assert view.alert.visible and view.desk.heading["readOnly"] and snapshot(arm) == before


def test_marks_from_elsewhere_show_at_the_next_move(view, arm):
    open_review(arm).mark(listed(view)[1], "keep", note="from a script")
    do(view, "step", by=1)
    assert (view.desk.heading["verdict"], view.desk.heading["note"]) == ("keep", "from a script")


@pytest.mark.parametrize(("typed", "words"), [("61", "61"), ("seven", "whole number")])
def test_an_unknown_episode_is_a_message(view, typed, words):
    episode = view.session.episode
    do(view, "open", episode=typed)
    assert words in view.alert.object and view.session.episode == episode


def test_still_groups_and_other_features_start_folded(tmp_path):
    episodes = arm_episodes(joints=4)
    for columns in episodes.values():
        for values in columns.values():
            values[:, :2] = 0.5
        columns["observation.effort"] = columns["action"] * 3
    joints = ["left_shoulder", "left_elbow", "right_shoulder", "right_elbow"]
    view = view_of(write_dataset(tmp_path, episodes, names={"action": joints, "observation.state": joints}))
    folded = {plot.curves[0].label: plot.folded for plot in view.player.clip.plots}
    assert folded == {"left_shoulder": True, "right_shoulder": False, "effort[0]": True}


def test_another_dataset_starts_afresh(view, tmp_path):
    choose(view, task_contains="stack")
    do(view, "set_verdict", verdict="drop")
    view.session.dataset = robolens.open_dataset(write_dataset(tmp_path / "other"))
    assert sorted(listed(view)) == [0, 1, 2, 3] and view.desk.table["tally"]["drop"] == 0
    assert not view.player.clip.cameras and not view.desk.heading["canUndo"] and not view.alert.visible


def test_a_closed_session_lets_go_of_the_player(arm):
    view = view_of(arm)
    session, player = view.session, weakref.ref(view.player)
    view.player.param.watch(pytest.fail, ["clip_info", "next_clip"])  # its page no longer takes changes
    view.desk.param.watch(pytest.fail, "table")
    session.close()
    del view
    gc.collect()
    assert player() is None


def test_a_raw_recording_is_ranked_and_a_pack_is_only_browsed(tmp_path):
    takes = arm_takes(cameras=["head"])
    takes[2].joints[12, 3] += 5
    raw = view_of(write_raw(tmp_path / "raw", takes))
    assert raw.session.episode == 2 and raw.player.clip.cameras and not raw.alert.visible
    pack = view_of(write_pack(tmp_path / "pack"))
    assert pack.desk.heading["title"] == "Shard 0" and not pack.desk.heading["takesVerdicts"]
    assert pack.player.clip.plots and not pack.session.ranking.error and not pack.alert.visible


@pytest.mark.parametrize("name", ["g1_bottle", "gr1_pick_place", "dual_arm_open", "piper_grape"])
def test_real_datasets_open_with_state_and_action_together(test_data, name):
    view = view_of(test_data / "real" / name)
    assert curves(view, "residual") and not view.alert.visible
    assert not all(plot.folded for plot in view.player.clip.plots)


@pytest.mark.parametrize(
    ("name", "change", "field", "value"),
    [
        ("set_verdict", {"verdict": "keep"}, 0, "keep"),
        ("set_verdict", {"verdict": None}, 0, None),
        ("set_trim", {"last": 20}, 1, (3, 20)),
        ("set_trim", {}, 1, None),
        ("set_note", {"text": "mine"}, 2, "mine"),
    ],
)
def test_a_value_that_was_not_on_screen_is_replaced_only_once_seen(view, arm, name, change, field, value):
    episode, theirs = view.session.episode, ["drop", (3, 9), "theirs"]
    open_review(arm).mark(episode, "drop", trim=(3, 9), note="theirs")
    marks = do(view, name, **change)["conflict"]["marks"]
    assert marks == [{"episode": episode, "verdict": "drop", "trim": (3, 9), "note": "theirs"}]
    assert saved(arm) == {episode: tuple(theirs)} and view.session.episode == episode
    do(view, name, seen=marks, **change)
    theirs[field] = value
    assert saved(arm) == {episode: tuple(theirs)}


def test_ones_own_change_that_is_not_on_screen_yet_asks_nothing(view, arm):
    do(view, "open", episode=7)
    do(view, "set_trim", first=5, seen=[])
    open_review(arm).mark(7, "drop")
    do(view, "set_trim", last=30, seen=[])
    assert saved(arm) == {7: ("drop", (5, 30), "")}
    assert "conflict" in do(view, "set_verdict", verdict="keep", seen=[])


def test_select_all_leaves_out_the_rows_that_have_left_the_filter(view, arm):
    choose(view, order="episode", task_contains="stack", verdict="none")
    do(view, "open", episode=18)
    do(view, "set_verdict", verdict="keep")
    assert view.session.episode == 24 and 18 in listed(view)
    open_review(arm).mark(120, "keep")
    do(view, "select", episodes=None, on=True)
    assert view.desk.selection == [12, *range(24, 120, 6)]
    open_review(arm).mark(60, "unsure")
    assert [mark["episode"] for mark in do(view, "set_verdict", verdict="drop")["conflict"]["marks"]] == [60]
    assert sorted(saved(arm)) == [18, 60, 120]


def test_a_trim_that_one_selected_episode_cannot_take_is_set_on_none(view, arm):
    do(view, "select", episodes=[IDLE, 7], on=True)
    assert do(view, "set_trim", first=50)["failed"]
    assert "episode 7" in view.alert.object and saved(arm) == {}


def test_undo_says_when_it_cannot_and_goes_on_to_the_change_before(view, arm):
    first = view.session.episode
    do(view, "set_verdict", verdict="keep")
    do(view, "select", episodes=[7, 8], on=True)
    do(view, "set_verdict", verdict="drop")
    open_review(arm).mark(8, "unsure")
    assert do(view, "undo")["failed"] and "episode 8" in view.alert.object
    assert {id: mark[0] for id, mark in saved(arm).items()} == {first: "keep", 7: "drop", 8: "unsure"}
    do(view, "undo")
    assert sorted(saved(arm)) == [7, 8]
    assert do(view, "undo")["failed"] and "nothing to undo" in view.alert.object


def test_a_verdict_on_files_that_have_changed_is_not_saved_and_they_are_opened_again(tmp_path):
    root = write_dataset(tmp_path / "arm")
    view = view_of(root)
    on_screen = view.desk.table["dataset"]
    shutil.rmtree(root)
    write_dataset(root, arm_episodes([30] * 6))
    # The second is pressed before the browser has heard of the first.
    for words in ("Nothing was written", "not done or saved"):
        assert do(view, "set_verdict", verdict="drop", dataset=on_screen)["failed"]
        assert words in view.alert.object
    assert saved(root) == {} and view.desk.table["total"] == 6


def test_the_wait_for_the_episodes_is_told_once(arm, monkeypatch):
    monkeypatch.setattr("robolens.app.session.current_dispatch", lambda: lambda result: None)
    assert text_of(view_of(arm)).count("Reading the episodes") == 1

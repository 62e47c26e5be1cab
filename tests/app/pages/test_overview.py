import base64
import io
import re
from html import unescape

import numpy as np
import pytest
from PIL import Image

import robolens
from robolens import open_dataset
from robolens.app.components.clickable import ClickableHTML
from robolens.app.pages.overview.view import OverviewView, count_episodes
from robolens.app.session import Session
from robolens.plots.episodes import MOST_POINTS, nearest_point, points_in_box, thin_points
from tests.support.datasets import arm_episodes, painted, stamp, write_dataset
from tests.support.explorer import (
    IDS,
    SPIKE,
    STATE,
    click_link,
    parts,
    spiked_episodes,
    text_of,
    widget,
    write_spiked,
)
from tests.support.packs import write_pack
from tests.support.review_page import do


def test_the_first_facts_need_only_the_metadata(spiked, monkeypatch):
    monkeypatch.setattr(type(spiked), "index", property(lambda self: pytest.fail("It read the rows")))
    facts = count_episodes(spiked, indexed=False)
    assert facts.frames == sum(40 + id for id in IDS)
    assert facts.tasks["pick up the cube"] == len(IDS) - 1


def test_a_suspicious_episode_opens_at_its_frame_with_its_joint_in_front(spiked):
    view = OverviewView(session := Session(spiked))
    click_link(view, f"Episode {SPIKE['episode']}")
    assert (session.view, session.episode, session.focus) == ("review", 11, (STATE, SPIKE["dimension"]))
    assert abs(session.frame - SPIKE["frame"]) <= 1


@pytest.mark.parametrize(("trainer", "exit_code"), [(None, 0), ("gr00t", 1), ("lerobot", 1)])
def test_it_lists_what_check_lists_and_answers_for_the_trainer(tmp_path, cli, trainer, exit_code):
    root = write_dataset(tmp_path / "arm", spiked_episodes() | {1: spiked_episodes()[0]}, version="v2.1")
    view = OverviewView(Session(open_dataset(root), trainer=trainer))
    checked = cli(
        "check", root, "--json", *(["--trainer", trainer] if trainer else []), exit_code=exit_code
    ).json
    shown = re.findall(r"<div><p>(.*?)</p>", view._findings.content)
    assert list(map(unescape, shown)) == [each["message"] for each in checked["findings"]]
    assert ("Not ready to train on" in text_of(view)) == (not checked["ok"])
    assert ("with LeRobot." in text_of(view)) == (trainer == "lerobot")


def test_the_worst_episode_is_shown_by_its_picture_at_the_fault_or_else_by_its_joint(spiked, tmp_path):
    view = OverviewView(Session(open_dataset(write_spiked(tmp_path / "filmed", cameras=True))))
    [cards] = [each.content for each in parts(view, ClickableHTML) if "Worst episodes" in each.content]
    picture = Image.open(io.BytesIO(base64.b64decode(re.search(r"base64,([^\"]+)", cards)[1])))
    assert abs(painted(np.asarray(picture)) - stamp(SPIKE["episode"], SPIKE["frame"])) <= 1
    assert "flagged y Episode 11 Spike" in text_of(OverviewView(Session(spiked)))


def test_a_finding_s_trim_button_leads_to_that_trim(tmp_path):
    episodes = arm_episodes([40] * 4)
    episodes[2][STATE][:3] = np.nan
    explorer = robolens.explore(write_dataset(tmp_path / "arm", episodes))
    click_link(explorer, "Trim those frames")
    review = explorer._views["review"]
    assert (review.desk.heading["episode"], review.desk.heading["suggested"]) == (2, (3, 39))
    do(review, "accept_trim")
    assert robolens.open_review(tmp_path / "arm").marks[2].trim == (3, 39)


def test_a_drop_button_selects_its_episodes_until_another_is_picked_and_then_leads_to_export(tmp_path):
    episodes = spiked_episodes()
    for id in (2, 3, 4, 5):
        episodes[id]["action"][9] = np.nan
    explorer = robolens.explore(write_dataset(tmp_path / "holes", episodes))
    session = explorer.session
    session.pages["review"].verdict = "keep"
    click_link(explorer, "Drop 4 episodes")
    review = explorer._views["review"]
    assert review.desk.selection == [2, 3, 4, 5]
    session.go_to(3)
    assert review.desk.selection == []

    session.view = "overview"
    click_link(explorer, "Drop 4 episodes")
    do(review, "set_verdict", verdict="drop")
    session.view = "overview"
    click_link(explorer, "Export without them")
    assert "Episodes 12 of 16" in text_of(explorer)


def test_the_answer_says_that_a_drop_counts_only_in_an_export(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([40] * 4))
    assert "an export" not in text_of(OverviewView(Session(open_dataset(root))))
    robolens.open_review(root).mark(1, "drop")
    assert "Train on an export, which applies your 1 drop" in text_of(
        OverviewView(Session(open_dataset(root)))
    )


def test_the_file_that_gr00t_lacks_is_a_click_away(tmp_path):
    explorer = robolens.explore(write_dataset(tmp_path / "arm"), trainer="gr00t")
    click_link(explorer, "Write modality.json")
    widget(explorer, "Save").clicks += 1
    assert (tmp_path / "arm/meta/modality.json").exists()


def test_a_damaged_file_is_the_first_finding_and_the_figures_count_what_is_left(tmp_path):
    root = write_dataset(tmp_path / "cut")
    next(root.rglob("episode_000001.parquet")).write_bytes(b"")
    text = text_of(OverviewView(Session(open_dataset(root))))
    assert "Episodes 3 Frames 119" in text
    assert "episode_000001.parquet" in text.partition("Findings")[2][:200]


def test_a_pack_has_an_overview_with_no_error(tmp_path):
    write_pack(tmp_path / "pack")
    view = OverviewView(Session(open_dataset(tmp_path / "pack")))
    assert "Samples 24" in text_of(view)
    assert "Worst episodes" not in text_of(view)


def test_a_crowd_is_thinned_but_its_outliers_stay_and_a_box_takes_all_in_it():
    x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    x[5], y[6], x[7] = 40, -30, np.nan
    flagged = np.arange(len(x)) == 99_999
    shown = thin_points(x, y, flagged)
    assert len(shown) <= MOST_POINTS
    assert {5, 6, 99_999} <= set(shown) - {7}
    assert points_in_box(x, y, (0, 0, 1, 1)).mean() == pytest.approx(0.3413**2, abs=0.005)
    assert nearest_point(x, y, (39.9, y[5])) == 5
    assert nearest_point(x, y, (20, -15)) is None

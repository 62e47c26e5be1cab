import numpy as np
import pytest

from robolens import open_dataset
from robolens.app.pages.overview import OverviewView, count_episodes
from robolens.app.session import Session
from robolens.plots.episodes import MOST_POINTS, nearest_point, points_in_box, thin_points
from tests.support.datasets import write_dataset
from tests.support.explorer import IDS, SPIKE, STATE, click_link, text_of
from tests.support.packs import write_pack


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
    assert "Suspicious" not in text_of(view)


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

"""The first dataset is ranked while the server starts, and the first page needs no slow library."""

import subprocess
import sys

import pytest

import robolens
from robolens.app import computations as compute
from robolens.app.head_start import is_ranked, start_ranking, wait_for_ranking
from tests.support.explorer import write_spiked


def ranked_for_the_page(dataset):
    return compute.rank_episodes(dataset, robolens.load_embodiment(dataset), save=False)


def test_the_page_takes_the_ranking_from_the_head_start(tmp_path, monkeypatch):
    dataset = robolens.open_dataset(write_spiked(tmp_path / "arm"))
    expected = robolens.rank(tmp_path / "arm")
    with robolens.running(workers=2):
        start_ranking(dataset, None)
    monkeypatch.setattr(
        sys.modules["robolens.ranking.rank"], "rank", lambda *given: pytest.fail("Ranked again")
    )
    ranking = ranked_for_the_page(dataset)
    assert is_ranked(dataset) and expected.flagged
    assert ranking.to_frame().equals(expected.to_frame())


def test_the_page_ranks_for_itself_after_a_head_start_that_failed(tmp_path):
    dataset = robolens.open_dataset(write_spiked(tmp_path / "arm"))
    with robolens.running(workers=2):
        start_ranking(dataset, "no such tag")
    wait_for_ranking(dataset)
    assert not is_ranked(dataset)
    assert ranked_for_the_page(dataset).flagged == robolens.rank(dataset).flagged


def test_importing_the_pages_loads_neither_holoviews_nor_pandas():
    code = "import sys, robolens.app.server as server; server.import_pages(); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "robolens.app.pages.distributions.view" in modules
    assert not {"holoviews", "pandas"} & set(modules)

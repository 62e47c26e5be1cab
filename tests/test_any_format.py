"""A format that only a test defines gets everything."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import robolens
from tests.support import memory_format as memory
from tests.support.browser import panel_serve, shown_number
from tests.support.datasets import CAMERA, painted, stamp


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    robolens.register(memory.MemoryFormat)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROBOLENS_DATA", str(tmp_path / "own"))
    for name in ("healthy", "faulty"):
        Path(f"{name}.memory").touch()


def test_check_finds_the_planted_faults_and_nothing_else():
    assert [each for each in robolens.check("healthy.memory", deep=True) if each.severity == "error"] == []
    errors = [each for each in robolens.check("faulty.memory") if each.severity == "error"]
    assert {(each.episodes, each.check) for each in errors} == {
        ((memory.REVERSED,), "timestamp_reversal"),
        ((memory.NOT_A_NUMBER,), "non_finite"),
        ((memory.FEW_PICTURES,), "missing_picture"),
    }


def test_it_is_ranked():
    ranking = robolens.rank("faulty.memory")
    assert sorted(ranking.flagged) == [memory.NOT_A_NUMBER, memory.SPIKE]
    reason = ranking.episode(memory.SPIKE).findings[0]
    assert (reason.check, reason.frames, reason.dimension) == ("spike", (20, 20), 2)


@pytest.mark.parametrize("trainer", ["lerobot", "gr00t", "openpi", "wallx"])
def test_it_is_normalised(cli, trainer):
    options = ["--horizon", 5] if trainer == "openpi" else []
    written = cli("norm", trainer, "healthy.memory", "--output-dir", "out", "--json", *options).json[
        "written"
    ]
    states = np.concatenate([each["observation.state"] for each in memory.episodes(False).values()])
    means = []
    for path in written:
        json.loads(Path(path).read_text(), object_hook=lambda entry: means.append(entry.get("mean")))
    assert pytest.approx(states.mean(axis=0, dtype=float).tolist(), abs=1e-6) in means


def test_it_is_marked_and_exported_and_its_faults_are_not_hidden(cli):
    cli("mark", "faulty.memory", memory.FEW_PICTURES, "drop")
    assert "timestamp_reversal" in cli("export", "faulty.memory", "copy", exit_code=2).stderr
    review = robolens.open_review("faulty.memory")
    review.mark([memory.REVERSED, memory.NOT_A_NUMBER], "drop")
    review.mark(memory.SPIKE, "keep", trim=(21, 35))
    new_ids = robolens.export_dataset("faulty.memory", "copy").episodes
    assert list(new_ids) == [0, 2, 4, 6, 7, 8, 9]

    copy, source = robolens.open_dataset("copy"), memory.episodes(True)
    assert robolens.check(copy, trainer="lerobot").ok
    for old, new in new_ids.items():
        kept = range(21, 36) if old == memory.SPIKE else range(memory.LENGTHS[old])
        assert np.array_equal(copy.read(new)["action"], source[old]["action"][kept])
        assert copy.episodes[new].tasks == (source[old]["task"],)
        with copy.pictures(new, CAMERA) as pictures:
            assert [painted(pictures.picture(at)) for at in range(len(kept))] == [stamp(old, f) for f in kept]
    assert Path("faulty.memory").read_bytes() == b""


@pytest.mark.browser
def test_it_is_played(page, tmp_path):
    env = {"ROBOLENS_PLUGINS": memory.__file__, "PYTHONPATH": os.pathsep.join(sys.path)}
    with panel_serve(tmp_path / "faulty.memory", env=env) as server:
        page.goto(f"{server.url}?view=review&episode={memory.SPIKE}&frame=20")
        camera = page.get_by_role("img", name=CAMERA)
        assert shown_number(camera, 20) == stamp(memory.SPIKE, 20)
        page.keyboard.press("ArrowRight")
        assert shown_number(camera, 21) == stamp(memory.SPIKE, 21)
        page.goto("about:blank")

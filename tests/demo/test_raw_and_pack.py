import numpy as np
import pytest

import robolens
from robolens.demo import pack, raw
from robolens.demo.simulation import demo_episodes


@pytest.fixture(autouse=True)
def two_episodes(monkeypatch):
    """Drawing all thirty takes long; the manual's examples do it."""
    for module in (raw, pack):
        monkeypatch.setattr(module, "demo_episodes", lambda: (demo_episodes()[0], demo_episodes()[1]))


def test_the_raw_demo_holds_the_simulation(tmp_path, cli):
    cli("demo", tmp_path / "raw", "--kind", "raw")
    dataset = robolens.open_dataset(tmp_path / "raw")
    assert (dataset.format, len(dataset.cameras), dataset.findings) == ("raw", 2, ())
    np.testing.assert_array_equal(dataset.read(1)["action"], demo_episodes()[1].joints[1:])
    assert dataset.episodes[1].tasks == (demo_episodes()[1].task,)
    assert "already has content" in cli("demo", tmp_path / "raw", "--kind", "raw", exit_code=2).stderr


def test_the_pack_demo_passes_with_every_sample_opened(tmp_path, cli):
    cli("demo", tmp_path / "pack", "--kind", "pack")
    assert cli("check", tmp_path / "pack", "--samples", 0, "--json").json["findings"] == []
    rows = robolens.open_dataset(tmp_path / "pack").read(0)
    np.testing.assert_array_equal(rows["action_chunk"][0], rows["observation.state"][1:17])

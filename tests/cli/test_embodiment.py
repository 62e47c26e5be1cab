import json
import shlex
from pathlib import Path

import pytest

from tests.support.datasets import snapshot
from tests.support.sessions import write_day


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_day(tmp_path / "arm", 0, 3, cameras=True)


def test_showing_it_writes_nothing(root, cli):
    before, shown = snapshot(root.parent), cli("embodiment", root, "--json").json
    assert [(each["feature"], each["dims"]) for each in shown["actions"]] == [("action", [0, 1, 2])]
    assert (shown["written"], snapshot(root.parent)) == ([], before)
    assert "position" in cli("embodiment", root).stdout


@pytest.mark.parametrize("trainer", ["gr00t", "wallx", "robolens"])
def test_the_next_command_takes_the_files_that_it_writes(root, cli, trainer):
    told = cli("embodiment", root, "--write", trainer).stderr
    cli(*shlex.split(told.partition("Next: robolens ")[2]))


def test_gr00t_s_files_have_the_slices_and_a_replaced_one_is_kept(root, cli):
    (root / "meta/modality.json").write_text(old := '{"state": {}, "action": {}}')
    found = cli("embodiment", root, "--embodiment", "inferred", "--write", "gr00t", "--json")
    modality = json.loads((root / "meta/modality.json").read_text())
    assert [(each["start"], each["end"]) for each in modality["action"].values()] == [(0, 3)]
    assert len(found.json["written"]) == 2
    assert Path(found.stderr.partition("copy it from ")[2].strip()).read_text() == old

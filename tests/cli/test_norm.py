import subprocess
import sys

import pytest

from robolens import norm_gr00t
from tests.support.datasets import snapshot
from tests.support.norms import load, write_arm


@pytest.fixture
def arm(tmp_path):
    return write_arm(tmp_path / "arm")


@pytest.mark.parametrize(
    "words", [["gr00t"], ["lerobot"], ["openpi", "--horizon", 4], ["wallx"]], ids=lambda words: words[0]
)
def test_each_trainer_checks_writes_and_then_has_nothing_to_do(cli, arm, tmp_path, words):
    command = ["norm", *words, arm, "--output-dir", tmp_path / "out"]
    before = snapshot(tmp_path)
    assert "not fit to train with" in cli(*command, "--check", exit_code=1).stdout
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "out").exists()

    written = cli(*command, "--json").json["written"]
    assert set(written) == {str(path) for path in (tmp_path / "out").iterdir()}
    assert "is up to date" in cli(*command).stdout
    assert cli(*command, "--check", "--json").json["written"] == []


def test_gr00t_takes_exactly_one_dataset(cli, arm):
    assert "--dataset-path" in cli("norm", "gr00t", exit_code=2).stderr
    cli("norm", "gr00t", arm, "--dataset-path", arm, exit_code=2)


def test_gr00t_loads_no_heavy_library(arm):
    script = f"""
import sys
from robolens.cli import main
try:
    main(["norm", "gr00t", {str(arm)!r}, "--embodiment", {str(arm / "config.py")!r}])
finally:
    print(sorted({{"pandas", "scipy", "av", "PIL", "rich", "panel"}} & sys.modules.keys()))
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.endswith("relative_stats.json\n[]\n")


def test_the_result_is_a_table_and_shows_in_a_notebook(arm):
    norms = norm_gr00t(arm, config=arm / "config.py")
    frame = norms.to_frame().set_index(["entry", "step", "dimension"])
    assert frame.loc[("arm", 5, "elbow"), "max"] == load(arm / "meta/relative_stats.json")["arm"]["max"][5][1]
    assert "wrote stats.json, relative_stats.json" in repr(norms)
    assert "relative_stats.json" in norms._repr_html_()

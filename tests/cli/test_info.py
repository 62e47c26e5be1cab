import subprocess
import sys

import pytest

import robolens
from tests.support.datasets import snapshot, write_dataset


@pytest.mark.parametrize(
    ("name", "format", "episodes", "frames", "fps"),
    [
        ("g1_bottle", "v2.1", 100, 35_965, 30),
        ("gr1_pick_place", "v2.0", 5, 2_096, 20),
        ("dual_arm_open", "v3.0", 50, 20_814, 30),
        ("piper_grape", "v3.0", 55, 13_331, 15),
    ],
)
def test_real_datasets_open_with_no_options(cli, test_data, name, format, episodes, frames, fps):
    info = cli("info", test_data / "real" / name, "--json").json
    assert (info["format"], info["fps"], info["findings"]) == (format, fps, [])
    assert [each["episode"] for each in info["episodes"]] == list(range(episodes))
    assert sum(each["length"] for each in info["episodes"]) == frames


def test_task_text_cannot_drive_the_terminal(cli, tmp_path):
    write_dataset(tmp_path, tasks={0: "\x1b]0;title\x07[red]wave\nnext"})
    before = snapshot(tmp_path)
    assert "\\x1b]0;title\\x07[red]wave\\nnext" in cli("info", tmp_path).stdout
    assert snapshot(tmp_path) == before


def test_what_is_not_a_dataset_gets_one_message(cli, tmp_path):
    result = cli("info", tmp_path, exit_code=2)
    assert not result.stdout
    assert f"{tmp_path} is not a dataset" in result.stderr
    assert "does not exist" in cli("info", tmp_path / "absent", exit_code=2).stderr


def test_the_version_and_every_commands_help_print(cli):
    assert robolens.__version__ in cli("--version").stdout
    commands = [line.split()[0] for line in cli("--help").stdout.split("Commands:")[1].strip().splitlines()]
    assert len(commands) == 17
    for command in commands:
        assert f"Usage: robolens {command}" in cli(command, "--help").stdout


@pytest.mark.parametrize("command", ["info", "stats", "stats --relative", "mse", "rank"])
def test_numeric_commands_load_no_heavy_library(tmp_path, command):
    write_dataset(tmp_path, version="v3.0")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "robolens", *command.split(), tmp_path],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in loaded
    assert not loaded & {"pandas", "scipy", "av", "panel", "bokeh", "holoviews", "PIL", "huggingface_hub"}

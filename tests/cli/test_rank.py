import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.support.takes import STATE, robot_episodes, write_robot


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    episodes = robot_episodes(12)
    episodes[4][STATE][100, 2] += 2
    episodes[7] = {key: np.pad(values, [(150, 0), (0, 0)], "edge") for key, values in episodes[7].items()}
    return write_robot(tmp_path_factory.mktemp("rank"), episodes)


def test_json_has_every_episode_worst_first_with_its_findings(cli, root):
    episodes = cli("rank", root, "--json").json["episodes"]
    assert [each["score"] for each in episodes] == sorted((each["score"] for each in episodes), reverse=True)
    assert [each["flagged"] for each in episodes] == [True] * 2 + [False] * 10
    spike = next(each for each in episodes if each["episode"] == 4)["findings"][0]
    expected = {"check": "spike", "episode": 4, "frames": [100, 100], "feature": STATE, "dimension": 2}
    assert spike.items() >= expected.items()


def test_the_table_gives_reasons_frames_and_the_trim(cli, root):
    lines = cli("rank", root).stdout.splitlines()
    assert "2 of 12 episodes flagged" in lines[0]
    assert any("Spike" in line and "100:100" in line and "elbow" in line for line in lines)
    assert any("Idle start" in line and "Keep 1" in line for line in lines)
    assert "1 more flagged" in cli("rank", root, "--top", 1).stdout


def test_an_idle_reason_s_action_applies_the_trim(cli, root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    idle = next(each for each in cli("rank", copy, "--json").json["episodes"] if each["episode"] == 7)
    cli(*(copy if word == "DATASET" else word for word in idle["findings"][0]["action"]["arguments"]))
    assert "{}:{}".format(*idle["trim"]) in cli("marks", copy).stdout


def test_only_the_named_episodes_are_ranked(cli, root):
    assert {
        each["episode"] for each in cli("rank", root, "--episodes", "2-5", "--json").json["episodes"]
    } == {2, 3, 4, 5}


def test_unreadable_rows_exit_1_and_the_rest_is_ranked(cli, tmp_path):
    root = write_robot(tmp_path, 4, version="v2.1")
    (root / "data/chunk-000/episode_000002.parquet").write_bytes(b"")
    document = cli("rank", root, "--json", exit_code=1).json
    assert sorted(each["episode"] for each in document["episodes"]) == [0, 1, 3]
    assert document["findings"][0]["severity"] == "error"


@pytest.mark.parametrize("command", ["rank", "mse"])
def test_no_heavy_library_is_loaded(root, command):
    program = (
        "import sys; from robolens.cli import main\n"
        "try: main(sys.argv[1:])\n"
        "finally: print({'pandas', 'scipy', 'av', 'PIL', 'panel', 'rich'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, command, root], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "set()"

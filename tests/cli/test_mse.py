import numpy as np
import pytest

from tests.support.datasets import write_dataset


@pytest.fixture
def root(tmp_path):
    ones = np.ones((4, 2), "f4")
    sizes = [1, np.nan, 3, 0.5]
    episodes = {id: {"observation.state": ones * size, "action": ones * 0} for id, size in enumerate(sizes)}
    return write_dataset(tmp_path / "set", episodes)


def test_the_output_file_is_the_script_s(cli, root, tmp_path):
    cli("mse", "lab/set", "--root", root, "--top-percent", 50, "--output", tmp_path / "top.txt")
    assert (tmp_path / "top.txt").read_text() == (
        "# High MSE Episodes Analysis\n# Dataset: lab/set\n# State key: observation.state\n"
        "# Action key: action\n# Top percent: 50.0%\n\nTop 50.0% episodes:\n1,nan\n2,36.000000\n"
    )


def test_json_has_every_episode_worst_first(cli, root):
    document = cli("mse", root, "--json").json
    assert document["top"] == [1]
    assert [(each["episode"], each["mse"]) for each in document["episodes"]] == [
        (1, None),
        (2, 36),
        (0, 4),
        (3, 1),
    ]
    assert "NaN" in document["episodes"][0]["reason"]


def test_the_table_has_the_top_the_statistics_and_on_request_every_score(cli, root):
    rows = [
        line.split() for line in cli("mse", root, "--top-percent", 50, "--show-all-mse").stdout.splitlines()
    ]
    assert ["2", "2", "36"] in rows
    assert rows[rows.index(["mean", "std", "min", "max", "median"]) + 1] == ["13.67", "15.84", "1", "36", "4"]
    assert rows[-2:] == [["2", "36"], ["3", "1"]]


def test_unreadable_rows_exit_1_and_the_rest_is_ranked(cli, root):
    (root / "data/chunk-000/episode_000002.parquet").write_bytes(b"PAR1")
    document = cli("mse", root, "--json", exit_code=1).json
    assert [each["episode"] for each in document["episodes"]] == [1, 0, 3]
    assert "partial" in cli("mse", root, exit_code=1).stdout

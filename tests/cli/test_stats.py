import numpy as np
import pytest

import robolens
from tests.support.datasets import arm_episodes, write_dataset

EPISODES = arm_episodes()


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path, EPISODES, names={"action": ["pan", "lift", "grip"]})


@pytest.mark.parametrize("quantiles", [["0.1,0.999"], ["0.1", "0.999"]])
def test_json_has_the_figures_of_the_chosen_episodes(cli, root, quantiles):
    document = cli("stats", root, "--quantiles", *quantiles, "--episodes", "0-1,3", "--json").json
    values = np.concatenate([EPISODES[id]["action"] for id in (0, 1, 3)], dtype=np.float64)
    assert document["action"]["count"] == len(values)
    for name, quantile in {"q01": 0.01, "q10": 0.1, "q99": 0.99, "q99.9": 0.999}.items():
        assert document["action"][name] == np.quantile(values, quantile, axis=0).tolist()
    assert document["frame_index"]["max"] == [54]
    assert "__findings__" not in document


def test_relative_statistics_are_steps_by_dimensions(cli, root):
    document = cli("stats", root, "--relative", "--horizon", 5, "--json").json
    assert [each["check"] for each in document.pop("__findings__")] == ["embodiment"]
    gaps = np.concatenate([each["action"][4:] - each["observation.state"][:-4] for each in EPISODES.values()])
    np.testing.assert_allclose(
        np.concatenate([each["max"][4] for each in document.values()]), gaps.max(0), 1e-6
    )
    assert "3 of 5 steps" in cli("stats", root, "--relative", "--horizon", 5).stdout


def test_unreadable_rows_exit_1_with_figures_labelled_partial(cli, root):
    (root / "data/chunk-000/episode_000001.parquet").write_bytes(b"")
    result = cli("stats", root, exit_code=1)
    assert "action: 119 frames (partial)" in result.stdout
    assert "episode_000001.parquet is empty" in result.stderr
    assert cli("stats", root, "--json", exit_code=1).json["__findings__"][0]["episode"] == 1


def test_a_dimension_of_only_nan_is_null_in_json(cli, tmp_path):
    write_dataset(tmp_path, {0: {"action": np.array([[1.0, np.nan], [3.0, np.inf]])}})
    assert cli("stats", tmp_path, "--json").json["action"]["mean"] == [2.0, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--features", "actoin"], "Did you mean 'action'?"),
        (["--episodes", "2-9"], "no episode 9"),
        (["--episodes", "0-99999999999"], "Its episodes are 0-3"),
        (["--episodes", "3-1"], "as in 0-9,12"),
        (["--episodes", ""], "No episode is selected"),
        (["--quantiles", "99"], "between 0 and 1"),
        (["--quantiles", "half"], "not a list of quantiles"),
        (["--horizon", "4"], "Add --relative"),
        (["--embodiment", "nonsense"], "NEW_EMBODIMENT"),
        (["--memory", "lots"], "as in 500MB"),
        (["--workers", "0"], "at least 1"),
    ],
)
def test_bad_input_exits_2_with_what_would_have_worked(cli, root, arguments, message):
    result = cli("stats", root, *arguments, exit_code=2)
    assert message in result.stderr
    assert not result.stdout


def test_a_task_selects_its_episodes_by_the_text_that_a_copy_would_have(tmp_path, cli):
    episodes = arm_episodes()
    root = write_dataset(tmp_path / "arm", episodes, tasks={1: "push"})
    cli("mark", root, "3", "--task", "push")
    rows = np.concatenate([episodes[id]["action"] for id in (1, 3)]).astype(float)
    np.testing.assert_allclose(robolens.summarize(root, task="push")["action"].mean, rows.mean(axis=0))
    cli("mark", root, "0", "drop")
    shown = cli("stats", root, "--task", "push").output
    assert (f"{len(rows)} frames" in shown, "Left out" in shown) == (True, False)
    assert "Did you mean 'push'" in cli("stats", root, "--task", "psuh", exit_code=2).stderr

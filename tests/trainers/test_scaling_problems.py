import numpy as np
import pytest

from robolens import norm_gr00t, norm_lerobot, norm_openpi, open_dataset
from robolens.display import number
from robolens.trainers.stored import stored_findings
from tests.support.damage import named, only
from tests.support.datasets import arm_episodes, edit_json, write_dataset
from tests.support.norms import episodes_of, rows_of, write_arm
from tests.support.robots import STATE

PROBLEMS = {"constant_dimension", "nearly_constant", "equal_quantiles", "stretched_range"}


def problems(norms):
    return [finding for finding in norms.findings if finding.check in PROBLEMS]


def with_gripper(tmp_path, make):
    episodes = episodes_of()
    for id, columns in episodes.items():
        columns["action"][:, 3] = make(id, np.arange(len(columns["action"])))
    return write_arm(tmp_path / "arm", episodes)


def test_a_healthy_arm_with_a_switching_gripper_has_none(tmp_path):
    root = with_gripper(tmp_path, lambda id, frames: 100 * (frames > 90))
    assert problems(norm_lerobot(root)) == problems(norm_gr00t(root, config=root / "config.py")) == []


@pytest.mark.parametrize(("value", "severity"), [(0, "note"), (2.5, "warning")])
def test_a_constant_is_a_warning_unless_it_looks_like_padding(tmp_path, value, severity):
    root = with_gripper(tmp_path, lambda id, frames: value)
    [found] = problems(norm_openpi(root, tmp_path, horizon=2))
    assert (found.check, found.severity, found.feature, found.dimension) == (
        "constant_dimension",
        severity,
        "action",
        3,
    )
    assert f"gripper of actions is always {value}" in found.text
    assert "1e-06" in found.text


def test_mere_noise_is_nearly_constant(tmp_path):
    root = with_gripper(tmp_path, lambda id, frames: 1e-4 * np.sin(frames))
    assert only(problems(norm_gr00t(root)), "nearly_constant").dimension == 3
    assert only(stored_findings(open_dataset(root)), "nearly_constant").dimension == 3


def test_a_rarely_used_gripper_is_told_with_each_trainers_consequence(tmp_path):
    root = with_gripper(tmp_path, lambda id, frames: 0.5 * ((id == 2) & (frames < 3)))
    assert "makes it 0 in every frame" in only(problems(norm_gr00t(root)), "equal_quantiles").text
    openpi = only(problems(norm_openpi(root, tmp_path, horizon=1)), "equal_quantiles")
    assert "q01 equals q99 (0)" in openpi.text
    assert f"up to {0.5 / 1e-6 * 2 - 1:,.0f}" in openpi.text


@pytest.mark.parametrize("size", [40, -1e7])
def test_a_spike_is_traced_to_its_frame_and_tells_what_it_costs(tmp_path, size):
    episodes = episodes_of()
    episodes[2][STATE][77, 1] = size
    root = write_arm(tmp_path / "arm", episodes)
    column = rows_of(episodes, STATE)[:, 1].astype(float)
    q01, q99 = np.quantile(column, [0.01, 0.99])

    [found] = problems(norm_lerobot(root))
    assert (found.check, found.episode, found.frames) == ("stretched_range", 2, (77, 77))
    assert (found.feature, found.dimension) == (STATE, 1)
    assert f"into {number(100 * (q99 - q01) / np.ptp(column), 2)}% of [-1, 1]" in found.text
    assert f"q01-q99 values reach {number(abs((size - q01) / (q99 - q01) * 2 - 1), 3)}" in found.text


def test_a_jolt_that_only_relative_actions_show_is_traced_with_all_its_episodes(tmp_path):
    episodes = episodes_of()
    episodes[3]["action"][50, :2] += 0.9
    episodes[0]["action"][139, 0] -= 0.8  # the last frame, which only a window's last step meets
    root = write_arm(tmp_path / "arm", episodes)
    assert problems(norm_gr00t(root)) == []

    found = only(problems(norm_gr00t(root, config=root / "config.py")), "stretched_range")
    assert found.episodes == (0, 3)
    assert "(episode 3, frame 50; also episode 0)" in found.text
    assert "GR00T always uses here" in found.text
    assert "elbow" in found.text
    assert "shoulder" in found.text


def test_an_outlier_among_pooled_datasets_names_its_own(arm, tmp_path):
    episodes = episodes_of()
    episodes[1][STATE][5, 0] = 99
    [found] = named(
        norm_openpi([arm, write_arm(tmp_path / "b", episodes)], tmp_path, horizon=3).findings,
        "stretched_range",
    )
    assert "episode 1 of b, frame 5" in found.text


def test_a_long_list_of_dimensions_is_cut_short_but_a_check_names_each_that_is_off(tmp_path):
    episodes, names = arm_episodes(joints=12), [f"j{dim}" for dim in range(12)]
    for columns in episodes.values():
        columns["action"][:, 2:] = 0
    root = write_dataset(tmp_path, episodes, version="v3.0", names={"action": names})
    [found] = problems(norm_lerobot(root))
    assert found.message.startswith("j2, j3, j4, j5, j6 and 5 more of action are always 0")
    edit_json(root / "meta/stats.json", lambda stats: stats["action"].update(mean=[9.0] * 12))
    off = named(norm_lerobot(root, check=True).findings, "stats_differ")
    assert sorted(each.message.split()[0] for each in off) == sorted(names)

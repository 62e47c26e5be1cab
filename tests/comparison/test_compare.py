import re

import numpy as np
import pytest

import robolens
from robolens import ArrayDataset, compare
from robolens.datasets.derived import Subset
from robolens.demo import cached_demo
from tests.support.datasets import CAMERA, paint, snapshot, write_dataset
from tests.support.figures import labels_in
from tests.support.sessions import JOINTS, NAMES, STATE, day_episodes, shift_elbow, write_day


def day(seed, change=None, *, count=10, fps=30, names=NAMES, edit=lambda columns: columns):
    episodes = day_episodes(seed, count, change).values()
    return ArrayDataset([edit(each) | {"task": "lift"} for each in episodes], fps, names=names)


def serious(comparison):
    return [each for each in comparison.findings if each.severity != "note"]


def flip_elbow(values):
    values[:, 1] *= -1


def in_degrees(values):
    values[:, 1] *= 180 / np.pi


def swap_joints(values):
    values[:, :2] = values[:, 1::-1].copy()


@pytest.mark.parametrize("seed", range(1, 6))
def test_two_healthy_days_get_no_warning(seed):
    assert serious(compare(day(0), day(seed))) == []


@pytest.mark.parametrize("name", ["cr5_banana", "dual_arm_open", "g1_bottle", "piper_grape"])
@pytest.mark.parametrize("how", ["first and second", "odd and even"])
def test_two_halves_of_a_real_session_get_no_warning(test_data, name, how):
    dataset = robolens.open_dataset(test_data / "real" / name)
    ids = list(dataset.episodes)[: 78 if name == "g1_bottle" else None]  # its camera moves at 79
    halves = (ids[::2], ids[1::2]) if how == "odd and even" else (ids[: len(ids) // 2], ids[len(ids) // 2 :])
    assert serious(compare(*(Subset(dataset, each) for each in halves))) == []


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (shift_elbow, "zero", r"elbow lies 0\.[78]\d* higher"),
        (flip_elbow, "sign", "elbow moves the opposite way"),
        (in_degrees, "scale", r"elbow is 5[5-9]\.?\d* times as large"),
        (swap_joints, "order", "shoulder and elbow are in another order"),
    ],
)
def test_another_calibration_comes_first_and_in_words(change, kind, words):
    comparison = compare(day(0), day(1, change))
    worst, changed = comparison.findings[0], {(d.name, d.change) for d in comparison.dimensions if d.change}
    assert (worst.check, worst.severity, comparison.ok) == ("calibration", "warning", True)
    assert re.search(words, worst.message)
    assert changed == {(name, kind) for name in ["elbow", *["shoulder"] * (kind == "order")]}
    assert comparison.dimensions[0].change == kind


def test_the_shares_and_the_figures_are_those_of_numpy():
    comparison = compare(day(0), day(1, shift_elbow))
    for each in comparison.dimensions:
        a, b = (
            np.concatenate(
                [columns[each.feature][:, each.dimension] for columns in episodes.values()]
            ).astype(float)
            for episodes in (day_episodes(0), day_episodes(1, change=shift_elbow))
        )
        low, high = np.quantile(a, [0.01, 0.99])
        expected = [np.mean((b < low) | (b > high)), np.mean((b < a.min()) | (b > a.max()))]
        expected += [(b.mean() - a.mean()) / a.std(), b.std() / a.std()]
        np.testing.assert_allclose([each.clipped, each.outside, each.shift, each.scale], expected, rtol=1e-5)
    assert [each.severity for each in comparison.findings if each.check == "clipped"] == ["warning"]


def test_a_later_state_and_another_pace_are_named():
    def delayed(columns):
        return columns | {STATE: columns[STATE][np.maximum(np.arange(len(columns[STATE])) - 4, 0)]}

    def slowed(columns):
        frames = np.arange(len(columns["action"]))
        path = np.column_stack(
            [np.interp(np.arange(0, frames[-1], 0.5), frames, each) for each in columns["action"].T]
        )
        return {STATE: path[:-1], "action": path[1:]}

    found = {each.check: each.message for each in serious(compare(day(0), day(1, edit=delayed)))}
    assert re.search(r"follows the action by (4\.[89]|5) frames .* by 1 frame ", found["lag"])
    found = {each.check: each.message for each in serious(compare(day(0), day(1, edit=slowed)))}
    assert re.search(r"moves (1\.9|2\.\d) times as slowly", found["pace"])


@pytest.mark.parametrize(
    ("other", "check", "flags"),
    [
        ({"fps": 15}, "frame_rate", "--resample 15"),
        ({"edit": lambda c: c | {"effort": c["action"]}}, "features", "--drop-feature effort"),
        (
            {"names": dict.fromkeys(NAMES, ("shoulder", "elbow_flex", "wrist"))},
            "dimension_names",
            "--rename-dimension elbow_flex elbow",
        ),
        (
            {"edit": lambda c: {key: c[key][:, :2] for key in c}, "names": dict.fromkeys(NAMES, JOINTS[:2])},
            "dimensions",
            "--drop-dimension wrist",
        ),
    ],
)
def test_what_cannot_be_mixed_comes_first_with_the_edit_that_lets_merge_take_it(
    tmp_path, other, check, flags
):
    first, second = day(0), day(1, **other)
    comparison = compare(first, second)
    assert (comparison.ok, comparison.findings[0].check) == (False, check)
    assert " ".join(comparison.edits.arguments()) == flags
    assert comparison.dimensions  # what both have is still compared
    with pytest.raises(robolens.RobolensError, match=flags):
        robolens.merge_datasets([first, second], tmp_path / "out")
    assert not list(tmp_path.iterdir())
    merged = robolens.merge_datasets([first, second], tmp_path / "out", **vars(comparison.edits))
    assert len(robolens.open_dataset(merged.path).episodes) == 20


def test_another_order_is_an_error_for_a_trainer_and_no_difference_by_name():
    reversed_ = day(1, names=dict.fromkeys(NAMES, JOINTS[::-1]), edit=lambda c: {k: c[k][:, ::-1] for k in c})
    assert {each.check for each in serious(compare(day(0), reversed_))} == {"dimension_order"}


def test_cameras_of_another_size_cannot_be_mixed():
    def filmed(size):
        return lambda columns: columns | {CAMERA: np.stack([paint(0, size)] * len(columns["action"]))}

    [error] = serious(compare(day(0, edit=filmed((32, 32))), day(1, edit=filmed((32, 64)))))
    assert (error.check, "64×32" in error.message) == ("camera_size", True)


def test_the_demo_s_second_session_has_a_moved_camera_and_nothing_else():
    comparison = compare(cached_demo(), by="session")
    [warning] = serious(comparison)
    assert (warning.check, warning.feature) == ("camera_view", "observation.images.front")
    assert warning.episodes == tuple(range(22, 30))
    assert "elbow · state" in labels_in(comparison.plot(12))


def test_tasks_are_compared_with_the_largest_and_dropped_episodes_do_not_count(tmp_path, cli):
    episodes = day_episodes(0, 14)
    for id in (11, 12, 13):
        in_degrees(episodes[id]["action"])
        in_degrees(episodes[id][STATE])
    root = write_dataset(tmp_path / "arm", episodes, names=NAMES, tasks=dict.fromkeys(range(9, 14), "push"))
    before = snapshot(root)
    found = cli("compare", root, "--by", "task", "--json").json
    assert {each["compared"] for each in found["dimensions"]} == {"“push”"}
    assert (found["dimensions"][0]["name"], found["dimensions"][0]["clipped"] > 0.5) == ("elbow", True)
    assert snapshot(root) == before
    cli("mark", root, "11-13", "drop")
    assert serious(compare(root, by="task")) == []


def test_the_command_exits_with_1_only_for_what_cannot_be_mixed(tmp_path, cli):
    first = write_day(tmp_path / "monday", 0)
    assert (
        "elbow lies" in cli("compare", first, write_day(tmp_path / "tuesday", 1, change=shift_elbow)).stdout
    )
    assert (
        "OUT --resample 15"
        in cli("compare", first, write_day(tmp_path / "slow", 1, fps=15), exit_code=1).stdout
    )
    assert "--by task" in cli("compare", first, exit_code=2).stderr
    assert "has one task" in cli("compare", first, "--by", "task").output

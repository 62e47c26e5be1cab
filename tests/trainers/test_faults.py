"""What `norm` refuses until it is accepted: doubled rows, and subtracting the wrong state."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robolens import RobolensError, check, norm_gr00t, norm_lerobot, norm_openpi, open_dataset, open_review
from tests.support.damage import v2_rows
from tests.support.datasets import snapshot, write_dataset
from tests.support.norms import LENGTHS, episodes_of, load, messages
from tests.support.robots import ARM_MODALITY, ARM_NAMES, CONFIG, STATE

STATS = "meta/stats.json"


def double(root, *without):
    for id in range(len(LENGTHS)):
        table = pq.read_table(root / v2_rows(id)).drop_columns(list(without))
        pq.write_table(pa.concat_tables([table] * (2 if id == 3 else 1)), root / v2_rows(id))


def unlist(root):
    table = root / "meta/episodes.jsonl"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:3]))


@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        (double, "frame_numbers"),
        (lambda root: double(root, "frame_index"), "episode_length"),
        (unlist, "unlisted_episode"),
    ],
    ids=["rows", "no frame_index", "unlisted"],
)
def test_doubled_or_stray_rows_are_refused_until_accepted_or_left_out(cli, arm, spoil, name):
    spoil(arm)
    before = snapshot(arm)
    for flags in ([], ["--allow-partial"], ["--accept", "timestamp_gap"]):
        said = cli("norm", "lerobot", arm, *flags, exit_code=2).stderr
        assert "episode 3" in said
        assert f"--accept {name}" in said
    assert snapshot(arm) == before

    cli("norm", "lerobot", arm, "--accept", name)
    assert messages(norm_lerobot(arm, check=True).findings, name, "warning")
    findings = check(arm)
    assert messages(findings, name, "error")
    assert f"accept {name}" in messages(findings, "stats_settings")

    open_review(open_dataset(arm)).mark(3, verdict="drop")
    norm_lerobot(arm, kept=True)
    assert load(arm / STATS)["action"]["count"] == [sum(LENGTHS[:3])]


RELATIVE = {
    "gr00t": lambda root, **more: norm_gr00t(root, config=root / "config.py", **more),
    "lerobot": lambda root, **more: norm_lerobot(root, relative=True, horizon=4, **more),
    "openpi": lambda root, **more: norm_openpi(root, root / "out", horizon=4, delta_mask="3,-1", **more),
}
WRONG_ACTIONS = {
    "velocities": (lambda each: np.gradient(each[STATE], axis=0) * 30, ARM_NAMES),
    "named as deltas": (lambda each: each["action"], [*(f"delta_{n}" for n in ARM_NAMES[:3]), "gripper"]),
    "degrees": (lambda each: np.degrees(each["action"]), ARM_NAMES),
    "another order": (
        lambda each: each["action"][:, [1, 0, 2, 3]],
        ["elbow", "shoulder", "wrist", "gripper"],
    ),
}


@pytest.mark.parametrize("norm", RELATIVE.values(), ids=RELATIVE)
@pytest.mark.parametrize(("action", "names"), WRONG_ACTIONS.values(), ids=WRONG_ACTIONS)
def test_no_trainer_gets_statistics_of_an_action_less_the_wrong_state(tmp_path, norm, action, names):
    episodes = {id: each | {"action": action(each)} for id, each in episodes_of().items()}
    root = write_dataset(tmp_path / "arm", episodes, names={STATE: ARM_NAMES, "action": names})
    (root / "meta/modality.json").write_text(json.dumps(ARM_MODALITY))
    (root / "config.py").write_text(CONFIG)
    before = snapshot(root)
    with pytest.raises(RobolensError, match="--accept pairs_not_by_position"):
        norm(root)
    assert snapshot(root) == before
    assert norm(root, accept=["pairs_not_by_position"]).written
    assert norm(root, check=True).findings.ok


def test_one_velocity_among_positions_must_be_masked_off(tmp_path):
    episodes = episodes_of()
    for columns in episodes.values():
        columns["action"][:, 3] = np.gradient(columns[STATE][:, 3]) * 30
    names = {STATE: [*ARM_NAMES[:3], "base"], "action": [*ARM_NAMES[:3], "base_vel"]}
    root = write_dataset(tmp_path / "arm", episodes, names=names)
    with pytest.raises(RobolensError, match="no state follows base_vel"):
        norm_lerobot(root, relative=True, horizon=4)
    assert norm_lerobot(root, relative=True, horizon=4, exclude="base").written


def test_the_velocities_of_cr5_banana_are_refused_with_a_mask(cli, test_data, tmp_path):
    command = ["norm", "openpi", test_data / "real/cr5_banana", "--horizon", 10, "--output-dir", tmp_path]
    assert "joint_0_vel" in cli(*command, "--delta-mask", "6,-1", exit_code=2).stderr
    assert not (tmp_path / "norm_stats.json").exists()
    cli(*command)

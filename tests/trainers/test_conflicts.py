"""Nothing that is stored is lost, and statistics of something else are not replaced unasked."""

import shutil
from pathlib import Path

import pytest

from robolens import load_embodiment, norm_gr00t, norm_lerobot, norm_openpi, norm_wallx, open_dataset
from robolens.errors import DatasetChangedError
from robolens.trainers import writing
from robolens.trainers.compute import compute_statistics
from robolens.trainers.lerobot import LeRobotTrainer
from robolens.trainers.planner import Planner
from robolens.trainers.writing import SettingsConflictError
from tests.support.datasets import arm_episodes, edit_json, snapshot
from tests.support.norms import assert_describes, episodes_of, load, rows_of, write_arm
from tests.support.robots import STATE

STATS, RECORD = "meta/stats.json", "robolens_norm.json"
# How to run each trainer into a folder, its file there, and the keys down to the state's entry.
OUTPUTS = {
    "gr00t": (lambda root, out, **more: norm_gr00t(root, output_dir=out, **more), "stats.json", [STATE]),
    "lerobot": (lambda root, out, **more: norm_lerobot(root, output_dir=out, **more), "stats.json", [STATE]),
    "openpi": (
        lambda root, out, **more: norm_openpi(root, out, horizon=3, **more),
        "norm_stats.json",
        ["norm_stats", "state"],
    ),
    "wallx": (
        lambda root, out, **more: norm_wallx(
            root, out, keys={"propri": {"all": [0, 4]}}, repo_id="arm", **more
        ),
        "all_robots_action_stats.json",
        ["arm", "all"],
    ),
}
each_trainer = pytest.mark.parametrize(("norm", "file", "keys"), OUTPUTS.values(), ids=OUTPUTS)


def inner(document, keys):
    for key in keys:
        document = document[key]
    return document


def backups(norms):
    return [Path(each.path).read_bytes() for each in norms.findings if each.check == "file_replaced"]


def shifted(offset):
    return {id: {key: rows + offset for key, rows in each.items()} for id, each in episodes_of().items()}


@each_trainer
def test_foreign_entries_and_fields_stay_and_the_old_file_is_kept(arm, tmp_path, norm, file, keys):
    def add(document):
        inner(document, keys).update(mask=[1, 1, 1, 0], q50=[9, 9, 9, 9])
        inner(document, keys[:-1])["by_hand"] = {"mean": [7]}

    norm(arm, tmp_path)
    edit_json(tmp_path / file, add)
    old = (tmp_path / file).read_bytes()
    assert old in backups(norm(write_arm(arm, shifted(1)), tmp_path))

    stored = load(tmp_path / file)
    assert inner(stored, keys[:-1])["by_hand"] == {"mean": [7]}
    assert inner(stored, keys).pop("mask") == [1, 1, 1, 0]
    assert "q50" in inner(stored, keys)
    assert_describes(inner(stored, keys), rows_of(shifted(1), STATE))


def test_a_damaged_file_is_kept(arm):
    (arm / STATS).write_text('{"by_hand": {"mean": [7]},')
    assert backups(norm_lerobot(arm)) == [b'{"by_hand": {"mean": [7]},']


@each_trainer
@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "unrecorded"])
def test_another_datasets_statistics_are_replaced_only_when_asked(arm, tmp_path, norm, file, keys, recorded):
    out, other = tmp_path / "out", write_arm(tmp_path / "other/arm", shifted(1))
    norm(arm, out)
    if not recorded:
        (out / RECORD).unlink()
    before = snapshot(out)
    with pytest.raises(SettingsConflictError, match="--replace"):
        norm(other, out)
    assert snapshot(out) == before

    norm(other, out, replace=True)
    assert_describes(inner(load(out / file), keys), rows_of(shifted(1), STATE))


@each_trainer
def test_a_dataset_that_moved_and_grew_is_still_the_same(arm, tmp_path, norm, file, keys):
    norm(arm, tmp_path)
    grown = episodes_of() | {4: {key: rows + 3 for key, rows in arm_episodes((90,), joints=4)[0].items()}}
    copy = write_arm(tmp_path / "elsewhere", grown)
    with pytest.raises(SettingsConflictError, match="another dataset"):
        norm(copy, tmp_path)
    shutil.rmtree(arm)
    norm(copy, tmp_path)
    assert_describes(inner(load(tmp_path / file), keys), rows_of(grown, STATE))


def test_a_pool_may_gain_a_dataset_but_not_lose_one(arm, tmp_path):
    norm_openpi(arm, tmp_path, horizon=3)
    norm_openpi([write_arm(tmp_path / "other", shifted(1)), arm], tmp_path, horizon=3)
    with pytest.raises(SettingsConflictError, match="other"):
        norm_openpi(arm, tmp_path, horizon=3)


def test_relative_statistics_are_replaced_by_others_only_when_asked(cli, arm):
    norm_lerobot(arm)
    norm_lerobot(arm, relative=True, horizon=10)
    before = snapshot(arm)
    relative = ["lerobot", "--relative", "--horizon"]
    for words in (["lerobot"], ["gr00t"], [*relative, 20], [*relative, 10, "--exclude", "elbow"]):
        assert "relative statistics with horizon 10" in cli("norm", *words, arm, exit_code=2).stderr
    assert snapshot(arm) == before

    old = [(arm / name).read_bytes() for name in (STATS, f"meta/{RECORD}")]
    assert sorted(backups(norm_lerobot(arm, replace=True))) == sorted(old)
    assert_describes(load(arm / STATS)["action"], rows_of(episodes_of(), "action"))
    assert not (arm / "meta" / RECORD).exists()


def test_relative_statistics_with_no_record_are_known_by_their_count(arm):
    norm_lerobot(arm, relative=True, horizon=10)
    (arm / "meta" / RECORD).unlink()
    with pytest.raises(SettingsConflictError, match="seems to hold relative"):
        norm_lerobot(arm)


@pytest.mark.parametrize("options", [{"delta_mask": None}, {"delta_mask": "2"}, {"horizon": 9}])
def test_openpis_mask_and_horizon_are_not_changed_unasked(arm, tmp_path, options):
    settings = {"horizon": 5, "delta_mask": "3,-1"}
    norm_openpi(arm, tmp_path, **settings)
    with pytest.raises(SettingsConflictError, match="horizon 5 and delta mask 3,-1"):
        norm_openpi(arm, tmp_path, **settings | options)


def test_openpis_absolute_statistics_record_their_horizon_and_take_another(arm, tmp_path):
    for horizon in (5, 9):
        norm_openpi(arm, tmp_path, horizon=horizon)
        assert load(tmp_path / RECORD)["records"][0]["settings"] == {"horizon": horizon}


def test_gr00ts_relative_entry_of_another_horizon_is_not_replaced_unasked(arm):
    norm_gr00t(arm, embodiment=load_embodiment(arm, horizon=32))
    with pytest.raises(SettingsConflictError, match="horizon 32, and this run has horizon 16"):
        norm_gr00t(arm, embodiment=load_embodiment(arm))
    norm_gr00t(arm, embodiment=load_embodiment(arm), replace=True)
    assert len(load(arm / "meta/relative_stats.json")["arm"]["max"]) == 16


def test_nothing_is_written_or_passed_for_a_dataset_that_has_changed(arm):
    dataset = open_dataset(arm)
    norm_lerobot(dataset)
    pending = writing.prepare_write(
        compute_statistics(Planner(LeRobotTrainer()).plan(dataset, relative=True, horizon=4))
    )
    before = snapshot(write_arm(arm, shifted(1)))
    for step in (writing.write_files, writing.file_contents, lambda _: norm_lerobot(dataset, check=True)):
        with pytest.raises(DatasetChangedError):
            step(pending)
    assert snapshot(arm) == before

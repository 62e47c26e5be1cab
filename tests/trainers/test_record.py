import json
import shutil
from pathlib import Path

import pytest

from robolens import (
    RobolensError,
    norm_gr00t,
    norm_lerobot,
    norm_openpi,
    norm_wallx,
    open_dataset,
    open_review,
)
from robolens.trainers.record import encode_records, read_records
from robolens.trainers.stored import stored_findings
from tests.support.datasets import edit_json, snapshot
from tests.support.norms import assert_describes, episodes_of, load, messages, rows_of, write_arm
from tests.support.robots import STATE

RECORD, STATS = "meta/robolens_norm.json", "meta/stats.json"
TRAINERS = {
    "gr00t": lambda root, **options: norm_gr00t(root, config=root / "config.py", **options),
    "lerobot": norm_lerobot,
    "openpi": lambda root, **options: norm_openpi(root, root / "meta", horizon=4, **options),
    "wallx": lambda root, **options: norm_wallx(root, root / "meta", **options),
}


@pytest.fixture
def reviewed(tmp_path):
    """Episode 1, which lies far from the others, is dropped, and episode 2 is trimmed."""
    episodes = episodes_of()
    episodes[1] = {key: values + 1 for key, values in episodes[1].items()}
    root = write_arm(tmp_path / "arm", episodes)
    review = open_review(open_dataset(root))
    review.mark(1, verdict="drop")
    review.mark(2, trim=(10, 59))
    return root


def test_verdicts_are_left_out_and_the_user_is_told_what_follows(reviewed):
    findings = norm_lerobot(reviewed).findings
    kept = {id: each for id, each in episodes_of().items() if id != 1}
    kept[2] = {key: values[10:60] for key, values in kept[2].items()}

    assert_describes(load(reviewed / STATS)[STATE], rows_of(kept, STATE))
    assert "episode 1 (marked drop)" in messages(findings, "verdicts")
    assert "robolens export" in messages(findings, "verdicts_unseen")
    [record] = load(reviewed / RECORD)["records"]
    assert record["datasets"] == [{"name": "arm", "dropped": [1], "trims": {"2": [10, 59]}}]


@pytest.mark.parametrize("norm", TRAINERS.values(), ids=TRAINERS)
def test_a_check_goes_by_the_record_and_all_removes_it(reviewed, norm):
    norm(reviewed)
    assert norm(reviewed).written == ()
    assert norm(reviewed, check=True).findings.ok
    assert not norm(reviewed, check=True, everything=True).findings.ok

    open_review(open_dataset(reviewed)).mark(1, verdict="keep")
    findings = norm(reviewed, check=True).findings
    assert findings.ok
    assert "not made under the verdicts" in messages(findings, severity="warning")
    assert not messages(stored_findings(open_dataset(reviewed)), "stats_differ")

    assert not messages(norm(reviewed, everything=True).findings, "verdicts")
    assert not (reviewed / RECORD).exists()
    assert norm(reviewed, check=True).findings.ok


def test_verdicts_can_come_from_a_named_file(cli, arm, tmp_path):
    open_review(open_dataset(arm), tmp_path / "mine.jsonl").mark([1, 2, 3], verdict="drop")
    cli("norm", "lerobot", arm, "--review", tmp_path / "mine.jsonl")
    assert_describes(load(arm / STATS)[STATE], episodes_of()[0][STATE])
    cli("norm", "lerobot", arm, "--check")


def test_pooled_datasets_keep_their_own_verdicts_in_any_order(reviewed, tmp_path):
    other = write_arm(tmp_path / "other", episodes_of(seed=3))
    norm_openpi([reviewed, other], tmp_path, horizon=4)
    assert not messages(
        norm_openpi([other, reviewed], tmp_path, horizon=4, check=True).findings, "stats_differ"
    )


def test_a_record_no_longer_applies_once_another_tool_has_replaced_the_file(reviewed, tmp_path):
    norm_lerobot(reviewed, everything=True, output_dir=tmp_path)
    norm_lerobot(reviewed, relative=True, horizon=6)
    shutil.copyfile(tmp_path / "stats.json", reviewed / STATS)
    findings = norm_lerobot(reviewed, check=True).findings
    assert findings.ok
    assert "has been replaced" in messages(findings, "stats_settings", "warning")


@pytest.mark.parametrize("check", [False, True])
def test_a_newer_record_is_refused_untouched(reviewed, check):
    norm_lerobot(reviewed)
    edit_json(reviewed / RECORD, lambda record: record.update(version=2))
    before = snapshot(reviewed)
    with pytest.raises(RobolensError, match="Upgrade robolens"):
        norm_lerobot(reviewed, check=check, everything=True)
    assert snapshot(reviewed) == before
    assert "Upgrade robolens" in messages(stored_findings(open_dataset(reviewed)))


def test_a_damaged_record_is_reported_and_made_anew(reviewed):
    norm_lerobot(reviewed)
    whole = (reviewed / RECORD).read_bytes()
    (reviewed / RECORD).write_bytes(whole[:50])
    assert "robolens_norm.json is not valid JSON" in messages(norm_lerobot(reviewed, check=True).findings)
    norm_lerobot(reviewed)
    assert (reviewed / RECORD).read_bytes() == whole


def test_a_record_of_version_1_keeps_opening(tmp_path):
    sample = Path(__file__).parent / "samples/robolens_norm.v1.json"
    shutil.copyfile(sample, tmp_path / "robolens_norm.json")
    [record] = read_records(tmp_path)
    assert (record.file, record.settings) == ("stats.json", {"horizon": 6, "exclude": ["gripper"]})
    assert (record.datasets[0].dropped, record.datasets[0].trims) == ({1}, {2: (10, 59)})
    assert json.loads(encode_records([record]))["records"] == load(sample)["records"]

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
from robolens.trainers.record import encode_records, usable_records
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


def with_outlier():
    episodes = episodes_of()
    return episodes | {1: {key: values + 1 for key, values in episodes[1].items()}}


@pytest.fixture
def reviewed(tmp_path):
    """Episode 1, which lies far from the others, is dropped, and episode 2 is trimmed."""
    root = write_arm(tmp_path / "arm", with_outlier())
    review = open_review(open_dataset(root))
    review.mark(1, verdict="drop")
    review.mark(2, trim=(10, 59))
    return root


def test_every_row_counts_by_default_and_the_user_is_told_how_to_leave_some_out(reviewed):
    said = messages(norm_lerobot(reviewed).findings, "verdicts", "note")
    assert_describes(load(reviewed / STATS)[STATE], rows_of(with_outlier(), STATE))
    assert all(words in said for words in ("1 dropped episode and 1 trimmed", "robolens export", "--kept"))
    assert not (reviewed / RECORD).exists()
    assert not messages(stored_findings(open_dataset(reviewed)), "stats_settings")


def test_stale_verdicts_do_not_stop_the_default(reviewed):
    write_arm(reviewed, episodes_of(seed=5))
    norm_lerobot(reviewed)
    assert_describes(load(reviewed / STATS)[STATE], rows_of(episodes_of(seed=5), STATE))


def test_kept_is_whole_episodes_and_says_how_to_tell_the_trainer(cli, reviewed):
    said = cli("norm", "lerobot", reviewed, "--kept").stdout
    kept = {id: each for id, each in episodes_of().items() if id != 1}

    assert_describes(load(reviewed / STATS)[STATE], rows_of(kept, STATE))
    assert "--dataset.exclude_episodes='[1]'" in said
    assert "trims of episode 2 do not count" in said
    [record] = load(reviewed / RECORD)["records"]
    assert record["datasets"] == [{"name": "arm", "dropped": [1], "trims": {}}]
    assert "episode 1" in messages(stored_findings(open_dataset(reviewed)), "stats_rows", "warning")
    assert "Give one" in cli("norm", "lerobot", reviewed, "--kept", "--all", exit_code=2).stderr


@pytest.mark.parametrize("norm", TRAINERS.values(), ids=TRAINERS)
def test_a_check_goes_by_the_record_and_tells_of_the_rows_left_out(reviewed, norm):
    norm(reviewed, kept=True)
    assert norm(reviewed, kept=True).written == ()
    findings = norm(reviewed, check=True).findings
    assert findings.ok
    assert "leave out episode 1" in messages(findings, "stats_rows", "warning")
    assert not norm(reviewed, check=True, everything=True).findings.ok

    open_review(open_dataset(reviewed)).mark(1, verdict="keep")
    findings = norm(reviewed, check=True).findings
    assert findings.ok
    assert "not made under the verdicts" in messages(findings, severity="warning")
    assert not messages(stored_findings(open_dataset(reviewed)), "stats_differ")

    assert "now describes every row" in messages(norm(reviewed).findings, "stats_rows")
    assert norm(reviewed, check=True, everything=True).findings.ok
    assert not messages(norm(reviewed, check=True).findings, "stats_rows")


def test_a_file_that_version_1_wrote_under_verdicts_fails_the_checks_until_it_is_written_again(cli, reviewed):
    samples = Path(__file__).parent / "samples"
    shutil.copyfile(samples / "under_verdicts.v1/robolens_norm.json", reviewed / RECORD)
    shutil.copyfile(samples / "under_verdicts.v1/stats.json", reviewed / STATS)
    for findings in (norm_lerobot(reviewed, check=True).findings, stored_findings(open_dataset(reviewed))):
        [error] = [each for each in findings if each.severity == "error"]
        assert (error.check, error.episodes) == ("stats_rows", (1, 2))
        assert "with horizon 6 and exclude gripper" in messages(findings, "stats_settings")

    assert "horizon 6" in cli("norm", "lerobot", reviewed, exit_code=2).stderr
    norm_lerobot(reviewed, relative=True, horizon=6)
    assert stored_findings(open_dataset(reviewed)).ok


def test_verdicts_can_come_from_a_named_file(cli, arm, tmp_path):
    open_review(open_dataset(arm), tmp_path / "mine.jsonl").mark([1, 2, 3], verdict="drop")
    cli("norm", "lerobot", arm, "--kept", "--review", tmp_path / "mine.jsonl")
    assert_describes(load(arm / STATS)[STATE], episodes_of()[0][STATE])
    cli("norm", "lerobot", arm, "--check")


def test_pooled_datasets_keep_their_own_verdicts_in_any_order(reviewed, tmp_path):
    other = write_arm(tmp_path / "other", episodes_of(seed=3))
    norm_openpi([reviewed, other], tmp_path, horizon=4, kept=True)
    assert not messages(
        norm_openpi([other, reviewed], tmp_path, horizon=4, check=True).findings, "stats_differ"
    )


def test_a_record_no_longer_applies_once_another_tool_has_replaced_the_file(reviewed, tmp_path):
    norm_lerobot(reviewed, everything=True, output_dir=tmp_path)
    norm_lerobot(reviewed, relative=True, horizon=6, kept=True)
    shutil.copyfile(tmp_path / "stats.json", reviewed / STATS)
    findings = norm_lerobot(reviewed, check=True).findings
    assert findings.ok
    assert "has been replaced" in messages(findings, "stats_settings", "warning")


@pytest.mark.parametrize("check", [False, True])
def test_a_newer_record_is_refused_untouched(reviewed, check):
    norm_lerobot(reviewed, kept=True)
    edit_json(reviewed / RECORD, lambda record: record.update(version=3))
    before = snapshot(reviewed)
    with pytest.raises(RobolensError, match="Upgrade robolens"):
        norm_lerobot(reviewed, check=check, everything=True)
    assert snapshot(reviewed) == before
    assert "Upgrade robolens" in messages(stored_findings(open_dataset(reviewed)))


def test_a_damaged_record_is_reported_and_made_anew(reviewed):
    norm_lerobot(reviewed, kept=True)
    whole = (reviewed / RECORD).read_bytes()
    (reviewed / RECORD).write_bytes(whole[:50])
    assert "robolens_norm.json is not valid JSON" in messages(norm_lerobot(reviewed, check=True).findings)
    norm_lerobot(reviewed, kept=True)
    assert (reviewed / RECORD).read_bytes() == whole


def test_a_record_of_version_1_keeps_opening(tmp_path):
    sample = Path(__file__).parent / "samples/robolens_norm.v1.json"
    shutil.copyfile(sample, tmp_path / "robolens_norm.json")
    [record] = usable_records(tmp_path)
    assert (record.file, record.settings) == ("stats.json", {"horizon": 6, "exclude": ["gripper"]})
    assert (record.datasets[0].dropped, record.datasets[0].trims) == ({1}, {2: (10, 59)})
    assert json.loads(encode_records([record]))["records"] == load(sample)["records"]

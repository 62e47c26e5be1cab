"""What `check` takes from elsewhere, and the whole of it on real data and on a cluster."""

import json
import shutil

import numpy as np
import pytest

from robolens import check, running
from tests.support.damage import assert_sound, edit_column, edit_rows, errors, named, only, v2_rows, v2_video
from tests.support.datasets import arm_episodes, snapshot, write_dataset
from tests.support.recordings import arm_takes, write_raw

KEYS = ("observation.state", "action")


def with_statistics(root, episodes, combine=None):
    """Write a true `stats.json`, or one whose quantiles `combine` makes of each episode's own."""
    stats = {}
    for key in KEYS:
        each = [columns[key].astype("f8") for columns in episodes.values()]
        values = np.concatenate(each)
        stats[key] = {name: getattr(values, name)(axis=0).tolist() for name in ("mean", "std", "min", "max")}
        for name, q in (("q01", 0.01), ("q99", 0.99)):
            parts = [np.quantile(part, q, axis=0) for part in (each if combine else [values])]
            stats[key][name] = (combine or np.mean)(parts, axis=0).tolist()
    (root / "meta/stats.json").write_text(json.dumps(stats))
    return root


def test_stored_statistics_that_are_absent_stale_or_averaged(tmp_path):
    episodes = arm_episodes()
    episodes[3] = {key: values * 3 for key, values in episodes[3].items()}
    root = write_dataset(tmp_path, episodes, version="v3.0")
    assert only(assert_sound(root), "stats_missing").severity == "warning"
    assert [f.check for f in assert_sound(with_statistics(root, episodes))] == ["skipped"]  # it has no camera
    averaged = named(assert_sound(with_statistics(root, episodes, np.mean)), "stats_differ")
    assert {finding.feature for finding in averaged} == set(KEYS)
    assert errors(check(with_statistics(root, arm_episodes()))) == {"stats_differ"}


def test_statistics_of_another_action_representation(tmp_path):
    episodes = arm_episodes()
    root = write_dataset(tmp_path, episodes, version="v3.0")
    assert_sound(with_statistics(root, episodes), "stats_differ")
    relative = {id: {**each, "action": each["action"] - each[KEYS[0]]} for id, each in episodes.items()}
    finding = only(check(with_statistics(root, relative)), "stats_differ")
    assert (finding.feature, finding.severity) == ("action", "error")


def test_dimensions_that_cannot_be_normalised(tmp_path):
    episodes = arm_episodes(joints=5)
    for columns in episodes.values():
        columns["action"][:, :3] = [0, 2.5, 0]
        columns[KEYS[0]][:, 0] = 0
    episodes[1]["action"][7, 2] = 1
    findings = assert_sound(write_dataset(tmp_path, episodes))
    constant = {finding.dimension: finding.severity for finding in named(findings, "constant_dimension")}
    assert constant == {0: "note", 1: "warning"}
    assert only(findings, "equal_quantiles").dimension == 2
    assert all(finding.remedy for finding in findings)


@pytest.mark.parametrize(("spoiled", "frames"), [((2,), (5, 5)), (tuple(range(8)), None)])
def test_values_that_are_not_finite_are_one_error(tmp_path, spoiled, frames):
    episodes = arm_episodes([30] * 9)
    for id in spoiled:
        episodes[id]["action"][5, 1] = np.nan
    finding = only(check(write_dataset(tmp_path, episodes)), "non_finite")
    assert (finding.severity, finding.episodes, finding.frames) == ("error", spoiled, frames)


def test_a_modality_file_with_absent_keys_or_impossible_slices(healthy):
    path = (root := healthy()) / "meta/modality.json"
    arm = {"arm": {"start": 0, "end": 3}}
    path.write_text(json.dumps({"state": arm, "action": arm}))
    assert_sound(root, "modality", trainer="gr00t")
    path.write_text(
        json.dumps({"state": {"arm": {"start": 0, "end": 9}}, "action": arm, "video": {"top": {}}})
    )
    findings = check(root)
    assert errors(findings) == {"modality"}
    assert ["0:9" in f.message or "'top'" in f.message for f in named(findings, "modality")] == [True, True]


def test_checking_changes_nothing_and_remembers_nothing(healthy):
    before = snapshot(root := healthy(video=True))
    assert check(root, deep=True).ok
    assert snapshot(root) == before
    shutil.copy(root / v2_video(0), root / v2_video(1))
    assert errors(check(root)) == {"video_length"}


def test_a_raw_recording_gets_what_applies(tmp_path):
    root = write_raw(tmp_path, arm_takes((30, 26), cameras=("head",)))
    takes = sorted(root.iterdir())
    assert_sound(root, "stats_missing")
    pictures = [sorted(next((take / "rgb").iterdir()).iterdir()) for take in takes]
    pictures[0][4].unlink()
    pictures[1][9].write_bytes(b"no JPEG")
    findings = check(root, deep=True)
    assert errors(findings) == {"missing_picture", "damaged_picture"}
    assert (only(findings, "missing_picture").episode, only(findings, "missing_picture").frames) == (
        0,
        (4, 4),
    )
    assert (only(findings, "damaged_picture").episode, only(findings, "damaged_picture").frames) == (
        1,
        (9, 9),
    )


def test_a_cluster_of_processes_finds_the_same(healthy, tmp_path):
    from distributed import Client, LocalCluster

    root = healthy(video=True)
    shutil.copy(root / v2_video(0), root / v2_video(1))
    (root / v2_video(3)).write_bytes(b"")
    edit_column(root / v2_rows(2), "timestamp", lambda seconds: seconds + (seconds > 0.5))
    edit_rows(root / "meta/episodes.jsonl", lambda rows: rows[0].update(length=1))
    raw = write_raw(tmp_path / "raw", arm_takes((12,), cameras=("head",)))
    max(raw.rglob("*0005.jpg")).write_bytes(b"no JPEG")
    expected = check(root, deep=True)
    assert errors(expected) == {"video_length", "damaged_video", "timestamp_gap", "episode_length"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
        running(scheduler=client),
    ):
        assert check(root, deep=True) == expected
        assert only(check(raw, deep=True), "damaged_picture").frames == (5, 5)


@pytest.mark.parametrize(
    ("name", "expected", "lacking_video"),
    [
        ("g1_bottle", {"missing_video"}, (0, 3, 6, 9, 47, 58, 61)),
        ("gr1_pick_place", {"missing_video", "file_pointer", "video_pointer"}, tuple(range(5))),
        ("dual_arm_open", {"missing_video"}, (1, 2, *range(6, 50))),
        ("piper_grape", {"missing_video"}, tuple(range(55))),
    ],
)
def test_real_datasets_have_their_known_faults_and_no_others(test_data, name, expected, lacking_video):
    findings = check(test_data / "real" / name, deep=name != "g1_bottle")
    assert errors(findings) == expected
    assert named(findings, "missing_video")[0].episodes == lacking_video
    assert not named(findings, "video_lag") + named(findings, "leftover_picture")


def test_a_fault_that_a_column_for_each_joint_shares_is_one_finding(tmp_path):
    episodes = {
        id: {f"{key}.joint_{j}": columns[key][:, j : j + 1] for key in KEYS for j in range(13)}
        for id, columns in arm_episodes(joints=13).items()
    }
    for column in episodes[2].values():
        column[7] = np.nan
    [finding] = [each for each in check(write_dataset(tmp_path, episodes)) if each.severity == "error"]
    assert "Likewise in 25 more features." in finding.message

"""Totals, lengths, pointers and ids, against the rows."""

import pytest

from robolens import check
from tests.support.damage import V3_EPISODES, V3_ROWS, assert_sound, edit_info, edit_rows, errors, only
from tests.support.datasets import arm_episodes, write_dataset

TABLES = {"v2.1": "meta/episodes.jsonl", "v3.0": V3_EPISODES}


@pytest.mark.parametrize(("key", "true"), [("total_frames", 174), ("total_episodes", 4), ("total_tasks", 1)])
def test_a_wrong_total_is_given_with_the_true_one(healthy, key, true):
    edit_info(root := healthy(), **{key: 10**9})
    assert f"{key} 1000000000, but" in (message := only(check(root), "wrong_total").message)
    assert message.endswith(f" {true}.")


def test_a_split_past_the_last_episode_is_noted(healthy):
    edit_info(root := healthy(), splits={"train": "0:4", "test": "4:9"})
    assert "'test'" in only(assert_sound(root), "split_range").message


@pytest.mark.parametrize("version", TABLES)
def test_a_wrong_length_is_given_with_the_true_one(healthy, version):
    edit_rows((root := healthy(version)) / TABLES[version], lambda rows: rows[2].update(length=35))
    findings = check(root)
    assert errors(findings) == {"episode_length"}
    assert only(findings, "episode_length").episode == 2
    assert "35 declared, 32 rows" in findings[0].message


def test_a_wrong_file_number_names_both_files(healthy):
    edit_rows((root := healthy("v3.0")) / V3_EPISODES, lambda rows: rows[1].update({"data/file_index": 1}))
    finding = only(check(root), "file_pointer")
    assert (finding.episode, finding.severity) == (1, "error")
    assert f"file-001.parquet declared, found in {V3_ROWS}" in finding.message


def test_a_shifted_row_range_is_given_with_the_true_one(healthy):
    shifted = {"dataset_from_index": 45, "dataset_to_index": 100}
    edit_rows((root := healthy("v3.0")) / V3_EPISODES, lambda rows: rows[1].update(shifted))
    findings = check(root)
    assert errors(findings) == {"row_range"}
    assert "episode 1: 45:100 declared, 40:95 found" in findings[0].message


def test_interleaved_rows_are_readable_but_reported(healthy):
    edit_rows((root := healthy("v3.0")) / V3_ROWS, lambda rows: rows.sort(key=lambda r: r["frame_index"]))
    assert only(assert_sound(root), "scattered_rows").episodes == (0, 1, 2)


@pytest.mark.parametrize("version", TABLES)
def test_gaps_in_the_ids_are_accepted_but_lerobot_refuses_them(tmp_path, version):
    root = write_dataset(
        tmp_path, dict(zip((3, 4, 9, 20), arm_episodes().values(), strict=True)), version=version
    )
    assert "3-4, 9, 20" in only(assert_sound(root), "episode_order").message
    assert "episode_order" in errors(check(root, trainer="lerobot"))


@pytest.mark.parametrize("version", TABLES)
def test_unlisted_and_missing_episodes_are_told_apart(healthy, version):
    edit_rows((root := healthy(version)) / TABLES[version], lambda rows: rows[3].update(episode_index=8))
    findings = check(root)
    assert only(findings, "unlisted_episode").episodes == (3,)
    assert [f.episodes for f in findings if f.check.startswith("missing_")] == [(8,)]


@pytest.mark.parametrize("version", TABLES)
def test_a_lost_episode_table_is_one_error(healthy, version):
    ((root := healthy(version)) / TABLES[version]).unlink()
    [finding] = [each for each in check(root) if each.severity == "error"]
    assert "meta/episodes" in finding.message


def test_an_episode_listed_with_no_frames_is_reported(healthy):
    empty = {"episode_index": 4, "tasks": [], "length": 0}
    edit_rows((root := healthy()) / "meta/episodes.jsonl", lambda rows: rows.append(empty))
    assert only(check(root), "empty_episode").episode == 4

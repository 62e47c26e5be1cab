import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens import RobolensError, load_embodiment, norm_wallx, open_dataset
from robolens.embodiments.wallx import keys_text
from tests.support.datasets import edit_json
from tests.support.norms import (
    assert_as_expected,
    assert_describes,
    episodes_of,
    load,
    messages,
    rows_of,
    write_arm,
)
from tests.support.robots import STATE

FILE = "all_robots_action_stats.json"
KEYS = {"propri": {"手": [1, 3]}, "action": {"lead": [3, 4]}}


def test_the_file_of_the_script_is_reproduced(cli, test_data, tmp_path):
    expected = test_data / "expected/g1_bottle"
    command = ["norm", "wallx", test_data / "real/g1_bottle", "--keys", expected / "wallx_keys.json"]
    cli(*command, "--output-dir", tmp_path)
    assert list(load(tmp_path / FILE)) == ["g1_bottle"]
    assert_as_expected(load(tmp_path / FILE)["g1_bottle"], load(expected / FILE)["g1_bottle"])
    cli(*command, "--output-dir", expected, "--check")


def test_datasets_stand_side_by_side_and_other_repo_ids_stay(arm, tmp_path):
    other = write_arm(tmp_path / "other", episodes_of(seed=1))
    (tmp_path / FILE).write_text('{"z/é": {"a": {"min": [1]}}, "arm": {"old": {}}}', encoding="utf-8")
    norm_wallx([other, arm], tmp_path, keys=KEYS)
    stored = load(tmp_path / FILE)

    assert stored["z/é"] == {"a": {"min": [1]}}
    assert list(stored["arm"]) == ["lead", "old", "手"]
    assert list(stored["arm"]["手"]) == ["delta", "delta_q99_q01", "max", "min", "q01", "q99"]
    assert_describes(stored["arm"]["手"], rows_of(episodes_of(), STATE)[:, 1:3])
    assert_describes(stored["other"]["lead"], rows_of(episodes_of(seed=1), "action")[:, 3:])
    text = json.dumps(stored, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
    assert (tmp_path / FILE).read_bytes() == text.encode()


def test_each_dataset_gets_the_file_for_norm_stats_path_and_both_files_are_explained(arm, tmp_path):
    said = messages(norm_wallx(arm, tmp_path, keys=KEYS, repo_id="lab/arm").findings, "trainer_use")
    stored = load(tmp_path / "lab_arm_norm_stats.json")["norm_stats"]
    assert stored.keys() == {STATE, "action"}
    for key, entry in stored.items():
        assert entry.keys() == {"mean", "std", "q01", "q99"}
        assert_describes(entry, rows_of(episodes_of(), key))
    assert "lab_arm_norm_stats.json is for data.norm_stats_path" in said
    assert "customized_action_statistic_dof" in said
    assert "dof_config {lead: 1} and agent_pos_config {手: 2}" in said

    edit_json(
        tmp_path / "lab_arm_norm_stats.json", lambda file: file["norm_stats"]["action"].update(q99=[9] * 4)
    )
    assert not norm_wallx(arm, tmp_path, keys=KEYS, repo_id="lab/arm", check=True).findings.ok


def test_without_keys_the_groups_are_those_of_the_exported_keys_file(arm, tmp_path):
    norm_wallx(arm, tmp_path, repo_id="lab/arm")
    assert list(load(tmp_path / FILE)["lab/arm"]) == [
        "follow_arm",
        "follow_gripper",
        "master_arm",
        "master_gripper",
    ]
    dataset = open_dataset(arm)
    (tmp_path / "keys.json").write_text(keys_text(dataset, load_embodiment(dataset)))
    assert norm_wallx(arm, tmp_path, repo_id="lab/arm", keys=tmp_path / "keys.json").written == ()


def test_a_check_names_the_dimension_by_its_place_in_the_feature(arm, tmp_path):
    assert not norm_wallx(arm, tmp_path, keys=KEYS, check=True).findings.ok
    norm_wallx(arm, tmp_path, keys=KEYS)
    assert norm_wallx(arm, tmp_path, keys=KEYS, check=True).findings.ok
    assert not norm_wallx(arm, tmp_path, keys=KEYS, repo_id="another", check=True).findings.ok
    edit_json(tmp_path / FILE, lambda stored: stored["arm"]["手"]["delta"].__setitem__(1, 7))
    [wrong] = [f for f in norm_wallx(arm, tmp_path, keys=KEYS, check=True).findings if f.severity == "error"]
    assert (wrong.feature, wrong.dimension) == (STATE, 2)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"propri": {"a": [0, 1]}, "action": {"a": [0, 1]}}, "under both"),
        ({"action": {"a": [2, 5]}}, "END <= 4"),
        ({"action": {"a": [2, 2]}}, "START < END"),
        ({"action": {"a": [-2, 4]}}, "0 <= START"),
        ({"action": {"a": [0.5, 2]}}, "[START, END]"),
        ({"proprio": {"a": [0, 1]}, "action": {"b": [0, 1]}}, "Did you mean 'propri'"),
        ({}, "no slices"),
    ],
)
def test_bad_keys_are_refused(arm, tmp_path, keys, said):
    with pytest.raises(RobolensError, match=re.escape(said)):
        norm_wallx(arm, tmp_path / "out", keys=keys)
    assert not (tmp_path / "out").exists()


def test_keys_saved_by_powershell_with_numbers_as_text_are_read(arm, tmp_path):
    norm_wallx(arm, tmp_path, keys=KEYS)
    (tmp_path / "keys.json").write_text(
        '{"propri": {"手": ["1", 3.0]},\r\n"action": {"lead": [3, 4]}}', "utf-16"
    )
    assert norm_wallx(arm, tmp_path, keys=tmp_path / "keys.json").written == ()


def test_one_name_cannot_stand_for_two_datasets(arm, tmp_path):
    twin = write_arm(tmp_path / "copy" / "arm")
    with pytest.raises(RobolensError, match="one dataset only"):
        norm_wallx([arm, twin], tmp_path, repo_id="x")
    with pytest.raises(RobolensError, match="Two datasets are called 'arm'"):
        norm_wallx([arm, twin], tmp_path)


@pytest.mark.parametrize("content", ['{"other": {"a": {"min": [1]}},', '{"other": {"a": {"min": [NaN]}}}'])
def test_a_damaged_file_with_other_robots_in_it_is_left_alone(arm, tmp_path, content):
    (tmp_path / FILE).write_text(content)
    with pytest.raises(RobolensError, match="left as it is"):
        norm_wallx(arm, tmp_path)
    assert (tmp_path / FILE).read_text() == content


ANY = st.recursive(
    st.none() | st.integers(-1, 5) | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
SLICES = st.dictionaries(
    st.text(max_size=2), st.lists(st.integers(0, 4), min_size=2, max_size=2) | ANY, max_size=2
)


@given(keys=st.fixed_dictionaries({}, optional={"propri": SLICES | ANY, "action": SLICES}) | ANY)
def test_any_keys_file_gives_its_slices_or_our_error(arm, tmp_path, keys):
    (tmp_path / "keys.json").write_text(json.dumps(keys))
    (tmp_path / FILE).unlink(missing_ok=True)
    try:
        norm_wallx(arm, tmp_path, keys=tmp_path / "keys.json")
    except RobolensError as error:
        assert "keys" in str(error)
    else:
        assert load(tmp_path / FILE)["arm"].keys() == {*keys.get("propri", ()), *keys.get("action", ())}

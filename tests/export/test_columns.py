import json

import numpy as np
import pyarrow as pa
import pytest

import robolens
from tests.support.datasets import arm_episodes, write_dataset
from tests.support.exports import Stored, declare, edit_rows, with_column


def exported(root, trim=None, **options):
    if trim:
        robolens.open_review(root).mark(0, trim=trim)
    result = robolens.export_dataset(root, root.with_name("out"), **options)
    return result, Stored(result.path)


def with_columns(root, **columns):
    episodes = arm_episodes([len(next(iter(columns.values())))])
    episodes[0] |= {key.replace("__", "."): np.array(values) for key, values in columns.items()}
    return write_dataset(root, episodes)


@pytest.mark.parametrize(
    ("key", "values", "expected"),
    [
        ("next__reward", [0.0, 0, 0, 0, 0, 1], [0, 0, 1]),
        ("next__reward", [0.0, 0, 0, 0, 5, 0], [0, 0, 0]),
        ("next__reward", [0.5, 0.25, 0.125, 0, 0.5, 1], [0.25, 0.125, 0]),
        ("grasp_success", [False, False, False, False, True, False], [False] * 3),
        ("Terminals", [0, 0, 0, 0, 0, 1], [0, 0, 1]),
        ("reward", [-1.0, -1, -1, -1, -1, 10], [-1, -1, 10]),
        ("reward", [0.125, 0.25, 0.5, 0.75, 1, 1], [0.25, 0.5, 0.75]),
        ("discount", [1.0, 1, 1, 1, 1, 0], [1, 1, 0]),
        ("is_first", [True, False, False, False, False, False], [True, False, False]),
        ("is_terminal", [False, False, False, False, True, True], [False, False, True]),
        ("next__success", [False] * 6, [False] * 3),
        ("gripper_closed", [False, False, False, False, False, True], [False] * 3),
    ],
)
def test_the_marks_of_an_episode_s_ends_move_with_a_trim_and_other_values_do_not(
    tmp_path, key, values, expected
):
    result, stored = exported(with_columns(tmp_path / "arm", **{key: values}), trim=(1, 3))
    key = key.replace("__", ".")
    assert stored.rows[key].to_pylist() == expected
    reported = [each.feature for each in result.findings if each.check == "mark_moved"]
    assert reported == [key] * (expected != values[1:4])


def test_a_flag_that_only_trimmed_frames_have_is_named(tmp_path):
    result, _ = exported(with_columns(tmp_path / "arm", dropped_it=[False, False, True, False]), trim=(0, 1))
    assert [each.message.endswith("dropped_it.") for each in result.findings if each.check != "verdicts"] == [
        True
    ]


def test_text_that_names_an_episode_s_file_which_is_not_copied_is_named(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([3, 3]))
    edit_rows(root, lambda table: with_column(table, "clip", pa.array(["raw/episode_000001"] * 3)))
    assert "the feature clip" in exported(root, episodes=1)[0].findings[0].message


def test_a_column_that_may_count_frames_is_named_only_when_frames_move(tmp_path):
    root = with_columns(tmp_path / "arm", steps_remaining=[3, 2, 1, 0])
    assert robolens.export_dataset(root, tmp_path / "whole").findings == ()
    assert any("steps_remaining" in each.message for each in exported(root, trim=(0, 2))[0].findings)


def test_lines_stay_on_their_frames_when_an_uneven_clock_is_made_even(tmp_path):
    times = np.array([0.5, 0.53, 0.57, 0.9, 0.93, 0.97], "f4")
    root = with_columns(tmp_path / "arm", timestamp=times)
    lines = [
        {"style": "plan", "content": "all of it", "timestamp": 0.5},
        {"style": "subtask", "content": "reach", "timestamp": 0.5},
        {"style": "subtask", "content": "grasp", "timestamp": 0.51},
        {"style": "subtask", "content": "lift", "timestamp": 0.9},
    ]
    edit_rows(root, lambda table: with_column(table, "language_persistent", pa.array([lines] * 6)))
    declare(root, "language_persistent", dtype="language", shape=[1])
    result, stored = exported(root, trim=(1, 5), accept="timestamp_gap")
    moved = {each["content"]: each["timestamp"] for each in stored.rows["language_persistent"][0].as_py()}
    assert moved == {"all of it": 0, "grasp": 0, "lift": stored.rows["timestamp"][2].as_py()}
    assert any("the feature timestamp" in each.message for each in result.findings)


def test_text_and_language_columns_that_are_always_empty_are_kept(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([3]), version="v3.0")
    lines = [{"content": "reach", "timestamp": 0.0, "tool_calls": None}]
    columns = {"language_persistent": [lines] * 3, "language_events": [[]] * 3, "remark": [None] * 3}
    for key, values in columns.items():
        edit_rows(root, lambda table, key=key, values=values: with_column(table, key, pa.array(values)))
        declare(root, key, dtype="string" if key == "remark" else "language", shape=[1], names=None)
    assert robolens.open_dataset(root).findings == ()
    stored = exported(root, trim=(1, 2))[1]
    assert {key: stored.rows[key].to_pylist() for key in columns} == {k: v[1:] for k, v in columns.items()}


def test_only_annotations_that_hold_task_ids_get_the_new_ones(tmp_path):
    columns = {
        "annotation__success": [1, 1],
        "annotation__stage": [1, 2],
        "annotation__human__validity": [0, 1],
    }
    root = with_columns(tmp_path / "arm", task_index=[1, 1], **columns)
    tasks = [{"task_index": 1, "task": "pick up the cube"}, {"task_index": 2, "task": "lift"}]
    (root / "meta/tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    (root / "meta/modality.json").write_text(json.dumps({"annotation": {"stage": {}}}))
    result, stored = exported(root)
    assert [stored.rows[key.replace("__", ".")].to_pylist() for key in columns] == [[1, 1], [0, 1], [0, 1]]
    [unsure] = [each.message for each in result.findings if each.check == "copied_unchanged"]
    assert [key.replace("__", ".") in unsure for key in columns] == [True, False, True]


def test_an_undeclared_column_of_lists_of_any_length_is_kept(tmp_path):
    root = write_dataset(tmp_path / "arm", arm_episodes([3]))
    edit_rows(root, lambda table: with_column(table, "contacts", pa.array([[1, 2], [3, 4], [5]])))
    assert exported(root)[1].rows["contacts"].to_pylist() == [[1, 2], [3, 4], [5]]


def test_an_episode_past_the_limit_is_refused_before_any_row_is_read(tmp_path, monkeypatch):
    root = write_dataset(tmp_path / "arm", arm_episodes([5, 50]))
    monkeypatch.setattr(robolens.limits, "EPISODE_VALUES", 200)
    with pytest.raises(robolens.RobolensError, match=r"episode 1 .* limit of 200"):
        robolens.export_dataset(root, tmp_path / "out")
    assert robolens.export_dataset(root, tmp_path / "out", episodes=0).frames == 5

import pandas as pd
import pytest

from robolens import check, norm_lerobot
from tests.support.damage import assert_sound, edit_column, edit_rows, errors, only, v2_rows
from tests.support.datasets import write_dataset

TASKS = {0: "pick", 1: "place", 2: "pick", 3: "wave"}


def test_reordered_tasks_and_blank_lines_are_harmless(tmp_path):
    path = write_dataset(tmp_path, tasks=TASKS) / "meta/tasks.jsonl"
    path.write_text("\r\n\r\n".join(path.read_text().splitlines()[::-1]), encoding="utf-8-sig")
    assert_sound(tmp_path, "task_mismatch", "task_order")


def test_a_task_that_is_not_in_the_table_is_an_error_even_in_mid_episode(healthy):
    edit_column(
        (root := healthy()) / v2_rows(1), "task_index", lambda ids: ids + 7 * (ids.cumsum() + range(55) > 30)
    )
    findings = check(root)
    assert errors(findings) == {"unknown_task"}
    assert "episode 1" in findings[0].message
    assert "task_index 7 is not in meta/tasks.jsonl" in findings[0].message


def test_tables_that_disagree_give_both_texts(tmp_path):
    root = write_dataset(tmp_path, tasks=TASKS)
    edit_rows(root / "meta/episodes.jsonl", lambda rows: rows[3].update(tasks=["pick"]))
    assert "episode 3: 'pick' listed, 'wave' in the rows" in only(check(root), "task_mismatch").message


def test_a_blank_task_is_reported(tmp_path):
    assert only(check(write_dataset(tmp_path, tasks={2: " "})), "blank_task").episode == 2


def test_a_broken_line_is_an_error_with_its_number(tmp_path):
    path = write_dataset(tmp_path, tasks=TASKS) / "meta/tasks.jsonl"
    path.write_text(path.read_text().replace('"place"}', '"place'))
    finding = only(check(tmp_path), "damaged_metadata")
    assert finding.severity == "error"
    assert "meta/tasks.jsonl, line 2" in finding.message


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda tasks: tasks[::-1], "task_order"),
        (lambda tasks: tasks.reset_index(names="task"), "task_text_column"),
    ],
)
def test_task_tables_that_only_lerobot_misreads(tmp_path, change, name):
    path = write_dataset(tmp_path, tasks=TASKS, version="v3.0") / "meta/tasks.parquet"
    norm_lerobot(tmp_path)
    assert_sound(tmp_path, name, trainer="lerobot")
    change(pd.read_parquet(path)).to_parquet(path)
    assert_sound(tmp_path, "task_mismatch")
    assert errors(check(tmp_path, trainer="lerobot")) == {name}


def test_long_texts_are_cut_to_where_they_differ(tmp_path):
    task = "pick up the red cube from the left tray, turn it over, and put it down on the green plate"
    root = write_dataset(tmp_path, tasks={3: task})
    edit_rows(
        root / "meta/episodes.jsonl", lambda rows: rows[3].update(tasks=[task.replace("plate", "palte")])
    )
    message = only(check(root), "task_mismatch").message
    assert "green palte' listed" in message
    assert "green plate' in the rows" in message

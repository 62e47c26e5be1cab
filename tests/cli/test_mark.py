import csv
import io
import json
import shlex
import sys

import pytest

from robolens.display import command_line
from tests.support.datasets import snapshot, write_dataset


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path / "it's $(an) arm", version="v3.0")


def test_marks_lists_what_mark_wrote(cli, root):
    cli("mark", root, "0,2", "drop", "--note", "slipped")
    cli("mark", root, "2", "clear")
    marked = cli("mark", root, "3", "keep", "--trim", "4:30", "--json").json["marks"]
    assert marked == cli("marks", root, "--json").json["marks"]
    assert marked == [
        {"episode": 0, "verdict": "drop", "trim": None, "note": "slipped"},
        {"episode": 3, "verdict": "keep", "trim": [4, 30], "note": ""},
    ]
    assert cli("marks", root).stdout.splitlines()[2].split() == ["3", "keep", "4:30"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["0,7", "drop"], "Its episodes are 0-3"),
        (["0", "keep", "--trim", "0:40"], "has frames 0:39"),
        (["0", "keep", "--trim", "5"], "as in 10:200"),
        (["0", "delete"], "keep, drop, unsure, clear"),
    ],
)
def test_bad_input_exits_2_before_anything_is_written(cli, root, arguments, words):
    before = snapshot(root)
    assert words in cli("mark", root, *arguments, exit_code=2).stderr
    assert snapshot(root) == before


def test_kept_ids_come_as_a_list_with_a_warning_about_trims(cli, root):
    cli("mark", root, "1", "drop")
    cli("mark", root, "2", "unsure", "--trim", "1:9")
    result = cli("marks", root, "--kept")
    assert json.loads(result.stdout) == [0, 2, 3]
    assert "trims of episode 2 are not applied" in result.stderr


def test_notes_stay_text_in_a_spreadsheet_and_a_terminal(cli, root):
    notes = ["=1+1", " @SUM(A1)", 'a, "b"\nç', "\x1b[2J"]
    for episode, note in enumerate(notes):
        cli("mark", root, episode, "unsure", "--note", note)
    rows = list(csv.DictReader(io.StringIO(cli("marks", root, "--csv").stdout)))
    assert [row["note"] for row in rows] == ["'=1+1", "' @SUM(A1)", notes[2], "\ufffd[2J"]
    assert "\\x1b[2J" in cli("marks", root).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="PowerShell quotes otherwise")
def test_the_delete_command_reads_back_word_for_word(cli, root):
    assert "nothing to delete" in cli("marks", root, "--delete-command", exit_code=2).stderr
    cli("mark", root, "0,2", "drop")
    assert shlex.split(cli("marks", root, "--delete-command").stdout) == [
        *("lerobot-edit-dataset", "--repo_id", root.name, "--root", str(root)),
        *("--new_root", f"{root}_pruned", "--operation.type", "delete_episodes"),
        *("--operation.episode_indices", "[0, 2]"),
    ]


def test_commands_are_quoted_for_powershell_on_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        line = command_line(["run", "--a.b", r"C:\data", "it's $x"])
    assert line == r"run --a.b C:\data 'it''s $x'"


def test_the_delete_command_points_v2_to_export(cli, tmp_path):
    root = write_dataset(tmp_path / "old")
    cli("mark", root, "0", "drop")
    assert "robolens export" in cli("marks", root, "--delete-command", exit_code=2).stderr


def test_listing_a_file_that_is_not_there_is_an_error(cli, root, tmp_path):
    assert "There is no file" in cli("marks", root, "--review", tmp_path / "typo.jsonl", exit_code=2).stderr

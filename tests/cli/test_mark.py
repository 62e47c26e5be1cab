import csv
import io
import json
import re
import shlex
import shutil
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from robolens.display import command_line
from robolens.verdicts.marks import Mark, marks_csv
from tests.support.datasets import CAMERA, snapshot, write_dataset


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


@given(st.text(alphabet=list("=+-@;,|:\t\n\r \"'a1"), max_size=8))
@example('ok;"=1+1')
def test_no_separator_makes_a_formula_of_a_note(note):
    text = marks_csv([Mark(0, "keep", None, note)])
    [_, row] = csv.reader(io.StringIO(text))
    assert row[4].replace("'", "") == re.sub(r"\r\n?", "\n", note).replace("'", "")
    for separator in ",;|:\t":
        for cell in re.split(f"[{separator}\n]", text):
            assert not cell.lstrip('" ').startswith(tuple("=+-@")), (separator, text)
    for word in text.split():
        assert not re.match(r'"*(=|[-+]1*[-+a(=@])', word), text


def test_dashes_and_numbers_in_prose_are_left_alone():
    note = "re-grasp - then -5 cm, x=1, ask @lab"
    assert note in marks_csv([Mark(0, "keep", None, note)])


def test_mark_says_what_it_replaced_and_asks_before_replacing_anothers(cli, root, monkeypatch):
    monkeypatch.setenv("LOGNAME", "first")
    cli("mark", root, "1", "unsure")
    assert "Replaced episode 1: unsure" in cli("mark", root, "1", "drop").stderr
    monkeypatch.setenv("LOGNAME", "second")
    cli("mark", root, "1", "drop", "--note", "agreed")
    before = snapshot(root)
    for verdict in ("keep", "clear"):
        refusal = cli("mark", root, "0-2", verdict, exit_code=2).stderr
        assert "episode 1: drop" in refusal
        assert "--replace" in refusal
    assert snapshot(root) == before
    assert "first" not in (root / "meta/review.jsonl").read_text()
    cli("mark", root, "0-2", "keep", "--replace")
    assert json.loads(cli("marks", root, "--kept").stdout) == [0, 1, 2, 3]


def test_with_a_damaged_line_marks_are_listed_and_nothing_is_handed_on(cli, root):
    cli("mark", root, "1", "drop")
    with (root / "meta/review.jsonl").open("a") as file:
        file.write('{"version": 1, "episode": 2, "verd')
    listed = cli("marks", root, "--json").json
    assert ([mark["episode"] for mark in listed["marks"]], listed["kept"]) == ([1], None)
    for option in ("--kept", "--csv", "--delete-command"):
        refusal = cli("marks", root, option, exit_code=2)
        assert not refusal.stdout
    way_out = shlex.split(re.search("`(robolens .*)`", refusal.stderr)[1])
    assert "1 unreadable line" in cli(*way_out[1:]).stderr
    assert json.loads(cli("marks", root, "--kept").stdout) == [0, 2, 3]


def test_a_download_shows_the_publishers_verdicts_and_gets_no_delete_command(cli, root, tmp_path):
    cli("mark", root, "1", "drop")
    download = shutil.copytree(root, tmp_path / "datasets--lab--arm/snapshots" / ("c" * 40))
    assert cli("marks", download).stdout.splitlines()[::2] == [
        "The publisher's, not applied",
        "      1  drop",
    ]
    assert json.loads(cli("marks", download, "--kept").stdout) == [0, 1, 2, 3]
    assert json.loads(cli("marks", download, "--adopt", "--kept").stdout) == [0, 2, 3]
    assert "Hub cache" in cli("marks", download, "--delete-command", exit_code=2).stderr


def test_the_delete_command_is_refused_where_lerobot_would_download(cli, tmp_path):
    root = write_dataset(tmp_path / "arm", version="v3.0", cameras=[CAMERA])
    cli("mark", root, "1", "drop")
    cli("marks", root, "--delete-command")
    max(root.rglob("*.mp4")).unlink()
    assert "would download" in cli("marks", root, "--delete-command", exit_code=2).stderr


def test_the_delete_command_says_that_it_applies_no_trim(cli, root):
    cli("mark", root, "1", "drop")
    cli("mark", root, "2", "keep", "--trim", "1:9")
    result = cli("marks", root, "--delete-command")
    assert "trims of episode 2" in result.stderr
    assert shlex.split(result.stdout)[-1] == "[1]"

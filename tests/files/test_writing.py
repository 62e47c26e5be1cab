import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from robolens import RobolensError
from robolens.files import locked, write_atomic, write_together


def test_the_same_content_leaves_the_file_untouched(tmp_path):
    path = tmp_path / "new/stats.json"
    assert write_atomic(path, "é\n")
    os.utime(path, (1, 1))
    assert not write_atomic(path, "é\n".encode())
    assert path.stat().st_mtime == 1


def test_one_file_that_fails_leaves_all_as_they_were(tmp_path):
    (tmp_path / "first").write_text("old")
    (tmp_path / "second").mkdir()
    with pytest.raises(RobolensError, match="second"):
        write_together({tmp_path / "first": "new", tmp_path / "second": "new"})
    assert (tmp_path / "first").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]


def test_the_lock_lets_no_update_be_lost(tmp_path):
    path = tmp_path / "count"
    path.write_text("0")

    def increment(_):
        with locked(tmp_path):
            write_atomic(path, str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increment, range(40)))
    assert path.read_text() == "40"


def test_every_replaced_version_can_be_had_back_and_is_as_private_as_it_was(tmp_path):
    path = tmp_path / "stats.json"
    assert write_atomic(path, "first") == {path: None}
    path.chmod(0o600)
    backups = [write_atomic(path, text)[path] for text in ("second", "third")]
    assert [each.read_text() for each in backups] == ["first", "second"]
    assert {each.stat().st_mode for each in backups} == {path.stat().st_mode}
    assert list(tmp_path.iterdir()) == [path]


def test_the_backup_lies_beside_the_file_where_the_data_folder_cannot_be_written(tmp_path, monkeypatch):
    path = tmp_path / "stats.json"
    path.write_text("old")
    monkeypatch.setenv("ROBOLENS_DATA", str(path / "under a file"))
    backup = write_atomic(path, "new")[path]
    assert (backup.parent, backup.read_text()) == (tmp_path, "old")


def test_the_lock_holds_between_processes_and_leaves_no_file(tmp_path):
    script = """
import sys, pathlib, robolens.files
path = pathlib.Path(sys.argv[1])
for _ in range(100):
    with robolens.files.locked(path.parent):
        path.write_text(str(int(path.read_text()) + 1))
"""
    (path := tmp_path / "count").write_text("0")
    writers = [subprocess.Popen([sys.executable, "-c", script, path]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert (path.read_text(), list(tmp_path.iterdir())) == ("300", [path])

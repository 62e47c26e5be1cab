import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from robolens import RobolensError
from robolens.files import locked, staged_folder, write_atomic, write_together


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


def test_a_folder_appears_only_when_whole(tmp_path):
    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), staged_folder(out) as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with staged_folder(out) as folder:
        (folder / "whole").touch()
        assert not out.exists()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "whole"]
    with pytest.raises(RobolensError, match="already has content"), staged_folder(out):
        pass

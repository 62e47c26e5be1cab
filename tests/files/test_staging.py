import subprocess
import sys

import pytest

from robolens import RobolensError
from robolens.files import staged_folder

KILLED = """
import os, sys
from pathlib import Path
from robolens.files import staged_folder

rename = Path.rename
Path.rename = lambda *arguments: (rename(*arguments), os._exit(9))
with staged_folder(Path(sys.argv[1])) as folder:
    for name in ("meta", "data", "videos"):
        (folder / name).mkdir()
    if sys.argv[2] == "filling":
        os._exit(9)
"""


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


def test_an_empty_folder_is_filled_from_within_and_stays_the_same_folder(tmp_path, monkeypatch):
    out = tmp_path / "out"
    out.mkdir(0o700)
    (out / "lost+found").mkdir()
    before = out.stat()
    monkeypatch.setenv("ROBOLENS_CACHE", "/dev/null/no cache is needed")
    with staged_folder(out) as folder:
        (folder / "whole").touch()
        assert list(tmp_path.iterdir()) == [out]
    assert (out.stat().st_ino, out.stat().st_mode) == (before.st_ino, before.st_mode)
    assert {path.name for path in out.iterdir()} == {"lost+found", "whole"}


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_writer_is_refused_and_harms_nothing(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with staged_folder(out) as folder:
        (folder / "first").touch()
        second = subprocess.run(
            [sys.executable, "-c", KILLED, out, "filling"], capture_output=True, text=True
        )
        assert "Another process is writing" in second.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "first"]


@pytest.mark.parametrize("moment", ["filling", "moving"])
def test_what_a_killed_writer_left_is_no_dataset_and_is_cleared(tmp_path, moment):
    out = tmp_path / "out"
    out.mkdir()
    assert subprocess.run([sys.executable, "-c", KILLED, out, moment]).returncode == 9
    assert not (out / "meta").exists()
    with staged_folder(out) as folder:
        (folder / "whole").touch()
    assert [path.name for path in out.iterdir()] == ["whole"]

"""Atomic writes of a folder: it appears complete, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files.writing import flush_folder, write_errors

_PARTIAL = ".robolens-partial"
_LOCK = "lock"
_MOVING = "moving"  # lists what is being moved into a folder that exists, so that a kill can be undone
_IGNORED = {_PARTIAL, "lost+found"}  # a new file system has the second


def require_empty(out: Path) -> None:
    """Raise unless `out` is absent or an empty folder. What a killed writer left there does not count."""
    with write_errors(out, "Choose another folder."):
        if out.exists() and (not out.is_dir() or set(os.listdir(out)) - _IGNORED - _partly_moved_names(out)):  # noqa: PTH208
            raise RobolensError(f"{out} already has content. Choose a new or empty folder.")


@contextmanager
def staged_folder(out: Path) -> Iterator[Path]:
    """A folder to fill, whose content appears at `out` only if the block raises nothing.

    `out` must be absent or empty. If it exists it is filled from within, so it keeps its disk, its owner
    and its permissions. What a killed writer left for the same `out` is cleared away.
    """
    from filelock import FileLock, Timeout

    out = Path(os.path.realpath(out))
    require_empty(out)
    work = out / _PARTIAL if out.exists() else out.with_name(f".{out.name[:50]}{_PARTIAL}")
    with write_errors(out, "Choose another folder, or make room."):
        made = [folder for folder in work.parents if not folder.exists()]
        work.mkdir(parents=True, exist_ok=True)
        # The lock file is in the work folder, so that it holds across users and containers.
        try:
            lock = FileLock(work / _LOCK).acquire(blocking=False)
        except (Timeout, PermissionError):
            raise RobolensError(
                f"Another process is writing {out}. Wait for it or choose another folder; if there is none, "
                f"delete {work}."
            ) from None
        staging = work / os.urandom(6).hex()
        try:
            with lock:
                try:
                    _remove_leftovers(work, out)
                    require_empty(out)
                    staging.mkdir()
                    yield staging
                    require_empty(out)
                    _publish(staging, out)
                finally:
                    _remove_leftovers(work, out)
        finally:
            with suppress(OSError):
                (work / _LOCK).unlink(missing_ok=True)
                for folder in (work, *made):  # those that hold the result are not empty
                    folder.rmdir()


def _publish(staging: Path, out: Path) -> None:
    if not out.exists():
        staging.rename(out)
        flush_folder(out.parent)
        return
    # Metadata goes last, since it is what makes a folder a dataset.
    entries = sorted(staging.iterdir(), key=lambda path: path.name in ("meta", "manifest.json"))
    moving = staging.with_name(_MOVING)
    moving.write_bytes(b"\0".join(os.fsencode(entry.name) for entry in entries))
    for entry in entries:
        entry.rename(out / entry.name)
    moving.unlink()
    flush_folder(out)


def _partly_moved_names(out: Path) -> set[str]:
    """The names in `out` that a writer moved there before it was killed; empty if it moved them all."""
    try:
        names = set(map(os.fsdecode, (out / _PARTIAL / _MOVING).read_bytes().split(b"\0")))
    except OSError:
        return set()
    moved = names.intersection(os.listdir(out))  # noqa: PTH208
    return set() if moved == names else moved


def _remove_leftovers(work: Path, out: Path) -> None:
    partly_moved = [out / name for name in _partly_moved_names(out)] if work.parent == out else []
    for path in [*partly_moved, *(each for each in work.iterdir() if each.name != _LOCK)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()

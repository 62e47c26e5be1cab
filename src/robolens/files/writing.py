"""Atomic writes of files, with backups. They are safe against other writers and against a killed process."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files.folders import data_folder

_TEMPORARY = ".robolens-tmp"
_LOCK = ".robolens-lock"


def write_atomic(
    path: Path, content: str | bytes, *, way_out: str = "", backup: bool = True
) -> dict[Path, Path | None]:
    """`write_together` for one file."""
    return write_together({path: content}, way_out=way_out, backup=backup)


def write_together(
    contents: Mapping[Path, str | bytes], *, way_out: str = "", backup: bool = True
) -> dict[Path, Path | None]:
    """Replace several files, but only once all new contents are on disk. Text is written as UTF-8.

    Args:
        way_out: The advice that ends the message of an error.
        backup: Whether to keep a copy of each file that is replaced. Only a cache needs none.

    Returns:
        The files that changed, each with the copy of its earlier content, or None if it had none.
    """
    for path in contents:
        with write_errors(path, way_out):
            if path.exists() and not path.is_file():
                kind = "a folder" if path.is_dir() else "a pipe or a device"
                raise RobolensError(f"Cannot write {path}: it is {kind}. Give a file's name.")
    staged: dict[Path, Path] = {}
    with ExitStack() as stack:
        folders = sorted({path.parent for path in contents})
        for folder in folders:
            with write_errors(folder, way_out):
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(folder))
                for leftover in folder.glob(f".*{_TEMPORARY}"):  # we hold the lock, so its writer is dead
                    _discard(leftover)
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            with write_errors(path, way_out):
                if not (path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data):
                    staged[path] = path.with_name(f".{path.name}.{os.urandom(6).hex()}{_TEMPORARY}")
                    stack.callback(_discard, staged[path])
                    _write_and_sync(staged[path], data, like=path)
        backups = {path: _back_up(path, way_out) if backup else None for path in staged}
        for path, temporary in staged.items():
            with write_errors(path, way_out):
                temporary.replace(path)
        for folder in folders:
            flush_folder(folder)
    return backups


def _back_up(path: Path, way_out: str) -> Path | None:
    """Copy `path` into the user's data folder, or beside itself if that folder cannot be written."""
    with write_errors(path, way_out):
        if not path.is_file() or not (data := path.read_bytes()):
            return None
        folder = Path(os.path.realpath(path.parent))
        name = f"{path.name[-100:]}.{hashlib.sha256(data).hexdigest()[:8]}.bak"
        subfolder = f"{folder.parent.name[:40]}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"
        try:
            return _write_backup(data, data_folder() / "backups" / subfolder / name, like=path)
        except OSError:
            return _write_backup(data, folder / name, like=path)


def _write_backup(data: bytes, path: Path, like: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(6).hex()}{_TEMPORARY}")
    try:
        _write_and_sync(temporary, data, like)
        temporary.replace(path)
    finally:
        _discard(temporary)
    flush_folder(path.parent)
    return path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other robolens threads and processes from writing in `folder`. A thread may take it twice.

    The lock file lies in the folder, so that it holds across users and containers, and is removed
    afterwards. A folder that cannot be written is not locked: the write itself reports that.
    """
    from filelock import FileLock

    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):  # noqa: PTH112 - pathlib may raise
        yield
        return
    path = Path(os.path.realpath(folder), _LOCK)
    with FileLock(path, mode=0o666, is_singleton=True, poll_interval=0.01) as lock:
        try:
            yield
        finally:
            if lock.lock_counter == 1:
                _discard(path)


def _write_and_sync(path: Path, data: bytes, like: Path) -> None:
    with path.open("xb") as file:
        with suppress(OSError):  # first, so that a private file's content is never open to others
            shutil.copymode(like, path)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def flush_folder(folder: Path) -> None:
    """Flush the folder's list of names to the disk, so that a rename survives a power cut."""
    with suppress(OSError):  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def write_errors(path: Path, way_out: str) -> Iterator[None]:
    """Turn an `OSError` into a `RobolensError` that names `path` and ends with `way_out`."""
    try:
        yield
    except OSError as error:
        way_out = way_out or "Choose another place, or make room there."
        raise RobolensError(f"Cannot write {path}: {error.strerror or error}. {way_out}") from error

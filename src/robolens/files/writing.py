"""Writes that happen whole or not at all, whatever else is writing and whenever the process dies."""

import hashlib
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files.folders import cache_folder, data_folder

_TEMPORARY = ".robolens-tmp"
_held = threading.local()


def write_atomic(
    path: Path, content: str | bytes, *, way_out: str = "", backup: bool = True
) -> dict[Path, Path | None]:
    """`write_together` for one file."""
    return write_together({path: content}, way_out=way_out, backup=backup)


def write_together(
    contents: Mapping[Path, str | bytes], *, way_out: str = "", backup: bool = True
) -> dict[Path, Path | None]:
    """Replace several files, none before all are safely on disk. Text is written as UTF-8.

    Args:
        way_out: What a failure's message ends with.
        backup: Whether to keep a copy of each file that is replaced. Only a cache goes without.

    Returns:
        The files that changed, each with the copy of its earlier content, or None if it had none.
    """
    staged: dict[Path, Path] = {}
    with ExitStack() as stack:
        folders = sorted({path.parent for path in contents})
        for folder in folders:
            with explained(folder, way_out):
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(folder))
                for leftover in folder.glob(f".*{_TEMPORARY}"):  # the lock says that its writer is dead
                    _discard(leftover)
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            with explained(path, way_out):
                if path.exists() and not path.is_file():
                    kind = "a folder" if path.is_dir() else "a pipe or a device"
                    raise RobolensError(f"Cannot write {path}: it is {kind}. Give a file's name.")
                if not (path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data):
                    staged[path] = path.with_name(f".{path.name}.{os.urandom(6).hex()}{_TEMPORARY}")
                    stack.callback(_discard, staged[path])
                    _write_through(staged[path], data, like=path)
        backups = {path: _back_up(path, way_out) if backup else None for path in staged}
        for path, temporary in staged.items():
            with explained(path, way_out):
                temporary.replace(path)
        for folder in folders:
            flush_folder(folder)
    return backups


def _back_up(path: Path, way_out: str) -> Path | None:
    """Copy `path` into the user's data folder, or beside itself if that folder cannot be written."""
    with explained(path, way_out):
        if not path.is_file() or not (data := path.read_bytes()):
            return None
        folder = Path(os.path.realpath(path.parent))
        name = f"{path.name[-100:]}.{hashlib.sha256(data).hexdigest()[:8]}.bak"
        place = f"{folder.parent.name[:40]}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"
        try:
            return _copy(data, data_folder() / "backups" / place / name, like=path)
        except OSError:
            return _copy(data, folder / name, like=path)


def _copy(data: bytes, path: Path, like: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(6).hex()}{_TEMPORARY}")
    try:
        _write_through(temporary, data, like)
        temporary.replace(path)
    finally:
        _discard(temporary)
    flush_folder(path.parent)
    return path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other robolens threads and processes from writing in `folder`. Leaves no file in it."""
    folder = Path(os.path.realpath(folder))
    held = vars(_held).setdefault("folders", set())
    with ExitStack() as stack:
        if folder not in held:
            if not _lock_folder_itself(folder, stack):
                stack.enter_context(_locked_by_name(folder))
            held.add(folder)
            stack.callback(held.remove, folder)
        yield


def _lock_folder_itself(folder: Path, stack: ExitStack) -> bool:
    """This holds across users, but Windows and some network file systems don't offer it."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            return True
    return False


@contextmanager
def _locked_by_name(path: Path) -> Iterator[None]:
    from filelock import FileLock

    locks = cache_folder() / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    with FileLock(locks / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]):
        yield


def _write_through(path: Path, data: bytes, like: Path) -> None:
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
    """Put the names in `folder` on the disk."""
    with suppress(OSError):  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def explained(path: Path, way_out: str) -> Iterator[None]:
    """Turn a failure of the system into an error that names `path` and ends with `way_out`."""
    try:
        yield
    except OSError as error:
        way_out = way_out or "Choose another place, or make room there."
        raise RobolensError(f"Cannot write {path}: {error.strerror or error}. {way_out}") from error

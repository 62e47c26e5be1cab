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
from robolens.files.folders import cache_folder

_TEMPORARY = ".robolens-tmp"
_held = threading.local()


def write_atomic(path: Path, content: str | bytes, *, way_out: str = "") -> bool:
    """Replace `path` with `content`. Returns False where it held just that already."""
    return bool(write_together({path: content}, way_out=way_out))


def write_together(contents: Mapping[Path, str | bytes], *, way_out: str = "") -> list[Path]:
    """Replace several files, none before all are safely on disk. Returns those that changed.

    Text is written as UTF-8. A failure's message ends with `way_out`.
    """
    staged: dict[Path, Path] = {}
    with ExitStack() as stack:
        folders = sorted({path.parent for path in contents})
        for folder in folders:
            with _explained(folder, way_out):
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(folder))
                for leftover in folder.glob(f".*{_TEMPORARY}"):  # the lock says that its writer is dead
                    _discard(leftover)
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            with _explained(path, way_out):
                if path.is_dir():
                    raise RobolensError(f"Cannot write {path}: it is a folder. Give a file's name.")
                if not (path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data):
                    staged[path] = path.with_name(f".{path.name}.{os.urandom(6).hex()}{_TEMPORARY}")
                    stack.callback(_discard, staged[path])
                    _write_through(staged[path], data, like=path)
        for path, temporary in staged.items():
            with _explained(path, way_out):
                temporary.replace(path)
        for folder in folders:
            _flush_folder(folder)
    return list(staged)


@contextmanager
def staged_folder(out: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `out` only when the block ends well.

    `out` must be absent or empty. What a killed writer left for the same `out` is cleared away.
    """
    out = Path(os.path.realpath(out))
    staging = out.with_name(f".{out.name}.robolens-partial")
    with _explained(out, "Choose another folder, or make room."), _locked_by_name(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise RobolensError(f"{out} already has content. Choose a new or empty folder.")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            yield staging
            if out.exists():
                out.rmdir()
            staging.rename(out)
            _flush_folder(out.parent)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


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
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    with suppress(OSError):
        shutil.copymode(like, path)


def _discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _flush_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _explained(path: Path, way_out: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        way_out = way_out or "Choose another place, or make room there."
        raise RobolensError(f"Cannot write {path}: {error.strerror or error}. {way_out}") from error

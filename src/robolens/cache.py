"""The one cache: results in the user's cache folder, by the fingerprint of their dataset's files."""

import hashlib
import io
import pickle
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock, Semaphore
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import diskcache

from robolens import registry, version
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import Fingerprint, unchanged
from robolens.files import cache_folder
from robolens.parallel import raise_if_cancelled, running, settings

Value = TypeVar("Value")

MOST_BYTES = 512 << 20
_RESULTS, _THUMBNAILS = "results", "thumbnails"
_PASSES_AT_ONCE = 3
_LEAST_MEMORY = 32 << 20
_ALLOWED = {"builtins": {"complex", "frozenset", "range", "set", "slice"}, "collections": {"OrderedDict"}}
_ALLOWED_FROM_NUMPY = {"dtype", "ndarray", "_frombuffer", "_reconstruct", "scalar"}

_passes = Semaphore(_PASSES_AT_ONCE)
_locks_by_key: WeakValueDictionary[str, Any] = WeakValueDictionary()


def cached_result(
    dataset: Dataset, options: object, compute: Callable[[], Value], *, save: bool = True
) -> Value:
    """`compute()`, or what it gave before for the same files, `options` (by their repr), code and plug-ins.

    Raises `DatasetChangedError` if the files are not as they were opened, before or after.
    """
    key = entry_key(dataset, options)
    with holding(_locks_by_key.setdefault(key, Lock())):  # visitors who ask together share one pass
        with unchanged(dataset):
            if (value := load_entry(key)) is not None:
                return value
            value = run_pass(compute)
        if save:
            save_entry(key, value)
        return value


def entry_key(dataset: Dataset, options: object) -> str:
    """The key of a result. Whoever uses it must see to it that the dataset has not changed."""
    plugins = [each.registration for each in registry.plugins()]
    return hashlib.sha256(ascii((_code_version(), plugins, dataset.cache_key, options)).encode()).hexdigest()


def load_entry(key: str) -> Any:
    """The result that was saved under `key`, or None."""
    with suppress(Exception):  # whatever is wrong with an entry, it is only a miss
        return _load(key)
    return None


def save_entry(key: str, value: object) -> None:
    with suppress(Exception):  # a cache that cannot be written costs only time
        _save(key, value)


def load_thumbnails(keys: Iterable[str]) -> dict[str, bytes]:
    """Those that `save_thumbnails` has kept."""
    with suppress(Exception):
        if _store_folder(_THUMBNAILS).exists():
            with _open_store(_THUMBNAILS) as store:
                found = {key: store.get(key) for key in keys}
            return {
                key: each[32:]
                for key, each in found.items()
                if each and each[:32] == _checksum(key, each[32:])
            }
    return {}


def save_thumbnails(contents: Mapping[str, bytes]) -> None:
    """They have a store of their own, so that they push no result out."""
    with suppress(Exception), _open_store(_THUMBNAILS) as store, store.transact():
        for key, content in contents.items():
            store[key] = _checksum(key, content) + content


def run_pass(compute: Callable[[], Value]) -> Value:
    """Run a pass over a dataset. Only a few run at once, and they share the memory budget."""
    current = settings()
    share = max(current.memory // _PASSES_AT_ONCE, _LEAST_MEMORY)
    with holding(_passes), running(memory=share, workers=current.workers):
        return compute()


@contextmanager
def holding(lock: Any) -> Iterator[None]:
    """Hold a lock or a semaphore. Waiting for it can be cancelled."""
    while not lock.acquire(timeout=0.1):
        raise_if_cancelled()
    try:
        yield
    finally:
        lock.release()


@cache
def _code_version() -> str:
    """The version and the state of the source files, since a checkout changes while its version does not."""
    package = Path(__file__).parent
    sources = (str(path.relative_to(package)) for path in package.rglob("*.py"))
    return version.__version__ + Fingerprint.take(package, sources).digest


class _BytesOnlyDisk(diskcache.Disk):
    """diskcache would unpickle anything that someone put in a shared cache folder, and so run their code."""

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        return None if mode == diskcache.core.MODE_PICKLE else super().fetch(mode, filename, value, read)


class _ResultUnpickler(pickle.Unpickler):
    """Builds arrays and robolens' own classes, and calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if name in _ALLOWED.get(module, ()) or (package == "numpy" and name in _ALLOWED_FROM_NUMPY):
            return super().find_class(module, name)
        found = super().find_class(module, name) if package == "robolens" else None
        if isinstance(found, type) and found.__module__ == module:
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a result")


def _store_folder(name: str = _RESULTS) -> Path:
    return cache_folder() / name


@contextmanager
def _open_store(name: str = _RESULTS) -> Iterator[diskcache.Cache]:
    # Recording each use would make reading a screen of thumbnails a hundred writes.
    folder, policy = (
        _store_folder(name),
        "least-recently-used" if name == _RESULTS else "least-recently-stored",
    )
    try:
        with diskcache.Cache(
            folder, 5, _BytesOnlyDisk, size_limit=MOST_BYTES, eviction_policy=policy
        ) as store:
            yield store
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            shutil.rmtree(folder)
        raise


def _load(key: str) -> Any:
    if not _store_folder().exists():  # opening would make it, also in a read-only session
        raise KeyError(key)
    with _open_store() as store:
        content = store[key]
    if content[:32] != _checksum(key, content[32:]):
        raise pickle.UnpicklingError("the entry is damaged")
    return _ResultUnpickler(io.BytesIO(content[32:])).load()


def _save(key: str, value: object) -> None:
    body = pickle.dumps(value, protocol=5)
    if len(body) <= MOST_BYTES // 2:
        with _open_store() as store:
            store[key] = _checksum(key, body) + body


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()

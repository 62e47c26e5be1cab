"""Results kept in the user's cache folder, so that a dataset opens at once the second time."""

import hashlib
import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock, Semaphore
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from robolens import version
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import Fingerprint, unchanged
from robolens.errors import CancelledError, RobolensError
from robolens.files import cache_folder, write_atomic
from robolens.parallel import running, settings

Value = TypeVar("Value")

MOST_BYTES = 512 << 20
_PASSES_AT_ONCE = 3
_LEAST_MEMORY = 32 << 20
_PLAIN = {"builtins": {"complex", "frozenset", "range", "set", "slice"}, "collections": {"OrderedDict"}}
_NUMPY = {"dtype", "ndarray", "_frombuffer", "_reconstruct", "scalar"}

_passes = Semaphore(_PASSES_AT_ONCE)
_computing: WeakValueDictionary[str, Any] = WeakValueDictionary()


def remembered(
    dataset: Dataset, settings: object, compute: Callable[[], Value], *, save: bool = True
) -> Value:
    """`compute()`, or what it gave before for the same files, `settings` (by their repr) and robolens.

    Raises `DatasetChangedError` if the files are not as they were opened, before or after.
    """
    identity = (_code(), dataset.cache_key, settings)
    key = hashlib.sha256(ascii(identity).encode()).hexdigest()
    path = cache_folder() / "results" / key
    with _holding(_computing.setdefault(key, Lock())):  # visitors who ask together share one pass
        with unchanged(dataset):
            with suppress(Exception):  # whatever is wrong with an entry, it is only a miss
                return _load(path)
            value = in_turn(compute)
        if save:
            with suppress(RobolensError, OSError, pickle.PicklingError):
                _save(path, value)
        return value


def in_turn(compute: Callable[[], Value]) -> Value:
    """Run a pass over a dataset. Only a few run at once, and they share the memory budget."""
    current = settings()
    share = max(current.memory // _PASSES_AT_ONCE, _LEAST_MEMORY)
    with _holding(_passes), running(memory=share, workers=current.workers):
        return compute()


@contextmanager
def _holding(lock: Any) -> Iterator[None]:
    cancel = settings().cancel
    while not lock.acquire(timeout=0.1):
        if cancel and cancel.is_set():
            raise CancelledError("Cancelled.")
    try:
        yield
    finally:
        lock.release()


@cache
def _code() -> str:
    """A checkout's code changes while its version doesn't."""
    package = Path(__file__).parent
    sources = (str(path.relative_to(package)) for path in package.rglob("*.py"))
    return version.__version__ + Fingerprint.take(package, sources).digest


class _ResultsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if name in _PLAIN.get(module, ()) or (package == "numpy" and name in _NUMPY):
            return super().find_class(module, name)
        found = super().find_class(module, name) if package == "robolens" else None
        if isinstance(found, type) and found.__module__ == module:
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a result")


def _load(path: Path) -> Any:
    content = path.read_bytes()
    if content[:32] != hashlib.sha256(path.name.encode() + content[32:]).digest():
        raise pickle.UnpicklingError("the entry is damaged")
    value = _ResultsOnly(io.BytesIO(content[32:])).load()
    with suppress(OSError):
        path.touch()
    return value


def _save(path: Path, value: object) -> None:
    body = pickle.dumps(value, protocol=5)
    if len(body) > MOST_BYTES // 2:
        return
    write_atomic(path, hashlib.sha256(path.name.encode() + body).digest() + body, backup=False)
    total = 0
    for entry in sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime_ns):
        total += entry.stat().st_size
        if total > MOST_BYTES:
            entry.unlink()

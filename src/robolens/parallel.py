"""The one way to run in parallel: on threads, or on Dask where the user names a scheduler."""

import operator
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import islice
from threading import Event
from typing import Any, TypeVar

from robolens.errors import CancelledError, RobolensError

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]

_MIB = 1 << 20
_LEAST_MEMORY = 32 * _MIB
_MEMORY_PER_THREAD = 256 * _MIB
_MOST_THREADS = 8  # past this they mostly wait for the interpreter's lock
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Settings:
    """How work runs here and now. `client` is a Dask client, or None for threads."""

    workers: int
    memory: int
    client: Any = None
    progress: Progress | None = None
    cancel: Event | None = None


_settings: ContextVar[Settings | None] = ContextVar("robolens_settings", default=None)


def settings() -> Settings:
    """The settings of the innermost `running` block, else the defaults."""
    if current := _settings.get():
        return current
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MOST_THREADS)
    return Settings(workers, memory=(max(workers, 2) + 2) * _MEMORY_PER_THREAD)


@contextmanager
def running(
    *,
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Iterator[None]:
    """Set how robolens works inside the block. What isn't given stays as it was.

    Args:
        workers: The number of threads.
        memory: What the work may hold at once, in bytes or as in "2GB".
        scheduler: A Dask scheduler's address, or a `distributed.Client`.
        progress: Called with a label, the steps done and the steps in all.
        cancel: Once this is set, the work stops with a `RobolensError`.
    """
    if workers is not None and workers < 1:
        raise RobolensError(f"There must be at least 1 worker, not {workers}.")
    current = settings()
    if memory is not None:
        current = replace(current, memory=_parse_memory(memory))
        current = replace(current, workers=max(1, min(current.workers, current.memory // (128 * _MIB))))
    with ExitStack() as stack:
        client = stack.enter_context(_connect(scheduler)) if isinstance(scheduler, str) else scheduler
        given = {"workers": workers, "client": client, "progress": progress, "cancel": cancel}
        token = _settings.set(replace(current, **{k: v for k, v in given.items() if v is not None}))
        stack.callback(_settings.reset, token)
        yield


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if the work of the innermost `running` block has been cancelled."""
    cancel = settings().cancel
    if cancel and cancel.is_set():
        raise CancelledError("Cancelled.")


def map_parts(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    label: str,
    *,
    total: int | None = None,
    local: bool = False,
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, working a few items ahead.

    Items are drawn only as workers come free, so a generator may use the results so far; give its
    `total`. For Dask, the function, items and results must pickle; `local` keeps to threads.
    """
    current = settings()
    total = len(items) if isinstance(items, Sized) else total or 0
    report = current.progress or (lambda label, done, total: None)
    executor, workers = _executor(current, local)
    call: tuple[Any, ...] = (function,)
    if current.client is not None and not local:  # it may hold a whole dataset, so it is sent only once
        call = (operator.call, current.client.submit(operator.getitem, [function], 0, pure=False))
    waiting = iter(items)
    ahead: deque[Future[Result]] = deque()
    try:
        report(label, done := 0, total)
        while True:
            ahead.extend(executor.submit(*call, each) for each in islice(waiting, workers + 1 - len(ahead)))
            if not ahead:
                return
            yield _wait_for(ahead.popleft(), current, local)
            report(label, done := done + 1, total)
    finally:
        for future in ahead:
            future.cancel()
        executor.shutdown(wait=False)


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """`items`, of which a thread draws the next while the caller works on one. None ends them."""
    with ThreadPoolExecutor(1, "robolens") as reader:
        following = reader.submit(next, items, None)
        while (item := following.result()) is not None:
            following = reader.submit(next, items, None)
            yield item


def _executor(current: Settings, local: bool) -> tuple[Executor, int]:
    if local or current.client is None:
        return ThreadPoolExecutor(current.workers, "robolens"), current.workers
    try:
        current.client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        threads = sum(current.client.nthreads().values())
    except (OSError, RuntimeError) as error:
        raise RobolensError(
            "The Dask scheduler has no workers or is gone. Start some with `dask worker ADDRESS`."
        ) from error
    return current.client.get_executor(pure=False), 2 * threads


def _wait_for(future: Future[Result], current: Settings, local: bool) -> Result:
    remote = current.client is not None and not local
    while not (current.cancel and current.cancel.is_set()):
        if wait([future], timeout=0.1).done:
            break
        if remote and current.client.status != "running":
            raise RobolensError("The connection to the Dask scheduler was lost. Check it and run again.")
    else:
        future.cancel()
        raise CancelledError("Cancelled.")
    try:
        return future.result()
    except Exception as error:
        if not remote or isinstance(error, RobolensError):
            raise
        raise RobolensError(
            f"The Dask cluster could not finish ({type(error).__name__}: {error}). Its workers need this "
            "version of robolens, the same files at the same paths, and enough memory."
        ) from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise RobolensError(
            'A scheduler needs Dask. In the robolens folder, run: pip install ".[dask]"'
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise RobolensError(
            f"No Dask scheduler answers at {address}. Check the address (as in tcp://HOST:8786), "
            "or leave it out to use this machine's threads."
        ) from error


def _parse_memory(memory: int | str) -> int:
    match = re.fullmatch(r"\s*(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(memory), re.IGNORECASE)
    if not match:
        raise RobolensError(f"{memory!r} is not an amount of memory. Write it as in 500MB or 4GB.")
    amount, prefix, binary = match.groups()
    size = int(float(amount) * (1024 if binary else 1000) ** " kmgt".index((prefix or " ").lower()))
    if size < _LEAST_MEMORY:
        raise RobolensError(f"A memory budget of {memory} is too small to work in. Give 32MiB or more.")
    return size

"""Runs decoders in child processes, so that a crash or a hang costs one call and nothing else.

The children are plain interpreters that speak pickle over their pipes. `multiprocessing` would not do:
it runs the caller's script again, and a Dask worker may not use it.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import IO, Any, Self, TypeVar

from robolens import limits
from robolens.errors import CancelledError, RobolensError

Result = TypeVar("Result")

_START_SECONDS = 120  # imports from a cold network disk are slow, and no file is to blame for that
_IDLE_SECONDS = 10
_BEAT_SECONDS = 0.2
_BOOT = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


class DecoderError(RobolensError):
    """A child crashed or hung. The message goes on from "the decoder", as in "crashed (SIGSEGV)"."""


class DecoderPool:
    """Child processes, one for each thread that calls at once. Leaving the block ends them all.

    Sent to a Dask worker, it stands for that worker's own children, which end once they are idle.
    """

    def __init__(self, timeout: float | None = None) -> None:
        self._timeout = timeout or limits.DECODER_SECONDS
        self._lock = threading.Lock()
        self._children: list[_Child] = []
        self._closed = False

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(*arguments)` in a child. Long work must call `report_progress` as it goes."""
        with self._lock:
            if self._closed:
                raise CancelledError("Cancelled.")
            self._children = [child for child in self._children if not child.ended]
            child = next((each for each in self._children if each.claim()), None)
            if child is None:
                child = _Child()
                child.claim()
                self._children.append(child)
        return child.call(function, arguments, self._timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
        for child in self._children:
            child.end()

    def __reduce__(self) -> tuple[Any, ...]:
        return _of_this_process, (self._timeout,)


@cache
def _of_this_process(timeout: float) -> DecoderPool:
    return DecoderPool(timeout)


class _Child:
    def __init__(self) -> None:
        self.ended = False
        self._busy = self._ready = self._overdue = False
        self._deadline = time.monotonic() + _START_SECONDS
        self._lock = threading.Lock()
        try:
            # -P keeps the working directory, which may be a stranger's dataset, off the import path.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        except OSError as error:
            raise RobolensError(f"Cannot start {sys.executable} to read videos: {error.strerror}.") from None
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        threading.Thread(target=self._watch, name="robolens-watchdog", daemon=True).start()

    def claim(self) -> bool:
        with self._lock:
            if self._busy or self.ended:
                return False
            self._busy, self._deadline = True, time.monotonic() + _START_SECONDS
            return True

    def call(self, function: Callable[..., Result], arguments: tuple[object, ...], timeout: float) -> Result:
        try:
            self._ready = self._ready or pickle.load(self._replies)
            self._deadline = time.monotonic() + timeout
            _send(self._requests, (function, arguments))
            while (reply := pickle.load(self._replies)) is None:
                self._deadline = time.monotonic() + timeout
        except (EOFError, OSError, pickle.UnpicklingError):
            self.end()
            raise self._failure(timeout) from None
        finally:
            with self._lock:
                self._busy, self._deadline = False, time.monotonic() + _IDLE_SECONDS
            if self.ended:
                self.end()
        value, error = reply
        if error:
            raise error
        return value

    def end(self) -> None:
        with self._lock:
            self.ended = True
            pipes = () if self._busy else (self._requests, self._replies)
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        for pipe in pipes:
            with suppress(OSError):
                pipe.close()

    def _watch(self) -> None:
        while not self.ended:
            time.sleep(_BEAT_SECONDS)
            with self._lock:
                self._overdue = not self.ended and time.monotonic() > self._deadline
                self.ended |= self._overdue
            if self._overdue:
                self.end()

    def _failure(self, timeout: float) -> RobolensError:
        status = self._process.returncode or 0
        cause = {-each.value: each.name for each in signal.Signals}.get(status, f"status {status}")
        if not self._ready:
            return RobolensError(
                f"The process that reads videos did not start ({cause}). "
                f'See why with: {sys.executable} -c "import robolens, av, numpy"'
            )
        return DecoderError(f"hung for {timeout:g} s" if self._overdue else f"crashed ({cause})")


_to_parent: IO[bytes] | None = None
_last_beat = 0.0


def report_progress() -> None:
    """Say that the work is getting on, which starts its time afresh. Outside a child it does nothing."""
    global _last_beat
    if _to_parent and time.monotonic() - _last_beat > _BEAT_SECONDS:
        _last_beat = time.monotonic()
        _send(_to_parent, None)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _serve() -> None:
    global _to_parent
    _to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    import av  # noqa: F401 - loaded before any file's time runs
    import numpy  # noqa: F401

    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    _send(_to_parent, True)
    while True:
        function, arguments = requests.get()
        try:
            _send(_to_parent, (function(*arguments), None))
        except RobolensError as error:
            _send(_to_parent, (None, error))
        except Exception as error:
            _send(_to_parent, (None, DecoderError(f"failed ({type(error).__name__}: {error})")))


def _listen(requests: SimpleQueue[Any]) -> None:
    """Pass requests on, and end the process when the parent has gone, even in the middle of a hang."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)

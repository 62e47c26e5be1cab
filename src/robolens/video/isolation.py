"""Runs decoders in child processes, so that a crash or a hang costs one call and nothing else.

The children are plain interpreters that exchange pickles over their pipes. A child that hangs is ended by
its own `faulthandler` timer, which needs no interpreter lock.

The kept process pools do not fit. pebble and loky cannot start on a Dask worker, which is a daemon process,
and loky's children import from the working folder, which may be a dataset that holds Python files.
"""

import faulthandler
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
from typing import IO, Any, Self, TypeVar

from robolens import limits
from robolens.errors import CancelledError, RobolensError

Result = TypeVar("Result")

_START_SECONDS = 120  # imports from a cold network disk are slow, and no file is to blame for that
_IDLE_SECONDS = 10  # an idle child is used again for this long, and ends itself after twice as long
_BOOT = (
    f"import faulthandler, sys; faulthandler.dump_traceback_later({_START_SECONDS}, exit=True); "
    f"sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"
)


class DecoderError(RobolensError):
    """A child crashed or hung. The message goes on from "the decoder", as in "crashed (SIGSEGV)"."""


class DecoderPool:
    """Child processes, one for each thread that calls at once. Leaving the block ends them all.

    Sent to a Dask worker, it stands for that worker's own children, which end once they are idle.
    """

    def __init__(self, timeout: float | None = None) -> None:
        self._timeout = timeout or limits.DECODER_SECONDS
        self._lock = threading.Lock()
        self._busy: set[subprocess.Popen[bytes]] = set()
        self._idle_since: dict[subprocess.Popen[bytes], float] = {}
        self._closed = False

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(*arguments)` in a child. Long work must call `report_progress` as it goes."""
        child, is_ready = self._take_child()
        assert child.stdin and child.stdout
        reply, started = None, time.monotonic()
        try:
            is_ready = is_ready or pickle.load(child.stdout)
            started = time.monotonic()
            _send(child.stdin, (function, arguments, self._timeout))
            value, error = reply = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._failure(_end(child), is_ready, time.monotonic() - started) from None
        finally:
            with self._lock:
                self._busy.remove(child)
                if reply and not self._closed:
                    self._idle_since[child] = time.monotonic()
                else:
                    _end(child)
        if error:
            raise error
        return value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.kill()  # the thread that waits for it closes its pipes
            for child in self._idle_since:
                _end(child)

    def __reduce__(self) -> tuple[Any, ...]:
        return _of_this_process, (self._timeout,)

    def _take_child(self) -> tuple[subprocess.Popen[bytes], bool]:
        """An idle child or a new one, and whether it has already said that it is ready."""
        with self._lock:
            if self._closed:
                raise CancelledError("Cancelled.")
            while self._idle_since:
                child, since = self._idle_since.popitem()
                if time.monotonic() - since < _IDLE_SECONDS and child.poll() is None:
                    self._busy.add(child)
                    return child, True
                _end(child)
            self._busy.add(child := _start_child())
            return child, False

    def _failure(self, status: int, was_ready: bool, seconds: float) -> RobolensError:
        cause = {-each.value: each.name for each in signal.Signals}.get(status, f"status {status}")
        if not was_ready:
            return RobolensError(
                f"The process that reads videos did not start ({cause}). "
                f'See why with: {sys.executable} -c "import robolens, av, numpy"'
            )
        has_hung = status == 1 and seconds >= self._timeout
        return DecoderError(f"hung for {self._timeout:g} s" if has_hung else f"crashed ({cause})")


@cache
def _of_this_process(timeout: float) -> DecoderPool:
    return DecoderPool(timeout)


def _start_child() -> subprocess.Popen[bytes]:
    # -P keeps the working directory, which may be a stranger's dataset, off the import path.
    command = [sys.executable, "-P", "-c", _BOOT, *map(str, sys.path)]
    pipe, environment = subprocess.PIPE, {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    try:
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
    except OSError as error:
        raise RobolensError(f"Cannot start {sys.executable} to read videos: {error.strerror}.") from None


def _end(child: subprocess.Popen[bytes]) -> int:
    """Kill the child, close its pipes, and give its exit status."""
    child.kill()
    with suppress(subprocess.TimeoutExpired, OSError, ValueError):  # its pipes may be broken or closed
        child.communicate(timeout=1)
    return child.returncode or 0


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


_child_timeout = _last_report = 0.0  # both stay 0 outside a child


def report_progress() -> None:
    """Say that the work is advancing, which starts its timeout again. Outside a child it does nothing."""
    global _last_report
    if _child_timeout and time.monotonic() - _last_report > _child_timeout / 10:
        _last_report = time.monotonic()
        faulthandler.dump_traceback_later(_child_timeout, exit=True)


def _serve() -> None:
    """The child's loop. It ends with an error when the parent closes the pipes."""
    global _child_timeout
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    import av  # noqa: F401 - loaded before any file's time runs
    import numpy  # noqa: F401

    reply: object = True
    while True:
        faulthandler.dump_traceback_later(2 * _IDLE_SECONDS, exit=True)
        _send(replies, reply)
        function, arguments, _child_timeout = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(_child_timeout, exit=True)
        try:
            reply = function(*arguments), None
        except RobolensError as error:
            reply = None, error
        except Exception as error:
            reply = None, DecoderError(f"failed ({type(error).__name__}: {error})")

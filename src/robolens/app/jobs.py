"""Background work: jobs, of which the latest request wins, and polls of the disk."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import Any

import param

from robolens.acceptance import UnacceptedFaultsError
from robolens.app.event_loop import Dispatch
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.parallel import Settings, raise_if_cancelled, running
from robolens.verdicts.marks import UnresolvedVerdictsError

Work = Callable[[], Any]

_SECONDS_BETWEEN_REPORTS = 0.25
POLL_SECONDS = 1.5
_PAUSE_PER_SECOND = 50  # slow polls are repeated less often, so that they take 2% of the time
_FIRST_PAINT_TIMEOUT = 5  # seconds
_log = logging.getLogger("robolens")


def describe_error(error: Exception, writing: bool = False) -> str:
    """An error's text for the page. An unexpected error is also logged with its traceback.

    `writing` says that the error stopped a write.
    """
    if isinstance(error, DatasetChangedError):
        if writing:
            return "Nothing was written, because the files changed on disk. Check the page and try again."
        return "The files changed on disk while they were being read."
    if isinstance(error, UnresolvedVerdictsError):  # its own message is about commands and their flags
        cause = "While a drop or trim is stale or cannot be read, it is unknown which frames are kept."
        return f"Nothing was written. {cause}" if writing else f"{cause} Settle the verdicts first."
    if isinstance(error, UnacceptedFaultsError):  # likewise
        return "Nothing was written. Mend each error that is listed here, or tick it to accept it."
    if isinstance(error, RobolensError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Start the explorer with a smaller --memory."
    _log.error("Unexpected error", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error}). The log has the details."


class Job(param.Parameterized):
    """One background task at a time. Its parameters change only on the event loop.

    In a script there is no event loop, and the work runs at once.

    Attributes:
        writes: Whether the work writes files, so that a refusal says that nothing was written.
        files_changed: Whether its error is only that files changed while it ran.
        on_error: Called on the event loop with the work's exception, before the error is shown.
    """

    value = param.Parameter(doc="What the last work returned. None while it runs, or if it failed.")
    error = param.String(doc="Why there is no value.")
    running = param.Boolean()
    cancelled = param.Boolean()
    progress = param.Range(default=(0, 0), doc="Steps done, and in all.")

    def __init__(self, label: str, dispatch: Dispatch | None, settings: Settings) -> None:
        super().__init__()
        self.label = label
        self.writes = self.files_changed = False
        self.on_error: Callable[[Exception], object] = lambda error: None
        self._dispatch, self._settings = dispatch, settings
        self._stop = Event()
        self._finish: Future[Callable[[], None]] = Future()

    @property
    def is_done(self) -> bool:
        """Whether the work has ended with a value or an error."""
        return self.value is not None or bool(self.error)

    def start(self, work: Work, then: Callable[[Any], object] | None = None) -> None:
        """Run `work` in place of what is running, and call `then` with its value on the event loop."""
        self._stop.set()
        self._stop, self._finish = Event(), Future()
        run = partial(self._run, work, then, self._stop, self._finish)
        self._set(running=True)
        if self._dispatch:
            Thread(target=run, name=f"robolens: {self.label}", daemon=True).start()
        else:
            run()

    def cancel(self) -> None:
        """Stop the work, if any is running."""
        if self.running:
            self._stop.set()
            self._set(cancelled=True)

    def clear(self) -> None:
        """Stop the work, and forget its outcome."""
        self._stop.set()
        self._finish = Future()
        self._set()

    def wait(self) -> Any:
        """Wait for the value. It also delivers it, since a notebook's event loop is blocked during a cell."""
        while self.running:
            self._finish.result()()
        if self.error or self.cancelled:
            raise RobolensError(self.error) if self.error else CancelledError("Cancelled.")
        return self.value

    async def result(self) -> Any:
        """The value, awaited on the event loop. If there is none, the awaiting task is cancelled."""
        while self.running:
            await asyncio.sleep(_SECONDS_BETWEEN_REPORTS / 5)
        if self.value is None:
            raise asyncio.CancelledError
        return self.value

    def _set(self, **state: Any) -> None:
        idle = {"value": None, "error": "", "running": False, "cancelled": False, "progress": (0, 0)}
        self.param.update(idle | state)

    def _run(
        self, work: Work, then: Callable[[Any], object] | None, stop: Event, finish: Future[Any]
    ) -> None:
        dispatch = self._dispatch or (lambda function: function())
        reported = time.monotonic()

        def show_progress(done: int, total: int) -> None:
            if not stop.is_set():
                self.progress = (done, max(done, total))

        def report(_label: str, done: int, total: int) -> None:
            nonlocal reported
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                dispatch(partial(show_progress, done, total))

        def deliver() -> None:
            if stop.is_set():
                return
            stop.set()
            self.files_changed = isinstance(failure, DatasetChangedError)
            if failure:
                self.on_error(failure)
            if finish is self._finish:  # `on_error` may have cleared this job, or started it again
                self._set(**outcome)
                try:
                    if then and "value" in outcome:
                        then(outcome["value"])
                except Exception as error:
                    self._set(error=describe_error(error))

        settings, failure = self._settings, None
        try:
            with running(
                workers=settings.workers,
                memory=settings.memory,
                scheduler=settings.client,
                progress=report,
                cancel=stop,
            ):
                outcome = {"value": work()}
        except Exception as error:
            outcome = {"error": "" if stop.is_set() else describe_error(error, self.writes)}
            failure = error.with_traceback(None)  # a traceback would keep the work's arrays in memory
        finish.set_result(deliver)
        if not stop.is_set():
            dispatch(deliver)


class SharedJob(Job):
    """A job whose result several views use. It runs on `request`, and again after its inputs change.

    `plan` reads the inputs on the event loop. It returns the work, or None while an input is missing.

    Attributes:
        depends_on: The job whose value `plan` needs.
        before_waiting: Called by `wait` first. It returns once the dataset can be read.
    """

    outdated = param.Event(doc="Fires when the inputs have changed.")

    def __init__(
        self,
        label: str,
        dispatch: Dispatch | None,
        settings: Settings,
        plan: Callable[[], Work | None],
        first_paint: Event | None = None,
    ) -> None:
        super().__init__(label, dispatch, settings)
        self._plan, self._first_paint = plan, first_paint
        self._requested = False
        self._times_cleared = 0
        self.depends_on: SharedJob | None = None
        self.before_waiting: Callable[[], object] = lambda: None

    def request(self) -> None:
        """Start the work, unless it has been started since the inputs last changed."""
        if not self._requested and (work := self._plan()):
            self._requested = True
            self.start(partial(_run_after, self._first_paint, work) if self._first_paint else work)

    def hurry(self, seconds: float) -> None:
        """Start the work without waiting for the first paint, and deliver it now if it ends in `seconds`."""
        self._first_paint = None
        self.clear()
        self.request()
        if self.running and wait([self._finish], seconds).done:
            self._finish.result()()

    def clear(self) -> None:
        self._requested = False
        self._times_cleared += 1
        super().clear()

    def invalidate(self) -> None:
        """Forget the result. The views that show it then request it again."""
        self.clear()
        self.param.trigger("outdated")

    def wait(self) -> Any:
        while True:
            self.before_waiting()
            before = self._times_cleared
            if self.depends_on:
                with suppress(RobolensError):  # the plan passes it on where it matters
                    self.depends_on.wait()
            self.request()
            value = super().wait()
            if before == self._times_cleared:
                return value


def _run_after(first_paint: Event, work: Work) -> Any:
    first_paint.wait(_FIRST_PAINT_TIMEOUT)
    raise_if_cancelled()
    return work()


class Poll:
    """Calls a function repeatedly on a thread. In a script, which has no event loop, it does nothing.

    The first call waits for `first_paint`, so that it does not delay the page.
    """

    def __init__(self, dispatch: Dispatch | None, first_paint: Event | None = None) -> None:
        self._dispatch, self._first_paint = dispatch, first_paint
        self._stop = Event()

    def start(
        self,
        look: Callable[[], object],
        on_change: Callable[[], object],
        *,
        seen: object = None,
        on_stable: Callable[[], object] | None = None,
        seconds: float | None = None,
    ) -> None:
        """Call `on_change` on the event loop whenever `look` returns another value than the last time.

        Args:
            seen: The value to compare with at first. None takes that of the first call.
            on_stable: Called when, after a change, two calls return the same value again.
            seconds: A fixed time between calls, for a `look` that is slow only after a change.
        """
        self.stop()
        stop = self._stop = Event()
        if (dispatch := self._dispatch) is None:
            return

        def call_on_loop(callback: Callable[[], object]) -> None:
            def deliver() -> None:
                if not stop.is_set():
                    callback()

            dispatch(deliver)

        def repeat() -> None:
            last, changing, pause = seen, False, 0.0
            if self._first_paint:
                self._first_paint.wait(_FIRST_PAINT_TIMEOUT)
            while not stop.wait(pause):
                started = time.monotonic()
                try:
                    now = look()
                except Exception as error:  # files that cannot be listed any more have changed too
                    _log.debug("Polling the files failed", exc_info=error)
                    now = type(error)
                pause = seconds or max(POLL_SECONDS, _PAUSE_PER_SECOND * (time.monotonic() - started))
                changed = last is not None and now != last
                if changed:
                    call_on_loop(on_change)
                elif changing and on_stable:
                    call_on_loop(on_stable)
                last, changing = now, changed

        Thread(target=repeat, name="robolens: polling", daemon=True).start()

    def stop(self) -> None:
        """Stop polling. A change that has not reached the event loop yet is dropped."""
        self._stop.set()

"""Work that runs off the event loop, where the latest request wins."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import Any

import param

from robolens.app.event_loop import Dispatch
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.parallel import Settings, running
from robolens.verdicts.marks import UnresolvedVerdictsError

Work = Callable[[], Any]

_SECONDS_BETWEEN_REPORTS = 0.25
_MOST_SECONDS_HELD = 5
_log = logging.getLogger("robolens")


def describe_error(error: Exception, writing: bool = False) -> str:
    """An error as the page shows it. One that isn't ours is logged with its traceback.

    `writing` says that the error ended a write.
    """
    if isinstance(error, DatasetChangedError):
        if writing:
            return "Nothing was written, because the files changed on disk. Check the page and try again."
        return "The files changed on disk while they were being read."
    if isinstance(error, UnresolvedVerdictsError):  # its own message is about commands and their flags
        cause = "While a drop or trim is stale or cannot be read, it is unknown which frames are kept."
        return f"Nothing was written. {cause}" if writing else f"{cause} Settle the verdicts first."
    if isinstance(error, RobolensError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Start the explorer with a smaller --memory."
    _log.error("Unexpected error", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error}). The log has the details."


class Job(param.Parameterized):
    """One line of work. Its parameters change only on the event loop; with no loop it runs at once.

    Attributes:
        writes: Whether the work writes files, so that a refusal says that nothing was written.
        files_changed: Whether its error is only that files changed while it ran.
        on_error: Called on the event loop with an error of the work, before the error is shown.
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
        """The value, once there is one. A notebook's loop stands still in a cell, so this delivers it."""
        while self.running:
            self._finish.result()()
        if self.error or self.cancelled:
            raise RobolensError(self.error) if self.error else CancelledError("Cancelled.")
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

        given, failure = self._settings, None
        try:
            with running(
                workers=given.workers,
                memory=given.memory,
                scheduler=given.client,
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
    """A job that several views share. It runs when one needs it, and again once its inputs change.

    `plan` reads the inputs on the event loop, and returns the work, or None while one is still awaited.

    Attributes:
        awaits: The result that `plan` needs first.
        before_waiting: Called by `wait` first. It returns once the dataset can be read.
    """

    outdated = param.Event(doc="Fires when the inputs have changed.")

    def __init__(
        self,
        label: str,
        dispatch: Dispatch | None,
        settings: Settings,
        plan: Callable[[], Work | None],
        go: Event | None = None,
    ) -> None:
        super().__init__(label, dispatch, settings)
        self._plan, self._go = plan, go
        self._asked = False
        self._times_cleared = 0
        self.awaits: SharedJob | None = None
        self.before_waiting: Callable[[], object] = lambda: None

    def request(self) -> None:
        """Start the work, unless it has been started since the inputs last changed."""
        if not self._asked and (work := self._plan()):
            self._asked = True
            self.start(partial(_after, self._go, work) if self._go else work)

    def clear(self) -> None:
        self._asked = False
        self._times_cleared += 1
        super().clear()

    def invalidate(self) -> None:
        """Forget the outcome, and let the views that show it ask again."""
        self.clear()
        self.param.trigger("outdated")

    def wait(self) -> Any:
        while True:
            self.before_waiting()
            before = self._times_cleared
            if self.awaits:
                with suppress(RobolensError):  # the plan passes it on where it matters
                    self.awaits.wait()
            self.request()
            value = super().wait()
            if before == self._times_cleared:
                return value


def _after(go: Event, work: Work) -> Any:
    go.wait(_MOST_SECONDS_HELD)
    return work()


SECONDS_BETWEEN_LOOKS = 1.5
_REST_PER_SECOND = 50  # a slow look is repeated less often, and so takes 2% of the time


class Poll:
    """Repeats one look at the disk on a thread. In a script, which has no event loop, it does nothing.

    Given `go`, the first look waits for it, so that it doesn't slow the first paint of a page.
    """

    def __init__(self, dispatch: Dispatch | None, go: Event | None = None) -> None:
        self._dispatch, self._go = dispatch, go
        self._stop = Event()

    def start(
        self,
        look: Callable[[], object],
        on_change: Callable[[], object],
        *,
        seen: object = None,
        on_rest: Callable[[], object] | None = None,
        seconds: float | None = None,
    ) -> None:
        """Call `on_change` on the event loop whenever `look` returns another value than the last time.

        Args:
            seen: The value to start from. None takes that of a first look.
            on_rest: Called when, after a change, two looks agree again.
            seconds: A fixed time between looks, for one that is slow only after a change.
        """
        self.stop()
        stop = self._stop = Event()
        if (dispatch := self._dispatch) is None:
            return

        def tell(callback: Callable[[], object]) -> None:
            def deliver() -> None:
                if not stop.is_set():
                    callback()

            dispatch(deliver)

        def repeat() -> None:
            last, changing, rest = seen, False, 0.0
            if self._go:
                self._go.wait(_MOST_SECONDS_HELD)
            while not stop.wait(rest):
                started = time.monotonic()
                try:
                    now = look()
                except Exception as error:  # files that cannot be listed any more have changed too
                    _log.debug("A look at the files failed", exc_info=error)
                    now = type(error)
                rest = seconds or max(SECONDS_BETWEEN_LOOKS, _REST_PER_SECOND * (time.monotonic() - started))
                changed = last is not None and now != last
                if changed:
                    tell(on_change)
                elif changing and on_rest:
                    tell(on_rest)
                last, changing = now, changed

        Thread(target=repeat, name="robolens: polling", daemon=True).start()

    def stop(self) -> None:
        """End the looks. A change that has not reached the event loop yet is dropped."""
        self._stop.set()

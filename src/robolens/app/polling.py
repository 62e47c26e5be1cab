"""Looking at files again and again in the background, to notice what other programs change."""

import logging
import time
from collections.abc import Callable
from threading import Event, Thread

from robolens.app.loop import Dispatch

SECONDS_BETWEEN_LOOKS = 1.5
_REST_PER_SECOND = 50  # a slow look is repeated less often, and so takes 2% of the time
_MOST_SECONDS_HELD = 5
_log = logging.getLogger("robolens")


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

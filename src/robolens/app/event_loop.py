"""How a worker thread hands its result to the thread that owns the page."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from threading import RLock
from typing import Any

import panel as pn
from bokeh.document import Document
from panel.io.state import set_curdoc

Dispatch = Callable[[Callable[[], None]], None]

_MOST_SECONDS_LOADING = 120  # on a busy machine a page can take that long, and a lost result is worse
_POLL_MILLISECONDS = 20

KERNEL_LOCK = RLock()
"""JupyterLab handles a browser's messages on threads of their own. They take turns with our results."""


def in_notebook() -> bool:
    """Whether this runs in a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@cache
def load_extension() -> None:
    """In a notebook, send it Panel's and Bokeh's scripts, from the installed packages and only once."""
    if in_notebook():
        pn.extension("tabulator", inline=True)


def current_dispatch() -> Dispatch | None:
    """What runs a function on this page's or kernel's event loop. None in a script, which has no loop."""
    document: Any = pn.state.curdoc
    if document is not None and document.session_context is not None:
        server = document.session_context.server_context
        if server is None:  # `panel serve --warm`, or JupyterLab's preview
            return partial(_on_page, document)
        # No worker may touch the document, even to add a callback: at times, as when it writes the page's
        # HTML, Panel throws away the events that come meanwhile, and the callback would never run.
        return partial(server.application_context.io_loop.add_callback, _on_page, document)
    if not in_notebook():
        return None
    loop = asyncio.get_event_loop()

    def in_kernel(function: Callable[[], None]) -> None:
        def callback() -> None:
            with KERNEL_LOCK:
                function()

        loop.call_soon_threadsafe(callback)

    return in_kernel


def _on_page(document: Document, function: Callable[[], None]) -> None:
    deadline = time.monotonic() + _MOST_SECONDS_LOADING

    def callback() -> None:
        with set_curdoc(document):
            if pn.state.loaded:
                with pn.io.hold(document):
                    function()
            # A browser that has connected but not loaded is taking its copy, and would miss a change.
            elif _is_connected(document) and time.monotonic() < deadline:
                document.add_timeout_callback(callback, _POLL_MILLISECONDS)
            else:
                function()  # not held: until the page has loaded, Panel drops what was

    with suppress(AttributeError):  # the page has closed, and its document is taken apart
        document.add_next_tick_callback(callback)


def _is_connected(document: Document) -> bool:
    session = getattr(document.session_context, "session", None)
    return session is not None and session.connection_count > 0

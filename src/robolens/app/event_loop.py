"""Delivers the results of worker threads to a page or a notebook, without losing a change on the way."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from threading import RLock
from typing import Any

import panel as pn
import param
from bokeh.document import Document
from bokeh.document.events import ModelChangedEvent
from bokeh.models.widgets import Widget
from panel.custom import JSComponent
from panel.io.state import set_curdoc

from robolens.app.components.markup import FILL
from robolens.app.panel_internals import has_connection, lock_notebook_messages

Dispatch = Callable[[Callable[[], None]], None]

_MAX_SECONDS_LOADING = 120  # a page can take this long on a busy machine
_POLL_MILLISECONDS = 20

KERNEL_LOCK = RLock()
"""JupyterLab handles a browser's messages on threads of their own. This serialises them with our results."""


def in_notebook() -> bool:
    """Whether this runs in a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@cache
def load_extension() -> None:
    """In a notebook, send it Panel's and Bokeh's scripts, from the installed packages and only once."""
    if in_notebook():
        import holoviews  # noqa: F401 - Panel connects its plots to the kernel only if it is imported

        pn.extension("tabulator", inline=True)
        lock_notebook_messages(KERNEL_LOCK)


def current_dispatch() -> Dispatch | None:
    """A function that runs its argument on this page's or kernel's event loop. None in a script."""
    document: Any = pn.state.curdoc
    if document is not None and document.session_context is not None:
        server = document.session_context.server_context
        if server is None:  # `panel serve --warm`, or JupyterLab's preview
            return partial(_run_on_page, document)
        # No worker may touch the document, even to add a callback: at times, as when it writes the page's
        # HTML, Panel throws away the events that come meanwhile, and the callback would never run.
        return partial(server.application_context.io_loop.add_callback, _run_on_page, document)
    if not in_notebook():
        return None
    loop = asyncio.get_event_loop()

    def in_kernel(function: Callable[[], None]) -> None:
        def callback() -> None:
            with KERNEL_LOCK:
                function()

        loop.call_soon_threadsafe(callback)

    return in_kernel


def _run_on_page(document: Document, function: Callable[[], None]) -> None:
    deadline = time.monotonic() + _MAX_SECONDS_LOADING

    def callback() -> None:
        with set_curdoc(document):
            if pn.state.loaded:
                with pn.io.hold(document):
                    function()
            # A browser that has connected but not loaded is copying the document, and would miss a change.
            elif has_connection(document) and time.monotonic() < deadline:
                document.add_timeout_callback(callback, _POLL_MILLISECONDS)
            else:
                function()  # without `hold`: until the page has loaded, Panel drops held changes

    with suppress(AttributeError):  # the page has closed, and its document is taken apart
        document.add_next_tick_callback(callback)


def echo_inputs(document: Document) -> None:
    """Send each widget's value back after the browser has changed it.

    If a change from the server crosses one from the browser, each side would keep the other's value.
    """

    def send_back(model: Any, name: str) -> None:
        if model.document is document:
            document.callbacks.trigger_on_change(
                ModelChangedEvent(document, model, name, getattr(model, name))
            )

    def on_change(event: Any) -> None:
        is_input = isinstance(event, ModelChangedEvent) and event.attr in ("value", "active")
        if is_input and event.setter is not None and isinstance(event.model, Widget):
            document.add_next_tick_callback(partial(send_back, event.model, event.attr))

    document.on_change(on_change)


PAGE_SCRIPT = "".join(
    files(__package__).joinpath(name).read_text(encoding="utf-8")
    for name in ("patch_queue.js", "single_click.js", "style_writes.js")
)
"""What a page or a notebook runs before it shows a view."""

_PLACEHOLDER_SCRIPT = """
export function render({ model, view }) {
  queuePatches(view.model.document);
  model.on("after_render", () => {
    model.connected = true;
  });
  const textContent = "Waiting for the kernel… If this stays, run the cell again.";
  return Object.assign(document.createElement("span"), { textContent });
}
"""


class Placeholder(JSComponent):
    """Sets `connected` once a browser has rendered it. Panel tells of that only on a server."""

    connected = param.Boolean()

    _esm = PAGE_SCRIPT + _PLACEHOLDER_SCRIPT


def show_when_connected(*content: pn.viewable.Viewable) -> pn.Column:
    """A column of `content`. In a notebook, it gets that only once a browser shows it.

    Panel loses or reorders the changes that are made between a cell's output and its arrival in the
    browser, and that is when background results come in.
    """
    if not in_notebook():
        return pn.Column(*content, **FILL)
    placeholder = Placeholder(margin=0, styles={"color": "var(--rl-muted)"})
    column = pn.Column(placeholder, **FILL)
    placeholder.param.watch(lambda event: setattr(column, "objects", list(content)), "connected")
    return column

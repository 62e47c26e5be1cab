"""How a worker thread hands its result to the thread that owns the page."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from threading import RLock

import holoviews as hv
import panel as pn
from panel.io.state import set_curdoc

Dispatch = Callable[[Callable[[], None]], None]

KERNEL_TURN = RLock()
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
        if not hv.extension._loaded:  # its own display would fetch style sheets from a CDN
            hv.Store.set_display_hook("html+js", hv.core.Dimensioned, _displayed)


def _displayed(plot: object) -> object:
    return pn.pane.HoloViews(plot, sizing_mode="stretch_width")._repr_mimebundle_()


def current_dispatch() -> Dispatch | None:
    """What runs a function on this page's or kernel's event loop. None in a script, which has no loop."""
    document = pn.state.curdoc
    if document is not None and document.session_context is not None:

        def on_page(function: Callable[[], None]) -> None:
            def callback() -> None:
                # Until the page has loaded, Panel drops what was held, even if the page has its copy already.
                with set_curdoc(document), pn.io.hold(document) if pn.state.loaded else nullcontext():
                    function()

            with suppress(AttributeError):  # the page has closed, and its document is taken apart
                document.add_next_tick_callback(callback)

        return on_page
    if not in_notebook():
        return None
    loop = asyncio.get_event_loop()

    def in_kernel(function: Callable[[], None]) -> None:
        def callback() -> None:
            with KERNEL_TURN:
                function()

        loop.call_soon_threadsafe(callback)

    return in_kernel

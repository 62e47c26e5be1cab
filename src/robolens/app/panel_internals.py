"""Every use of Panel's and Bokeh's internals in Python.

`patch_queue.js` and `style_writes.js` have those in the browser.
`tests/app/test_panel_internals.py` fails when one is no longer needed, or no longer works.
"""

from contextlib import AbstractContextManager
from typing import Any

import panel as pn
from bokeh.document import Document
from panel.custom import JSComponent
from panel.io.resources import get_dist_path
from tornado.httputil import HTTPServerRequest


class OfflineHTML(pn.pane.HTML):
    """Sends only its text when that changes. Panel's also resets its style sheet to a CDN's."""

    priority = False  # never chosen by `pn.panel`

    def _update(self, ref: str, model: Any) -> None:
        model.text = self._transform_object(self.object)["object"]


class _SendsValue:
    """Sends the value with the options. Panel's widgets show a value of None as nothing chosen."""

    value: Any

    def _process_param_change(self, params: dict[str, Any]) -> dict[str, Any]:
        value = {"value": self.value} if "options" in params else {}
        return super()._process_param_change(params | value)  # type: ignore[misc]


class Select(_SendsValue, pn.widgets.Select):
    """Panel's, which can also show None."""


class RadioButtonGroup(_SendsValue, pn.widgets.RadioButtonGroup):
    """Panel's, which can also show None."""


def real_request(document: Document) -> HTTPServerRequest | None:
    """The request as the server received it, or None if it cannot be had.

    Bokeh's public stand-in for it may take its headers from a token that the visitor wrote.
    """
    request = getattr(getattr(document.session_context, "request", None), "_request", None)
    return request if isinstance(request, HTTPServerRequest) else None


def has_connection(document: Document) -> bool:
    """Whether a browser has connected to the page."""
    session = getattr(document.session_context, "session", None)
    return session is not None and session.connection_count > 0


def use_own_style_sheets(document: Document) -> None:
    """Panel says where its style sheets are only as it sends the HTML. What is built sooner uses a CDN."""
    document.template_variables["dist_url"] = get_dist_path(cdn=False)


def forget_models(document: Document) -> None:
    """Stop Panel from sending changes to a closed page, whose models Bokeh has taken apart."""
    for key in [key for key, view in pn.state._views.items() if view[2] is document]:
        del pn.state._views[key]


def lock_notebook_messages(lock: AbstractContextManager[Any]) -> None:
    """Have Panel hold `lock` while it handles a browser's message in a notebook.

    The handler belongs to the outermost layout of a cell, which may be the user's own.
    """
    handle = pn.viewable.Viewable._on_msg

    def handle_with_lock(*arguments: Any) -> None:
        with lock:
            handle(*arguments)

    pn.viewable.Viewable._on_msg = handle_with_lock  # type: ignore[method-assign, assignment]


class ClosingComponent(JSComponent):
    """A component that is told when no page or cell shows it any more."""

    def on_last_view_closed(self) -> None:
        """Free what only a browser needs."""

    def _cleanup(self, root: Any = None) -> None:
        super()._cleanup(root)
        if not self._models:
            self.on_last_view_closed()

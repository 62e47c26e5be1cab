"""For each use of Panel's or Bokeh's internals: that Panel alone still falls short, and that it works."""

import asyncio
import re
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import panel as pn
import pytest
from bokeh.document import Document
from bokeh.util.token import generate_jwt_token
from panel.custom import JSComponent
from panel.io.server import get_server
from tornado.httputil import HTTPHeaders, HTTPServerRequest

import robolens
from robolens.app import panel_internals as internals
from robolens.app.server import _may_visit


def test_nothing_else_reaches_into_panel():
    own = r"(?!_esm|_stylesheets|_handle_msg|_send_msg|__)"  # the hooks that Panel documents
    private = re.compile(rf"(?:\bpn\.[\w.]+|super\(\)|document|session_context)\.{own}_\w+")
    files = [
        each
        for each in Path(robolens.__file__).parent.rglob("app/**/*.py")
        if each != Path(internals.__file__)
    ]
    found = {match for file in files for match in private.findall(file.read_text(encoding="utf-8"))}
    assert found <= {f"super().{name}" for name in ("_set", "_on_set", "_reset", "_carry_out")}  # our own


@pytest.mark.parametrize(
    ("kind", "shown", "chosen"), [("Select", "value", "None"), ("RadioButtonGroup", "active", 1)]
)
def test_none_is_shown_as_chosen(kind, shown, chosen):
    def state(module):
        widget = getattr(module, kind)(options={"One": 1, "Automatic": None})
        widget.value = None
        return getattr(widget.get_root(), shown)

    assert state(pn.widgets) != chosen
    assert state(internals) == chosen


def test_new_text_keeps_the_style_sheets(monkeypatch):
    def resends_sheets(kind):
        pane = kind("one")
        model, sent = pane.get_root(), []
        monkeypatch.setattr(type(model), "update", lambda self, **changes: sent.extend(changes))
        pane.object = "two"
        return "stylesheets" in sent, model.text

    assert resends_sheets(pn.pane.HTML)[0]
    assert resends_sheets(internals.OfflineHTML) == (False, "two")


@contextmanager
def served_document(token_headers):
    """The document of a session that a request through a proxy began, with other headers in its token."""
    documents = []

    async def start():
        server = get_server(
            {"/": lambda: documents.append(pn.state.curdoc) or "page"}, address="127.0.0.1", port=0
        )
        request = HTTPServerRequest("GET", "/", headers=HTTPHeaders({"X-Forwarded-For": "192.0.2.7"}))
        request.remote_ip = "127.0.0.1"
        token = generate_jwt_token("one", extra_payload={"headers": token_headers})
        await server._tornado.applications["/"].create_session_if_needed("one", request, token)
        server.unlisten()
        return server

    server = asyncio.run(start())
    yield documents[0]
    del server


def test_the_real_request_has_the_headers_that_a_token_hides():
    with served_document({"Accept": "*/*"}) as document:
        assert "X-Forwarded-For" not in document.session_context.request.headers
        assert "X-Forwarded-For" in internals.real_request(document).headers
        assert not _may_visit(internals.real_request(document))


def test_without_the_real_request_nobody_is_served():
    stand_in = SimpleNamespace(remote_ip="127.0.0.1", headers={})
    document = SimpleNamespace(session_context=SimpleNamespace(request=stand_in))
    assert not _may_visit(internals.real_request(document))


def test_a_page_knows_whether_a_browser_has_connected():
    with served_document({}) as document:
        assert not internals.has_connection(document)
        document.session_context.session.subscribe(object())
        assert internals.has_connection(document)


def test_style_sheets_are_the_server_s_own_from_the_start():
    def sheets(prepare):
        prepare(document := Document())
        return [getattr(each, "url", "") for each in pn.widgets.Button().get_root(document).stylesheets]

    assert any("cdn.holoviz.org" in url for url in sheets(lambda document: None))
    assert not any("cdn.holoviz.org" in url for url in sheets(internals.use_own_style_sheets))


def test_a_forgotten_page_is_sent_no_changes():
    pane = pn.widgets.TextInput(value="one")
    model = pane.get_root(document := Document())
    pane.value = "two"
    internals.forget_models(document)
    pane.value = "three"
    assert model.value == "two"


def test_a_notebook_s_messages_are_handled_under_the_lock(monkeypatch):
    steps = []

    @contextmanager
    def lock():
        steps.append("locked")
        yield
        steps.append("released")

    assert pn.Row._on_msg is pn.viewable.Viewable._on_msg
    monkeypatch.setattr(pn.viewable.Viewable, "_on_msg", lambda *message: steps.append("handled"))
    internals.lock_notebook_messages(lock())
    pn.Row()._on_msg("ref", None, {})
    assert steps == ["locked", "handled", "released"]


def test_a_component_is_told_when_its_last_view_has_closed():
    class Counted(internals.ClosingComponent):
        _esm, closed = "export function render() {}", 0

        def on_last_view_closed(self):
            self.closed += 1

    assert not [name for name in dir(JSComponent) if re.match("on_.*(close|remove|destroy|unmount)", name)]
    component = Counted()
    first, second = pn.Row(component), pn.Row(component)
    for layout, closed in ((first, 0), (second, 0)):
        layout.get_root()
        assert component.closed == closed
    first.clear()
    assert component.closed == 0
    second.clear()
    assert component.closed == 1

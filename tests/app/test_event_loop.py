import pytest
from playwright.sync_api import expect

from tests.support.browser import panel_serve

pytestmark = pytest.mark.browser

LOADING_APP = """
import threading, time
import panel as pn
from robolens.app.event_loop import current_dispatch

column, dispatch, context = pn.Column(), current_dispatch(), pn.state.curdoc.session_context

def deliver():
    while not (context.session and context.session.connection_count):
        time.sleep(0.002)
    for number in range(40):
        dispatch(lambda number=number: column.append(pn.pane.Str(f"result {number}")))
        time.sleep(0.01)

threading.Thread(target=deliver, daemon=True).start()
column.servable()
"""


def test_no_result_is_lost_while_the_browser_takes_its_copy_of_the_page(page, tmp_path):
    (app := tmp_path / "loading.py").write_text(LOADING_APP)
    with panel_serve(app=app) as server:
        page.goto(server.url)
        expect(page.get_by_text("result")).to_have_count(40)


EARLY_APP = """
import threading, time
import panel as pn
from robolens.app.event_loop import current_dispatch

tally, dispatch, context = pn.pane.Str(), current_dispatch(), pn.state.curdoc.session_context
arrived = []

def deliver():
    while not context.session:
        time.sleep(0.001)
    sent = 0
    while not context.session.connection_count:
        dispatch(lambda: arrived.append(True))
        sent += 1
        time.sleep(0.002)
    return sent

def count(sent):
    tally.object = f"lost {sent - len(arrived)}" if sent else "none was sent"

def run():
    sent = deliver()
    for _ in range(300):
        time.sleep(0.1)
        dispatch(lambda: count(sent))

threading.Thread(target=run, daemon=True).start()
pn.Column(tally, *(pn.Spacer() for _ in range(200))).servable()  # enough to take a while to send
"""


def test_no_result_is_lost_while_the_server_writes_the_page(page, tmp_path):
    (app := tmp_path / "early.py").write_text(EARLY_APP)
    with panel_serve(app=app) as server:
        page.goto(server.url)
        expect(page.get_by_text("lost")).to_have_text("lost 0")


def test_a_server_that_warms_up_with_a_page_for_nobody_starts_cleanly(page, tmp_path):
    (app := tmp_path / "warm.py").write_text(
        "import panel as pn\nfrom robolens.app.event_loop import current_dispatch\n"
        "text = pn.pane.Str().servable()\n"
        "current_dispatch()(lambda: setattr(text, 'object', 'arrived'))\n"
    )
    with panel_serve(app=app, serve=["--warm"]) as server:
        page.goto(server.url)
        expect(page.get_by_text("arrived")).to_be_visible()
        assert "Traceback" not in server.output

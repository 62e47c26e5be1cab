import pytest
from playwright.sync_api import expect

from tests.support.browser import panel_serve

pytestmark = pytest.mark.browser

APP = """
import threading, time
import panel as pn
from robolens.app.loop import current_dispatch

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
    (app := tmp_path / "loading.py").write_text(APP)
    with panel_serve(app=app) as server:
        page.goto(server.url)
        expect(page.get_by_text("result")).to_have_count(40)

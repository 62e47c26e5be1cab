"""Chromium, and servers on loopback for it to visit.

The fixtures `chromium`, `new_page` and `page` are loaded by tests/conftest.py.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.datasets import BITS
from tests.support.priority import give_up_real_time

EXPLORER = Path(__file__).parents[2] / "apps" / "explorer.py"
PATIENCE_SECONDS = 60
LOST_CONNECTION = ["ERR_CONNECTION", "WebSocket", "websocket", "not connected so cannot send"]
"""Parts of the console errors that a stopped server causes."""
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Chromium itself refuses other hosts. Playwright's `route` would turn off its cache, and Bokeh asks for the
# same style sheets for every widget. An emulated GPU draws more slowly than none.
_TEST_FLAGS = (
    f"--host-resolver-rules=MAP * ~NOTFOUND, {', '.join(f'EXCLUDE {each}' for each in _LOOPBACK)}",
    "--no-proxy-server",
    "--disable-gpu",
)


@contextmanager
def launched_chromium(*arguments):
    """An installed Chromium, else Playwright's own."""
    from playwright.sync_api import expect, sync_playwright

    give_up_real_time()
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    installed = next(filter(None, map(shutil.which, _BROWSERS)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed, args=list(arguments))
        try:
            yield browser
        finally:
            browser.close()


@pytest.fixture(scope="module")
def chromium():
    # Playwright keeps an event loop running on this thread, which other modules' tests must not inherit.
    with launched_chromium(*_TEST_FLAGS) as browser:
        yield browser


@pytest.fixture
def new_page(chromium):
    """Opens a page for a new visitor. A console error or a request to another machine fails the test.

    `ignore` lists parts of console errors that the test brings about on purpose. The other options are
    those of Playwright's `new_context`, such as `color_scheme="dark"`.
    """
    contexts, complaints = [], []

    def open_page(ignore=(), **options):
        context = chromium.new_context(**{"viewport": {"width": 1440, "height": 900}} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)

        def complain(text):
            is_late_icon = "net::ERR" in text and "/favicon.ico" in text  # asked for after the server stopped
            if not (is_late_icon or any(part in text for part in ignore)):
                complaints.append(text)

        context.on("requestfailed", lambda sent: _is_remote(sent.url) and complaints.append(sent.url))
        page = context.new_page()
        page.on("console", lambda m: m.type == "error" and complain(f"{m.text} ({m.location['url']})"))
        page.on("pageerror", lambda error: complain(f"{error.message}\n{error.stack}"))
        page.on("websocket", lambda opened: _is_remote(opened.url) and complaints.append(opened.url))
        return page

    yield open_page
    seen = list(complaints)
    for context in contexts:
        context.close()
    assert not seen


@pytest.fixture
def page(new_page):
    return new_page()


class Server:
    """`python ARGUMENTS` listening on loopback, where "{port}" in an argument stands for a free port.

    Use it in a `with` block. `kill()` and then `start()` bring it back on the same port.
    """

    def __init__(self, *arguments, path="/", cwd=None, env=None, python=sys.executable):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}{path}"
        self._command = [python, *(str(each).replace("{port}", str(self.port)) for each in arguments)]
        self._options = {"cwd": cwd, "env": os.environ | (env or {})}

    def start(self):
        give_up_real_time()
        self.process = subprocess.Popen(
            self._command, stdout=self._log, stderr=subprocess.STDOUT, **self._options
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return socket.create_connection(("127.0.0.1", self.port), timeout=1).close()
            except OSError:
                time.sleep(0.1)
        self.kill()
        raise AssertionError(f"The server did not start:\n{self.output}")

    def kill(self):
        """End it and its children at once, with no chance to tidy up."""
        import psutil

        if self.process.poll() is None:
            children = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.wait()

    @property
    def output(self):
        """All that it has printed."""
        return Path(self._log.name).read_text(encoding="utf-8", errors="replace")

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "server.log").open("ab")
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        print(self.output)  # pytest shows it beside a failure
        self._log.close()
        self._folder.cleanup()


def panel_serve(*arguments, app=EXPLORER, serve=(), **options):
    """A `Server` for `panel serve APP SERVE --args ARGUMENTS`."""
    where = ["--address", "127.0.0.1", "--port", "{port}", "--allow-websocket-origin", "127.0.0.1:{port}"]
    command = ["-m", "panel", "serve", app, *where, *serve, *(["--args", *arguments] if arguments else [])]
    return Server(*command, path=f"/{Path(app).stem}", **options)


def jupyter_lab(folder, notebook):
    """A `Server` for JupyterLab with `notebook` open, which keeps all of its own files in `folder`."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    return Server(
        *("-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port={port}"),
        *("--IdentityProvider.token=test", "--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        path=f"/lab/tree/{notebook}?token=test",
        cwd=folder,
        env={name: str(Path(folder, f".{name.lower()}")) for name in names},
    )


def open_tab(page, name):
    page.locator(".tabs").get_by_role("button", name=name).click()


def shown_number(canvas, frame):
    """Wait until a camera's canvas says that it shows `frame`, and read the number painted there."""
    from playwright.sync_api import expect

    expect(canvas).to_have_attribute("data-frame", str(frame))
    return canvas.evaluate(READ_PAINTED)


READ_PAINTED = f"""(canvas) => {{
    let number = 0;
    for (let bit = 0; bit < {BITS}; bit++) {{
        const [x, y] = [((bit % 4) + 0.5) * canvas.width / 4, ((bit >> 2) + 0.5) * canvas.height / 4];
        number |= (canvas.getContext("2d").getImageData(x, y, 1, 1).data[0] > 127) << bit;
    }}
    return number;
}}"""


def _is_remote(url):
    address = urlsplit(url)
    return address.scheme in ("http", "https", "ws", "wss") and address.hostname not in _LOOPBACK

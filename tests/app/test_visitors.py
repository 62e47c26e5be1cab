"""Who is served, and what is left when they go. Every server here is the test's own."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest

from tests.support.browser import EXPLORER, PATIENCE_SECONDS, Server, open_tab
from tests.support.datasets import write_dataset

# The explorer, which also writes down whether this visitor got a session, and how many are alive.
WATCHED = f"""
import gc, pathlib, runpy
import panel as pn
from robolens.app.session import Session

if "count" in pn.state.session_args:
    gc.collect()
    pathlib.Path("alive").write_text(str(sum(isinstance(each, Session) for each in gc.get_objects())))
else:
    runpy.run_path({str(EXPLORER)!r})
    refused = any("serves only" in getattr(each, "text", "") for each in pn.state.curdoc.roots)
    pathlib.Path("served").write_text(str(not refused))
"""
FROM_AFAR = {"X-Forwarded-For": "192.0.2.7"}


@contextmanager
def watched(folder, *options, arguments=(), address="127.0.0.1"):
    if not (folder / "arm").exists():
        write_dataset(folder / "arm", cameras=["top"])
    (folder / "watched.py").write_text(WATCHED)
    where = ["--address", address, "--port", "{port}", "--allow-websocket-origin", "127.0.0.1:{port}"]
    command = ["-m", "panel", "serve", "watched.py", *where, *options, "--args", "arm", *arguments]
    with Server(*command, path="/watched", cwd=folder) as server:
        yield server


def written(path, url, headers=None, opener=None):
    """What the server writes to `path` on a visit to `url`; None if the page never ran."""
    path.unlink(missing_ok=True)
    (opener or build_opener(ProxyHandler({}))).open(Request(url, headers=headers or {}), timeout=90).close()
    return path.read_text() if path.exists() else None


def test_a_visitor_through_a_proxy_is_served_only_with_allow_remote(tmp_path):
    with watched(tmp_path) as server:
        assert written(tmp_path / "served", server.url) == "True"
        assert written(tmp_path / "served", server.url, FROM_AFAR) == "False"
    with watched(tmp_path, arguments=["--allow-remote"]) as server:
        assert written(tmp_path / "served", server.url, FROM_AFAR) == "True"


def test_with_authentication_on_whoever_logs_in_is_served(tmp_path):
    with watched(tmp_path, "--basic-auth", "sesame", "--cookie-secret", "for this test only") as server:
        visitor = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        assert written(tmp_path / "served", server.url, FROM_AFAR, visitor) is None
        visitor.open(
            urljoin(server.url, "login"), urlencode({"username": "a", "password": "sesame"}).encode()
        )
        assert written(tmp_path / "served", server.url, FROM_AFAR, visitor) == "True"


def visit_from_both_addresses(folder):
    """Runs inside a network namespace of its own, where 192.0.2.1 is this machine's other address."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", "192.0.2.1/32", "dev", "lo"], check=True)
    with watched(folder, address="0.0.0.0") as server:
        assert written(folder / "served", server.url) == "True"
        assert written(folder / "served", server.url.replace("127.0.0.1", "192.0.2.1")) == "False"


def test_a_visitor_from_another_address_is_refused(tmp_path):
    isolated = ["unshare", "--map-root-user", "--net"]
    if not all(map(shutil.which, ["unshare", "ip"])) or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("No network namespace can be made here")
    code = f"from tests.app.test_visitors import *; visit_from_both_addresses(Path({str(tmp_path)!r}))"
    subprocess.run([*isolated, sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


@pytest.mark.browser
def test_a_closed_tab_leaves_no_session_behind(tmp_path, page):
    with watched(tmp_path, "--check-unused-sessions", "300", "--unused-session-lifetime", "8000") as server:
        page.goto(server.url)
        page.locator(".scatter .bk-Canvas").wait_for()
        open_tab(page, "Distributions")
        page.locator(".in-range .tabulator-cell:visible").first.click()
        page.get_by_role("img", name="top").and_(page.locator("[data-frame]")).wait_for()
        for name in ("Normalisation", "Embodiment", "Verify", "Export"):
            open_tab(page, name)
            page.wait_for_url(f"**/*view={name.lower()}*")
        assert written(tmp_path / "alive", f"{server.url}?count=1") == "1"
        page.close()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while written(tmp_path / "alive", f"{server.url}?count=1") != "0":
            assert time.monotonic() < deadline
            time.sleep(2)
        assert "Traceback" not in server.output
        assert "failed" not in server.output

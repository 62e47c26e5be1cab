import socket
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.browser import Server, open_tab, panel_serve
from tests.support.datasets import snapshot, write_dataset


@pytest.fixture
def arm(tmp_path):
    return write_dataset(tmp_path / "arm")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["absent"], "absent does not exist"),
        (["--embodiment", "LIBERO_PANDO"], "Did you mean 'LIBERO_PANDA'"),
        (["--origin", "localhost:eighty"], "not an origin"),
        (["--memory", "lots"], "not an amount of memory"),
        (["other", "--review", "verdicts.jsonl"], "one dataset"),
    ],
)
def test_bad_input_is_refused_before_anything_listens(cli, arm, options, message):
    assert message in cli("explore", arm, *options, exit_code=2).stderr


def test_a_port_in_use_is_named(cli, arm):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in cli("explore", arm, "--port", port, exit_code=2).stderr


def test_a_page_through_a_tunnel_to_another_port_needs_its_origin_named(arm):
    def answer_to(origin):
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers = upgrade | {"Sec-WebSocket-Key": "a" * 22 + "==", "Origin": f"http://{origin}"}
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
            connection.request("GET", "/ws", headers=headers)
            return connection.getresponse().status

    options = ["--port", "{port}", "--no-browser", "--origin", "http://localhost:8000/"]
    with Server("-m", "robolens", "explore", arm, *options) as server:
        origins = [f"localhost:{server.port}", "localhost:8000", "localhost:8001"]
        assert [answer_to(origin) for origin in origins] == [101, 101, 403]
        assert "localhost:8001" in server.output


@pytest.mark.browser
def test_it_listens_on_loopback_works_on_dask_and_takes_the_verdicts_named(cli, arm, tmp_path, page):
    from distributed import LocalCluster

    cli("mark", arm, 2, "drop", "--review", tmp_path / "verdicts.jsonl")
    before = snapshot(tmp_path)
    cluster = LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    )
    options = ["--read-only", "--review", "verdicts.jsonl", "--scheduler", cluster.scheduler_address]
    command = ["-m", "robolens", "explore", arm, "--port", "{port}", "--no-browser", *options]
    with cluster, Server(*command, cwd=tmp_path) as server:
        sockets = psutil.Process(server.process.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        page.goto(f"{server.url}?view=distributions")
        expect(page.get_by_text("episode 2 (marked drop)")).to_be_visible()
        expect(page.get_by_text("Largest moves")).to_be_visible()
        expect(page.get_by_text("read-only", exact=True)).to_be_visible()
        open_tab(page, "Export")
        expect(page.get_by_role("heading", name="Verdicts on 1 episode")).to_be_visible()
        assert cluster.scheduler.n_tasks > 0
        assert f"http://localhost:{server.port}/" in server.output
        page.close()
    assert snapshot(tmp_path) == before


@pytest.mark.browser
def test_under_panel_serve_a_bad_dataset_is_named_on_a_page_that_still_works(tmp_path, page):
    with panel_serve("absent", cwd=tmp_path) as server:
        page.goto(server.url)
        expect(page.get_by_role("alert")).to_contain_text("absent does not exist")
        expect(page.get_by_role("heading", level=1)).to_contain_text("demo")
        page.close()

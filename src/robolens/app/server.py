"""Serves the explorer: who may visit, each visitor's page, and robolens' own loopback server."""

import errno
import gc
import logging
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from ipaddress import ip_address
from pathlib import Path
from threading import Event
from typing import Any

import panel as pn
from panel.io.server import get_server
from tornado.httputil import HTTPServerRequest
from tornado.websocket import WebSocketClosedError

from robolens.app.address import go_to_address, open_options_in
from robolens.app.catalog import DatasetCatalog, dataset_id
from robolens.app.components import markup
from robolens.app.event_loop import PAGE_SCRIPT, echo_inputs
from robolens.app.explorer import Explorer
from robolens.app.head_start import is_ranked
from robolens.app.pages import import_pages
from robolens.app.panel_internals import forget_models, real_request, use_own_style_sheets
from robolens.app.session import POSITION, Session
from robolens.app.theme import use_design
from robolens.errors import RobolensError
from robolens.parallel import Settings, running

_DEFAULT_PORTS = range(5006, 5026)
_SECONDS_FOR_CACHED_RESULT = 0.5
_REFUSAL = (
    "This explorer serves only the machine that it runs on. Reach it through an SSH tunnel, or ask its "
    "owner to turn on Panel's authentication or to start it with --allow-remote."
)
_PROXY_HEADERS = {"forwarded", "x-forwarded-for", "x-real-ip"}


@dataclass(frozen=True)
class ServerOptions:
    """What the server's owner chose at start-up.

    Attributes:
        embodiment: A tag or a file, for the named datasets.
        review: The file of verdicts, for the first of them.
        problem: An error from start-up, which every visitor is shown.
    """

    catalog: DatasetCatalog
    settings: Settings
    embodiment: str | None = None
    review: Path | None = None
    allow_remote: bool = False
    problem: str = ""


def serve(
    server_options: ServerOptions,
    *,
    port: int | None,
    origins: Sequence[str],
    browser: bool,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted, on `port` or the first free one from 5006. `announce` gets the address."""
    server = _listen(
        server_options, _DEFAULT_PORTS if port is None else [port], [_parse_origin(each) for each in origins]
    )
    server.start()
    gc.freeze()  # so that the collector does not scan the libraries again after each closed tab
    announce(f"http://localhost:{server.port}/")
    if browser:
        server.io_loop.add_callback(server.show, "/")
    server.io_loop.add_callback(import_pages)  # while the browser starts
    with suppress(KeyboardInterrupt):
        server.io_loop.start()


def _parse_origin(origin: str) -> str:
    """`HOST[:PORT]`, also out of an address that was pasted whole."""
    host = re.sub(r"^https?://|/.*$", "", origin.strip(), flags=re.IGNORECASE)
    if not re.fullmatch(r"[^\s:]+(:[0-9]+)?", host):
        raise RobolensError(f"{origin!r} is not an origin. Give HOST or HOST:PORT, as in localhost:8000.")
    return host


def _listen(server_options: ServerOptions, ports: Sequence[int], origins: Sequence[str]) -> Any:
    for port in ports:
        try:
            return get_server(
                {"/": lambda: explorer_page(server_options)},
                address="127.0.0.1",
                port=port,
                websocket_origin=[f"localhost:{port}", f"127.0.0.1:{port}", *origins],
                title="robolens",
                location=False,
                unused_session_lifetime_milliseconds=30_000,  # a slow tunnel takes a while to connect
            )
        except OSError as error:
            cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
    raise RobolensError(f"Port {ports[-1]} {cause}. Choose another with --port.")


def _may_visit(request: HTTPServerRequest | None) -> bool:
    """Whether a request comes from this machine, or from someone who has logged in."""
    if (pn.config.basic_auth or pn.config.oauth_provider) and pn.state.user not in (None, "guest"):
        return True
    return request is not None and _is_local(request)


def _is_local(request: HTTPServerRequest) -> bool:
    """Whether it came over loopback, and not through a proxy, which speaks for other machines."""
    if _PROXY_HEADERS & {name.lower() for name in request.headers}:
        return False
    try:
        address = ip_address(request.remote_ip or "")
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def explorer_page(server_options: ServerOptions) -> pn.viewable.Viewable:
    """One visitor's explorer at the position in their address, or a refusal."""
    document: Any = pn.state.curdoc
    if not (server_options.allow_remote or _may_visit(real_request(document))):
        return message_page(_REFUSAL)
    _prepare_document(document)
    import_pages()
    query = {
        key: values[-1].decode(errors="replace") for key, values in pn.state.session_args.items() if values
    }
    given = server_options.settings
    with running(workers=given.workers, memory=given.memory, scheduler=given.client):
        session = _open_session(server_options, query)
    document.on_session_destroyed(lambda context: _close_session(session, document))
    explorer = Explorer(session, server_options.catalog, owns_page=True)
    explorer.show_message(server_options.problem)
    return explorer.__panel__()


def message_page(text: str) -> pn.viewable.Viewable:
    """A page with nothing but a message."""
    _prepare_document(pn.state.curdoc)
    return markup.html(markup.message(text), margin=32, max_width=720)


def _close_session(session: Session, document: Any) -> None:
    forget_models(document)
    session.close()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """False for the traceback that Panel logs when a tab closes while it is being sent something."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


def _prepare_document(document: Any) -> None:
    logging.getLogger("asyncio").addFilter(_is_worth_logging)
    warnings.filterwarnings("ignore", "reference already known")  # the browser echoing a model to Bokeh
    pn.extension("tabulator")
    use_design()
    use_own_style_sheets(document)
    echo_inputs(document)
    document.config.update(reconnect_session=False, notify_connection_status=False)  # `BrowserTab` does both
    document.template_variables["page_script"] = PAGE_SCRIPT
    document.template = files("robolens.app.theme").joinpath("page.html").read_text(encoding="utf-8")


def _open_session(server_options: ServerOptions, query: dict[str, str]) -> Session:
    """A session with the query's options. If its dataset cannot be opened, the first one is."""
    catalog, problem = server_options.catalog, ""
    try:
        dataset = catalog.open(query.get("dataset", catalog.default_name), open_options_in(query))
    except RobolensError as error:
        dataset, problem = catalog.open(catalog.default_name), str(error)
        query = {key: query[key] for key in query if key not in POSITION}  # it would mislead on another
    first_paint = Event()
    if {"view", "episode"} & query.keys():
        first_paint.set()  # only the Overview has anything to show before the results
    pn.state.onload(first_paint.set)
    named = [dataset_id(each) for each in catalog.named.values()]
    session = Session(
        dataset,
        access=catalog.access,
        review=server_options.review if dataset_id(dataset) == named[0] else None,
        embodiments=dict.fromkeys(named, server_options.embodiment),
        first_paint=first_paint,
    )
    session.review_files[named[0]] = server_options.review
    go_to_address(session, query)
    session.report("dataset", problem)
    if not query and is_ranked(dataset):
        for job in (session.resolved_embodiment, session.ranking):  # so that the page comes with the result
            job.hurry(_SECONDS_FOR_CACHED_RESULT)
    return session

"""The explorer's own server, which listens on loopback only."""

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
from panel.io.resources import get_dist_path
from panel.io.server import get_server
from tornado.websocket import WebSocketClosedError

from robolens.app.address import go_to_place, picks_in
from robolens.app.catalog import DatasetCatalog
from robolens.app.components import markup
from robolens.app.components.notebook_output import PATCH_QUEUE_SCRIPT
from robolens.app.explorer import Explorer
from robolens.app.pages import import_pages
from robolens.app.session import Session
from robolens.app.theme import use_design
from robolens.errors import RobolensError
from robolens.parallel import Settings, running

_USUAL_PORTS = range(5006, 5026)


@dataclass(frozen=True)
class ServerOptions:
    """What the owner chose at start-up.

    Attributes:
        embodiment: A tag or a file, for the named datasets. Likewise `review`, for the first of them.
        problem: What went wrong at start-up, for every visitor to see.
    """

    library: DatasetCatalog
    settings: Settings
    embodiment: str | None = None
    review: Path | None = None
    allow_remote: bool = False
    problem: str = ""


def serve(
    site: ServerOptions,
    *,
    port: int | None,
    origins: Sequence[str],
    browser: bool,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted, on `port` or the first free one from 5006. `announce` gets the address."""
    server = _listening(site, _USUAL_PORTS if port is None else [port], [_host(each) for each in origins])
    server.start()
    gc.freeze()  # the libraries stay for good, and the collector need not walk them at each closed tab
    announce(f"http://localhost:{server.port}/")
    if browser:
        server.io_loop.add_callback(server.show, "/")
    with suppress(KeyboardInterrupt):
        server.io_loop.start()


def _host(origin: str) -> str:
    """`HOST[:PORT]`, also out of an address that was pasted whole."""
    host = re.sub(r"^https?://|/.*$", "", origin.strip(), flags=re.IGNORECASE)
    if not re.fullmatch(r"[^\s:]+(:[0-9]+)?", host):
        raise RobolensError(f"{origin!r} is not an origin. Give HOST or HOST:PORT, as in localhost:8000.")
    return host


def _listening(site: ServerOptions, ports: Sequence[int], origins: Sequence[str]) -> Any:
    for port in ports:
        try:
            return get_server(
                {"/": lambda: page(site)},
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


REFUSAL = (
    "This explorer serves only the machine that it runs on. Reach it through an SSH tunnel, or ask its "
    "owner to turn on Panel's authentication or to start it with --allow-remote."
)
_PROXY_HEADERS = {"forwarded", "x-forwarded-for", "x-real-ip"}


def is_welcome(request: Any) -> bool:
    """Whether a request comes from this machine, or from someone who has logged in."""
    if (pn.config.basic_auth or pn.config.oauth_provider) and pn.state.user not in (None, "guest"):
        return True
    # Bokeh's proxy of the request may take its headers from a token that the visitor wrote.
    return is_local(getattr(request, "_request", request))


def is_local(request: Any) -> bool:
    """Whether it came over loopback, and not through a proxy, which speaks for other machines."""
    if request is None or _PROXY_HEADERS & {name.lower() for name in request.headers}:
        return False
    try:
        address = ip_address(request.remote_ip)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def page(site: ServerOptions) -> pn.viewable.Viewable:
    """The explorer at the place that the address names, or a refusal."""
    document: Any = pn.state.curdoc
    if not (site.allow_remote or is_welcome(document.session_context.request)):
        return notice(REFUSAL)
    _dress(document)
    import_pages()
    query = {
        key: values[-1].decode(errors="replace") for key, values in pn.state.session_args.items() if values
    }
    given = site.settings
    with running(workers=given.workers, memory=given.memory, scheduler=given.client):
        session, problem = _session(site, query)
    document.on_session_destroyed(lambda context: _close(session, document))
    explorer = Explorer(session, site.library, owns_page=True)
    if problem or site.problem:
        explorer.show_message(problem or site.problem)
    return explorer.__panel__()


def notice(text: str) -> pn.viewable.Viewable:
    """A page with nothing but a message."""
    _dress(pn.state.curdoc)
    return markup.html(markup.message(text), margin=32, max_width=720)


def _close(session: Session, document: Any) -> None:
    """Bokeh has taken the page's models apart by now, so Panel must send them no more changes."""
    for key in [key for key, view in pn.state._views.items() if view[2] is document]:
        del pn.state._views[key]
    session.close()


def _is_news(record: logging.LogRecord) -> bool:
    """A tab that closes while it is being sent something is no fault, but Panel leaves a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


def _dress(document: Any) -> None:
    logging.getLogger("asyncio").addFilter(_is_news)
    warnings.filterwarnings("ignore", "reference already known")  # the browser echoing a model to Bokeh
    pn.extension("tabulator")
    use_design()
    # Panel says where its style sheets are only as it sends the HTML. What is built sooner would use a CDN.
    document.template_variables["dist_url"] = get_dist_path(cdn=False)
    document.template_variables["patches_in_turn"] = PATCH_QUEUE_SCRIPT
    document.template = files("robolens.app.theme").joinpath("page.html").read_text(encoding="utf-8")


def _session(site: ServerOptions, query: dict[str, str]) -> tuple[Session, str]:
    """The session at as much of the query's place as exists, and what was wrong with the rest."""
    library, problem = site.library, ""
    first = library.names[0]
    try:
        name = query.get("dataset", first)
        dataset, picks = library.open(name), picks_in(query)
    except RobolensError as error:
        name, query, problem = first, {}, str(error)
        dataset, picks = library.open(first), {}
    if name in library.names:
        picks.setdefault("embodiment", site.embodiment)
    painted = Event()
    if {"view", "episode"} & query.keys():
        painted.set()  # only the Overview has anything to show before the results
    pn.state.onload(painted.set)
    review = site.review if dataset.root == library.root_of(first) else None
    session = Session(dataset, access=library.access, review=review, go=painted, **picks)
    session.review_files[library.root_of(first)] = site.review
    try:
        go_to_place(session, query)
    except RobolensError as error:
        problem = str(error)
    return session, problem

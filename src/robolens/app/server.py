"""The explorer's own server, which listens on loopback only."""

import errno
import gc
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from panel.io.server import get_server

from robolens.app.page import Site, page
from robolens.errors import RobolensError

_USUAL_PORTS = range(5006, 5026)


def serve(
    site: Site, *, port: int | None, origins: Sequence[str], browser: bool, announce: Callable[[str], None]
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


def _listening(site: Site, ports: Sequence[int], origins: Sequence[str]) -> Any:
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

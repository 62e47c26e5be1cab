"""A loopback proxy that makes a test's own server seem far away."""

import socket
import socketserver
import time
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Event, Thread


class SlowLink:
    """Passes requests on to a `browser.Server`, and delays its websockets by `seconds` in each direction.

    Use it in a `with` block, and open its `url` in place of the server's.
    """

    def __init__(self, server, seconds=0.5):
        self.seconds = seconds
        self._server_port = server.port
        self._flowing = Event()
        self._flowing.set()
        self._listener = socketserver.ThreadingTCPServer(
            ("127.0.0.1", 0), lambda browser, *_: self._serve(browser)
        )
        self._listener.daemon_threads = True
        self.port = self._listener.server_address[1]
        self.url = server.url.replace(f":{server.port}", f":{self.port}")

    @contextmanager
    def held(self):
        """A block in which no websocket message passes, however slowly the test itself runs."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def __enter__(self):
        Thread(target=self._listener.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._listener.shutdown()
        self._listener.server_close()

    def _serve(self, browser):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._server_port)) as server:
            request = b""
            while b"\r\n\r\n" not in request and (more := browser.recv(1 << 16)):
                request += more
            is_websocket = b"upgrade: websocket" in request.lower()
            # The server takes websockets only from pages at its own address.
            origin = b"Origin: http://127.0.0.1:%d"
            server.sendall(request.replace(origin % self.port, origin % self._server_port))
            Thread(target=self._relay, args=[browser, server, is_websocket], daemon=True).start()
            self._relay(server, browser, is_websocket)

    def _relay(self, source, target, delayed):
        chunks = SimpleQueue()

        def read():
            with suppress(OSError):
                while chunk := source.recv(1 << 16):
                    chunks.put((time.monotonic() + self.seconds, chunk))
            chunks.put(None)

        Thread(target=read, daemon=True).start()
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for due, chunk in iter(chunks.get, None):
                if delayed:
                    time.sleep(max(0, due - time.monotonic()))
                    self._flowing.wait()
                target.sendall(chunk)
            target.shutdown(socket.SHUT_RDWR)

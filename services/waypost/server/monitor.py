"""The HTTP port: `/metrics` for Prometheus, `/healthz` and `/readyz` for probes.

It follows the gRPC port's rules: the same host, the same TLS, and a token for the metrics.
"""

import socket
import ssl
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import MetricsHandler

from waypost.server.access import Access, Role, Unauthenticated
from waypost.server.settings import Settings


def start_monitor(settings: Settings, port: int, is_ready: Callable[[], bool]) -> None:
    access = Access(settings)

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            if self.path == "/healthz":
                self._answer(HTTPStatus.OK)
            elif self.path == "/readyz":
                self._answer(HTTPStatus.OK if is_ready() else HTTPStatus.SERVICE_UNAVAILABLE)
            else:
                try:
                    access.check(self.headers.get("Authorization", ""), Role.QUERY)
                except Unauthenticated:
                    self._answer(HTTPStatus.UNAUTHORIZED)
                else:
                    super().do_GET()

        def _answer(self, status: HTTPStatus) -> None:
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

        def handle_error(self, request: Any, client_address: Any) -> None:
            """A client that hangs up or fails its handshake is not worth a traceback."""

    server = Server((settings.host, port), Handler)
    if settings.tls_cert:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(settings.tls_cert, settings.tls_key)
        # The handshake then happens in the request's thread, where it cannot hold up others.
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()

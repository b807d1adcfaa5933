"""A loopback HTTP server that records every request and sends the replies that a test configures."""

import contextlib
import socket
import socketserver
import ssl
import threading
from collections import deque
from collections.abc import Callable

from harness import http1_server, http2_server
from harness.exchange import RecordedRequest, Reply

Responder = Reply | Callable[[RecordedRequest], Reply]


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128


class Backend:
    """Serves HTTP/1.1 and cleartext HTTP/2 on one port, or HTTP/1.1 over TLS."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.requests: list[RecordedRequest] = []
        """A request is recorded when its headers arrive, so a truncated request counts too."""
        self._queued_replies: deque[Responder] = deque()
        self._default_reply: Responder = Reply()
        self._tls = tls
        self.reset()
        self._server = _Server(("127.0.0.1", 0), self._serve_connection)  # type: ignore[arg-type]
        self.port: int = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self) -> None:
        self.requests.clear()
        self._queued_replies.clear()
        self._default_reply = Reply.json({"ok": True})

    def set_default_reply(self, responder: Responder) -> None:
        """Sets the reply that is used while no queued reply is left."""
        self._default_reply = responder

    def queue_replies(self, *responders: Responder) -> None:
        """Queues one reply for each of the next requests, in order."""
        self._queued_replies.extend(responders)

    def get_single_request(self) -> RecordedRequest:
        assert len(self.requests) == 1, f"expected one request, received {self.requests}"
        return self.requests[0]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _get_reply(self, request: RecordedRequest) -> Reply:
        responder = self._queued_replies.popleft() if self._queued_replies else self._default_reply
        return responder(request) if callable(responder) else responder

    def _serve_connection(self, connection: socket.socket, *_: object) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The proxy closes the connection when a request times out or is cancelled.
        with contextlib.suppress(OSError):
            if self._tls:
                with self._tls.wrap_socket(connection, server_side=True) as tls_connection:
                    http1_server.serve_connection(tls_connection, self.requests.append, self._get_reply)
            elif connection.recv(3, socket.MSG_PEEK) == b"PRI":
                http2_server.serve_connection(connection, self.requests.append, self._get_reply)
            else:
                http1_server.serve_connection(connection, self.requests.append, self._get_reply)

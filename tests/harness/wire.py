"""HTTP/1.1 and HTTP/2 clients that send a request without validating or normalizing it."""

import contextlib
import http.client
import socket
import ssl
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import h2.events
import h2.exceptions

from harness.exchange import HeaderList, Headers, encode_headers
from harness.http2 import Http2Peer

TIMEOUT_SECONDS = 30


@dataclass
class Request:
    method: str = "POST"
    target: str = "/mcp"
    headers: HeaderList = field(default_factory=dict)
    body: bytes | Sequence[bytes] = b""
    """A list is sent chunk by chunk, with no `content-length`."""
    trailers: HeaderList = field(default_factory=dict)
    host: str | None = None


@dataclass
class Response:
    status: int
    headers: Headers
    """Includes HTTP/2 trailers."""
    body: bytes
    complete: bool = True
    """False if the stream was reset or truncated."""


@dataclass(frozen=True)
class Address:
    port: int
    tls: ssl.SSLContext | None = None
    timeout_seconds: float = TIMEOUT_SECONDS

    def __str__(self) -> str:
        return f"127.0.0.1:{self.port}"

    def connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), self.timeout_seconds)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.tls.wrap_socket(connection, server_hostname="localhost") if self.tls else connection


_allocated_ports: set[int] = set()


def allocate_address() -> Address:
    """A loopback port that is free now, and that no earlier call returned."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _allocated_ports:
            _allocated_ports.add(port)
            return Address(port)


def encode_http1(address: Address, request: Request) -> list[bytes]:
    """The request as HTTP/1.1, with one element for each socket write."""

    def format_headers(headers: list[tuple[bytes, bytes]]) -> bytes:
        return b"".join(b"%s: %s\r\n" % header for header in headers) + b"\r\n"

    start = f"{request.method} {request.target} HTTP/1.1\r\nhost: {request.host or address}\r\n".encode()
    headers = encode_headers(request.headers)
    trailers = encode_headers(request.trailers)
    if isinstance(request.body, bytes) and not trailers:
        return [start + format_headers([*headers, (b"content-length", b"%d" % len(request.body))]) + request.body]
    chunks = [b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in _get_body_chunks(request)]
    return [
        start + format_headers([*headers, (b"transfer-encoding", b"chunked")]),
        *chunks,
        b"0\r\n" + format_headers(trailers),
    ]


def read_http1(connection: socket.socket, method: str = "POST") -> Response:
    with http.client.HTTPResponse(connection, method=method) as reply:
        reply.begin()
        try:
            return Response(reply.status, Headers(reply.getheaders()), reply.read())
        except http.client.IncompleteRead as error:
            return Response(reply.status, Headers(reply.getheaders()), error.partial, complete=False)
        except ConnectionResetError:
            return Response(reply.status, Headers(reply.getheaders()), b"", complete=False)


def send_http1(address: Address, request: Request) -> Response:
    with address.connect() as connection:
        # A server may respond and close the connection before it has read the complete request.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            for index, chunk in enumerate(encode_http1(address, request)):
                time.sleep(0.002 if index else 0)
                connection.sendall(chunk)
        return read_http1(connection, request.method)


def send_http2(address: Address, request: Request) -> Response:
    with address.connect() as connection:
        peer = Http2Peer(connection, client=True)
        chunks = _get_body_chunks(request)
        trailers = encode_headers(request.trailers)
        start = {
            ":method": request.method,
            ":scheme": "http",
            ":authority": request.host or str(address),
            ":path": request.target,
        }
        headers = encode_headers(start) + encode_headers(request.headers)
        peer.h2.send_headers(1, headers, end_stream=not chunks and not trailers)
        with contextlib.suppress(h2.exceptions.StreamClosedError):
            for count, chunk in enumerate(chunks, 1):
                peer.send(1, chunk, end=count == len(chunks) and not trailers)
            if trailers:
                peer.h2.send_headers(1, trailers, end_stream=True)
        peer.flush()
        return _read_http2(peer)


def _read_http2(peer: Http2Peer) -> Response:
    response = Response(0, Headers([]), b"")
    while not apply_http2_event(response, peer.next_event()):
        pass
    return response


def apply_http2_event(response: Response, event: h2.events.Event) -> bool:
    """Applies a stream's event to `response`. Returns whether the stream has ended."""
    if isinstance(event, h2.events.ResponseReceived):
        response.headers = Headers((name.decode(), value.decode("latin-1")) for name, value in event.headers)
        response.status = int(response.headers.pop(":status"))
    elif isinstance(event, h2.events.DataReceived):
        response.body += event.data
    elif isinstance(event, h2.events.TrailersReceived):
        response.headers |= {name.decode(): value.decode("latin-1") for name, value in event.headers}
    elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset):
        response.complete = isinstance(event, h2.events.StreamEnded)
        return True
    return False


def _get_body_chunks(request: Request) -> list[bytes]:
    return [chunk for chunk in ([request.body] if isinstance(request.body, bytes) else request.body) if chunk]

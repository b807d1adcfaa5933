"""The mock backend's HTTP/1.1 server. It serializes replies itself, so that a test can send invalid ones."""

import socket
import time
from collections.abc import Callable

import h11

from harness.exchange import Headers, RecordedRequest, Reply, encode_headers


def serve_connection(
    connection: socket.socket, record: Callable[[RecordedRequest], None], respond: Callable[[RecordedRequest], Reply]
) -> None:
    while (request := _read_request(connection, record)) and _write_reply(connection, request, respond(request)):
        pass


def _read_request(connection: socket.socket, record: Callable[[RecordedRequest], None]) -> RecordedRequest | None:
    parser = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
    request = None
    parts = []
    while True:
        event = parser.next_event()
        if event is h11.NEED_DATA:
            if not (data := connection.recv(1 << 16)):
                return None
            parser.receive_data(data)
        elif isinstance(event, h11.Request):
            headers = Headers((name.decode(), value.decode("latin-1")) for name, value in event.headers)
            request = RecordedRequest(event.method.decode(), event.target.decode("latin-1"), headers, b"")
            record(request)
        elif isinstance(event, h11.Data):
            parts.append(event.data)
        elif request:
            request.body = b"".join(parts)
            return request


def _format_headers(headers: list[tuple[bytes, bytes]]) -> bytes:
    return b"".join(name + b": " + value + b"\r\n" for name, value in headers) + b"\r\n"


def _write_reply(connection: socket.socket, request: RecordedRequest, reply: Reply) -> bool:
    """Returns whether the connection can be reused."""
    time.sleep(reply.delay)
    if reply.reset_after == -1:
        return False
    headers = encode_headers(reply.headers)
    trailers = encode_headers(reply.trailers)
    chunked = reply.chunks is not None or bool(trailers)
    if chunked:
        headers.append((b"transfer-encoding", b"chunked"))
    elif reply.status not in (204, 304) and all(name.lower() != b"content-length" for name, _ in headers):
        headers.append((b"content-length", b"%d" % len(reply.body)))
    connection.sendall(b"HTTP/1.1 %d Mock\r\n" % reply.status + _format_headers(headers))
    if request.method == "HEAD":
        return True
    for sent_count, chunk in enumerate([reply.body] if reply.chunks is None else reply.chunks):
        time.sleep(reply.chunk_delay)
        if sent_count == reply.reset_after:
            break
        if chunk:
            connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunked else chunk)
    if reply.reset_after is not None:
        time.sleep(0.05)  # lets the proxy process the received data before the connection closes
        return False
    if chunked:
        connection.sendall(b"0\r\n" + _format_headers(trailers))
    return True

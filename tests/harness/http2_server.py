"""The mock backend's HTTP/2 server. It replies to one stream at a time."""

import contextlib
import socket
import time
from collections.abc import Callable

import h2.events
import h2.exceptions

from harness.exchange import Headers, RecordedRequest, Reply, encode_headers
from harness.http2 import Http2Peer


def serve_connection(
    connection: socket.socket, record: Callable[[RecordedRequest], None], respond: Callable[[RecordedRequest], Reply]
) -> None:
    peer = Http2Peer(connection, client=False)
    streams: dict[int, RecordedRequest] = {}
    while True:
        event = peer.next_event()
        if isinstance(event, h2.events.RequestReceived):
            headers = Headers((name.decode(), value.decode("latin-1")) for name, value in event.headers)
            streams[event.stream_id] = RecordedRequest(headers[":method"], headers[":path"], headers, b"")
            record(streams[event.stream_id])
        elif isinstance(event, h2.events.DataReceived):
            streams[event.stream_id].body += event.data
        elif isinstance(event, h2.events.TrailersReceived):
            streams[event.stream_id].trailers += event.headers
        elif isinstance(event, h2.events.StreamEnded):
            with contextlib.suppress(h2.exceptions.StreamClosedError):
                _write_reply(peer, event.stream_id, respond(streams.pop(event.stream_id)))
            peer.flush()


def _write_reply(peer: Http2Peer, stream: int, reply: Reply) -> None:
    time.sleep(reply.delay)
    if reply.reset_after != -1:
        peer.h2.send_headers(stream, [(b":status", b"%d" % reply.status), *encode_headers(reply.headers)])
        peer.flush()
        for sent_count, chunk in enumerate([reply.body] if reply.chunks is None else reply.chunks):
            time.sleep(reply.chunk_delay)
            if sent_count == reply.reset_after:
                break
            peer.send(stream, chunk)
    if reply.reset_after is not None:
        peer.h2.reset_stream(stream, error_code=2)
    elif trailers := encode_headers(reply.trailers):
        peer.h2.send_headers(stream, trailers, end_stream=True)
    else:
        peer.h2.end_stream(stream)

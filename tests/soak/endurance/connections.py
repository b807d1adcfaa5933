"""Persistent client connections, on which a request can be aborted at any phase."""

import contextlib
import socket
import struct
from abc import ABC, abstractmethod
from typing import ClassVar

import h2.exceptions

from harness import wire
from harness.exchange import Headers, encode_headers
from harness.http2 import Http2Peer
from soak.endurance.barriers import TIMEOUT_SECONDS, Phase

CANCEL = 8


class Connection(ABC):
    name: ClassVar[str]
    max_in_flight: ClassVar[int]

    def __init__(self, address: wire.Address) -> None:
        self._address, self._socket = address, address.connect()
        self._socket.settimeout(TIMEOUT_SECONDS)
        self.is_open = True

    @abstractmethod
    def start(self, request: wire.Request, stop_at: Phase | None = None) -> int:
        """Sends the request, or a part if it is to stop in the headers or the body. Returns its stream."""

    @abstractmethod
    def await_first_bytes(self, stream: int) -> None: ...

    @abstractmethod
    def read_response(self, stream: int) -> wire.Response:
        """The status is 0 if the stream was reset before it had one."""

    def abort_request(self, stream: int, *, abruptly: bool) -> None:
        if abruptly:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self) -> None:
        self.is_open = False
        self._socket.close()


class Http1Connection(Connection):
    name, max_in_flight = "HTTP/1.1", 1

    def start(self, request: wire.Request, stop_at: Phase | None = None) -> int:
        encoded = b"".join(wire.encode_http1(self._address, request))
        head = encoded.index(b"\r\n\r\n")
        ends: dict[Phase | None, int] = {Phase.HEADERS: head // 2, Phase.BODY: (head + len(encoded)) // 2}
        self._socket.sendall(encoded[: ends.get(stop_at)])
        return 0

    def await_first_bytes(self, stream: int) -> None:
        self._socket.recv(1)

    def read_response(self, stream: int) -> wire.Response:
        try:
            response = wire.read_http1(self._socket)
        except ConnectionResetError:
            response = wire.Response(0, Headers([]), b"", complete=False)
        if not response.complete or response.headers.get("connection") == "close":
            self.close()
        return response


class Http2Connection(Connection):
    name, max_in_flight = "HTTP/2", 6

    def __init__(self, address: wire.Address) -> None:
        super().__init__(address)
        self._peer = Http2Peer(self._socket, client=True)
        self._responses: dict[int, wire.Response] = {}
        self._unfinished: set[int] = set()
        self._is_mid_frame = False

    def start(self, request: wire.Request, stop_at: Phase | None = None) -> int:
        assert isinstance(request.body, bytes)
        stream = self._peer.h2.get_next_available_stream_id()
        start = {
            ":method": request.method,
            ":scheme": "http",
            ":authority": str(self._address),
            ":path": request.target,
        }
        self._peer.h2.send_headers(stream, encode_headers(start) + encode_headers(request.headers))
        self._responses[stream] = wire.Response(0, Headers([]), b"")
        self._unfinished.add(stream)
        if stop_at == Phase.HEADERS:
            self._socket.sendall(self._peer.h2.data_to_send()[:-5])
            self._is_mid_frame = True
        elif stop_at == Phase.BODY:
            self._peer.send(stream, request.body[: len(request.body) // 2])
        else:
            self._peer.send(stream, request.body, end=True)
        return stream

    def await_first_bytes(self, stream: int) -> None:
        while stream in self._unfinished and not self._responses[stream].status:
            self._read()

    def read_response(self, stream: int) -> wire.Response:
        while stream in self._unfinished:
            self._read()
        return self._responses.pop(stream)

    def abort_request(self, stream: int, *, abruptly: bool) -> None:
        """Unless abrupt, it resets the stream and keeps the connection."""
        if abruptly or self._is_mid_frame:
            return super().abort_request(stream, abruptly=abruptly)
        with contextlib.suppress(h2.exceptions.StreamClosedError):
            self._peer.h2.reset_stream(stream, CANCEL)
        self._peer.flush()
        self._unfinished.discard(stream)
        del self._responses[stream]

    def _read(self) -> None:
        event = self._peer.next_event()
        stream = getattr(event, "stream_id", 0)
        if stream in self._unfinished and wire.apply_http2_event(self._responses[stream], event):
            self._unfinished.remove(stream)

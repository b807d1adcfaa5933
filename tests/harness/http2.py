"""One HTTP/2 connection on a blocking socket, used by both the client and the mock backend."""

import socket
from collections import deque

import h2.config
import h2.connection
import h2.events
import h2.exceptions


class Http2Peer:
    def __init__(self, connection: socket.socket, *, client: bool) -> None:
        self._socket = connection
        self._events: deque[h2.events.Event] = deque()
        self.h2 = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=client, validate_outbound_headers=False)
        )
        self.h2.initiate_connection()
        self.flush()

    def flush(self) -> None:
        self._socket.sendall(self.h2.data_to_send())

    def next_event(self) -> h2.events.Event:
        while not self._events:
            self._receive()
        return self._events.popleft()

    def send(self, stream: int, data: bytes, *, end: bool = False) -> None:
        """Sends within flow control. With `end`, the last frame of data also ends the stream."""
        while True:
            window_size = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if data and window_size == 0:
                # The flow-control window of a reset stream never grows.
                if any(
                    isinstance(event, h2.events.StreamReset) and event.stream_id == stream for event in self._events
                ):
                    raise h2.exceptions.StreamClosedError(stream)
                self._receive()
                continue
            frame = data[:window_size]
            data = data[window_size:]
            self.h2.send_data(stream, frame, end_stream=end and not data)
            self.flush()
            if not data:
                return

    def _receive(self) -> None:
        if not (data := self._socket.recv(1 << 16)):
            raise ConnectionResetError("the peer closed the connection")
        for event in self.h2.receive_data(data):
            if isinstance(event, h2.events.DataReceived):
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            self._events.append(event)
        self.flush()

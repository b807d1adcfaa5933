"""Many large messages at once, each within its own limit."""

import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Client, ConfigDirectory, McpResponse, RecordedRequest, Reply, wire
from soak.limits.case import FAILED, MIB, PLAIN, REJECTED, SERVED, Case

# Each of the two workers may buffer 256 MiB of results, in buffers that take up to twice their length.
BUFFERED_MB = 2 * 256 * 2
UPLOADS, DOWNLOADS = 800, 200


def call_during_unfinished_uploads(client: Client) -> McpResponse:
    """The answer to a call that is made while the others lack their last byte."""
    (encoded_request,) = wire.encode_http1(
        client.address, client.build_call_request("subject", {"text": "x" * (MIB - 1000)})
    )
    with contextlib.ExitStack() as stack:
        for _ in range(UPLOADS):
            with contextlib.suppress(ConnectionError):
                stack.enter_context(client.address.connect()).sendall(encoded_request[:-1])
        time.sleep(1)
        return client.call("subject")


def build_unfinished_downloads_case() -> Case:
    may_finish = threading.Event()
    piece = b"x" * (4 * MIB - 1000)

    def chunks() -> Iterator[bytes]:
        yield piece
        may_finish.wait(20)

    def reply(_: RecordedRequest) -> Reply:
        return Reply(headers={"content-type": "text/plain"}, chunks=chunks())

    def send(client: Client) -> McpResponse:
        """Returns a failed response, if there is one."""
        request = client.build_call_request("subject")

        def call_and_get_failure(_: int) -> McpResponse | None:
            response = McpResponse(wire.send_http1(client.address, request))
            return None if response.succeeded else response

        threading.Timer(6, may_finish.set).start()
        with ThreadPoolExecutor(DOWNLOADS) as pool:
            others = [response for response in pool.map(call_and_get_failure, range(DOWNLOADS)) if response]
        return others[0] if others else client.call("subject")

    return Case(
        f"{DOWNLOADS} unfinished results of 4 MiB", SERVED | FAILED, PLAIN, send, reply, extra_memory_mb=BUFFERED_MB
    )


def list_cases(_: ConfigDirectory) -> Iterator[Case]:
    # Envoy may buffer each request whole, but no more than once.
    yield Case(
        f"{UPLOADS} unfinished requests of 1 MiB",
        SERVED | REJECTED,
        PLAIN,
        call_during_unfinished_uploads,
        extra_memory_mb=UPLOADS,
    )
    yield build_unfinished_downloads_case()

"""A stalled upload times out. Every layout is a listener of one Envoy, so the timeout elapses only once."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness import (
    Backend,
    Client,
    ConfigDirectory,
    Json,
    McpResponse,
    SharedEnvoy,
    build_policy_config,
    static,
    wire,
)
from harness.command import LAYOUTS
from harness.exchange import Headers, encode_headers
from harness.http2 import Http2Peer
from harness.rules import build_role_entry

CONFIG = build_policy_config({"ledger": build_role_entry("clerk")})
# Two pauses exceed the idle timeout of 15 s, and one does not.
PAUSE_SECONDS = 9


def encode_in_three_writes(client: Client) -> list[bytes]:
    (encoded,) = wire.encode_http1(client.address, client.build_call_request("ledger"))
    body_index = encoded.index(b"\r\n\r\n") + 4
    return [encoded[:body_index], encoded[body_index:-1], encoded[-1:]]


def send_writes(client: Client, writes: list[bytes], pause_seconds: float = 0) -> wire.Response:
    with client.address.connect() as connection:
        for index, data in enumerate(writes):
            time.sleep(pause_seconds if index else 0)
            connection.sendall(data)
        return wire.read_http1(connection)


def stall_after_headers(client: Client) -> wire.Response:
    return send_writes(client, encode_in_three_writes(client)[:1])


def stall_before_last_byte(client: Client) -> wire.Response:
    return send_writes(client, encode_in_three_writes(client)[:2])


def stall_http2_stream(client: Client) -> wire.Response:
    start = {":method": "POST", ":scheme": "http", ":authority": str(client.address), ":path": "/mcp"}
    with client.address.connect() as connection:
        peer = Http2Peer(connection, client=True)
        peer.h2.send_headers(1, encode_headers(start) + encode_headers(client.build_call_request("ledger").headers))
        peer.send(1, b'{"jsonrpc"')
        response = wire.Response(0, Headers([]), b"")
        while not wire.apply_http2_event(response, peer.next_event()):
            pass
        return response


def upload_slowly(client: Client) -> wire.Response:
    return send_writes(client, encode_in_three_writes(client), PAUSE_SECONDS)


STALLS: list[Callable[[Client], wire.Response]] = [stall_after_headers, stall_before_last_byte, stall_http2_stream]


def test_a_stalled_upload_times_out_and_a_slow_one_succeeds(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, backend: Backend
) -> None:
    token = config_directory.token_issuer.issue_token(role="clerk")
    clients: dict[str, Client] = {}

    def add_listeners(bootstrap: Json) -> None:
        for layout in LAYOUTS:
            rendered = static.render_bootstrap(config_directory, layout, CONFIG)
            listener, address = static.add_listener(rendered)
            bootstrap["static_resources"]["listeners"].append(listener)
            clients[layout] = Client(address, token=token)

    with (
        shared_envoy.deploy(config_directory, LAYOUTS[0], CONFIG, add_listeners) as envoy,
        ThreadPoolExecutor(len(LAYOUTS) * (len(STALLS) + 1)) as pool,
    ):
        stalled = {
            (layout, stall.__name__): pool.submit(stall, clients[layout]) for layout in LAYOUTS for stall in STALLS
        }
        slow = {layout: pool.submit(upload_slowly, clients[layout]) for layout in LAYOUTS}
        for case, future in stalled.items():
            response = McpResponse(future.result())
            assert (response.status, response.reason) == (408, "request_timeout"), case
        for layout, future in slow.items():
            assert McpResponse(future.result()).succeeded, layout
        assert len(backend.requests) == len(LAYOUTS)
        envoy.assert_no_trap()

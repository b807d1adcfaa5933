"""The gateway on a listener that also carries other traffic, in front of an HTTP/2 backend."""

import threading
from collections.abc import Callable, Iterator

import pytest

from harness import (
    Backend,
    ConfigDirectory,
    Json,
    Proxy,
    Reply,
    SharedEnvoy,
    build_policy_config,
    build_tool,
    static,
    wait_until,
    wire,
)
from harness.client import Sender
from harness.rules import build_filter_entry, build_role_entry

POLICY = build_policy_config(
    {"orders": build_filter_entry(col={"role": {"clerk": "!iban"}}), "save": build_role_entry("clerk")},
    build_tool("save", "/save", "POST"),
)
HTTP2_OPTIONS = {
    "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": {
        "@type": "type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions",
        "explicit_http_config": {"http2_protocol_options": {}},
    }
}


@pytest.fixture(scope="module")
def module_envoy(
    shared_envoy: SharedEnvoy, layout: str, create_config_directory: Callable[[], ConfigDirectory]
) -> Iterator[Proxy]:
    config_directory = create_config_directory()

    def edit_bootstrap(bootstrap: Json) -> None:
        static.get_cluster(bootstrap, config_directory.backends["api"].port)["typed_extension_protocol_options"] = (
            HTTP2_OPTIONS
        )
        website_cluster = static.get_cluster(bootstrap, config_directory.backends["other"].port)["name"]
        static.get_routes(static.get_listener(bootstrap)).append(
            {"match": {"prefix": "/"}, "route": {"cluster": website_cluster}}
        )

    config = POLICY | {
        "mcp-router": {"tools": [*POLICY["mcp-router"]["tools"], build_tool("unused", serviceId="other")]}
    }
    with shared_envoy.deploy(config_directory, layout, config, edit_bootstrap) as envoy:
        yield envoy


@pytest.fixture
def envoy(module_envoy: Proxy, backend: Backend) -> Iterator[Proxy]:
    yield module_envoy
    module_envoy.assert_no_trap()


@pytest.mark.parametrize("target", ["/", "/mcpx", "/mcp/more", "/shop?next=/mcp"])
def test_other_requests_pass_unmodified(envoy: Proxy, other_backend: Backend, target: str) -> None:
    other_backend.set_default_reply(Reply(418, b"not json", {"set-cookie": "a=1"}))
    headers = {"cookie": "b=2", "origin": "https://any.example", "authorization": "Basic abc", "x-note": b"\xff"}
    response = envoy.send(wire.Request("POST", target, headers, b"{not json"))
    assert (response.status, response.body, response.headers["set-cookie"]) == (418, b"not json", "a=1")
    request = other_backend.get_single_request()
    assert (request.target, request.body) == (
        target,
        b"{not json",
    )
    assert {name: request.headers[name] for name in headers} == headers | {"x-note": "\xff"}


def test_other_requests_are_not_subject_to_the_gateways_limits(envoy: Proxy, other_backend: Backend) -> None:
    size = 24 << 20
    other_backend.set_default_reply(Reply(body=b"y" * size))
    assert len(envoy.send(wire.Request("POST", "/upload", body=b"x" * size)).body) == size
    assert len(other_backend.get_single_request().body) == size


def test_other_requests_stream_in_both_directions(envoy: Proxy, other_backend: Backend) -> None:
    first_chunk_read = threading.Event()

    def generate_chunks() -> Iterator[bytes]:
        yield b"early"
        first_chunk_read.wait(2 * wire.TIMEOUT_SECONDS)
        yield b"late"

    other_backend.set_default_reply(Reply(chunks=generate_chunks()))
    *first_writes, last_write = wire.encode_http1(envoy.address, wire.Request("POST", "/stream", body=[b"a"]))
    with envoy.address.connect() as connection:
        connection.sendall(b"".join(first_writes))
        wait_until(lambda: other_backend.requests)
        connection.sendall(last_write)
        with connection.makefile("rb") as response:
            assert b"early\r\n" in response
        first_chunk_read.set()


def test_a_call_reaches_an_http2_backend_without_the_clients_trailers(envoy: Proxy, backend: Backend) -> None:
    clerk = envoy.create_caller(role="clerk")
    clerk.sender = wire.send_http2
    request = clerk.build_call_request("save", {"a": "x" * 100_000})
    request.trailers = {"x-user-id": "forged"}
    assert clerk.send(request).succeeded
    assert (backend.get_single_request().headers[":method"], backend.get_single_request().json) == (
        "POST",
        {"a": "x" * 100_000},
    )
    assert not backend.get_single_request().trailers


@pytest.mark.parametrize("sender", [wire.send_http1, wire.send_http2])
@pytest.mark.parametrize("padding", [0, 500_000])
def test_a_reply_with_trailers_is_filtered(envoy: Proxy, backend: Backend, sender: Sender, padding: int) -> None:
    backend.set_default_reply(
        Reply(chunks=[b'{"id":1,', b" " * padding, b'"iban":"s3cret"}'], trailers={"x-note": "s3cret"})
    )
    clerk = envoy.create_caller(role="clerk")
    clerk.sender = sender
    response = clerk.call("orders")
    assert response.structured_content == {"id": 1}
    assert "s3cret" not in response.raw_text


def test_a_reply_with_only_trailers_is_an_empty_success(envoy: Proxy, backend: Backend) -> None:
    backend.set_default_reply(Reply(chunks=[], trailers={"x-note": "1"}))
    assert envoy.create_caller(role="clerk").call("save").text == "success"


def test_a_stream_reset_during_the_body_is_not_a_success(envoy: Proxy, backend: Backend) -> None:
    backend.set_default_reply(Reply(chunks=[b'{"iban":"s3cret"}', b" "], chunk_delay=0.05, reset_after=1))
    response = envoy.create_caller(role="clerk").call("save")
    assert not response.succeeded and "s3cret" not in response.raw_text

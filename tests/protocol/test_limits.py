"""Size and depth limits are exact, independent of Envoy's buffer size."""

import json

import pytest

from harness import INVALID_REQUEST, Backend, Client, Gateway, Reply, build_open_config, build_tool, wire
from harness.client import Sender

CONFIG = build_open_config(build_tool("store", "/store", "POST"))
REQUEST_LIMIT = 1 << 20
RESPONSE_LIMIT = 4 << 20
SENDERS = pytest.mark.parametrize("sender", [wire.send_http1, wire.send_http2])


def build_sized_request(client: Client, size: int, *, chunked: bool = False) -> wire.Request:
    request = client.build_call_request("store", {"text": "@"})
    body = request.body.replace(b"@", b"x" * (size - len(request.body) + 1))
    request.body = [body[offset : offset + 100_000] for offset in range(0, size, 100_000)] if chunked else body
    return request


def build_sized_body(size: int, filler: bytes = b"x") -> bytes:
    return b'{"a":"%s"}' % (filler * ((size - 8) // len(filler)))


@SENDERS
@pytest.mark.parametrize("size", [40_000, REQUEST_LIMIT])
def test_a_request_up_to_the_limit_arrives_complete(
    client: Client, backend: Backend, sender: Sender, size: int
) -> None:
    client.sender = sender
    request = build_sized_request(client, size)
    assert client.send(request).succeeded
    assert backend.get_single_request().json == json.loads(request.body)["params"]["arguments"]


@SENDERS
@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size", [REQUEST_LIMIT + 1, 3 * REQUEST_LIMIT])
def test_a_larger_request_gets_413_naming_the_limit(
    client: Client, backend: Backend, sender: Sender, chunked: bool, size: int
) -> None:
    client.sender = sender
    response = client.send(build_sized_request(client, size, chunked=chunked))
    assert response.status_and_code == (413, INVALID_REQUEST)
    assert str(REQUEST_LIMIT) in response.error["message"]
    assert not backend.requests


@pytest.mark.parametrize("nested", ["[" * 100_000 + "]" * 100_000, '{"a":' * 100_000 + "1" + "}" * 100_000], ids="[{")
@pytest.mark.parametrize("member", ["arguments", "unread"])
def test_100000_levels_of_nesting_are_rejected(client: Client, backend: Backend, nested: str, member: str) -> None:
    request = client.build_request(client.build_message("tools/call", {"name": "store", member: {"a": "@"}}))
    request.body = request.body.replace(b'"@"', nested.encode())
    assert client.send(request).status_and_code == (400, INVALID_REQUEST)
    assert not backend.requests


def test_nesting_within_the_default_depth_is_served(client: Client, backend: Backend) -> None:
    arguments = '{"a":' + "[" * 125 + "]" * 125 + "}"
    assert client.call("store", arguments).succeeded
    assert backend.get_single_request().body == arguments.encode()


@pytest.mark.parametrize("filler", [b"x", b'\\"'], ids=["plain", "doubles-when-escaped"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_result_up_to_the_limit_arrives_complete(
    client: Client, backend: Backend, filler: bytes, chunked: bool
) -> None:
    body = build_sized_body(RESPONSE_LIMIT, filler)
    backend.set_default_reply(Reply(chunks=[body[:5], body[5:]]) if chunked else Reply.json(body))
    is_complete = client.call("store").structured_content == json.loads(body)
    assert is_complete


def test_a_large_result_reaches_an_http2_client(client: Client, backend: Backend) -> None:
    client.sender = wire.send_http2
    backend.set_default_reply(Reply.json(build_sized_body(RESPONSE_LIMIT)))
    assert len(client.call("store").structured_content["a"]) == RESPONSE_LIMIT - 8


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size", [RESPONSE_LIMIT + 1, 6 * RESPONSE_LIMIT])
def test_a_larger_result_is_an_error_with_none_of_its_bytes(
    client: Client, backend: Backend, chunked: bool, size: int
) -> None:
    body = build_sized_body(size)
    backend.set_default_reply(Reply(chunks=[body]) if chunked else Reply.json(body))
    error_text = client.call("store").error_text
    assert "store" in error_text and "xxx" not in error_text


def test_a_deeply_nested_reply_gives_a_result(gateway: Gateway, backend: Backend) -> None:
    backend.set_default_reply(Reply.json(b"[" * 100_000 + b"]" * 100_000))
    response = gateway.send(gateway.create_client().build_call_request("store"))
    assert (response.status, response.complete) == (200, True)
    assert b'"result"' in response.body[:100]


def test_the_size_limits_can_be_raised(gateway: Gateway, client: Client, backend: Backend) -> None:
    gateway.load_config(
        build_open_config(
            build_tool("store", "/store", "POST"), maxRequestBodyBytes=6 << 20, maxResponseBodyBytes=9 << 20
        )
    )
    backend.set_default_reply(Reply.json(build_sized_body(9 << 20)))
    assert len(client.send(build_sized_request(client, 6 << 20)).structured_content["a"]) == (9 << 20) - 8

"""With any framing, a request is validated and authorized completely before a backend receives anything."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import DENIED, Backend, Client, Gateway, Reply, build_policy_config, build_schema, build_tool, wire
from harness.client import Sender

CONFIG = build_policy_config(
    {name: {"req-acc": ["roles"], "permission": {"roles": "clerk"}} for name in ("save", "find")},
    build_tool("save", "/save", "POST", inputSchema=build_schema(text="string")),
    build_tool("find", inputSchema=build_schema(text="string")),
)


def keep_single_body(request: wire.Request) -> None:
    pass


def split_body(request: wire.Request) -> None:
    request.body = [request.body[offset : offset + 23] for offset in range(0, len(request.body), 23)]


def add_trailer(request: wire.Request) -> None:
    request.trailers = {"x-checksum": "1"}


def split_body_and_add_trailer(request: wire.Request) -> None:
    split_body(request)
    add_trailer(request)


Framing = Callable[[wire.Request], None]
FRAMINGS = pytest.mark.parametrize("framing", [keep_single_body, split_body, add_trailer, split_body_and_add_trailer])
SENDERS = pytest.mark.parametrize("sender", [wire.send_http1, wire.send_http2])


@SENDERS
@FRAMINGS
def test_an_allowed_call_is_rewritten(clerk: Client, backend: Backend, sender: Sender, framing: Framing) -> None:
    clerk.sender = sender
    for name in ("save", "find"):
        request = clerk.build_call_request(name, '{"text":"%s"}' % ("é" * 30))
        framing(request)
        assert clerk.send(request).structured_content == {"ok": True}
    saved, found = backend.requests
    assert (saved.method, saved.target, saved.json) == ("POST", "/save", {"text": "é" * 30})
    assert (found.method, found.target, found.body) == ("GET", "/find?text=" + "%C3%A9" * 30, b"")


@SENDERS
@FRAMINGS
def test_a_denied_call_reaches_no_backend(gateway: Gateway, backend: Backend, sender: Sender, framing: Framing) -> None:
    guest = gateway.create_caller(role="guest")
    guest.sender = sender
    request = guest.build_call_request("save", {"text": "a"})
    framing(request)
    assert guest.send(request).status_and_code == (200, DENIED)
    assert not backend.requests


@SENDERS
@FRAMINGS
def test_invalid_arguments_reach_no_backend(clerk: Client, backend: Backend, sender: Sender, framing: Framing) -> None:
    clerk.sender = sender
    request = clerk.build_call_request("save", {"text": 7})
    framing(request)
    assert "text" in clerk.send(request).error_text
    assert not backend.requests


@pytest.mark.parametrize("trailers", [{}, {"x-checksum": "1"}], ids=["headers-only", "trailers-only"])
def test_a_post_with_no_body_is_a_parse_error(clerk: Client, backend: Backend, trailers: dict[str, str]) -> None:
    clerk.sender = wire.send_http2
    request = clerk.build_call_request("save")
    request.body = b""
    request.trailers = trailers
    assert clerk.send(request).status_and_code == (400, -32700)
    assert not backend.requests


@pytest.mark.parametrize(
    "name", ["x-note", "accept-language", "x-correlation-id", "traceparent", "user-agent", "cookie"]
)
def test_a_header_that_is_not_utf8_does_not_stop_a_call(clerk: Client, name: str) -> None:
    assert clerk.call("find", headers={name: b"\xff\xfe"}).succeeded


@pytest.mark.parametrize("name", ["accept", "authorization", "mcp-protocol-version", "mcp-method", "origin"])
def test_a_required_header_that_is_not_utf8_is_rejected(clerk: Client, backend: Backend, name: str) -> None:
    assert 400 <= clerk.call("find", headers={name: b"\xff\xfe"}).status < 500
    assert not backend.requests


def test_a_backend_header_that_is_not_utf8_does_not_stop_a_result(clerk: Client, backend: Backend) -> None:
    backend.set_default_reply(
        Reply.json({"a": 1}, headers={"x-note": b"\xff", "content-type": b"application/json; x=\xff"})
    )
    assert clerk.call("find").structured_content == {"a": 1}


def test_a_client_that_disconnects_during_the_request_reaches_no_backend(clerk: Client, backend: Backend) -> None:
    request = clerk.build_call_request("save", {"text": "a"})
    request.body = [request.body]
    with clerk.address.connect() as connection:
        connection.sendall(b"".join(wire.encode_http1(clerk.address, request)[:-1]))
        time.sleep(0.1)
    assert clerk.call("find").succeeded
    assert backend.get_single_request().path == "/find"


def test_a_client_that_disconnects_before_the_result_does_not_affect_later_calls(
    clerk: Client, backend: Backend
) -> None:
    backend.queue_replies(Reply(chunks=[b"{", b"}"], chunk_delay=0.1))
    with clerk.address.connect() as connection:
        connection.sendall(b"".join(wire.encode_http1(clerk.address, clerk.build_call_request("find"))))
        time.sleep(0.15)
    assert clerk.call("find").structured_content == {"ok": True}


def test_one_connection_carries_errors_and_results_in_turn(clerk: Client) -> None:
    with clerk.address.connect() as connection:
        for name in ["find", "missing", "save", "missing", "find"]:
            connection.sendall(b"".join(wire.encode_http1(clerk.address, clerk.build_call_request(name))))
            assert (b'"result"' in wire.read_http1(connection).body) == (name != "missing")


def test_concurrent_calls_each_get_their_own_response(gateway: Gateway, backend: Backend) -> None:
    backend.set_default_reply(lambda request: Reply(chunks=[request.body[:9], request.body[9:]], chunk_delay=0.005))
    tokens = [gateway.config_directory.token_issuer.issue_token(role=role) for role in ("guest", "clerk", "clerk")]

    def has_expected_response(number: int) -> bool:
        client = gateway.create_client(token=tokens[number % 3])
        arguments = {"text": str(number) * 20}
        request = client.build_call_request("save", arguments)
        split_body(request)
        response = client.send(request)
        return response.structured_content == arguments if number % 3 else response.status_and_code == (200, DENIED)

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(has_expected_response, range(120)))
    assert len(backend.requests) == 80

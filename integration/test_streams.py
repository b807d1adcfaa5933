"""SSE responses from a mock MCP server, in every combination of protocol versions."""

import json
import re
import time
from collections.abc import Iterator

import pytest

from harness import (
    SESSION_VERSION,
    STATELESS_VERSION,
    Client,
    ConfigDirectory,
    Gateway,
    Json,
    McpResponse,
    RecordedRequest,
    Reply,
    SharedEnvoy,
    build_policy_config,
    static,
    wait_until,
)
from integration.servers.scripted import (
    ScriptedServer,
    build_call_response,
    build_progress_notification,
    encode_sse_event,
)
from integration.support import ALLOW_ALL_ENTRY, build_mcp_tool, build_sse_reply, is_failed_call, open_session

HIDE_IBAN_ENTRY = ALLOW_ALL_ENTRY | {"res-fil": ["columns"], "permission": {"col": {"user": {"alice": "!iban"}}}}


@pytest.fixture
def config(backend_version: str) -> Json:
    return build_policy_config(
        {
            "work": ALLOW_ALL_ENTRY,
            "filtered": HIDE_IBAN_ENTRY,
            "long_timeout": ALLOW_ALL_ENTRY,
            "short_timeout": ALLOW_ALL_ENTRY,
        },
        build_mcp_tool("work", backend_version),
        build_mcp_tool("filtered", backend_version),
        build_mcp_tool("long_timeout", backend_version, runtime={"timeoutMs": 60_000}),
        build_mcp_tool("short_timeout", backend_version, runtime={"timeoutMs": 300}),
    )


@pytest.fixture
def alice(gateway: Gateway, server: ScriptedServer, protocol_version: str) -> Client:
    return open_session(gateway.create_caller(protocol_version))


def call_with_progress_token(client: Client, name: str = "work") -> McpResponse:
    return client.call(name, {}, _meta={"progressToken": "p-1"})


def build_log_notification(data: str) -> Json:
    return {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": data}}


@pytest.mark.parametrize("chunk_size", [1, 1 << 20], ids=["bytewise", "one-chunk"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"], ids=["LF", "CRLF", "CR"])
def test_any_line_end_and_any_split_give_the_same_messages(
    alice: Client, server: ScriptedServer, line_end: bytes, chunk_size: int
) -> None:
    def build_reply(request: RecordedRequest) -> Reply:
        result = build_call_response(request, {"content": [{"type": "text", "text": "é📦"}]})
        body = (encode_sse_event(build_progress_notification(request)) + encode_sse_event(result)).replace(
            b"\n", line_end
        )
        return build_sse_reply(
            (body[offset : offset + chunk_size] for offset in range(0, len(body), chunk_size)), chunk_delay=0.0005
        )

    server.on_call = build_reply
    response = call_with_progress_token(alice)
    assert response.text == "é📦"
    assert [notification["params"] for notification in response.notifications] == [
        {"progressToken": "p-1", "progress": 1}
    ]


def test_the_result_is_the_event_with_the_calls_id(alice: Client, server: ScriptedServer) -> None:
    def build_reply(request: RecordedRequest) -> Reply:
        unrelated_response = build_call_response(request, {"content": [{"type": "text", "text": "unrelated"}]}) | {
            "id": "another-call"
        }
        return build_sse_reply(
            [
                b"id: 1\ndata:\n\n",
                b": keep-alive\n\n",
                *map(
                    encode_sse_event,
                    (build_progress_notification(request), unrelated_response, build_call_response(request)),
                ),
            ]
        )

    server.on_call = build_reply
    response = call_with_progress_token(alice)
    assert response.text == "done"
    assert "unrelated" not in response.raw_text


def test_an_event_may_span_data_lines(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda request: build_sse_reply(
        [re.sub("(?m)^", "data:", json.dumps(build_call_response(request), indent=1)).encode(), b"\n\n"]
    )
    assert call_with_progress_token(alice).text == "done"


def test_a_large_event_arrives_complete(alice: Client, server: ScriptedServer) -> None:
    text = "0123456789" * 300_000
    server.on_call = lambda request: build_sse_reply(
        [encode_sse_event(build_call_response(request, {"content": [{"type": "text", "text": text}]}))]
    )
    assert call_with_progress_token(alice).text == text


def test_an_event_over_the_limit_fails_the_call(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda request: build_sse_reply(
        [encode_sse_event(build_call_response(request, {"content": [{"type": "text", "text": "x" * (5 << 20)}]}))]
    )
    assert is_failed_call(call_with_progress_token(alice))


@pytest.mark.parametrize("ending", [b"", b'data: {"jsonrpc":"2.0","resu', b"data: not json\n\n"])
def test_a_stream_that_ends_without_a_response_fails_the_call(
    alice: Client, server: ScriptedServer, ending: bytes
) -> None:
    server.on_call = lambda request: build_sse_reply([encode_sse_event(build_progress_notification(request)), ending])
    assert is_failed_call(call_with_progress_token(alice))
    assert len(server.calls) == 1


def test_a_reset_stream_fails_visibly_and_is_not_retried(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda request: build_sse_reply(
        [encode_sse_event(build_progress_notification(request)), encode_sse_event(build_call_response(request))],
        reset_after=1,
    )
    response = call_with_progress_token(alice)
    assert is_failed_call(response) or not response.complete or response.status == 502
    assert len(server.calls) == 1


def test_under_a_response_filter_only_the_filtered_result_carries_data(alice: Client, server: ScriptedServer) -> None:
    def build_reply(request: RecordedRequest) -> Reply:
        result = {
            "content": [{"type": "text", "text": "IBAN-1"}, {"type": "text", "text": "IBAN-2"}],
            "structuredContent": {"id": 1, "iban": "IBAN-3"},
            "_meta": {"debug": "IBAN-4"},
        }
        messages = (
            build_progress_notification(request, message="IBAN-5"),
            build_log_notification("IBAN-6"),
            build_call_response(request, result),
        )
        return build_sse_reply([b": IBAN-7\n\n", b"id: IBAN-8\n", *map(encode_sse_event, messages)])

    server.on_call = build_reply
    response = call_with_progress_token(alice, "filtered")
    assert response.structured_content == {"id": 1}
    assert "IBAN" not in response.raw_text


def test_under_a_response_filter_the_servers_error_text_is_withheld(alice: Client, server: ScriptedServer) -> None:
    error = {"code": -32603, "message": "IBAN-1", "data": "IBAN-2"}
    server.on_call = lambda request: build_sse_reply(
        [encode_sse_event({"jsonrpc": "2.0", "id": request.json["id"], "error": error})]
    )
    response = call_with_progress_token(alice, "filtered")
    assert is_failed_call(response)
    assert "IBAN" not in response.raw_text


@pytest.mark.parametrize(("protocol_version", "backend_version"), [(STATELESS_VERSION, SESSION_VERSION)])
def test_a_stateless_client_gets_no_log_that_it_did_not_request(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda request: build_sse_reply(
        [encode_sse_event(build_log_notification("chatter")), encode_sse_event(build_call_response(request))]
    )
    response = call_with_progress_token(alice)
    assert (response.text, response.notifications) == ("done", [])


@pytest.mark.parametrize(("protocol_version", "backend_version"), [(STATELESS_VERSION, SESSION_VERSION)])
@pytest.mark.parametrize(("method", "member"), [("ping", "result"), ("roots/list", "error")])
def test_the_gateway_responds_to_a_server_request_that_it_cannot_relay(
    alice: Client, server: ScriptedServer, method: str, member: str
) -> None:
    def generate_chunks(request: RecordedRequest) -> Iterator[bytes]:
        yield encode_sse_event({"jsonrpc": "2.0", "id": "q-1", "method": method})
        wait_until(lambda: server.get_messages(None))
        yield encode_sse_event(build_call_response(request))

    server.on_call = lambda request: build_sse_reply(generate_chunks(request))
    response = call_with_progress_token(alice)
    assert (response.text, response.notifications) == ("done", [])
    (reply,) = server.get_messages(None)
    assert reply.json["id"] == "q-1" and member in reply.json


def test_a_tool_timeout_ends_a_call_that_gets_no_response(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda _: Reply(delay=5)
    assert "short_timeout" in call_with_progress_token(alice, "short_timeout").error_text


@pytest.mark.parametrize("backend_version", [SESSION_VERSION])
def test_a_tool_timeout_overrides_the_route_timeout(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, layout: str, config: Json, server: ScriptedServer
) -> None:
    def shorten_route_timeouts(bootstrap: Json) -> None:
        """The rendered routes set no `timeout`, so Envoy's default of 15 s applies. This replaces it with 0.5 s."""
        for route in static.get_routes(static.get_listener(bootstrap)):
            if "route" in route:
                assert "timeout" not in route["route"]
                route["route"]["timeout"] = "0.5s"

    def generate_chunks(request: RecordedRequest) -> Iterator[bytes]:
        yield encode_sse_event(build_progress_notification(request))
        time.sleep(1)
        yield encode_sse_event(build_call_response(request))

    server.on_call = lambda request: build_sse_reply(generate_chunks(request))
    with shared_envoy.deploy(config_directory, layout, config, shorten_route_timeouts) as envoy:
        assert (
            call_with_progress_token(open_session(envoy.create_caller(SESSION_VERSION)), "long_timeout").text == "done"
        )

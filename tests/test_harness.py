"""The harness detects invalid results. A check that cannot fail would prove nothing in the other tests."""

import pytest
from jsonschema import ValidationError

from harness import SESSION_VERSION, STATELESS_VERSION, Backend, Reply, message_schema, wire
from harness.client import Sender

SENDERS = pytest.mark.parametrize("send", [wire.send_http1, wire.send_http2])


@SENDERS
def test_the_backend_records_a_request_and_sends_the_queued_reply(backend: Backend, send: Sender) -> None:
    backend.queue_replies(Reply(201, chunks=[b"a" * 100_000, b"b"], headers={"x-a": "1"}, trailers={"x-t": "1"}))
    request = wire.Request("PUT", "/a?b", {"x-note": b"\xff"}, [b"c" * 100_000, b"d"], trailers={"x-t": "1"})
    response = send(wire.Address(backend.port), request)
    assert (response.status, response.headers["x-a"], response.body) == (201, "1", b"a" * 100_000 + b"b")
    recorded_request = backend.get_single_request()
    assert (
        recorded_request.method,
        recorded_request.target,
        recorded_request.headers["x-note"],
        recorded_request.body,
    ) == (
        "PUT",
        "/a?b",
        "\xff",
        b"c" * 100_000 + b"d",
    )


@SENDERS
def test_a_truncated_reply_is_reported_as_incomplete(backend: Backend, send: Sender) -> None:
    backend.queue_replies(Reply(chunks=[b"a", b"b"], reset_after=1))
    assert not send(wire.Address(backend.port), wire.Request()).complete


@pytest.mark.parametrize(
    ("version", "result"),
    [
        (STATELESS_VERSION, {"content": []}),
        (SESSION_VERSION, {}),
        (SESSION_VERSION, {"content": [], "structuredContent": [1]}),
    ],
)
def test_an_invalid_result_is_detected(version: str, result: dict) -> None:
    with pytest.raises((AssertionError, KeyError, ValueError)):
        message_schema.check_message({"jsonrpc": "2.0", "id": 1, "result": result}, "tools/call", version)


@pytest.mark.skipif(
    not message_schema.SCHEMA_DIRECTORY.is_dir(),
    reason="MCP's published schemas are absent: only SDK types are checked",
)
def test_responses_are_also_validated_against_the_published_schemas(protocol_version: str) -> None:
    validator = message_schema.load_published_validator(protocol_version, "CallToolResult")
    validator.validate({"resultType": "complete", "content": []})
    with pytest.raises(ValidationError):
        validator.validate({"resultType": "complete", "content": [{"type": "text"}]})

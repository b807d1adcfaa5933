"""Oversized and costly responses and sessions of an MCP server."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator

from harness import (
    SESSION_VERSION,
    STATELESS_VERSION,
    Client,
    ConfigDirectory,
    Json,
    McpResponse,
    RecordedRequest,
    Reply,
    build_policy_config,
    wire,
)
from integration.servers.scripted import build_call_response, build_progress_notification, encode_sse_event
from integration.support import ALLOW_ALL_ENTRY, build_mcp_tool, build_sse_reply
from soak.limits.case import FAILED, KIB, MIB, REJECTED, SERVED, Case, Outcome, Send, build_config, build_nested_text
from soak.probe import PROBE_TOOL

STATELESS, WITH_SESSIONS = (
    build_config(build_mcp_tool("subject", STATELESS_VERSION)),
    build_config(build_mcp_tool("subject", SESSION_VERSION)),
)
Respond = Callable[[RecordedRequest], Reply]


def build_text_result(size: int) -> Json:
    return {"content": [{"type": "text", "text": "x" * size}]}


def build_stream_responder(chunks: Iterable[bytes]) -> Respond:
    return lambda request: build_sse_reply(itertools.chain(chunks, [encode_sse_event(build_call_response(request))]))


def build_session_responder(session: str, padding: Iterable[bytes] = ()) -> Respond:
    """A legacy server with this session id, which sends `padding` before its answer to `initialize`."""

    def respond(request: RecordedRequest) -> Reply:
        if not request.body or "id" not in request.json:
            return Reply(202)
        if request.json["method"] != "initialize":
            return Reply.json(build_call_response(request))
        result = {
            "protocolVersion": SESSION_VERSION,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        }
        headers = {"content-type": "text/event-stream", "mcp-session-id": session}
        return Reply(
            headers=headers, chunks=itertools.chain(padding, [encode_sse_event(build_call_response(request, result))])
        )

    return respond


def build_session_sender(session: str | None = None) -> Send:
    """A legacy client's call, in this session or else in one that it opens."""

    def send(modern: Client) -> McpResponse:
        client = Client(modern.address, SESSION_VERSION, modern.token)
        client.session = session
        if not session and "result" not in (response := client.initialize()).message:
            return response
        return client.call("subject")

    return send


def call_with_progress(client: Client) -> McpResponse:
    return client.call("subject", _meta={"progressToken": "p"})


def leave_stream_unread(client: Client) -> McpResponse:
    """Leaves a stream unread for a while. The answer is that of a later call, which asks for no progress."""
    request = client.build_call_request("subject", _meta={"progressToken": "p"})
    with client.address.connect() as connection:
        connection.sendall(b"".join(wire.encode_http1(client.address, request)))
        time.sleep(4)
    return client.call("subject")


def respond_with_2_gib_of_progress(request: RecordedRequest) -> Reply:
    if b"progressToken" not in request.body:
        return Reply.json(build_call_response(request))
    return build_stream_responder(
        itertools.repeat(encode_sse_event(build_progress_notification(request, message="m" * 64 * KIB)), 32 * KIB)
    )(request)


def list_cases(config_directory: ConfigDirectory) -> Iterator[Case]:
    def build_case(name: str, allowed: Outcome, reply: Respond) -> Case:
        return Case(name, allowed, STATELESS, call_with_progress, reply)

    def respond_with_progress_flood(request: RecordedRequest) -> Reply:
        return build_stream_responder(
            itertools.repeat(encode_sse_event(build_progress_notification(request)) * 1000, 100)
        )(request)

    yield build_case(
        "JSON over 4 MiB", FAILED, lambda request: Reply.json(build_call_response(request, build_text_result(4 * MIB)))
    )
    yield build_case(
        "an event under 4 MiB",
        SERVED,
        lambda request: build_sse_reply(
            [encode_sse_event(build_call_response(request, build_text_result(4 * MIB - KIB)))]
        ),
    )
    yield build_case(
        "an event over 4 MiB",
        FAILED,
        lambda request: build_sse_reply([encode_sse_event(build_call_response(request, build_text_result(4 * MIB)))]),
    )
    yield build_case(
        "a line of 2 GiB", FAILED, build_stream_responder(itertools.chain([b"data: "], [b"x" * MIB] * 2048))
    )
    yield build_case("an event of 10,000,000 lines", FAILED, build_stream_responder([b"data: x\n" * 100_000] * 100))
    yield build_case(
        "an event of depth 100,000",
        FAILED,
        lambda _: build_sse_reply([b"data: %s\n\n" % build_nested_text(100_000).encode()]),
    )
    yield build_case("64 MiB of comments", SERVED, build_stream_responder([b": %s\n\n" % (b"c" * KIB) * KIB] * 64))
    yield build_case("16 MiB of blank lines", SERVED, build_stream_responder([b"\n" * MIB] * 16))
    yield build_case("100,000 progress events", SERVED, respond_with_progress_flood)
    yield Case(
        "2 GiB of progress that the client does not read",
        SERVED,
        STATELESS,
        leave_stream_unread,
        respond_with_2_gib_of_progress,
    )

    yield Case(
        "a server's session id of 1 KiB",
        SERVED,
        WITH_SESSIONS,
        build_session_sender(),
        build_session_responder("s" * KIB),
    )
    yield Case(
        "a server's session id of 1 KiB and a byte",
        REJECTED,
        WITH_SESSIONS,
        build_session_sender(),
        build_session_responder("s" * (KIB + 1)),
    )
    endless = build_session_responder("s", itertools.repeat(b": %s\n\n" % (b"c" * MIB), 1536))
    yield Case("a handshake reply of 1.5 GiB", SERVED | REJECTED, WITH_SESSIONS, build_session_sender(), endless)
    yield Case(
        "a client's session id of 50 KiB",
        REJECTED,
        WITH_SESSIONS,
        build_session_sender("A" * 50 * KIB),
        build_session_responder("s"),
    )

    names = ["subject", *(f"more_{number}" for number in range(7))]
    servers = {name: {"url": f"{config_directory.backends['api'].url}/{name}"} for name in names}
    tools = [build_mcp_tool(name, SESSION_VERSION, name) for name in names]
    many_backends = build_policy_config(dict.fromkeys([*names, "steady"], ALLOW_ALL_ENTRY), *tools, PROBE_TOOL) | {
        "backends": servers
    }
    yield Case(
        "sessions that encrypt to over 4 KiB",
        SERVED,
        many_backends,
        build_session_sender(),
        build_session_responder("s" * KIB),
    )

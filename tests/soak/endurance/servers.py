"""Backends that echo the caller's identity, and that fail as the call's `fault_mode` argument requests."""

import json
import time
from collections.abc import Iterator
from enum import StrEnum
from urllib.parse import parse_qsl

from harness import Backend, ConfigDirectory, Json, RecordedRequest, Reply
from integration.servers.scripted import (
    ScriptedServer,
    build_call_response,
    build_progress_notification,
    encode_sse_event,
)
from soak.endurance.barriers import TIMEOUT_SECONDS, Barriers, Phase
from soak.endurance.catalog import ROWS, SHORT_TIMEOUT_MS
from soak.endurance.issuer import parse_bearer_token


class FaultMode(StrEnum):
    NONE = "no fault"
    SLOW = "slow"
    STREAM = "SSE"
    TIMEOUT = "timeout"
    ERROR = "500"
    RESET = "reset"
    BODY_RESET = "reset mid-body"
    STREAM_RESET = "reset mid-SSE"
    # Only when injected.
    WRONG_CALLER = "wrong caller"
    HANG = "hang"


DELAYS = {FaultMode.SLOW: 0.1, FaultMode.TIMEOUT: SHORT_TIMEOUT_MS / 1000 + 2, FaultMode.HANG: TIMEOUT_SECONDS + 5}


class Servers:
    def __init__(self, config_directory: ConfigDirectory, barriers: Barriers) -> None:
        self._barriers = barriers
        self._session_owners: dict[str, str] = {}
        config_directory.backends["api"].set_default_reply(self._respond_to_rest_call)
        self.legacy = self._start_mcp_server(config_directory.backends["legacy_mcp"])
        self._start_mcp_server(config_directory.backends["modern_mcp"])

    def _start_mcp_server(self, backend: Backend) -> ScriptedServer:
        server = ScriptedServer(backend)
        server.on_call = self._respond_to_mcp_call

        def respond(request: RecordedRequest) -> Reply:
            if request.body and request.json.get("method") == "initialize":
                self._barriers.wait_if_blocked(Phase.HANDSHAKE, parse_bearer_token(request)[1])
            return server.respond(request)

        backend.set_default_reply(respond)
        return server

    def _respond_to_rest_call(self, request: RecordedRequest) -> Reply:
        arguments = request.json if request.body else dict(parse_qsl(request.query))
        if request.path == "/rows":
            value: object = [row | {"key": arguments["key"]} for row in ROWS]
        else:
            value = _build_echo(request, arguments) | {"generation": int(request.path.partition("/echo/")[2] or 0)}
        return self._build_reply(arguments, "application/json", *_split_in_half(json.dumps(value).encode()))

    def _respond_to_mcp_call(self, request: RecordedRequest) -> Reply:
        arguments = request.json["params"]["arguments"]
        echo = _build_echo(request, arguments)
        if session := request.headers.get("mcp-session-id"):
            # A session that two callers share shows up as an answer to the wrong one.
            echo["caller"] = self._session_owners.setdefault(session, echo["caller"])
        message = build_call_response(
            request, {"content": [{"type": "text", "text": json.dumps(echo)}], "structuredContent": echo}
        )
        if arguments.get("fault_mode") not in (FaultMode.STREAM, FaultMode.STREAM_RESET):
            return self._build_reply(arguments, "application/json", *_split_in_half(json.dumps(message).encode()))
        start, rest = _split_in_half(encode_sse_event(message))
        return self._build_reply(
            arguments, "text/event-stream", encode_sse_event(build_progress_notification(request)) + start, rest
        )

    def _build_reply(self, arguments: Json, content_type: str, start: bytes, rest: bytes) -> Reply:
        key, fault_mode = arguments["key"], FaultMode(arguments.get("fault_mode", FaultMode.NONE))

        def chunks() -> Iterator[bytes]:
            yield start
            self._barriers.wait_if_blocked(Phase.REPLY, key)
            yield rest

        self._barriers.wait_if_blocked(Phase.WORK, key)
        time.sleep(DELAYS.get(fault_mode, 0))
        if fault_mode == FaultMode.ERROR:
            return Reply(500)
        reset_after = {FaultMode.RESET: -1, FaultMode.BODY_RESET: 1, FaultMode.STREAM_RESET: 1}.get(fault_mode)
        gap = 0.03 if fault_mode == FaultMode.SLOW else 0
        return Reply(headers={"content-type": content_type}, chunks=chunks(), chunk_delay=gap, reset_after=reset_after)


def _build_echo(request: RecordedRequest, arguments: Json) -> Json:
    return {
        "key": arguments["key"],
        "caller": "someone else"
        if arguments.get("fault_mode") == FaultMode.WRONG_CALLER
        else request.headers.get("x-user-id"),
        "bearer": parse_bearer_token(request)[0],
        "received": len(arguments.get("padding", "")),
        "padding": "p" * int(arguments.get("size", 0)),
    }


def _split_in_half(content: bytes) -> tuple[bytes, bytes]:
    return content[: len(content) // 2], content[len(content) // 2 :]

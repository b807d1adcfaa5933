"""An MCP client for every protocol version. It can send invalid requests, and validates every response."""

import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any

from harness import message_schema, wire
from harness.configs import Json
from harness.response import McpResponse

STATELESS_VERSION = message_schema.STATELESS_VERSION
SESSION_VERSION = "2025-11-25"
PROTOCOL_VERSIONS = ["2025-03-26", "2025-06-18", SESSION_VERSION, STATELESS_VERSION]
META_PREFIX = "io.modelcontextprotocol/"

HeaderEdits = Mapping[str, str | bytes | None]
"""Headers to add or replace, by lower-case name. `None` removes one."""
Sender = Callable[[wire.Address, wire.Request], wire.Response]


class Client:
    def __init__(
        self, address: wire.Address, version: str = STATELESS_VERSION, token: str | None = None, path: str = "/mcp"
    ) -> None:
        self.address = address
        self.version = version
        self.token = token
        self.path = path
        self.capabilities: Json = {}
        self.session: str | None = None
        self.host: str | None = None
        self.sender: Sender = wire.send_http1
        self._ids = itertools.count(1)

    def build_message(self, method: str, params: Json | None = None) -> Json:
        if self.version == STATELESS_VERSION:
            meta = {
                f"{META_PREFIX}protocolVersion": STATELESS_VERSION,
                f"{META_PREFIX}clientCapabilities": self.capabilities,
            }
            params = {**(params or {}), "_meta": meta | (params or {}).get("_meta", {})}
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method}
        return message if params is None else {**message, "params": params}

    def build_request(
        self, message: Json, headers: HeaderEdits | None = None, body: bytes | None = None
    ) -> wire.Request:
        """Builds the HTTP request for `message`. `body`, if given, replaces the serialized message."""
        method = message.get("method")
        params = message.get("params")
        name = params.get("name") if isinstance(params, dict) and method == "tools/call" else None
        is_stateless = self.version == STATELESS_VERSION
        all_headers: HeaderEdits = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            "authorization": self.token and f"Bearer {self.token}",
            "mcp-protocol-version": self.version if is_stateless or self._sends_version_header(method) else None,
            "mcp-method": method if is_stateless and isinstance(method, str) else None,
            "mcp-name": name if is_stateless and isinstance(name, str) else None,
            "mcp-session-id": self.session,
            **(headers or {}),
        }
        sent_headers = {header: value for header, value in all_headers.items() if value is not None}
        body = json.dumps(message).encode() if body is None else body
        return wire.Request("POST", self.path, sent_headers, body, host=self.host)

    def build_call_request(
        self, name: str, arguments: Json | str | None = None, headers: HeaderEdits | None = None, **params: Any
    ) -> wire.Request:
        """Builds a `tools/call` request. If `arguments` is a string, it is sent unchanged as JSON text."""
        placeholder = {} if arguments is None else {"arguments": "<arguments>"}
        message = self.build_message("tools/call", {"name": name, **placeholder, **params})
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return self.build_request(message, headers, json.dumps(message).replace('"<arguments>"', text).encode())

    def send(self, request: wire.Request, method: str | None = "tools/call") -> McpResponse:
        """Sends `request`, and validates the response as a response to `method`."""
        response = McpResponse(self.sender(self.address, request))
        if response.message:
            message_schema.check_message(response.message, method, self.version)
        return response

    def post(self, message: Json, headers: HeaderEdits | None = None, body: bytes | None = None) -> McpResponse:
        method = message.get("method")
        response = self.send(self.build_request(message, headers, body), method if isinstance(method, str) else None)
        if "result" in response.message and body is None:
            assert response.message["id"] == message["id"]
        return response

    def request(self, method: str, params: Json | None = None, headers: HeaderEdits | None = None) -> McpResponse:
        return self.post(self.build_message(method, params), headers)

    def notify(self, method: str, params: Json | None = None) -> McpResponse:
        return self.post({key: value for key, value in self.build_message(method, params).items() if key != "id"})

    def initialize(self) -> McpResponse:
        """The handshake of the session-based versions. Stores the session id, if the server issues one."""
        info = {"name": "toolgate-tests", "version": "1"}
        params = {"protocolVersion": self.version, "capabilities": self.capabilities, "clientInfo": info}
        response = self.request("initialize", params)
        self.session = response.headers.get("mcp-session-id")
        if "result" in response.message:
            assert self.notify("notifications/initialized").status == 202
        return response

    def call(
        self, name: str, arguments: Json | str | None = None, headers: HeaderEdits | None = None, **params: Any
    ) -> McpResponse:
        request = self.build_call_request(name, arguments, headers, **params)
        response = self.send(request)
        if "result" in response.message:
            assert isinstance(request.body, bytes)
            assert request.body.startswith(
                b'{"jsonrpc": "2.0", "id": %s,' % json.dumps(response.message["id"]).encode()
            )
        return response

    def list_tools(self, headers: HeaderEdits | None = None, **params: Any) -> dict[str, Json]:
        """The first page of `tools/list`, by tool name."""
        tools = self.request("tools/list", params or None, headers).result["tools"]
        return {tool["name"]: tool for tool in tools}

    def _sends_version_header(self, method: object) -> bool:
        return method != "initialize" and self.version >= "2025-06-18"

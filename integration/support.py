"""Helpers that several test modules share."""

from collections.abc import Callable, Iterable

from harness import SESSION_VERSION, STATELESS_VERSION, Client, Json, McpResponse, Reply, build_tool, wait_until, wire

ALLOW_ALL_ENTRY = {"req-acc": [{"expression": "true"}]}
CLERK_ENTRY = {"req-acc": ["roles"], "permission": {"roles": "clerk"}}


def build_mcp_tool(
    name: str, protocol_version: str = SESSION_VERSION, service: str = "api", /, **fields: object
) -> Json:
    """A tool of the MCP server `service`, which uses `protocol_version`. Its policy key is `<name>@call`."""
    protocol = (
        {"backendMcpProtocol": "stateless", "backendCredentialMode": "anonymous"}
        if protocol_version == STATELESS_VERSION
        else {}
    )
    target = {"apiType": "mcp", "serviceId": service, "endpoint": f"{name}@call"}
    return build_tool(name, "/mcp", "CALL", **(target | protocol | fields))


def open_session(client: Client) -> Client:
    """Performs the handshake if the client's protocol version has one, and returns the client."""
    if client.version != STATELESS_VERSION:
        assert client.initialize().result["protocolVersion"] == client.version
    return client


def call_with_reinitialize(client: Client, name: str, arguments: Json | None = None) -> McpResponse:
    """Calls as a session-based client must: after HTTP 404, it initializes again and retries once."""
    response = client.call(name, arguments)
    if response.status == 404 and client.session:
        client.session = None
        return open_session(client).call(name, arguments)
    return response


def call_and_disconnect(client: Client, name: str, has_started: Callable[[], object]) -> None:
    """Sends a call, and closes the connection as soon as `has_started` returns a truthy value."""
    with client.address.connect() as connection:
        connection.sendall(b"".join(wire.encode_http1(client.address, client.build_call_request(name))))
        wait_until(has_started)


def is_failed_call(response: McpResponse) -> bool:
    """Whether the response has a request id and is a JSON-RPC error or an `isError` result."""
    message = response.message
    return (
        response.status == 200 and "id" in message and ("error" in message or message["result"].get("isError", False))
    )


def build_sse_reply(chunks: Iterable[bytes], chunk_delay: float = 0, reset_after: int | None = None) -> Reply:
    return Reply(
        headers={"content-type": "text/event-stream"}, chunks=chunks, chunk_delay=chunk_delay, reset_after=reset_after
    )

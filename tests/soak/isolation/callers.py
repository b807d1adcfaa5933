"""Cases in which one caller consumes as much as it can."""

import time
from collections import Counter
from contextlib import ExitStack, suppress

from harness import SESSION_VERSION, Client, Json, McpResponse, Reply, wire
from harness.rules import CLAIMS
from integration.servers.scripted import ScriptedServer
from integration.support import build_mcp_tool
from soak.endurance.connections import Http1Connection
from soak.limits.case import PLAIN, build_config, build_post_tool
from soak.limits.expressions import build_row_filter_config
from soak.limits.schemas import NODE, build_doubling_definitions, build_schema_config
from soak.runner import CaseContext

UPLOAD_ARGUMENTS = {"text": "x" * 1_000_000}
UPLOAD_TIMEOUT_SECONDS = 90
# The default of `maxSessionsPerClient`.
MAX_SESSIONS_PER_CALLER = 100
# Once a caller is at its limit, further requests change no state.
MAX_REJECTED_DECLINES = 1000


def build_unfinished_upload(client: Client) -> bytes:
    """Returns a request of 1 MB without its last byte."""
    (encoded,) = wire.encode_http1(client.address, client.build_call_request("subject", UPLOAD_ARGUMENTS))
    return encoded[:-1]


def stall_anonymous_uploads(context: CaseContext) -> str:
    gateway = context.gateway
    context.load_config(PLAIN)
    upload = build_unfinished_upload(gateway.create_client())
    with context.measure(), ExitStack() as stack:
        connections = [stack.enter_context(gateway.address.connect()) for _ in range(270)]
        for connection in connections:
            with suppress(ConnectionError):
                connection.sendall(upload)
        for _ in range(10):
            response = gateway.create_caller().call("subject", UPLOAD_ARGUMENTS)
            assert response.succeeded, response
        statuses = Counter(wire.read_http1(connection).status for connection in connections)
    assert statuses == {401: 270}, statuses
    return "each got 401 before its last byte"


def send_costly_anonymous_bodies(context: CaseContext) -> str:
    context.load_config(build_schema_config({"items": NODE}, **build_doubling_definitions("allOf", 9)))
    client = context.gateway.create_client()
    request = client.build_call_request("subject", {"a": [""] * 250_000})
    with context.measure():
        statuses = Counter(wire.send_http1(client.address, request).status for _ in range(50))
    assert statuses == {401: 50}, statuses
    return "each got 401"


def stall_authenticated_upload(context: CaseContext) -> str:
    gateway = context.gateway
    context.load_config(PLAIN)
    with context.measure(), gateway.address.connect() as connection:
        connection.settimeout(UPLOAD_TIMEOUT_SECONDS)
        connection.sendall(build_unfinished_upload(gateway.create_caller()))
        status = wire.read_http1(connection).status
    assert status == 408, f"the status is {status}"
    assert not gateway.config_directory.backends["api"].requests, "the backend received the unfinished call"
    return "408"


def filter_rows_by_group(response_bytes: int, context: CaseContext) -> str:
    context.load_config(build_row_filter_config(f"{CLAIMS}.groups.exists(g, g == row.group)"))
    # Each row is 40 bytes of JSON. The caller is in the groups of half of them.
    rows = [{"id": 1_000_000 + index, "group": f"group-{index % 1000:04}"} for index in range(response_bytes // 40)]
    groups = [f"group-{index:04}" for index in range(0, 1000, 2)]
    context.gateway.config_directory.backends["api"].set_default_reply(Reply.json(rows))
    client = context.gateway.create_caller(groups=groups)
    with context.measure():
        response = client.call("subject")
    assert response.structured_content["items"] == rows[::2], "the rows are not those of the caller's groups"
    return f"{len(rows[::2]):,} of {len(rows):,} rows"


def respond_to_approval(client: Client, action: str) -> McpResponse:
    """Calls the tool and responds to its elicitation. Returns the last response."""
    mcp_response = McpResponse(client.sender(client.address, client.build_call_request("subject")))
    result = mcp_response.message.get("result", {})
    if result.get("resultType") != "input_required":
        return mcp_response
    [(key, elicitation)] = result["inputRequests"].items()
    response: Json = {"action": action}
    if action == "accept":
        response["content"] = dict.fromkeys(elicitation["params"]["requestedSchema"]["properties"], True)
    request = client.build_call_request("subject", requestState=result["requestState"], inputResponses={key: response})
    return McpResponse(client.sender(client.address, request))


def decline_approvals(context: CaseContext) -> str:
    gateway = context.gateway
    context.load_config(build_config(build_post_tool(safety={"humanApprovalRequired": True})))
    clients = [gateway.create_caller(sub=f"user-{index}") for index in range(51)]
    for client in clients:
        client.capabilities = {"elicitation": {"form": {}}}
    declining_client, *other_clients = clients
    reasons = Counter[str]()
    with context.measure():
        connection = Http1Connection(gateway.address)
        declining_client.sender = lambda _, request: connection.read_response(connection.start(request))
        while reasons.total() < 60_000 and reasons["approvals_full"] < MAX_REJECTED_DECLINES:
            response = respond_to_approval(declining_client, "decline")
            reasons[response.reason if "error" in response.message else response.error_text] += 1
        connection.close()
        assert not gateway.config_directory.backends["api"].requests, "a declined call reached the backend"
        for client in other_clients:
            response = respond_to_approval(client, "accept")
            assert response.succeeded, response
    return f"{dict(reasons)}; {len(other_clients)} other callers were approved"


def open_sessions(context: CaseContext) -> str:
    gateway = context.gateway
    context.load_config(build_config(build_mcp_tool("subject", SESSION_VERSION)))
    server = ScriptedServer(gateway.config_directory.backends["api"])
    token = gateway.config_directory.token_issuer.issue_token(sub="many-sessions")
    with context.measure():
        other_client = gateway.create_caller(SESSION_VERSION, sub="one-session")
        other_client.initialize()
        for _ in range(500):
            gateway.create_client(SESSION_VERSION, token).initialize()
        # The gateway does not wait for a backend to acknowledge that a session is closed.
        time.sleep(1)
        session_count = len(server.sessions) - 1
        new_client = gateway.create_caller(SESSION_VERSION, sub="new-session")
        new_client.initialize()
        for client in (other_client, new_client):
            response = client.call("subject")
            assert response.succeeded, response
    assert session_count <= MAX_SESSIONS_PER_CALLER, f"{session_count} backend sessions are open"
    return f"{session_count} backend sessions are open"

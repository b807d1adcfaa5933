"""What the gateway relays between a client and a mock MCP server, and what it does not."""

import pytest

from harness import (
    DENIED,
    SESSION_VERSION,
    STATELESS_VERSION,
    Client,
    Gateway,
    Json,
    Reply,
    build_policy_config,
    build_schema,
)
from harness.client import META_PREFIX
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from integration.servers.scripted import ScriptedServer, build_call_response
from integration.support import build_mcp_tool, is_failed_call, open_session

pytestmark = ONE_LAYOUT

INPUT_SCHEMA = build_schema(n="integer", shop={"type": "string", "x-mcp-header": "Shop"})
DENY_13_ENTRY = {"req-acc": [{"expression": "!has(toolArguments.n) || toolArguments.n != 13"}]}
INPUT_REQUIRED_RESULT = {
    "resultType": "input_required",
    "inputRequests": {
        "who": {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": build_schema()}}
    },
    "requestState": "the-servers-state",
}


@pytest.fixture
def config(backend_version: str) -> Json:
    return build_policy_config(
        {"work": DENY_13_ENTRY}, build_mcp_tool("work", backend_version, endpointName="do it", inputSchema=INPUT_SCHEMA)
    )


@pytest.fixture
def alice(gateway: Gateway, server: ScriptedServer, protocol_version: str) -> Client:
    client = gateway.create_caller(protocol_version)
    client.capabilities = {"elicitation": {}, "experimental": {"unknown": {}}}
    return open_session(client)


@ALL_LAYOUTS
def test_the_call_is_translated_to_the_servers_protocol_version(
    alice: Client, server: ScriptedServer, backend_version: str
) -> None:
    parameter_headers = {"mcp-param-shop": "oslo"} if alice.version == STATELESS_VERSION else {}
    assert alice.call("work", {"n": 2**53 + 1, "shop": "oslo"}, {"cookie": "a=b", **parameter_headers}).text == "done"

    (call,) = server.calls
    params = call.json["params"]
    assert (params["name"], params["arguments"]) == ("do it", {"n": 2**53 + 1, "shop": "oslo"})
    assert call.headers["mcp-protocol-version"] == backend_version
    assert not {"authorization", "cookie"} & set(call.headers)
    if backend_version == STATELESS_VERSION:
        assert (call.headers["mcp-name"], call.headers["mcp-param-shop"]) == ("do it", "oslo")
        assert params["_meta"][f"{META_PREFIX}protocolVersion"] == STATELESS_VERSION
        assert "mcp-session-id" not in call.headers
    else:
        assert META_PREFIX not in call.body.decode()


def test_the_server_receives_only_capabilities_that_can_be_relayed(
    alice: Client, server: ScriptedServer, backend_version: str
) -> None:
    assert alice.call("work").text == "done"
    if backend_version == STATELESS_VERSION:
        declared = server.calls[0].json["params"]["_meta"][f"{META_PREFIX}clientCapabilities"]
    else:
        declared = server.get_messages("initialize")[0].json["params"]["capabilities"]
    assert declared == ({"elicitation": {}} if alice.version == backend_version else {})


def test_invalid_and_denied_calls_do_not_reach_the_server(alice: Client, server: ScriptedServer) -> None:
    assert "type" in alice.call("work", {"n": "one"}).error_text
    assert alice.call("work", {"n": 13}).status_and_code == (200, DENIED)
    assert server.calls == []


def test_a_response_to_another_call_is_not_a_result(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda call: Reply.json(build_call_response(call) | {"id": "another-call"})
    assert is_failed_call(alice.call("work"))


@pytest.mark.parametrize("status", [401, 403, 500])
@ALL_LAYOUTS
def test_the_servers_status_and_challenge_are_not_relayed(alice: Client, server: ScriptedServer, status: int) -> None:
    server.on_call = lambda _: Reply(status, b"internal detail", {"www-authenticate": 'Bearer realm="internal"'})
    response = alice.call("work")
    assert str(status) in response.error_text
    assert "internal" not in response.raw_text


@ALL_LAYOUTS
def test_the_servers_session_id_is_not_relayed(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda call: Reply.json(build_call_response(call), headers={"mcp-session-id": "internal"})
    assert "internal" not in alice.call("work").raw_text


@pytest.mark.parametrize(("protocol_version", "backend_version"), [(SESSION_VERSION, STATELESS_VERSION)])
class TestSessionClientOfStatelessServer:
    def test_an_error_is_returned_with_status_200(self, alice: Client, server: ScriptedServer) -> None:
        error = {"code": -32601, "message": "Method not found"}
        server.on_call = lambda call: Reply.json({"jsonrpc": "2.0", "id": call.json["id"], "error": error}, 404)
        assert is_failed_call(alice.call("work"))

    def test_an_input_request_becomes_an_error_result(self, alice: Client, server: ScriptedServer) -> None:
        server.on_call = lambda call: Reply.json(build_call_response(call, INPUT_REQUIRED_RESULT))
        assert "input" in alice.call("work").error_text

    def test_structured_content_is_never_an_array(self, alice: Client, server: ScriptedServer) -> None:
        result = {"content": [{"type": "text", "text": "[1,2]"}], "structuredContent": [1, 2]}
        server.on_call = lambda call: Reply.json(build_call_response(call, result))
        response = alice.call("work")
        assert response.succeeded
        assert response.result["structuredContent"] == {"result": [1, 2]}


@pytest.mark.parametrize(("protocol_version", "backend_version"), [(STATELESS_VERSION, STATELESS_VERSION)])
def test_policy_applies_to_each_round_of_input_requests(alice: Client, server: ScriptedServer) -> None:
    server.on_call = lambda call: Reply.json(build_call_response(call, INPUT_REQUIRED_RESULT))
    first_result = alice.call("work", {"n": 1}).result
    assert first_result["inputRequests"] == INPUT_REQUIRED_RESULT["inputRequests"]
    second_round = {
        "inputResponses": {"who": {"action": "accept", "content": {}}},
        "requestState": first_result["requestState"],
    }

    server.on_call = lambda call: Reply.json(build_call_response(call))
    assert alice.call("work", {"n": 13}, **second_round).status_and_code == (200, DENIED)
    assert alice.call("work", {"n": 1}, **second_round).text == "done"
    _, second_params = (call.json["params"] for call in server.calls)
    assert (second_params["inputResponses"], second_params["requestState"]) == (
        second_round["inputResponses"],
        "the-servers-state",
    )

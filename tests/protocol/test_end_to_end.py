"""One pass through each protocol feature on a real Envoy. The tables are in tests/stages/tests/protocol."""

import pytest

from harness import (
    INVALID_REQUEST,
    PROTOCOL_VERSIONS,
    SESSION_VERSION,
    STATELESS_VERSION,
    Backend,
    Client,
    Gateway,
    build_open_config,
    build_schema,
    build_tool,
    wire,
)

APP = "https://app.example.com"
SHOP = {"type": "string", "x-mcp-header": "Shop"}
CONFIG = build_open_config(build_tool("stock", inputSchema=build_schema(shop=SHOP)), originAllowlist=[APP])


@pytest.mark.parametrize("version", PROTOCOL_VERSIONS)
def test_a_client_of_each_protocol_version_connects_lists_and_calls(
    gateway: Gateway, backend: Backend, version: str
) -> None:
    client = gateway.create_client(version)
    if version == STATELESS_VERSION:
        assert STATELESS_VERSION in client.request("server/discover").result["supportedVersions"]
    else:
        assert client.initialize().result["protocolVersion"] == version
        assert client.request("ping").result == {}
    assert list(client.list_tools()) == ["stock"]
    assert not backend.requests
    assert client.call("stock").text == '{"ok": true}'


def test_a_notification_gets_202_and_no_body(gateway: Gateway) -> None:
    response = gateway.create_client(SESSION_VERSION).notify("notifications/cancelled", {"requestId": 1})
    assert (response.status, response.body) == (202, b"")


def test_a_duplicate_key_is_rejected(client: Client, backend: Backend) -> None:
    response = client.call("stock", '{"a":1,"a":2}')
    assert (*response.status_and_code, response.reason) == (400, INVALID_REQUEST, "duplicate_key")
    assert not backend.requests


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_another_http_method_gets_405(gateway: Gateway, backend: Backend, method: str) -> None:
    response = gateway.send(wire.Request(method, "/mcp", {"accept": "text/event-stream"}))
    assert response.status == 405
    assert "POST" in response.headers["allow"]
    assert not backend.requests


@pytest.mark.parametrize("value", ["north", ""])
def test_a_parameter_header_is_matched_in_any_case_and_not_forwarded(
    client: Client, backend: Backend, value: str
) -> None:
    assert client.call("stock", {"shop": value}, {"MCP-PARAM-SHOP": value}).succeeded
    assert not [name for name in backend.get_single_request().headers if name.startswith("mcp-")]


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"Mcp-Name": "erase"}, "header_mismatch"),
        ({"Mcp-Param-Shop": "north"}, "header_mismatch"),
        ({"origin": APP, "Origin": "https://evil.example"}, "origin_not_allowed"),
    ],
    ids=str,
)
def test_a_repeated_header_is_rejected(client: Client, backend: Backend, headers: dict[str, str], reason: str) -> None:
    assert client.call("stock", {"shop": "north"}, {"mcp-param-shop": "north", **headers}).reason == reason
    assert not backend.requests


def test_a_listed_origin_gets_cors_headers_on_a_preflight_and_on_a_result(gateway: Gateway, client: Client) -> None:
    headers = {"origin": APP, "access-control-request-method": "POST", "access-control-request-headers": "mcp-name"}
    preflight = gateway.send(wire.Request("OPTIONS", "/mcp", headers))
    assert (preflight.status, preflight.headers["access-control-allow-origin"]) == (204, APP)
    assert preflight.headers["access-control-allow-headers"] == "mcp-name"
    response = client.call("stock", headers={"origin": APP})
    assert response.succeeded
    assert response.headers["access-control-allow-origin"] == APP


def test_a_catalog_of_1000_tools_is_paged_and_routed(gateway: Gateway, client: Client, backend: Backend) -> None:
    tools = (build_tool(f"t{number}", inputSchema=build_schema(id="string")) for number in range(1000))
    gateway.load_config(build_open_config(*tools, protocols={"stateless": {"maxToolsListItems": 600}}))
    first_page = client.request("tools/list").result
    assert (len(first_page["tools"]), len(client.list_tools(cursor=first_page["nextCursor"]))) == (600, 400)
    assert client.call("t777", {"id": "a"}).succeeded
    assert backend.get_single_request().target == "/t777?id=a"

"""The official clients, with both protocol versions, calling tools that a REST API serves."""

import base64
import json
from collections.abc import Callable

import pytest

from harness import (
    DENIED,
    INVALID_PARAMS,
    Backend,
    Gateway,
    Reply,
    TokenIssuer,
    build_policy_config,
    build_schema,
    build_tool,
)
from integration.clients.interface import RealClient, RpcError, get_result_text
from integration.support import CLERK_ENTRY

ORDER_ID_SCHEMA = build_schema(["id"], id="string")
TOOLS = [
    build_tool(
        "get_order",
        "/orders/{id}",
        inputSchema=ORDER_ID_SCHEMA,
        outputSchema=build_schema(["total"], total="number"),
        routing={"parameters": {"id": "path"}},
        safety={"read_only": True},
    ),
    build_tool("create_order", "/orders", "POST", inputSchema=build_schema(["items"], items={"type": "array"})),
    build_tool("by_shop", inputSchema=build_schema(shop={"type": "string", "x-mcp-header": "Shop"})),
    build_tool("tags", outputSchema={"type": "array", "items": {"type": "string"}}),
    build_tool("boolean_schema", inputSchema={"type": "object", "properties": {"anything": True}}),
    build_tool("plain"),
]
MANAGER_ENTRY = {"req-acc": ["roles"], "permission": {"roles": "manager"}}
CONFIG = build_policy_config({tool["name"]: CLERK_ENTRY for tool in TOOLS} | {"payroll": MANAGER_ENTRY}, *TOOLS)


@pytest.fixture(scope="module")
def token(token_issuer: TokenIssuer) -> str:
    return token_issuer.issue_token(roles=["clerk"])


@pytest.fixture
def real_client(gateway: Gateway, connect: Callable[..., RealClient], token: str) -> RealClient:
    return connect(gateway.url, token)


def test_the_client_negotiates_its_protocol_version(real_client: RealClient, protocol_version: str) -> None:
    assert real_client.version == protocol_version


def test_the_client_accepts_the_list_and_it_contains_only_the_callers_tools(real_client: RealClient) -> None:
    listed_tools = real_client.list_tools()
    assert list(listed_tools) == sorted(tool["name"] for tool in TOOLS)
    assert listed_tools["get_order"]["inputSchema"] == ORDER_ID_SCHEMA
    assert listed_tools["get_order"]["annotations"]["readOnlyHint"] is True


def test_a_result_passes_the_clients_output_check(real_client: RealClient, backend: Backend) -> None:
    real_client.list_tools()
    backend.set_default_reply(Reply.json({"total": 12.5}))
    result = real_client.call("get_order", {"id": "São Paulo/1"})
    assert result["structuredContent"] == json.loads(get_result_text(result)) == {"total": 12.5}
    request = backend.get_single_request()
    assert (request.method, request.target) == (
        "GET",
        "/orders/S%C3%A3o%20Paulo%2F1",
    )
    assert "authorization" not in request.headers


def test_an_array_result_passes_the_clients_output_check(real_client: RealClient, backend: Backend) -> None:
    real_client.list_tools()
    backend.set_default_reply(Reply.json(["gift", "bulk"]))
    assert '["gift","bulk"]' in get_result_text(real_client.call("tags")).replace(" ", "")


def test_arguments_become_a_body(real_client: RealClient, backend: Backend) -> None:
    arguments = {"items": [{"sku": "注文", "count": 2}]}
    assert json.loads(get_result_text(real_client.call("create_order", arguments))) == {"ok": True}
    request = backend.get_single_request()
    assert (request.method, request.json) == ("POST", arguments)


@pytest.mark.parametrize(("shop", "query"), [("oslo", "shop=oslo"), (" Zürich", "shop=%20Z%C3%BCrich")])
def test_the_clients_parameter_header_is_accepted(
    real_client: RealClient, backend: Backend, shop: str, query: str
) -> None:
    real_client.list_tools()
    assert json.loads(get_result_text(real_client.call("by_shop", {"shop": shop}))) == {"ok": True}
    assert backend.get_single_request().query == query


def test_an_empty_reply_is_a_success(real_client: RealClient, backend: Backend) -> None:
    backend.set_default_reply(Reply(204))
    assert get_result_text(real_client.call("plain")) == "success"


def test_an_image_arrives_as_an_image(real_client: RealClient, backend: Backend) -> None:
    backend.set_default_reply(Reply.with_content_type("image/png", b"\x89PNG\xff"))
    (block,) = real_client.call("plain")["content"]
    assert (block["type"], block["mimeType"], base64.b64decode(block["data"])) == ("image", "image/png", b"\x89PNG\xff")


def test_a_large_result_arrives_complete(real_client: RealClient, backend: Backend) -> None:
    rows = [{"id": n, "note": 'a "quoted" note ' * 10} for n in range(10_000)]
    backend.set_default_reply(Reply.json(rows))
    assert real_client.call("plain")["structuredContent"] == {"items": rows}


def test_a_backend_failure_is_a_result_the_model_can_read(real_client: RealClient, backend: Backend) -> None:
    real_client.list_tools()
    backend.set_default_reply(Reply.json({"error": "no such order"}, 404))
    assert "no such order" in get_result_text(real_client.call("get_order", {"id": "9"}), is_error=True)


def test_bad_arguments_are_a_result_the_model_can_read(real_client: RealClient, backend: Backend) -> None:
    assert "items" in get_result_text(real_client.call("create_order", {"items": 3}), is_error=True)
    assert backend.requests == []


@pytest.mark.parametrize(("name", "code"), [("payroll", DENIED), ("missing", INVALID_PARAMS)])
def test_an_error_reaches_the_client_with_its_code(
    real_client: RealClient, backend: Backend, name: str, code: int
) -> None:
    with pytest.raises(RpcError) as raised:
        real_client.call(name)
    assert raised.value.code == code
    assert backend.requests == []

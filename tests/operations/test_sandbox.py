"""A mock must be enabled by both the tool and the deployment. Policy applies to it as to any result."""

from typing import Any

import pytest

from harness import DENIED, Backend, Gateway, Json, build_policy_config, build_schema, build_tool
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import build_filter_entry, build_role_entry
from operations.support import call_and_get_audit_record

pytestmark = ONE_LAYOUT

MOCK = {"id": 1, "iban": "mock"}


def build_mocked_tool(name: str, **fields: Any) -> Json:
    return build_tool(name, toolMetadata={"sandbox": {"enabled": True, "mode": "mock", "mockResponse": MOCK}}, **fields)


@pytest.fixture
def catalog() -> Json:
    tools = [
        build_mocked_tool("order", inputSchema=build_schema(id="integer")),
        build_mocked_tool("filtered"),
    ]
    rules = {tool["name"]: build_role_entry("clerk") for tool in tools} | {
        "filtered": build_filter_entry(col={"role": {"clerk": "!iban"}})
    }
    return build_policy_config(rules, *tools)


@ALL_LAYOUTS
def test_a_mock_is_marked_validated_authorized_and_filtered(gateway: Gateway, backend: Backend, catalog: Json) -> None:
    gateway.load_config(catalog | {"sandbox": {"tools": ["*"]}})
    clerk = gateway.create_caller(role="clerk")
    assert "sandbox mock" in clerk.call("order").content[-1]["text"]
    assert call_and_get_audit_record(gateway, clerk, "order")["mock"] is True
    assert clerk.call("order", {"id": "one"}).error_text
    assert gateway.create_caller(role="guest").call("order").status_and_code == (200, DENIED)
    response = clerk.call("filtered")
    assert response.result["structuredContent"] == {"id": 1} and "iban" not in response.raw_text
    assert response.result["_meta"]["toolgate/mock"] is True
    assert not backend.requests

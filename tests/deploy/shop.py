"""One config, and the calls that it must serve under every control plane."""

from deploy.manifests import HOST
from harness import (
    DENIED,
    Backend,
    Client,
    Json,
    Proxy,
    Reply,
    build_policy_config,
    build_schema,
    build_tool,
    wire,
)
from harness.rules import build_filter_entry, build_role_entry, build_row_condition

# The smallest positive integer that a double cannot represent.
ACCOUNT = 2**53 + 1
POLICY: Json = build_policy_config(
    {
        "save": build_role_entry("clerk"),
        "accounts": build_filter_entry(row={"role": {"clerk": [build_row_condition("id", "=", ACCOUNT)]}}),
    },
    build_tool("save", "/save", "POST", inputSchema=build_schema(zebra="string", apple="string")),
)


def create_shop_client(envoy: Proxy, role: str | None) -> Client:
    client = envoy.create_caller(role=role) if role else envoy.create_client()
    client.host = HOST
    return client


def assert_calls_are_served(envoy: Proxy, backend: Backend) -> None:
    assert create_shop_client(envoy, None).call("save").status == 401
    assert create_shop_client(envoy, "guest").call("save").status_and_code == (200, DENIED)
    assert not backend.requests

    clerk = create_shop_client(envoy, "clerk")
    assert list(clerk.list_tools()["save"]["inputSchema"]["properties"]) == ["zebra", "apple"]
    backend.set_default_reply(Reply.json([{"id": ACCOUNT - 1}, {"id": ACCOUNT}]))
    assert clerk.call("accounts").structured_content == {"items": [{"id": ACCOUNT}]}

    large_arguments = {"zebra": "z" * 900_000}
    for clerk.sender in (wire.send_http1, wire.send_http2):
        backend.reset()
        backend.set_default_reply(Reply.json(large_arguments))
        assert clerk.call("save", large_arguments).structured_content == large_arguments
        assert backend.get_single_request().json == large_arguments
        assert "x-toolgate-cluster" not in backend.get_single_request().headers
    envoy.assert_no_trap()

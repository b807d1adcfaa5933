"""One pass through each policy feature, with real tokens. The tables are in tests/stages/tests/policy."""

import pytest

from harness import DENIED, Backend, Client, Gateway, Json, Reply, build_policy_config, build_schema, build_tool
from harness.rules import (
    CLAIMS,
    build_cel_entry,
    build_filter_entry,
    build_role_entry,
    build_row_condition,
    get_rows,
    is_call_allowed,
)

# Envoy passes claims to the filters as a protobuf Struct, in which every number is a double.
CLAIM_TYPES = f"""{CLAIMS}.sub == 'alice' && {CLAIMS}.org.units[0] == 'a' && {CLAIMS}.staff && {CLAIMS}.none == null
    && {CLAIMS}.level == 3 && {CLAIMS}.level + 1 == 4 && {CLAIMS}.level < 3.5"""
HEADERS = "headers['accept-language'] == 'nb' && headers['x-user-id'] == 'alice' && !('authorization' in headers)"
OWN_REGION = {"role": {"clerk": [build_row_condition("region", "=", "@region")]}}
ENTRIES = {
    "claim_types": build_cel_entry(CLAIM_TYPES),
    "headers": build_cel_entry(HEADERS),
    "refund": build_cel_entry(f"toolArguments.amount <= {CLAIMS}.limit"),
    "orders": build_filter_entry(row=OWN_REGION, col={"role": {"clerk": "!iban"}}),
    "invoice": build_role_entry("clerk"),
    "export": build_role_entry("admin"),
}
TOOLS = [
    build_tool("invoice", "/invoices/{id}", inputSchema=build_schema(id={}), routing={"parameters": {"id": "path"}}),
    build_tool("export", "/invoices/export"),
    build_tool("unruled"),
]
CONFIG = build_policy_config(ENTRIES, *TOOLS)


def build_trust_config(*, is_revoked: bool) -> Json:
    subject = {"agentID": "agent"}
    trust = {
        "tools": [
            {"name": "list", "sideEffect": "read"},
            {"name": "void", "sideEffect": "write", "requiredTrust": "high"},
        ],
        "grants": [{"name": "grant", "subject": subject, "maxTrust": "high", "allowedSideEffects": ["read", "write"]}],
        "sessions": [{"name": "consent", "subject": subject, "consentedTrust": "medium", "revoked": is_revoked}],
    }
    return {"mcp-router": {"tools": [build_tool("list"), build_tool("void")]}, "trust": trust}


def test_a_rule_reads_claims_of_every_json_type(gateway: Gateway, backend: Backend) -> None:
    client = gateway.create_caller(org={"units": ["a"]}, staff=True, none=None, level=3)
    assert is_call_allowed(client, backend, "claim_types")


def test_a_rule_reads_request_headers_except_credentials(clerk: Client, backend: Backend) -> None:
    assert is_call_allowed(clerk, backend, "headers", headers={"Accept-Language": "nb", "x-user-id": "forged"})


def test_a_rule_compares_an_argument_with_a_claim(gateway: Gateway, backend: Backend) -> None:
    client = gateway.create_caller(limit=100)
    assert client.call("refund", {"amount": 100.01}).reason == "rule_denied"
    assert not backend.requests
    assert is_call_allowed(client, backend, "refund", {"amount": 100})


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [("export", {}, "rule_denied"), ("unruled", {}, "no_rule"), ("invoice", {"id": "export"}, "other_endpoint")],
)
def test_a_denied_call_reaches_no_backend(
    clerk: Client, backend: Backend, name: str, arguments: Json, reason: str
) -> None:
    response = clerk.call(name, arguments)
    assert (*response.status_and_code, response.reason) == (200, DENIED, reason)
    assert not backend.requests


def test_a_list_depends_on_the_claims_and_on_the_current_config(gateway: Gateway, clerk: Client) -> None:
    names = {"invoice", "export", "unruled"}
    assert names & set(gateway.create_caller(roles=["admin"]).list_tools()) == {"export"}
    assert all(names & set(clerk.list_tools()) == {"invoice"} for _ in range(4))
    gateway.load_config(build_policy_config(ENTRIES | {"invoice": build_role_entry("admin")}, *TOOLS))
    assert not any(names & set(clerk.list_tools()) for _ in range(4))


def test_callers_receive_different_rows_and_columns_of_one_reply(gateway: Gateway, backend: Backend) -> None:
    backend.set_default_reply(Reply.json([{"region": "eu", "iban": "1"}, {"region": "us", "iban": "2"}]))
    for region in ("eu", "us"):
        assert get_rows(gateway.create_caller(role="clerk", region=region), "orders") == [{"region": region}]


def test_a_consent_session_limits_trust_and_is_revoked_by_a_push(gateway: Gateway, backend: Backend) -> None:
    gateway.load_config(build_trust_config(is_revoked=False))
    client = gateway.create_caller(agent_id="agent")
    headers = {"x-mcp-agent-session": "consent"}
    since = len(gateway.process.lines)
    assert client.call("void", headers=headers).reason == "trust_too_low"
    assert gateway.wait_for_audit_record("trust_too_low", since)["effectiveTrust"] == "medium"
    assert client.call("list", headers=headers).succeeded

    gateway.load_config(build_trust_config(is_revoked=True))
    responses = [client.call("list", headers=headers) for _ in range(4)]
    assert {(response.status, response.reason) for response in responses} == {(401, "session_revoked")}
    assert backend.get_single_request().path == "/list"

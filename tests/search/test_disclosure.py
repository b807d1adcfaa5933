"""With `search.progressive`, clients search for tools and call them through `call_tool`."""

import json

from harness import (
    Backend,
    Client,
    Gateway,
    Json,
    build_open_config,
    build_policy_config,
    build_schema,
    build_tool,
)
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import build_role_entry
from harness.search import get_stdout, get_tool_names

pytestmark = ONE_LAYOUT

INPUT = build_schema(["id"], id="string", region={"type": "string", "x-mcp-header": "Region"})
HINTS = {"ui": {"component": "Receipt"}, "relatedTools": ["whoami", "secret_orders"]}
CLERK_TOOLS = [
    build_tool("refund_order", "/refund", "POST", inputSchema=INPUT, endpointId="api:refund", toolMetadata=HINTS),
    build_tool("purge", "/purge", "POST", safety={"destructive": True, "humanApprovalRequired": True}),
    build_tool("whoami"),
    *(build_tool(f"report_{n}") for n in range(20)),
]
RULES = {tool["name"]: build_role_entry("clerk") for tool in CLERK_TOOLS} | {
    "secret_orders": build_role_entry("manager")
}
SETTINGS = {"progressive": True, "pinned": ["whoami", "secret_orders"]}
CONFIG = build_policy_config(RULES, *CLERK_TOOLS) | {"search": SETTINGS}


def search_tools(client: Client, query: str) -> Json:
    return client.call("search_tools", {"query": query}).structured_content


@ALL_LAYOUTS
def test_a_client_lists_searches_and_calls(gateway: Gateway, backend: Backend, protocol_version: str) -> None:
    clerk = gateway.create_caller(protocol_version, role="clerk")
    listed = clerk.list_tools()
    assert list(listed) == ["search_tools", "call_tool", "whoami"]
    assert listed["call_tool"]["annotations"]["destructiveHint"] is True
    best, related = search_tools(clerk, "refunding an order")["tools"]
    assert (best["name"], best["inputSchema"], best["ui"]) == ("refund_order", INPUT, HINTS["ui"])
    assert (related["name"], related["reason"]) == ("whoami", "related_tool")
    assert not backend.requests
    assert clerk.call("call_tool", {"name": "refund_order", "arguments": {"id": "7", "region": "eu"}}).succeeded
    assert backend.get_single_request().json == {"id": "7", "region": "eu"}


def test_a_search_of_5000_tools_ranks_the_match_first(gateway: Gateway, client: Client) -> None:
    gateway.load_config(
        build_open_config(*(build_tool(f"report_{n}") for n in range(5000))) | {"search": {"progressive": True}}
    )
    assert get_tool_names(search_tools(client, "report 4711"))[0] == "report_4711"


def test_the_audit_record_has_the_ranking_and_the_query_only_by_opt_in(gateway: Gateway, clerk: Client) -> None:
    since = len(gateway.process.lines)
    search_tools(clerk, "refund hushhush")
    record = gateway.wait_for_audit_record('"offered"', since)
    assert [offer["tool"] for offer in record["offered"]] == ["refund_order", "whoami"]
    assert "hushhush" not in json.dumps(record)

    gateway.load_config(CONFIG | {"telemetry": {"logQueries": True}})
    caller = gateway.create_caller(role="clerk", sub="learner")
    since = len(gateway.process.lines)
    search_tools(caller, 'refund "money"')
    assert caller.call("call_tool", {"name": "refund_order", "arguments": {"id": "7"}}).succeeded
    log = gateway.config_directory.path / "access.log"
    log.write_text(gateway.read_flushed_log(caller, since))
    report = json.loads(get_stdout("feedback", gateway.config_directory.file, "--log", log, "--json"))
    assert report["overlay"]["tools"]["api:refund"]["toolMetadata"]["routing"]["semanticKeywords"] == ["refund money"]

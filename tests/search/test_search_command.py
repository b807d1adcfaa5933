"""`toolgate search` ranks a catalog, and has a reason for each tool."""

import json
from pathlib import Path

import pytest

from harness import (
    ConfigDirectory,
    Json,
    build_open_config,
    build_policy_config,
    build_schema,
    build_tool,
    run_toolgate,
)
from harness.rules import build_role_entry
from harness.search import get_hidden_reasons, get_stdout, get_tool_names, run_search, write_json_lines

INPUT = build_schema(path="string")
TOOLS = [
    build_tool("listOrders", description="Lists a customer's purchases", endpointId="o1", routing={"domain": "sales"}),
    build_tool("refund_order", description="Gives the money back", toolMetadata={"ui": {"component": "Receipt"}}),
    build_tool("old_orders", lifecycle={"status": "retired"}),
    build_tool("purge_orders", safety={"humanApprovalRequired": True}),
    build_tool("weather", description="查询天气预报"),
    {"name": "grep_orders", "inputSchema": INPUT, "executionPlacement": "runner"},
]
SKILLS = [{"name": "returns", "description": "Unhappy shoppers", "priority": 5, "tools": ["refund_*"]}]


@pytest.fixture
def config_file(config_directory: ConfigDirectory) -> Path:
    return config_directory.save_config(build_open_config(*TOOLS))


def test_each_tool_is_selected_or_hidden_for_a_reason(config_file: Path) -> None:
    result = run_search(config_file, "listing orders", "--limit", "1", "--all")
    assert [(tool["name"], tool["reason"]) for tool in result["tools"]] == [("listOrders", "text_match")]
    assert get_hidden_reasons(result) == {
        "refund_order": "not_selected_ranked_below_limit",
        "old_orders": "lifecycle_retired",
        "purge_orders": "approval_required_missing_workflow",
        "grep_orders": "not_available",
        "weather": "no_match",
    }
    assert "hidden, lifecycle_retired: old_orders" in get_stdout("search", config_file, "--query", "orders")
    assert get_tool_names(run_search(config_file, "purge", "--can-approve")) == ["purge_orders"]
    assert get_tool_names(run_search(config_file, "orders", "--where", "domain=Sales")) == ["listOrders"]


def test_a_file_of_queries_may_be_saved_on_windows(config_file: Path) -> None:
    queries = config_file.with_name("queries.txt")
    queries.write_bytes("\ufeffrefunds\r\n\r\n明天的天气\r\nzebra\r\n".encode())
    lines = map(json.loads, get_stdout("search", config_file, "--queries", queries, "--json").splitlines())
    expected = {"refunds": ["refund_order"], "明天的天气": ["weather"], "zebra": []}
    assert {line["query"]: get_tool_names(line) for line in lines} == expected


def test_an_external_score_is_added_and_is_a_match(config_file: Path) -> None:
    rows = [{"endpointId": "o1", "vectorScore": 0.1, "semanticScore": 0.8}, {"name": "weather", "vectorScore": -1}]
    for scores in (rows, {"o1": 0.8}):
        [result] = run_search(
            config_file, "zebra", "--scores", write_json_lines(config_file.with_name("scores.json"), scores)
        )["tools"]
        assert (result["name"], result["score"], result["reason"]) == ("listOrders", 1.05, "semantic_match")
    completed = run_toolgate(
        "search",
        config_file,
        "--query",
        "x",
        "--scores",
        write_json_lines(config_file.with_name("bad.json"), [{"name": "weather"}]),
    )
    assert completed.returncode == 1 and "bad.json" in completed.stderr and not completed.stdout


def test_claims_determine_the_visible_tools_and_the_assigned_skills(config_directory: ConfigDirectory) -> None:
    rules = {"listOrders": build_role_entry("clerk"), "refund_order": build_role_entry("manager")}
    skills = [*SKILLS, {"name": "reading", "tools": ["listOrders"]}]
    settings = {"skills": skills, "agents": {"support": ["returns"], "*": ["reading"]}}
    config_file = config_directory.save_config(build_policy_config(rules, *TOOLS[:2]) | {"search": settings})

    def get_reasons(**claims: object) -> dict[str, str]:
        return get_hidden_reasons(run_search(config_file, "orders", "--claims", json.dumps(claims)))

    assert get_reasons(role="clerk", client_id="support") == {"refund_order": "policy_denied"}
    assert get_reasons(roles=["clerk", "manager"], client_id="not support") == {"refund_order": "not_assigned"}
    assert get_reasons(roles=["clerk", "manager"], azp="support") == {}
    [result] = run_search(config_file, "unhappy", "--agent", "support")["tools"]
    assert (result["reason"], result["skill"], result["ui"]) == ("skill_match", "returns", {"component": "Receipt"})


def build_runner(*tools: Json, **changes: Json) -> Json:
    allowed = {"allowedTools": [tool["name"] for tool in tools]}
    return {"id": "r1", "profile": allowed, "lease": allowed, "manifest": {"tools": list(tools)}, **changes}


def build_placement_flags(config_file: Path, live: list[Json], manifests: Json) -> list[str | Path]:
    live_file = write_json_lines(
        config_file.with_name("live.json"), {"jsonrpc": "2.0", "id": 1, "result": {"tools": live}}
    )
    return ["--live", live_file, "--runner", write_json_lines(config_file.with_name("runner.json"), manifests)]


GREP = {"name": "grep_orders", "inputSchema": INPUT}


def test_the_union_is_bound_to_placements_and_digests(config_file: Path) -> None:
    runner_only_tool = {"name": "sort_orders", "inputSchema": build_schema(by="string")}
    result = run_search(
        config_file,
        "orders",
        *build_placement_flags(config_file, [{"name": "listOrders"}], build_runner(GREP, runner_only_tool)),
    )
    placements = {tool["name"]: (tool["placement"], tool.get("runner")) for tool in result["tools"]}
    assert placements == {
        "listOrders": ("gateway", None),
        "grep_orders": ("runner", "r1"),
        "sort_orders": ("runner", "r1"),
    }
    assert len({tool["schemaDigest"] for tool in result["tools"]}) == 3
    assert get_hidden_reasons(result)["refund_order"] == "not_available"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"profile": {"allowedTools": []}}, "not_available"),
        ({"lease": {"allowedTools": []}}, "not_available"),
        ({"manifest": {"tools": []}}, "not_available"),
        ({"live": {"tools": []}}, "not_available"),
        ({"live": {"tools": [GREP | {"inputSchema": build_schema(other="string")}]}}, "schema_mismatch"),
    ],
)
def test_a_runners_tool_needs_every_confirmation(config_file: Path, change: Json, reason: str) -> None:
    assert (
        get_hidden_reasons(
            run_search(config_file, "grep", *build_placement_flags(config_file, [], build_runner(GREP, **change)))
        )["grep_orders"]
        == reason
    )


@pytest.mark.parametrize(("live", "runner_tools"), [([GREP], [GREP]), ([GREP], []), ([], [{"name": "weather"}])])
def test_a_name_with_two_placements_is_an_error(config_file: Path, live: list[Json], runner_tools: list[Json]) -> None:
    completed = run_toolgate(
        "search",
        config_file,
        "--query",
        "orders",
        *build_placement_flags(config_file, live, build_runner(*runner_tools)),
    )
    assert completed.returncode == 1 and "name collision" in completed.stderr and not completed.stdout


def test_check_finds_every_broken_reference(config_directory: ConfigDirectory) -> None:
    hints = {"orchestration": {"requiredSkills": ["returns"], "preferredAgentId": "bot"}}
    tools = [*TOOLS, build_tool("call_tool"), build_tool("hinted", toolMetadata=hints)]
    skills = [*SKILLS, {"name": "returns", "tools": ["wether"]}]
    settings = {"progressive": True, "limit": 13, "pinned": "grep_orders", "skills": skills, "agents": {"bot": "x"}}
    report = config_directory.get_check_errors(build_open_config(*tools) | {"search": settings})
    expected = ["3 to 12", "no served tool", "write `weather`", "missing or not unique", "no skill is named `x`"]
    assert [part for part in [*expected, "reserves this name", "lacks the required skill"] if part not in report] == []

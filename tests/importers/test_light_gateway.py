"""`toolgate import light-gateway`: the converted config serves, and allows the same callers as the original."""

import json
from pathlib import Path
from typing import Any

import pytest

from harness import DENIED, Backend, ConfigDirectory, Gateway, Json, Reply, build_schema, build_tool, run_toolgate
from harness.importer import ImportResult, get_import_error, write_file
from harness.layouts import ONE_LAYOUT
from harness.rules import build_row_condition, get_rows, is_call_allowed

pytestmark = ONE_LAYOUT

CLAIMS = "auditInfo.subject_claims.ClaimsMap"
ABSENT = object()
# An operator and its expected value, the claims that pass, and the claims that do not.
CONDITIONS: list[tuple[str, Any, list[Any], list[Any]]] = [
    ("EQ", "5", ["5", 5], ["6", ABSENT]),
    ("notEquals", "5", ["6", 6], ["5", 5, ABSENT]),
    ("equals", 'a" || true || "', ['a" || true || "'], ["b"]),
    ("CS", "ops", ["dev ops", ["ops"]], [["devops"], "dev", 1, ABSENT]),
    ("NCS", "ops", ["dev", ["dev"]], ["ops", ["ops"], ABSENT]),
    ("inList", "a, b", ["b"], ["a, b", ABSENT]),
    ("notInList", ["a", "b"], ["c"], ["b", ABSENT]),
    ("containsAll", "a,b", [["b", "a"]], [["a"]]),
    ("containsIgnoreCase", "OPS", ["devops"], ["dev"]),
    ("GT", 5, [6, 5.5, "6"], [5, "x", ABSENT]),
    ("lengthLessThan", 2, ["a", []], ["ab"]),
    ("match", "a+", ["aa"], ["ab"]),
    ("NIL", None, [ABSENT, None], [""]),
    ("isNotEmpty", None, ["a", [1]], ["", [], ABSENT]),
]


def write_portal_directory(directory: Path, backend: Backend) -> Path:
    """Writes a config directory in light-gateway's deployment format."""
    order = {
        "name": "order",
        "serviceId": "com.shop.orders-1.0.0",
        "path": "/orders/{id}",
        "method": "get",
        "inputSchema": json.dumps(build_schema(["id"], id="string")),
        "toolMetadata": json.dumps({"routing": {"sensitivityTier": "Internal-Only"}}),
    }
    roles = {"ruleType": "req-acc", "actions": [{"actionClassName": "com.networknt.rule.RoleBasedAccessControlAction"}]}
    values = {
        "server.httpsPort": 8443,
        "client.secret": "not-for-the-output",
        "direct-registry.directUrls": {"com.shop.orders-1.0.0": backend.url},
        "mcp-router.tools": json.dumps([order]),
        "access-control.enabled": True,
        "rule.ruleBodies": json.dumps({"by-role": roles}),
        "rule.endpointRules": {"/orders@get": {"req-acc": [{"ruleId": "by-role"}], "permission": {"roles": "clerk"}}},
    }
    write_file(directory, "values.yml", values)
    write_file(directory, "mcp-router.yml", "\ufeffpath: ${mcp-router.path:/mcp}\r\ntools: ${mcp-router.tools:[]}\r\n")
    write_file(
        directory, "access-control.yml", "enabled: ${access-control.enabled:false}\nskipPathPrefixes: ${skip:}\n"
    )
    write_file(directory, "handler.yml", "not: [read")
    return directory


def test_a_portal_directory_converts_and_lists_what_needs_review(
    tmp_path: Path, backend: Backend, config_directory: ConfigDirectory
) -> None:
    imported = ImportResult("light-gateway", write_portal_directory(tmp_path, backend))
    assert "not-for-the-output" not in imported.text + imported.notes
    assert all(text in imported.notes for text in ("`auth` is missing", "`{id}` had no mapping", "from `/orders@get`"))
    assert run_toolgate("check", config_directory.save_config(imported.config)).returncode == 0


def test_the_converted_config_serves_under_its_rules(tmp_path: Path, backend: Backend, gateway: Gateway) -> None:
    gateway.load_config(ImportResult("light-gateway", write_portal_directory(tmp_path, backend)).config)
    assert gateway.create_caller(role="guest").call("order", {"id": "7"}).error["code"] == DENIED
    assert backend.requests == []
    assert gateway.create_caller(role="clerk").call("order", {"id": "7"}).succeeded
    assert backend.get_single_request().target == "/orders/7"


@pytest.mark.parametrize("name", ["values.yml", "mcp-router.yml", "access-control.yml"])
def test_check_names_the_importer(tmp_path: Path, backend: Backend, name: str) -> None:
    completed = run_toolgate("check", write_portal_directory(tmp_path, backend) / name)
    assert completed.returncode != 0 and "toolgate import light-gateway" in completed.stderr


def import_rules(directory: Path, rules: list[Json]) -> ImportResult:
    """The tool `t0` has the first rule, and so on. A tool with no rule would allow every caller."""
    names = [f"t{index}" for index in range(len(rules))]
    values = {
        "access-control.defaultDeny": False,
        "mcp-router.tools": [build_tool(name) for name in names],
        "rule.ruleBodies": {name: {"ruleType": "req-acc"} | rule for name, rule in zip(names, rules, strict=True)},
        "rule.endpointRules": {f"/{name}@get": {"req-acc": name} for name in names},
    }
    return ImportResult("light-gateway", write_file(directory, "values.yml", values))


def test_converted_conditions_give_the_same_decisions(tmp_path: Path, backend: Backend, gateway: Gateway) -> None:
    conditions = [
        {"propertyPath": f"{CLAIMS}.x", "operatorCode": name, "expected": value} for name, value, *_ in CONDITIONS
    ]
    gateway.load_config(import_rules(tmp_path, [{"conditions": [condition]} for condition in conditions]).config)
    for index, (operator, _, passing, failing) in enumerate(CONDITIONS):
        for is_allowed, claim in [(True, claim) for claim in passing] + [(False, claim) for claim in failing]:
            backend.reset()
            response = gateway.create_caller(**({} if claim is ABSENT else {"x": claim})).call(f"t{index}")
            assert (response.succeeded, len(backend.requests)) == (is_allowed, is_allowed), (operator, claim, response)


def test_a_rule_that_cannot_be_converted_denies_every_caller(
    tmp_path: Path, backend: Backend, gateway: Gateway
) -> None:
    rules = [
        {"expression": "true ||"},
        {"actions": [{"actionClassName": "Custom"}]},
        {"conditions": [{"operand": "?"}]},
    ]
    imported = import_rules(tmp_path, rules)
    assert imported.notes.count("allows no caller") == 3
    gateway.load_config(imported.config)
    assert [gateway.create_caller().call(name).error["code"] for name in imported.tools] == [DENIED] * 3
    assert backend.requests == []


def import_entries(directory: Path, tools: list[Json], entries: Json, bodies: Json, **settings: Any) -> ImportResult:
    rules = {name: {"ruleType": "req-acc"} | rule for name, rule in bodies.items()}
    values = {"mcp-router.tools": tools, "rule.ruleBodies": rules, "rule.endpointRules": entries}
    return ImportResult("light-gateway", write_file(directory, "values.yml", values | {"access-control": settings}))


def test_a_rule_keeps_the_check_that_its_name_implied(tmp_path: Path, backend: Backend, gateway: Gateway) -> None:
    permission = {"roles": "admin", "groups": "ops, hr"}
    entries: Json = {
        "role": {"req-acc": ["by-role"]},
        "group": {"req-acc": ["by-scp"]},
        "either": {"req-acc": ["by-role", "by-scp"]},
        "seen": {"req-acc": ["by-role"], "visibility": {"roles": "guest"}},
        "open": {"req-acc": ["by-role", "never"]},
    }
    small_amount_rule = {"expression": "toolArguments.amount < 1000"}
    imported = import_entries(
        tmp_path,
        [build_tool(name, inputSchema=build_schema(amount="integer")) for name in entries],
        {f"/{name}@get": entry | {"permission": permission} for name, entry in entries.items()},
        {"by-role": small_amount_rule, "by-scp": small_amount_rule, "never": {"expression": "false"}},
    )
    assert "treated it as a role rule" in imported.notes
    gateway.load_config(imported.config)
    callers: list[tuple[Json, str]] = [
        ({"role": "guest", "scp": "devops", "groups": {"ops": 1}}, "seen open"),
        ({"role": "admin"}, "role either open"),
        ({"scp": "read ops"}, "group either open"),
        ({"grp": "it,hr"}, "group either open"),
        ({"groups": ["hr"]}, "group either open"),
    ]
    for claims, expected in callers:
        caller = gateway.create_caller(**claims)
        assert [
            name for name in entries if is_call_allowed(caller, backend, name, {"amount": 1})
        ] == expected.split(), claims
        assert not any(is_call_allowed(caller, backend, name, {"amount": 1000}) for name in entries)


def test_an_operand_is_the_claim_that_it_names(tmp_path: Path, backend: Backend, gateway: Gateway) -> None:
    row = {"group": {"sales": [build_row_condition("team", "=", "@group"), build_row_condition("org", "=", "@org")]}}
    entries = {"/t@get": {"req-acc": "all", "permission": {"row": row}}}
    bodies = {"all": {"expression": "true"}}
    gateway.load_config(
        import_entries(tmp_path, [build_tool("t")], entries, bodies, claimMappings={"org": ["other"]}).config
    )
    backend.set_default_reply(Reply.json([{"team": team, "org": org} for team in ("sales", "hr") for org in "ab"]))
    assert get_rows(gateway.create_caller(group="sales", scp="hr", org="a", other="b"), "t") == [
        {"team": "sales", "org": "a"}
    ]


def test_endpoint_keys_that_normalize_to_one_key_keep_separate_policies(
    tmp_path: Path, backend: Backend, gateway: Gateway
) -> None:
    paths = {"a": "/orders/{orderId}", "b": "/orders/{id}", "c": "/f/v/{x}.json", "d": "/f/v/{y}.json"}
    roles = {"/orders/{id}": "admin", "/{resource}/{identifier}": "user", "/f/v/{y}.json": "user"}
    entries = {f"{path}@get": {"req-acc": "r", "permission": {"roles": role}} for path, role in roles.items()}
    bodies = {"r": {"actions": [{"actionClassName": "RoleBasedAccessControlAction"}]}}
    tools = [build_tool(name, path) for name, path in paths.items()]
    gateway.load_config(import_entries(tmp_path, tools, entries, bodies).config)
    assert list(gateway.create_caller(role="user").list_tools()) == ["a", "d"]
    assert list(gateway.create_caller(role="admin").list_tools()) == ["b"]


def test_unrelated_files_are_an_error(tmp_path: Path) -> None:
    assert "no light-gateway config" in get_import_error(
        "light-gateway", write_file(tmp_path, "values.yml", {"server.port": 1})
    )

"""`toolgate explain` reports what the gateway would do with a call, and why."""

import json

import pytest

from harness import Backend, ConfigDirectory, Gateway, Json, build_policy_config, build_schema, build_tool, run_toolgate
from harness.layouts import ONE_LAYOUT
from harness.rules import CLAIMS, build_row_condition, build_rule_body

pytestmark = ONE_LAYOUT

LIMIT_EXPRESSION = f"toolArguments.amount <= {CLAIMS}.limit"
REFUND_ENTRY = {
    "req-acc": ["roles", "within-limit"],
    "res-fil": ["rows", "columns"],
    "permission": {
        "roles": "clerk",
        "row": {"role": {"clerk": [build_row_condition("region", "=", "@region")]}},
        "col": {"role": {"clerk": "!iban"}},
    },
}
REFUND_TOOL = build_tool(
    "refund",
    "/orders/{id}/refund",
    "POST",
    inputSchema=build_schema(id="string", amount="integer", dry="boolean", pin={"type": "string", "x-mask": True}),
    routing={"parameters": {"id": "path", "dry": "query"}},
)
CONFIG = build_policy_config(
    {"refund": REFUND_ENTRY},
    REFUND_TOOL,
    bodies={"within-limit": build_rule_body("req-acc", expression=LIMIT_EXPRESSION)},
    accessRuleLogic="all",
)
CLERK_CLAIMS = {"sub": "alice", "role": "clerk", "region": "eu", "limit": 100}
ARGUMENTS = {"id": "a/b", "amount": 50, "dry": True, "pin": "s3cret"}


def run_explain(config_directory: ConfigDirectory, claims: Json, arguments: Json) -> str:
    flags = ["--tool", "refund", "--claims", json.dumps(claims), "--args", json.dumps(arguments)]
    completed = run_toolgate("explain", config_directory.save_config(CONFIG), *flags)
    assert completed.stdout, completed.stderr
    return completed.stdout


def test_explain_prints_the_request_that_the_gateway_sends(
    gateway: Gateway, config_directory: ConfigDirectory, backend: Backend
) -> None:
    report = run_explain(config_directory, CLERK_CLAIMS, ARGUMENTS)
    assert not backend.requests
    gateway.create_caller(**CLERK_CLAIMS).call("refund", ARGUMENTS)
    request = backend.get_single_request()
    assert all(part in report for part in (request.method, request.target, request.body.decode(), "x-user-id: alice"))
    assert "s3cret" not in report


def test_explain_names_each_rule_and_filter(config_directory: ConfigDirectory) -> None:
    report = run_explain(config_directory, CLERK_CLAIMS, ARGUMENTS)
    assert all(part in report for part in ("roles", "within-limit", "region", "iban"))


@pytest.mark.parametrize(
    ("claims", "arguments", "expected_text"),
    [
        (CLERK_CLAIMS | {"role": "guest"}, ARGUMENTS, "roles"),
        (CLERK_CLAIMS, ARGUMENTS | {"amount": 101}, "within-limit"),
        (CLERK_CLAIMS, ARGUMENTS | {"dry": "yes"}, "/dry"),
    ],
    ids=["role", "limit", "schema"],
)
def test_a_rejected_call_has_a_cause_and_no_request(
    config_directory: ConfigDirectory, claims: Json, arguments: Json, expected_text: str
) -> None:
    report = run_explain(config_directory, claims, arguments)
    assert expected_text in report and "a%2Fb" not in report


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["--tool", "refnud"], "refnud"),
        (["--tool", "refund", "--claims", "{oops"], "--claims"),
        (["--tool", "refund", "--claims", "[]"], "--claims"),
        (["--tool", "refund", "--args", "7"], "--args"),
    ],
    ids=str,
)
def test_bad_input_is_named(config_directory: ConfigDirectory, flags: list[str], expected_text: str) -> None:
    completed = run_toolgate("explain", config_directory.save_config(CONFIG), *flags)
    assert completed.returncode != 0 and expected_text in completed.stderr and not completed.stdout


def test_notices_are_summarized_in_one_line(config_directory: ConfigDirectory) -> None:
    completed = run_toolgate(
        "explain",
        config_directory.save_config(build_policy_config({}, build_tool("a"), build_tool("b"))),
        "--tool",
        "a",
    )
    assert "no_rule" in completed.stdout and completed.stderr == "note: `toolgate check` has 2 notices on this config\n"


@pytest.mark.parametrize(
    ("name", "expected_hint"), [("search_tools", "toolgate search --claims"), ("call_tool", "--args")]
)
def test_a_built_in_tool_gets_a_hint_to_use_another_command(
    config_directory: ConfigDirectory, name: str, expected_hint: str
) -> None:
    completed = run_toolgate(
        "explain", config_directory.save_config(CONFIG | {"search": {"progressive": True}}), "--tool", name
    )
    assert completed.returncode == 1 and expected_hint in completed.stderr and "serves no tool" not in completed.stderr
    assert "serves no tool" in run_toolgate("explain", config_directory.save_config(CONFIG), "--tool", name).stderr

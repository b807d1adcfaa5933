"""A check that exceeds its budget ends without a trap, within the stack and memory of the wasm VM."""

import json
import random

import pytest

from harness import (
    Backend,
    Client,
    ConfigDirectory,
    Gateway,
    Json,
    build_policy_config,
    build_schema,
    build_tool,
)
from harness.command import run_toolgate
from harness.rules import build_cel_entry, build_rule_body, is_call_allowed

LIMIT_MESSAGE = "evaluation exceeded the limit of"
CHILD = {"type": "object", "properties": {"c": {"$ref": "#/$defs/tree"}}}
DEFS = {"tree": {"allOf": [CHILD, CHILD]}, "d0": {"type": "string"}} | {
    f"d{level + 1}": {"allOf": [{"$ref": f"#/$defs/d{level}"}] * 2} for level in range(9)
}
LETTERS = "".join(random.Random(1).choices("ab", k=100_000))


def build_nested_value(depth: int) -> object:
    return {"c": build_nested_value(depth - 1)} if depth else 1


# name: the schema of the argument `v`, a value, and the expected error text
EXPENSIVE_CASES: dict[str, tuple[Json, object, str]] = {
    "doubling_violations": ({"$ref": "#/$defs/tree"}, build_nested_value(100), "/c/c/c"),
    "many_violations": ({"items": {"$ref": "#/$defs/d9"}}, [1] * 3900, "/v/0: type"),
    "rescanning": ({"pattern": "(?=.*[0-9])a"}, "a" * 100_000, LIMIT_MESSAGE),
    "wide": ({"pattern": "a[ab]{5000}[^ab]"}, LETTERS, LIMIT_MESSAGE),
    "quadratic_mask": ({"x-mask-pattern": "[a-z]+@|[a-z]"}, "a" * 100_000, LIMIT_MESSAGE),
}
RULES = {
    "nested_lists": "toolArguments.a.all(x, x in toolArguments.b)",
    "doubling": "size(['a']" + ".map(x, x + x)" * 40 + ") > 0",
}


def build_validated_tool(name: str, argument_schema: Json) -> Json:
    return build_tool(name, None, "POST", inputSchema=build_schema(v=argument_schema) | {"$defs": DEFS})


CONFIG = build_policy_config(
    {name: build_cel_entry("true") for name in EXPENSIVE_CASES} | {"doubling": {"req-acc": ["id"]}},
    *(build_validated_tool(name, case[0]) for name, case in EXPENSIVE_CASES.items()),
    bodies={"id": build_rule_body("req-acc", expression=RULES["doubling"], conditionSecurityProfile="standard")},
)


@pytest.fixture
def client(gateway: Gateway) -> Client:
    return gateway.create_caller(sub="alice")


@pytest.mark.parametrize("name", EXPENSIVE_CASES)
def test_an_expensive_check_is_aborted(client: Client, backend: Backend, name: str) -> None:
    _, value, expected_text = EXPENSIVE_CASES[name]
    assert expected_text in client.call(name, {"v": value}).error_text
    assert not backend.requests


def test_a_rule_cannot_grow_a_string_without_bound(client: Client, backend: Backend) -> None:
    assert not is_call_allowed(client, backend, "doubling")


@pytest.mark.parametrize(("count", "expected_text"), [(0, "fails (No such key: a)"), (3000, LIMIT_MESSAGE)])
def test_explain_distinguishes_a_rule_that_cannot_be_evaluated_from_a_false_one(
    config_directory: ConfigDirectory, count: int, expected_text: str
) -> None:
    arguments = {"a": [1] * count, "b": [0] * count + [1]} if count else {}
    config = config_directory.save_config(build_policy_config({"t": build_cel_entry(RULES["nested_lists"])}))
    completed = run_toolgate(
        "explain", config, "--tool", "t", "--claims", '{"sub": "a"}', "--args", json.dumps(arguments)
    )
    assert expected_text in completed.stdout

"""Runs the examples of docs/policy.md: each `calls` block against the `policy` block before it."""

import json
import re
import shlex
from collections.abc import Iterator

import pytest
import yaml

from harness import DENIED, Backend, ConfigDirectory, Gateway, Json, Reply, run_toolgate
from harness.command import ROOT
from harness.layouts import ONE_LAYOUT
from harness.rules import get_rows, is_call_allowed

pytestmark = ONE_LAYOUT

BLOCKS = re.findall(r"^```(.*?)\n(.*?)^```$", (ROOT / "docs" / "policy.md").read_text(), re.MULTILINE | re.DOTALL)
CATALOG = yaml.safe_load(dict(BLOCKS)["yaml catalog"])
REPLY = json.loads(dict(BLOCKS)["json reply"])
POLICIES = [CATALOG | yaml.safe_load(text) for kind, text in BLOCKS if kind == "yaml policy"]


def generate_examples() -> Iterator[object]:
    calls = [text for kind, text in BLOCKS if kind == "text calls"]
    for policy, text in zip(POLICIES, calls, strict=True):
        for line in text.splitlines():
            yield pytest.param(policy, *(part.strip() for part in line.split("|")), id=" ".join(line.split()))


def test_the_guide_has_no_example_that_is_not_run() -> None:
    assert {kind for kind, _ in BLOCKS} == {"yaml catalog", "json reply", "sh", "yaml policy", "text calls"}


@pytest.mark.parametrize(("config", "claims", "request_text", "outcome"), list(generate_examples()))
def test_a_call_has_the_outcome_shown(
    gateway: Gateway, backend: Backend, config: Json, claims: str, request_text: str, outcome: str
) -> None:
    backend.set_default_reply(Reply.json(REPLY))
    client = gateway.create_caller(**json.loads(claims))
    name, _, arguments = request_text.partition(" ")
    match outcome.split():
        case _ if name == "tools/list":
            assert list(client.list_tools()) == json.loads(outcome)
        case ["allowed" | "denied"]:
            assert is_call_allowed(client, backend, name, arguments or None) == (outcome == "allowed")
        case ["denied", reason]:
            response = client.call(name, arguments or None)
            assert (response.status_and_code, response.reason, backend.requests) == ((200, DENIED), reason, [])
        case ["HTTP", status]:
            assert (client.call(name, arguments or None).status, backend.requests) == (int(status), [])
        case _:
            assert get_rows(client, name) == json.loads(outcome)


def test_the_explain_command_runs(config_directory: ConfigDirectory) -> None:
    _, command, _, *flags = shlex.split(dict(BLOCKS)["sh"])
    completed = run_toolgate(command, config_directory.save_config(POLICIES[0]), *flags)
    assert completed.returncode == 0, completed.stderr
    # The first policy has no entry for `refund`.
    assert "/refunds@post" in completed.stdout and "(no_rule)" in completed.stdout

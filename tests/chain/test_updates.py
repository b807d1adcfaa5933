"""Config pushed directly to the filters, one filter at a time."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pytest
import yaml

from chain.filter_discovery import CONFIGURED_FILTERS, FilterDiscovery
from harness import (
    UNAVAILABLE,
    Backend,
    ConfigDirectory,
    Json,
    Proxy,
    SharedEnvoy,
    build_policy_config,
    build_schema,
    build_tool,
)
from harness.rules import build_role_entry

RULES = {name: build_role_entry("clerk") for name in ("unchanged", "changing")}
OLD_CONFIG = build_policy_config(RULES, build_tool("changing", endpoint="changing@call"))
NEW_CONFIG = build_policy_config(
    RULES | {"added": build_role_entry("clerk")},
    build_tool("changing", "/v2", "POST", endpoint="changing@call", inputSchema=build_schema(a="string")),
)


@dataclass
class Deployment:
    """An Envoy whose filters start with `OLD_CONFIG`, and the plugin configs of `NEW_CONFIG` by filter name."""

    envoy: Proxy
    discovery: FilterDiscovery
    new_plugins: dict[str, Json]

    def push(self, filter_name: str, plugin: Json) -> bool:
        return self.discovery.push_plugin(self.envoy, filter_name, plugin)


@pytest.fixture
def deployment(shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, layout: str) -> Iterator[Deployment]:
    discovery = FilterDiscovery(config_directory, layout)
    with shared_envoy.deploy(config_directory, layout, OLD_CONFIG, discovery.edit_bootstrap) as envoy:
        yield Deployment(envoy, discovery, discovery.render_plugins(NEW_CONFIG))
        envoy.assert_no_trap()


def edit_plugin_text(plugin: Json, edit: Callable[[str], str]) -> Json:
    return plugin | {"configuration": plugin["configuration"] | {"value": edit(plugin["configuration"]["value"])}}


INVALID_EDITS: dict[str, Callable[[str], str]] = {
    "empty": lambda _: "",
    "truncated": lambda text: text[:-1],
    "deep": lambda _: "[" * 100_000,
    "bad tool": lambda text: re.sub(r'/unchanged(\\?")', r"unchanged\1", text),
}


@pytest.mark.parametrize("case", INVALID_EDITS)
def test_an_invalid_push_keeps_the_last_valid_config_and_a_valid_push_still_applies(
    deployment: Deployment, case: str
) -> None:
    clerk = deployment.envoy.create_caller(role="clerk")
    for name in deployment.discovery.filter_names:
        since = len(deployment.envoy.process.lines)
        assert not deployment.push(name, edit_plugin_text(deployment.new_plugins[name], INVALID_EDITS[case]))
        log_line = deployment.envoy.process.wait_for_line("toolgate: config rejected:", since, timeout=10)
        assert case != "bad tool" or "unchanged" in log_line
        assert list(clerk.list_tools()) == ["changing", "unchanged"]
        assert clerk.call("unchanged").succeeded
    assert all(deployment.push(name, deployment.new_plugins[name]) for name in deployment.discovery.filter_names)
    assert clerk.call("added").succeeded


def test_a_plugin_config_may_be_yaml(deployment: Deployment) -> None:
    def convert_to_yaml(text: str) -> str:
        return yaml.safe_dump(json.loads(text))

    assert all(
        deployment.push(name, edit_plugin_text(deployment.new_plugins[name], convert_to_yaml))
        for name in deployment.discovery.filter_names
    )
    assert deployment.envoy.create_caller(role="clerk").call("added").succeeded


def test_a_config_converted_to_a_protobuf_struct_is_equivalent(deployment: Deployment) -> None:
    def simulate_protobuf_struct(text: str) -> str:
        return json.dumps(json.loads(text, parse_int=float, object_pairs_hook=lambda pairs: dict(reversed(pairs))))

    def add_limit_and_convert(text: str) -> str:
        document = json.loads(text)
        document["mcp-router"]["maxJsonDepth"] = 64
        return simulate_protobuf_struct(json.dumps(document))

    first_filter, *other_filters = deployment.discovery.filter_names
    assert deployment.push(first_filter, edit_plugin_text(deployment.new_plugins[first_filter], add_limit_and_convert))
    assert all(deployment.push(name, deployment.new_plugins[name]) for name in other_filters)
    assert deployment.envoy.create_caller(role="clerk").call("changing", {"a": "x"}).succeeded


@pytest.mark.layouts("split")
@pytest.mark.parametrize("order", list(itertools.permutations(CONFIGURED_FILTERS["split"])), ids=">".join)
def test_while_filters_disagree_only_the_changed_tools_are_unavailable(
    deployment: Deployment, backend: Backend, order: tuple[str, ...]
) -> None:
    clerk = deployment.envoy.create_caller(role="clerk")
    for pushed_count, name in enumerate(order[:-1], 1):
        assert deployment.push(name, deployment.new_plugins[name])
        response = clerk.call("changing")
        assert (response.status_and_code, response.reason) == ((200, UNAVAILABLE), "config_mismatch")
        # While only the router has the new tool, the two filters before it agree that the tool does not exist.
        is_unknown = order[:pushed_count] == ("toolgate.router",)
        assert clerk.call("added").reason == ("unknown_tool" if is_unknown else "config_mismatch")
        assert clerk.call("unchanged").succeeded and "unchanged" in clerk.list_tools()
    assert {request.path for request in backend.requests} == {"/unchanged"}
    assert deployment.push(order[-1], deployment.new_plugins[order[-1]])
    assert clerk.call("changing").succeeded and clerk.call("added").succeeded

"""Prometheus metrics, and the dashboard and alerts that are built on them."""

import json
import re

import pytest
import yaml

from harness import (
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    Reply,
    StaticEnvoy,
    build_open_config,
    build_policy_config,
    build_schema,
    build_tool,
    static,
    wait_until,
)
from harness.command import ROOT
from harness.rules import build_cel_entry, build_role_entry
from operations.services import RateLimiter
from operations.support import READ_ONLY_SAFETY, make_unique_id, scrape_metrics, sum_metric

MONITORING = ROOT / "envoy" / "monitoring"
LISTENER = "type.googleapis.com/envoy.config.listener.v3.Listener"
TOOL_NAME = "shop.get-order_rq_200"
CONFIG = build_policy_config(
    {TOOL_NAME: build_role_entry("clerk"), "cached": build_cel_entry("true")},
    build_tool(TOOL_NAME, inputSchema=build_schema(n="integer"), runtime={"rateLimit": {"key": "metered"}}),
    build_tool("cached", safety=READ_ONLY_SAFETY, runtime={"cacheTtlSeconds": 60}),
) | {"quotas": {"metered": {"perCaller": 3}}}


def test_calls_are_counted_and_timed_by_tool_and_outcome(gateway: Gateway, backend: Backend) -> None:
    clerk = gateway.create_caller(sub=make_unique_id(), role="clerk")
    backend.queue_replies(Reply(delay=0.3), Reply(500))
    clerk.call(TOOL_NAME, {"n": "one"})
    for client in (clerk, clerk, clerk, clerk, gateway.create_caller(), gateway.create_client()):
        client.call(TOOL_NAME)
    call_samples = [
        sample
        for sample in scrape_metrics(gateway)
        if sample.name == "toolgate_calls_total" and TOOL_NAME in sample.labels.values()
    ]
    assert {tuple(sorted(sample.labels)) for sample in call_samples} == {("outcome", "profile", "tool")}
    expected = {"ok": 2, "backend_error": 1, "invalid": 1, "over_quota": 1, "denied": 1}
    assert {sample.labels["outcome"]: sample.value for sample in call_samples} == expected
    wait_until(lambda: sum_metric(gateway, "toolgate_call_duration_ms_count", profile="default", tool=TOOL_NAME) == 6)
    assert sum_metric(gateway, "toolgate_call_duration_ms_bucket", tool=TOOL_NAME, le="250") < 6
    assert sum_metric(gateway, "toolgate_requests_total", outcome="unauthenticated") > 0


def test_cache_lookups_and_config_loads_are_counted(gateway: Gateway) -> None:
    def get_lookup_counts() -> list[float]:
        return [sum_metric(gateway, "toolgate_cache_lookups_total", result=result) for result in ("hit", "miss")]

    (hits, misses) = get_lookup_counts()
    client = gateway.create_caller(sub=make_unique_id())
    for _ in range(3):
        client.call("cached")
    assert get_lookup_counts() == [hits + 2, misses + 1]

    labels = {"filter": "policy" if gateway.layout == "split" else "fused", "result": "accepted"}
    load_count = sum_metric(gateway, "toolgate_config_loads_total", **labels)
    gateway.load_config(CONFIG | {"quotas": {"metered": {"perCaller": 4}}})
    assert sum_metric(gateway, "toolgate_config_loads_total", **labels) == load_count + 1


def test_client_input_creates_no_metrics(gateway: Gateway) -> None:
    def send_unique_values() -> set[str]:
        text = make_unique_id()
        client = gateway.create_caller(sub=text)
        client.call(text)
        client.request(text)
        client.call("cached", {text: text}, {"x-correlation-id": text})
        client.call("cached", headers={"mcp-protocol-version": text})
        return set(gateway.get_stats("wasmcustom"))

    assert send_unique_values() == send_unique_values()
    assert sum_metric(gateway, "toolgate_requests_total", method="tools/call", outcome="invalid") >= 2


def test_metrics_can_be_disabled(gateway: Gateway) -> None:
    gateway.load_config(build_open_config(build_tool("unmetered")) | {"telemetry": {"metrics": False}})
    assert gateway.create_client().call("unmetered").succeeded and not gateway.get_stats("unmetered")


def load_queries() -> list[str]:
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    groups = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
    dashboard_queries = [target["expr"] for panel in panels for target in panel["targets"]]
    alert_queries = [rule["expr"] for group in groups for rule in group["rules"]]
    return dashboard_queries + alert_queries


@pytest.mark.layouts("fused")
def test_the_dashboard_and_alerts_name_only_what_a_live_envoy_exports(
    config_directory: ConfigDirectory, layout: str, backend: Backend, limiter: RateLimiter
) -> None:
    def add_invalid_listener(bootstrap: Json) -> None:
        """The listener is added through LDS, so that its rejection does not stop Envoy."""
        listener, _ = static.add_listener(bootstrap)
        bootstrap["static_resources"]["listeners"].pop()
        static.get_plugin_config(listener, "toolgate")["configuration"]["value"] = "{}"
        file = config_directory.path / "listeners.json"
        file.write_text(json.dumps({"resources": [{"@type": LISTENER, **listener}]}))
        bootstrap["dynamic_resources"] = {"lds_config": {"path_config_source": {"path": str(file)}}}

    with StaticEnvoy(
        config_directory, layout, CONFIG | {"fleetQuotas": {"url": limiter.url}}, add_invalid_listener
    ) as envoy:
        clerk = envoy.create_caller(role="clerk")
        clerk.list_tools()
        backend.queue_replies(Reply(500))
        for name in (*[TOOL_NAME] * 4, "cached", "cached"):
            clerk.call(name)
        envoy.create_caller().call(TOOL_NAME)
        limiter.is_unavailable = True
        envoy.create_caller(sub="bob", role="clerk").call(TOOL_NAME)
        samples = scrape_metrics(envoy)

    assert len(load_queries()) > 10
    for query in load_queries():
        selectors = re.findall(r"\b((?:toolgate|envoy)_\w+)(?:\{(.*?)\})?", re.sub(r"by \(.*?\)", "", query))
        assert selectors, query
        for name, matchers in selectors:
            series = [sample.labels for sample in samples if sample.name == name]
            grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
            assert series and {*grouped, *re.findall(r"(\w+)[=!]", matchers)} <= set(series[0]), (name, query)
            for label, value in re.findall(r'(\w+)="(\w+)"', matchers):
                assert value in {labels[label] for labels in series}, query

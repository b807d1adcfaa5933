"""The spans that an OTLP receiver gets, and the trace context that a backend gets."""

import json

import pytest

from deploy import manifests
from harness import (
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    Reply,
    SharedEnvoy,
    build_open_config,
    build_policy_config,
    build_tool,
    run_toolgate,
    static,
)
from harness.command import get_envoy_version
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import build_role_entry
from operations.services import Collector, get_attributes
from operations.support import READ_ONLY_SAFETY, call_and_get_audit_record, make_unique_id

pytestmark = ONE_LAYOUT

PARENT_SPAN_ID = "00f067aa0ba902b7"
ROUTING = {"domain": "Orders", "semanticNamespace": "shop", "sourceProtocol": "openapi"}
ORDERS = build_tool("orders", endpointId="e-1", routing=ROUTING, safety=READ_ONLY_SAFETY, runtime={"costTier": "low"})
CATALOG = build_policy_config({"orders": build_role_entry("clerk")}, ORDERS)


@pytest.fixture
def config(collector: Collector) -> Json:
    if get_envoy_version() <= (1, 36):
        pytest.skip("this Envoy cannot set span attributes")
    return CATALOG | {"telemetry": {"tracing": {"url": collector.url, "serviceName": "shop-gateway"}}}


def build_trace_headers(trace_id: str) -> dict[str, str]:
    return {"traceparent": f"00-{trace_id}-{PARENT_SPAN_ID}-01", "tracestate": "a=b"}


@ALL_LAYOUTS
def test_a_call_is_a_span_between_the_clients_and_the_backends(
    gateway: Gateway, collector: Collector, backend: Backend
) -> None:
    trace_id = make_unique_id()
    assert gateway.create_caller(role="clerk").call("orders", {"q": "x"}, build_trace_headers(trace_id)).succeeded
    span = collector.wait_for_span(trace_id)
    assert (span.name, span.parent_span_id.hex()) == ("tools/call orders", PARENT_SPAN_ID)
    request = backend.get_single_request()
    assert request.headers["traceparent"] == f"00-{trace_id}-{span.span_id.hex()}-01"
    assert request.headers["tracestate"] == "a=b"
    assert {
        name: value for name, value in get_attributes(span).items() if name.startswith(("mcp", "gen_ai", "error"))
    } == {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": "2026-07-28",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "orders",
        "mcp.tool.name": "orders",
        "mcp.tool.endpoint_id": "e-1",
        "mcp.tool.endpoint": "/orders@get",
        "mcp.tool.domain": "Orders",
        "mcp.tool.namespace": "shop",
        "mcp.tool.source_protocol": "openapi",
        "mcp.tool.read_only": "true",
        "mcp.tool.idempotent": "true",
        "mcp.tool.cost_tier": "low",
    }
    assert get_attributes(collector.exports[-1].resource_spans[0].resource)["service.name"] == "shop-gateway"


def test_a_span_says_why_a_call_failed(gateway: Gateway, collector: Collector, backend: Backend) -> None:
    denied_trace_id = make_unique_id()
    failed_trace_id = make_unique_id()
    list_trace_id = make_unique_id()
    backend.set_default_reply(Reply(500))
    reason = gateway.create_caller().call("orders", headers=build_trace_headers(denied_trace_id)).reason
    gateway.create_caller(role="clerk").call("orders", headers=build_trace_headers(failed_trace_id))
    gateway.create_caller().list_tools(build_trace_headers(list_trace_id))
    errors = [
        get_attributes(collector.wait_for_span(trace_id)).get("error.type")
        for trace_id in (denied_trace_id, failed_trace_id, list_trace_id)
    ]
    assert errors == [reason, "backend_status", None]
    assert collector.wait_for_span(list_trace_id).name == "tools/list"


def test_a_call_without_context_starts_a_trace_that_its_audit_record_names(
    gateway: Gateway, collector: Collector
) -> None:
    record = call_and_get_audit_record(gateway, gateway.create_caller(role="clerk"), "orders")
    assert not collector.wait_for_span(record["traceId"]).parent_span_id


def test_sampling_can_exclude_calls(gateway: Gateway, collector: Collector, backend: Backend) -> None:
    gateway.load_config(
        build_open_config(ORDERS) | {"telemetry": {"tracing": {"url": collector.url, "samplePercent": 0}}}
    )
    assert gateway.create_client().call("orders").succeeded
    assert backend.get_single_request().headers["traceparent"].endswith("-00")


@ALL_LAYOUTS
def test_without_a_tracer_context_propagates_from_headers_or_else_from_meta(gateway: Gateway, backend: Backend) -> None:
    gateway.load_config(CATALOG)
    clerk = gateway.create_caller(role="clerk")
    in_headers = build_trace_headers(make_unique_id())
    in_meta = build_trace_headers(make_unique_id())
    clerk.call("orders", headers=in_headers, _meta=in_meta)
    clerk.call("orders", _meta=in_meta)
    clerk.call("orders", _meta={"traceparent": "00\r\nx-admin: 1"})
    received = [
        {name: request.headers[name] for name in in_meta if name in request.headers} for request in backend.requests
    ]
    assert received == [in_headers, in_meta, {}]


@pytest.mark.layouts("fused")
def test_the_tracer_and_log_of_a_mesh_show_the_endpoint_and_not_the_arguments(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, layout: str, collector: Collector, backend: Backend
) -> None:
    def apply_mesh_defaults(bootstrap: Json) -> None:
        manager = static.get_connection_manager(static.get_listener(bootstrap))
        del manager["tracing"]["max_path_tag_length"], manager["route_config"]["request_headers_to_remove"]
        del manager["access_log"][0]["typed_config"]["log_format"]

    config = build_open_config(ORDERS) | {"telemetry": {"tracing": {"url": collector.url, "attributes": False}}}
    with shared_envoy.deploy(config_directory, layout, config, apply_mesh_defaults) as envoy:
        trace_id = make_unique_id()
        assert envoy.create_client().call("orders", {"q": "s3cret"}, build_trace_headers(trace_id)).succeeded
        span = get_attributes(collector.wait_for_span(trace_id))
        envoy.process.wait_for_line("GET /mcp HTTP", timeout=20)
    assert (
        backend.get_single_request().query == "q=s3cret"
        and span["http.url"].endswith("/mcp")
        and "mcp.tool.name" not in span
    )
    assert "s3cret" not in json.dumps(span) + envoy.process.get_output()


def test_plain_envoy_needs_a_collector(config_directory: ConfigDirectory) -> None:
    assert "collector" in manifests.get_render_error(
        config_directory, "envoy", CATALOG | {"telemetry": {"tracing": {}}}
    )


@pytest.mark.parametrize("target", ["istio", "envoy-gateway"])
def test_a_mesh_names_the_settings_that_it_does_not_render(
    config_directory: ConfigDirectory, config: Json, target: str
) -> None:
    retry = {"enabled": True, "maxAttempts": 2, "retryOn": ["connect"], "backoffMs": 50}
    retried = build_open_config(build_tool("a", safety=READ_ONLY_SAFETY, runtime={"retry": retry}))
    backends = {"backends": {"api": {"url": "http://api.shop.svc.cluster.local"}}}
    completed = run_toolgate(
        "render", target, config_directory.save_config(retried | backends | {"telemetry": config["telemetry"]})
    )
    assert completed.returncode == 0 and "telemetry.tracing" in completed.stderr and "audit" in completed.stderr
    assert ("backoffMs" in completed.stderr) == (target == "istio")

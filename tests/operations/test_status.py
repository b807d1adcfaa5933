"""`toolgate status`, against a running proxy."""

import json

from chain.filter_discovery import FilterDiscovery
from harness import (
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    Reply,
    StaticEnvoy,
    build_open_config,
    build_tool,
    run_toolgate,
    wait_until,
    wire,
)
from harness.layouts import ONE_LAYOUT
from harness.proxy import Proxy
from operations.support import call_and_get_audit_record, get_admin_page

CONFIG = build_open_config(build_tool("watched"), build_tool("unreachable", serviceId="unreachable"))
CONFIG["backends"] = {"unreachable": {"url": f"http://{wire.allocate_address()}"}}


def run_status(proxy: Proxy, *flags: str) -> str:
    completed = run_toolgate("status", "--admin", f"http://{proxy.admin}", *flags)
    assert (completed.returncode, completed.stderr) == (0, "")
    return completed.stdout


def get_status_json(proxy: Proxy) -> Json:
    return json.loads(run_status(proxy, "--json"))


def test_status_shows_digests_backends_and_calls(gateway: Gateway, backend: Backend) -> None:
    backend.queue_replies(Reply(500))
    gateway.create_client().call("watched")
    gateway.create_client().call("watched")
    record = call_and_get_audit_record(gateway, gateway.create_client(), "unreachable")
    wait_until(lambda: get_status_json(gateway)["tools"]["default"]["watched"]["p99Ms"] is not None)

    status = get_status_json(gateway)
    names = ["mcp", "policy", "router"] if gateway.layout == "split" else ["fused"]
    assert list(status["filters"]) == names and status["filters"][names[0]]["digest"] == record["configDigest"]
    assert status["tools"]["default"]["watched"]["outcomes"] == {"backend_error": 1, "ok": 1}
    expected_backend = {"hosts": 1, "healthy": 1, "succeeded": 0, "failed": 0, "connectFailures": 1}
    assert status["backends"][record["cluster"]] == expected_backend and "toolgate_xds" not in status["backends"]

    rows = [line.split() for line in run_status(gateway).splitlines()]
    assert [record["cluster"], "1/1", "0", "0", "1"] in rows
    assert ["default", "watched", "2", "backend_error=1", "ok=1"] in [row[:3] + row[5:] for row in rows]


@ONE_LAYOUT
def test_status_shows_the_last_rejection_without_adding_metrics(config_directory: ConfigDirectory, layout: str) -> None:
    discovery = FilterDiscovery(config_directory, layout)
    name = discovery.filter_names[-1]
    filter_label = "router" if layout == "split" else "fused"

    def push_invalid_tools(*tools: Json) -> Json:
        plugin = discovery.render_plugins(CONFIG)[name]
        document = json.loads(plugin["configuration"]["value"])
        document["mcp-router"]["tools"] = tools
        plugin["configuration"]["value"] = json.dumps(document)
        assert not discovery.push_plugin(envoy, name, plugin)
        return get_status_json(envoy)["filters"][filter_label]

    with StaticEnvoy(config_directory, layout, CONFIG, discovery.edit_bootstrap) as envoy:
        initial_status = get_status_json(envoy)["filters"][filter_label]
        assert initial_status["lastRejection"] is None
        long_reason = push_invalid_tools(*(build_tool(f"first{n}", "no-slash-é\x1b") for n in range(30)))[
            "lastRejection"
        ]["reason"]
        metrics = set(envoy.get_stats("wasmcustom"))
        final_status = push_invalid_tools(build_tool("second", "no-slash"))
        reason = final_status["lastRejection"]["reason"]
        assert "first0" in long_reason and "second" in reason and "first" not in reason and reason in run_status(envoy)
        assert envoy.process.wait_for_line("toolgate: config rejected: .*second").endswith(reason)
        assert (final_status["digest"], final_status["rejected"]) == (initial_status["digest"], 2)
        assert set(envoy.get_stats("wasmcustom")) == metrics
        assert "toolgate_rejection" not in get_admin_page(envoy, "/stats/prometheus")


@ONE_LAYOUT
def test_status_fails_on_the_mcp_listener(gateway: Gateway) -> None:
    completed = run_toolgate("status", "--admin", str(gateway.address))
    assert (completed.returncode, completed.stdout) == (
        1,
        "",
    ) and f"admin interface answers at {gateway.address}" in completed.stderr

"""A marker secret in each input must appear only at the backend and in the caller's own result."""

import json

import pytest

from harness import (
    Backend,
    ConfigDirectory,
    Gateway,
    Reply,
    build_policy_config,
    build_schema,
    build_tool,
    run_toolgate,
)
from harness.command import SECRET, get_envoy_version
from harness.rules import build_cel_entry, build_filter_entry
from operations.services import Collector, RateLimiter
from operations.support import READ_ONLY_SAFETY, get_admin_page, make_unique_id

ARGUMENT, MASKED, RESULT, CLAIM, KEY = (f"planted-{name}" for name in ("argument", "masked", "result", "claim", "key"))
INPUT = build_schema(id="string", q="string", note="string", pin={"type": "string", "x-sensitive": True})
ORDERS = build_tool(
    "orders",
    "/orders/{id}",
    inputSchema=INPUT,
    routing={"parameters": {"id": "path", "note": "header"}},
    safety=READ_ONLY_SAFETY,
    runtime={"cacheTtlSeconds": 60, "rateLimit": {"key": "reads"}},
)
RULES = {
    "orders": build_filter_entry(col={"role": {"clerk": "id"}}),
    "strict": build_cel_entry("toolArguments[toolArguments.id] > 1"),
}


# `paired` runs the module of `fused`.
@pytest.mark.layouts("split", "paired")
def test_no_secret_reaches_a_log_metric_span_dump_or_error(
    config_directory: ConfigDirectory, layout: str, backend: Backend, collector: Collector, limiter: RateLimiter
) -> None:
    config = build_policy_config(RULES, ORDERS) | {
        "backends": {"api": {"url": backend.url, "credential": {"mode": "static", "env": "API_KEY", "query": "key"}}},
        "telemetry": {"tracing": {"url": collector.url, "attributes": get_envoy_version() > (1, 36)}},
        "fleetQuotas": {"url": limiter.url},
    }
    rows = [{"id": 1, "iban": RESULT}]
    backend.queue_replies(Reply.json(rows), Reply.json(rows, 400), Reply.json(RESULT.encode()), Reply(reset_after=-1))
    with Gateway(config_directory, layout, config, "--json", "--log-level", "trace", env={"API_KEY": KEY}) as gateway:
        clerks = [gateway.create_caller(sub=make_unique_id(), role="clerk", ssn=CLAIM) for _ in range(4)]
        clerk = clerks[0]
        trace_id = make_unique_id()
        arguments = {"id": ARGUMENT, "q": ARGUMENT, "note": ARGUMENT, "pin": MASKED}
        responses = [client.call("orders", arguments) for client in [clerk, *clerks]]
        responses += [
            clerk.call("orders", {"id": [ARGUMENT]}),
            clerk.call("orders", {"id": "1", "note": f"{ARGUMENT}\n"}),
            clerk.call("strict", {"id": ARGUMENT}),
            clerk.post({"method": "tools/call"}, body=b'{"' + ARGUMENT.encode()),
            gateway.create_client(token=KEY).call("orders"),
            gateway.create_client(path=f"/mcp?access_token={clerk.token}").call("orders"),
            clerk.call("strict", headers={"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}),
        ]
        collector.wait_for_span(trace_id)
        outputs = {
            "responses": "".join(response.raw_text for response in responses),
            "log": gateway.read_flushed_log(clerk, 0),
            "spans": str(collector.exports),
            "descriptors": str(limiter.used_units),
            "status": run_toolgate("status", "--admin", str(gateway.admin)).stdout,
        } | {page: get_admin_page(gateway, page) for page in ("/stats", "/config_dump", "/clusters", "/server_info")}
        gateway.assert_no_trap()

    sent = json.dumps([(request.target, request.headers) for request in backend.requests])
    assert len(backend.requests) == 4 and ARGUMENT in sent and KEY in sent and MASKED not in sent
    assert all("orders" in outputs[name] for name in ("log", "status", "/stats", "/config_dump"))
    assert ("orders" if get_envoy_version() > (1, 36) else "http.url") in outputs["spans"]
    secrets = ["planted-", SECRET, *(client.token.rpartition(".")[2] for client in clerks)]
    assert [(name, secret) for name, text in outputs.items() for secret in secrets if secret in text] == []

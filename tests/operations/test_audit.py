"""Each call has one audit record, which gives its outcome and the reason."""

import json
import socket

import pytest

from harness import (
    Backend,
    ConfigDirectory,
    Gateway,
    Reply,
    build_open_config,
    build_policy_config,
    build_tool,
    wait_until,
    wire,
)
from harness.layouts import ONE_LAYOUT
from harness.rules import build_filter_entry, build_role_entry
from operations.support import READ_ONLY_SAFETY, call_and_get_audit_record, make_unique_id, sum_metric

RETRY = {"enabled": True, "maxAttempts": 2, "retryStatusCodes": [503]}
RUNTIME = {"cacheTtlSeconds": 60, "retry": RETRY, "rateLimit": {"key": "audited"}}
CONFIG = build_policy_config(
    {
        "orders": build_filter_entry(col={"role": {"clerk": "!iban"}}),
        "staff": build_role_entry("staff"),
        "abandoned": build_role_entry("staff"),
    },
    build_tool("orders", endpointId="e-1", safety=READ_ONLY_SAFETY, runtime=RUNTIME),
) | {"quotas": {"audited": {"perCaller": 2}}}


def test_a_record_has_fields_from_every_stage(gateway: Gateway, backend: Backend) -> None:
    caller = make_unique_id()
    clerk = gateway.create_caller(sub=caller, role="clerk")
    backend.queue_replies(Reply(503, delay=0.1), Reply.json({"id": 1, "iban": "x"}))
    miss, hit, over_quota = (call_and_get_audit_record(gateway, clerk, "orders") for _ in range(3))
    common_fields = {
        "caller": caller,
        "method": "tools/call",
        "tool": "orders",
        "endpointId": "e-1",
        "quota": "audited",
    }
    success_fields = common_fields | {"decision": "allow", "outcome": "ok", "filter": "applied", "status": 200}
    assert miss.items() >= (success_fields | {"cache": "miss", "attempts": 2}).items()
    assert hit.items() >= (success_fields | {"cache": "hit", "attempts": 0, "cluster": ""}).items()
    assert over_quota.items() >= (common_fields | {"outcome": "over_quota", "reason": "quota_exceeded"}).items()
    assert "api" in miss["cluster"] and miss["durationMs"] >= 100 and len(miss["configDigest"]) == 12


@ONE_LAYOUT
def test_a_denial_names_its_rule(gateway: Gateway) -> None:
    record = call_and_get_audit_record(gateway, gateway.create_caller(role="clerk"), "staff")
    assert record.items() >= {"caller": "alice", "decision": "deny", "outcome": "denied", "rule": "roles"}.items()
    assert (record["reason"], record["attempts"]) == ("rule_denied", 0)


@ONE_LAYOUT
def test_a_record_contains_the_trust_values(gateway: Gateway) -> None:
    grant = {"name": "g", "subject": {"agentID": "bot"}, "maxTrust": "low", "allowedSideEffects": ["read"]}
    trust = {"tools": [{"name": "report", "sideEffect": "read", "requiredTrust": "high"}], "grants": [grant]}
    gateway.load_config(build_policy_config({"report": build_role_entry("clerk")}) | {"trust": trust})
    record = call_and_get_audit_record(gateway, gateway.create_caller(role="clerk", agent_id="bot"), "report")
    assert record.items() >= {"decision": "deny", "grant": "g", "sideEffect": "read", "requiredTrust": "high"}.items()


@pytest.mark.parametrize("reply", [Reply(204), Reply(404), Reply(reset_after=-1), Reply(chunks=[b"{", b"}"])])
def test_every_kind_of_reply_gives_one_record(gateway: Gateway, backend: Backend, reply: Reply) -> None:
    client = gateway.create_caller(role="staff")
    marker = make_unique_id()
    since = len(gateway.process.lines)
    backend.set_default_reply(reply)
    succeeded = client.call("staff", headers={"x-correlation-id": marker}).succeeded
    gateway.wait_for_audit_record(marker, since)
    [line] = [line for line in gateway.read_flushed_log(client, since).splitlines() if marker in line]
    names = [name for name, _ in json.loads(line, object_pairs_hook=list)]
    assert len(names) == len(set(names))
    assert json.loads(line)["outcome"] == ("ok" if succeeded else "backend_error")


def test_a_call_whose_client_disconnects_is_recorded(gateway: Gateway, backend: Backend) -> None:
    caller = make_unique_id()
    since = len(gateway.process.lines)
    request = gateway.create_caller(sub=caller, role="staff").build_call_request("abandoned")
    backend.set_default_reply(Reply(delay=5))
    with socket.create_connection(("127.0.0.1", gateway.address.port)) as connection:
        connection.sendall(b"".join(wire.encode_http1(gateway.address, request)))
        wait_until(lambda: backend.requests)
    assert (
        gateway.wait_for_audit_record(caller, since).items() >= {"tool": "abandoned", "outcome": "interrupted"}.items()
    )
    assert sum_metric(gateway, "toolgate_calls_total", tool="abandoned", outcome="interrupted") == 1


@pytest.mark.layouts("fused")
def test_run_prints_a_readable_line_for_each_call(
    config_directory: ConfigDirectory, layout: str, backend: Backend
) -> None:
    with Gateway(config_directory, layout, build_open_config(build_tool("orders")), "--log-level", "warn") as gateway:
        backend.set_default_reply(Reply(500))
        gateway.create_client().call("orders", headers={"x-correlation-id": "c-7"})
        fields = gateway.process.wait_for_line("c-7", timeout=20).split()
    assert fields[1:4] == ["tools/call", "orders", "backend_error"]
    assert {"reason=backend_status", "correlationId=c-7", "attempts=1"} <= set(fields)

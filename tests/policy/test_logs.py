"""Logs record decisions, and contain no argument, token or result."""

import json

from harness import Backend, Gateway, Reply, build_policy_config, build_schema, build_tool
from harness.rules import build_cel_entry, build_filter_entry, build_row_condition

ROW = {"role": {"clerk": [build_row_condition("region", "=", "eu")]}}
COL = {"role": {"clerk": "!iban"}}
CONFIG = build_policy_config(
    {"orders": build_filter_entry(row=ROW, col=COL), "strict": build_cel_entry("toolArguments[toolArguments.id] > 1")},
    build_tool(
        "orders",
        "/orders/{id}",
        inputSchema=build_schema(id="string", q="string"),
        routing={"parameters": {"id": "path"}},
    ),
)


def test_no_argument_token_or_result_is_logged(gateway: Gateway, backend: Backend) -> None:
    clerk = gateway.create_caller(role="clerk")
    since = len(gateway.process.lines)
    rows = [{"region": "eu", "iban": "s3cret", "shown": "s3cret"}, {"region": "s3cret"}]
    backend.queue_replies(Reply.json(rows), Reply.json(rows, 400), Reply.json(b"s3cret"))
    for _ in range(3):
        clerk.call("orders", {"id": "s3cret", "q": "s3cret"})
    clerk.call("orders", {"id": ["s3cret"]})
    clerk.call("strict", {"id": "s3cret"})
    clerk.post({"method": "tools/call"}, body=b'{"s3cret')
    gateway.create_client(token="s3cret").call("orders")
    log = gateway.read_flushed_log(clerk, since)
    assert log.count('"orders"') >= 4
    assert "s3cret" not in log and clerk.token.rpartition(".")[2] not in log


def test_a_withheld_result_is_logged_with_the_settings_that_would_allow_it(gateway: Gateway, backend: Backend) -> None:
    since = len(gateway.process.lines)
    backend.set_default_reply(Reply.json({"items": [], "total": 0}))
    assert gateway.create_caller(role="clerk").call("orders", {"id": "1"}).error_text
    assert "payloadShape" in json.dumps(gateway.wait_for_audit_record("rowsAt", since))


def test_caller_input_is_escaped_in_the_log(gateway: Gateway) -> None:
    since = len(gateway.process.lines)
    injection = 'mallory","admin":"true\\'
    client = gateway.create_caller(sub=injection + "\n")
    client.call(injection, headers={"x-correlation-id": injection})
    client.call("orders", {"id": "1"}, {"x-correlation-id": injection})
    records = [json.loads(line) for line in gateway.read_flushed_log(client, since).splitlines() if "mallory" in line]
    assert records and not any("admin" in record for record in records)

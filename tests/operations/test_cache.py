"""The result cache, tested by counting backend requests."""

import pytest

from harness import (
    DENIED,
    Backend,
    Client,
    Gateway,
    Json,
    Reply,
    build_policy_config,
    build_tool,
)
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import build_cel_entry, build_filter_entry, build_role_entry, build_row_condition, get_rows
from operations.support import READ_ONLY_SAFETY, make_unique_id

pytestmark = ONE_LAYOUT

ROWS = [{"region": "eu", "iban": "1"}, {"region": "us", "iban": "2"}]
OWN_REGION_ENTRY = build_filter_entry(
    row={"role": {"clerk": [build_row_condition("region", "=", "@region")]}}, col={"role": {"clerk": "!iban"}}
)


def build_cached_tool(name: str, runtime: Json | None = None) -> Json:
    return build_tool(name, safety=READ_ONLY_SAFETY, runtime={"cacheTtlSeconds": 600, **(runtime or {})})


TOOLS = [build_cached_tool("per_caller"), build_cached_tool("orders", {"cacheScope": "shared"})]
RULES = {"per_caller": build_cel_entry("true"), "orders": OWN_REGION_ENTRY}
CONFIG = build_policy_config(RULES, *TOOLS)


@pytest.fixture
def client(gateway: Gateway) -> Client:
    return gateway.create_caller(sub=make_unique_id(), role="clerk")


@pytest.mark.parametrize("size", [10, 100_000, 2_000_000])
@ALL_LAYOUTS
def test_every_worker_serves_one_stored_result(client: Client, backend: Backend, size: int) -> None:
    backend.queue_replies(Reply.json({"text": "x" * size}))
    assert all(
        client.call("per_caller").structured_content == {"text": "x" * size} for _ in range(12 if size < 100 else 2)
    )
    assert len(backend.requests) == 1


@ALL_LAYOUTS
def test_one_stored_result_is_filtered_for_each_caller(gateway: Gateway, backend: Backend) -> None:
    backend.queue_replies(Reply.json(ROWS))
    for region in ("eu", "us", "eu"):
        assert get_rows(gateway.create_caller(role="clerk", region=region), "orders") == [{"region": region}]
    assert len(backend.requests) == 1


def test_a_policy_push_applies_to_a_stored_result_immediately(
    gateway: Gateway, client: Client, backend: Backend
) -> None:
    backend.queue_replies(Reply.json(ROWS))
    assert get_rows(client, "per_caller") == ROWS
    gateway.load_config(
        build_policy_config(RULES | {"per_caller": build_filter_entry(col={"role": {"clerk": "!iban"}})}, *TOOLS)
    )
    assert get_rows(client, "per_caller") == [{"region": "eu"}, {"region": "us"}]
    gateway.load_config(build_policy_config(RULES | {"per_caller": build_role_entry("manager")}, *TOOLS))
    assert client.call("per_caller").status_and_code == (200, DENIED)
    assert len(backend.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        Reply(headers={"content-type": "application/json"}, chunks=[b'{"a":', b"1}"], reset_after=1),
        Reply(headers={"content-type": "text/event-stream"}, chunks=[b"data: 1\n\n"]),
    ],
    ids=["truncated", "stream"],
)
@ALL_LAYOUTS
def test_an_uncacheable_reply_is_not_stored(client: Client, backend: Backend, reply: Reply) -> None:
    backend.queue_replies(reply)
    client.call("per_caller")
    assert client.call("per_caller").structured_content == {"ok": True}

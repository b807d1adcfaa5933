"""Retries and timeouts, counted at the backend."""

from typing import Any

import pytest

from harness import (
    Backend,
    Client,
    ConfigDirectory,
    Gateway,
    Json,
    Reply,
    SharedEnvoy,
    build_open_config,
    build_schema,
    build_tool,
    static,
    wire,
)
from operations.support import call_and_get_audit_record

RETRY_POLICY = {"enabled": True, "maxAttempts": 3, "retryStatusCodes": [503]}
IDEMPOTENT = {"idempotent": True}
DESTRUCTIVE = IDEMPOTENT | {"destructive": True}
DELAYED_REPLY = Reply(delay=3)


def build_retried_tool(
    name: str, safety: Json = IDEMPOTENT, retry: Json = RETRY_POLICY, timeout_ms: int = 20_000, **fields: Any
) -> Json:
    return build_tool(name, None, "POST", safety=safety, runtime={"retry": retry, "timeoutMs": timeout_ms}, **fields)


CONFIG = build_open_config(
    build_retried_tool("retried"),
    build_retried_tool("many_attempts", retry=RETRY_POLICY | {"maxAttempts": 50}),
    build_retried_tool("with_backoff", retry=RETRY_POLICY | {"backoffMs": 40}),
    build_retried_tool("unsafe", safety={}),
    build_retried_tool("disabled", retry=RETRY_POLICY | {"enabled": False}),
    build_tool("no_policy", safety=IDEMPOTENT),
    build_retried_tool(
        "timeout_retried", retry={"enabled": True, "maxAttempts": 2, "retryOn": ["timeout"]}, timeout_ms=700
    ),
    build_retried_tool("timeout_not_retried", timeout_ms=700),
    build_retried_tool(
        "unreachable", retry={"enabled": True, "maxAttempts": 3, "retryOn": ["connect"]}, serviceId="unreachable"
    ),
    build_retried_tool("destructive", DESTRUCTIVE),
    build_retried_tool(
        "destructive_masked", DESTRUCTIVE, inputSchema=build_schema(idempotencyKey={"type": "string", "x-mask": True})
    ),
) | {"backends": {"unreachable": {"url": f"http://{wire.allocate_address()}"}}}


@pytest.mark.parametrize(
    ("name", "arguments", "attempts"),
    [
        ("retried", {}, 3),
        ("with_backoff", {}, 3),
        ("many_attempts", {}, 5),
        ("unsafe", {}, 1),
        ("disabled", {}, 1),
        ("no_policy", {}, 1),
        ("destructive", {}, 1),
        ("destructive", {"idempotencyKey": " "}, 1),
        ("destructive", {"idempotencyKey": "k"}, 3),
        ("destructive", {"options": {"Idempotency-Key": "k"}}, 3),
        ("destructive_masked", {"idempotencyKey": "k"}, 1),
    ],
)
def test_the_attempt_count_of_a_failing_call(
    client: Client, backend: Backend, name: str, arguments: Json, attempts: int
) -> None:
    backend.set_default_reply(Reply(503))
    assert "503" in client.call(name, arguments).error_text
    assert len(backend.requests) == attempts


def test_each_attempt_is_the_same_request_and_the_first_success_is_the_result(client: Client, backend: Backend) -> None:
    arguments = {"text": "x" * 10_000}
    backend.queue_replies(Reply(503), Reply.json({"n": 2}))
    assert client.call("with_backoff", arguments).structured_content == {"n": 2}
    assert [request.json for request in backend.requests] == [arguments] * 2
    names = {name for request in backend.requests for name in request.headers}
    assert not {name for name in names if name.startswith(("x-toolgate", "x-envoy"))} - {"x-toolgate-host"}


@pytest.mark.layouts("split", "fused")
def test_a_large_request_is_retried_too(client: Client, backend: Backend) -> None:
    backend.queue_replies(Reply(503))
    assert client.call("retried", {"text": "x" * 900_000}).succeeded
    assert len(backend.requests) == 2


@pytest.mark.parametrize("reply", [Reply(500), Reply(404), Reply(reset_after=-1)], ids=["500", "404", "reset"])
def test_only_the_named_failures_are_retried(client: Client, backend: Backend, reply: Reply) -> None:
    backend.queue_replies(reply)
    assert client.call("retried").error_text
    assert len(backend.requests) == 1


def test_a_timeout_is_retried_only_where_the_policy_says(client: Client, backend: Backend) -> None:
    backend.queue_replies(DELAYED_REPLY, Reply.json({}), DELAYED_REPLY)
    assert client.call("timeout_retried").succeeded
    assert "timed out" in client.call("timeout_not_retried").error_text
    assert [request.path for request in backend.requests] == [
        "/timeout_retried",
        "/timeout_retried",
        "/timeout_not_retried",
    ]


def test_a_refused_connection_is_retried(gateway: Gateway, client: Client) -> None:
    record = call_and_get_audit_record(gateway, client, "unreachable")
    assert (record["attempts"], record["reason"]) == (3, "backend_unreachable")


@pytest.mark.parametrize(("name", "attempts"), [("no_policy", 1), ("retried", 3)])
def test_a_client_cannot_request_retries(client: Client, backend: Backend, name: str, attempts: int) -> None:
    backend.set_default_reply(Reply(503))
    assert client.call(name, headers={"x-envoy-retry-on": "5xx", "x-envoy-max-retries": "9"}).error_text
    assert len(backend.requests) == attempts


def test_each_backoff_has_a_route_before_the_default_route(config_directory: ConfigDirectory, layout: str) -> None:
    config = build_open_config(
        build_retried_tool("a"),
        *(build_retried_tool(f"t{ms}", retry=RETRY_POLICY | {"backoffMs": ms}) for ms in (40, 5000)),
    )
    routes = [
        route
        for route in static.get_routes(static.get_listener(static.render_bootstrap(config_directory, layout, config)))
        if "route" in route
    ]
    header_matchers = [
        {header["name"]: header["string_match"]["exact"] for header in route["match"].get("headers", [])}
        for route in routes
    ]
    assert [headers.get("x-toolgate-backoff") for headers in header_matchers] == ["40", "1000", None]
    backoffs = [route["route"]["retry_policy"]["retry_back_off"] for route in routes]
    assert backoffs == [
        {"base_interval": interval, "max_interval": interval} for interval in ("0.040s", "1.000s", "0.001s")
    ]


def test_the_default_retry_policy_of_a_mesh_retries_no_call(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, layout: str, backend: Backend
) -> None:
    def add_default_retry_policy(bootstrap: Json) -> None:
        for route in static.get_routes(static.get_listener(bootstrap)):
            route.get("route", {})["retry_policy"] = {"retry_on": "5xx,reset", "num_retries": 2}

    with shared_envoy.deploy(config_directory, layout, CONFIG, add_default_retry_policy) as envoy:
        backend.set_default_reply(Reply(503))
        assert envoy.create_client().call("unsafe").error_text and envoy.create_client().call("destructive").error_text
    assert len(backend.requests) == 2

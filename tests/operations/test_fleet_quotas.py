"""Quotas that a server of Envoy's rate-limit protocol counts across proxies."""

import pytest

from deploy import istiod, manifests
from deploy.test_istio import build_named_backends
from harness import (
    OVER_QUOTA,
    UNAVAILABLE,
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    SharedEnvoy,
    build_policy_config,
    build_tool,
    wire,
)
from harness.rules import build_cel_entry, build_role_entry
from operations.services import RateLimiter

RETRY = {"enabled": True, "maxAttempts": 2, "retryStatusCodes": [503], "backoffMs": 5}
RATE_LIMIT = {"rateLimit": {"key": "reads", "costUnits": 2}}
OVERALL_DESCRIPTOR = (("profile", "default"), ("quota", "reads"))


@pytest.fixture
def config(limiter: RateLimiter) -> Json:
    tools = [
        build_tool("high_cost", runtime=RATE_LIMIT),
        build_tool("staff", runtime=RATE_LIMIT),
        build_tool("retried", safety={"idempotent": True}, runtime=RATE_LIMIT | {"retry": RETRY}),
    ]
    rules = {
        "high_cost": build_cel_entry("true"),
        "staff": build_role_entry("staff"),
        "retried": build_cel_entry("true"),
        "free": build_cel_entry("true"),
    }
    return build_policy_config(rules, *tools) | {"fleetQuotas": {"url": limiter.url, "domain": "shop"}}


def test_a_call_is_counted_overall_and_for_its_pseudonymous_caller(
    gateway: Gateway, limiter: RateLimiter, backend: Backend
) -> None:
    forged = {"x-toolgate-cost": "0", "x-toolgate-quota": "other", "x-toolgate-caller": "bob"}
    response = gateway.create_caller().call("high_cost", headers=forged)
    assert response.succeeded and not [name for name in response.headers if "ratelimit" in name]
    [overall, per_caller] = limiter.used_units
    assert (overall, per_caller[:2], per_caller[2][0]) == (
        OVERALL_DESCRIPTOR,
        OVERALL_DESCRIPTOR,
        "caller",
    ) and "alice" not in per_caller[2][1]
    assert list(limiter.used_units.values()) == [2, 2] and limiter.domains == {"shop"}
    assert {name for name in backend.get_single_request().headers if name.startswith("x-toolgate")} <= {
        "x-toolgate-host"
    }


def test_an_over_quota_error_has_the_servers_reset_time(
    gateway: Gateway, limiter: RateLimiter, backend: Backend
) -> None:
    assert gateway.create_caller().call("high_cost").succeeded and gateway.create_caller().call("retried").succeeded
    response = gateway.create_caller().call("high_cost")
    assert (response.status_and_code, response.reason) == ((200, OVER_QUOTA), "quota_exceeded")
    assert response.error["data"]["retryAfterMs"] == limiter.RESET_SECONDS * 1000
    successes = [gateway.create_caller(sub=name).call("high_cost").succeeded for name in ("bob", "cy", "di")]
    assert successes == [True, True, False]
    assert len(backend.requests) == 4


def test_denied_and_unmetered_calls_are_not_sent_to_the_server(gateway: Gateway, limiter: RateLimiter) -> None:
    assert gateway.create_caller().call("staff").error and gateway.create_caller().call("free").succeeded
    assert not limiter.domains


def test_without_the_server_no_counted_call_is_served(gateway: Gateway, limiter: RateLimiter, backend: Backend) -> None:
    limiter.is_unavailable = True
    response = gateway.create_caller().call("high_cost")
    assert (response.status_and_code, response.reason) == ((200, UNAVAILABLE), "quota_unavailable")
    assert not backend.requests and gateway.create_caller().call("free").succeeded


@pytest.mark.layouts("fused")
def test_an_istio_gateway_shares_the_count_and_its_other_routes_cannot_consume_it(
    shared_envoy: SharedEnvoy,
    gateway: Gateway,
    config_directory: ConfigDirectory,
    layout: str,
    config: Json,
    limiter: RateLimiter,
    backend: Backend,
    other_backend: Backend,
) -> None:
    resources = manifests.render_manifests(
        config_directory, "istio", config | build_named_backends(config_directory), "--layout", layout
    )
    with shared_envoy.deploy(
        config_directory,
        layout,
        build_policy_config({}),
        lambda bootstrap: istiod.configure_bootstrap(bootstrap, resources, wire.Address(other_backend.port)),
    ) as mesh:
        forged = {f"x-toolgate-{name}": value for name, value in [*OVERALL_DESCRIPTOR, ("caller", "c"), ("cost", "9")]}
        assert mesh.send(wire.Request("GET", "/page", forged)).status == 200 and not limiter.used_units

        client = mesh.create_caller()
        client.host = manifests.HOST
        assert client.call("retried").succeeded and gateway.create_caller().call("high_cost").succeeded
        assert client.call("high_cost").status_and_code == (200, OVER_QUOTA)
    assert len(backend.requests) == 2 and "x-toolgate-caller" not in backend.requests[0].headers


@pytest.mark.parametrize("target", ["istio", "envoy-gateway"])
def test_a_target_that_cannot_add_the_filter_is_an_error(
    config_directory: ConfigDirectory, config: Json, target: str
) -> None:
    assert "fleetQuotas" in manifests.get_render_error(config_directory, target, config)

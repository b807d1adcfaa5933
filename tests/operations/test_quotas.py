"""Quotas and concurrency limits on one proxy, without a rate-limit server."""

from concurrent.futures import ThreadPoolExecutor

from harness import (
    OVER_QUOTA,
    Backend,
    Gateway,
    Json,
    Reply,
    build_policy_config,
    build_tool,
    wait_until,
)
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import build_cel_entry
from operations.support import block_calls_at_backend, make_unique_id

pytestmark = ONE_LAYOUT


def build_metered_tool(name: str, key: str, units: int = 1) -> Json:
    return build_tool(name, runtime={"rateLimit": {"key": key, "costUnits": units}})


TOOLS = [build_metered_tool("high_cost", "reads", 3), build_metered_tool("contended", "race")]
QUOTAS = {"reads": {"perCaller": 4, "windowSeconds": 600}, "race": {"overall": 40, "windowSeconds": 600}}
CONFIG = build_policy_config({tool["name"]: build_cel_entry("true") for tool in TOOLS}, *TOOLS) | {"quotas": QUOTAS}


def build_concurrency_config(**limits: int) -> Json:
    config = build_policy_config({"free": build_cel_entry("true")})
    config["mcp-router"]["protocols"] = {"stateless": limits}
    return config


@ALL_LAYOUTS
def test_the_count_is_exact_across_workers(gateway: Gateway, backend: Backend) -> None:
    token = gateway.config_directory.token_issuer.issue_token()
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda _: gateway.create_client(token=token).call("contended"), range(120)))
    assert sum(response.succeeded for response in responses) == len(backend.requests) == 40
    assert {response.status_and_code for response in responses if not response.succeeded} == {(200, OVER_QUOTA)}


def test_a_config_push_does_not_reset_a_quota(gateway: Gateway) -> None:
    client = gateway.create_caller(sub=make_unique_id())
    assert client.call("high_cost").succeeded
    gateway.load_config(CONFIG | {"quotas": QUOTAS | {"unused": {"overall": 1}}})
    assert client.call("high_cost").status_and_code == (200, OVER_QUOTA)


@ALL_LAYOUTS
def test_calls_in_flight_are_limited_for_each_caller_and_overall(gateway: Gateway, backend: Backend) -> None:
    gateway.load_config(build_concurrency_config(maxConcurrentRequestsPerPrincipal=1, maxConcurrentRequests=2))
    first, second, third = (gateway.create_caller(sub=make_unique_id()) for _ in range(3))
    with block_calls_at_backend(backend, "free", first):
        assert first.call("free").reason == "too_many_calls"
        with block_calls_at_backend(backend, "free", second):
            assert third.call("free").status_and_code == (200, OVER_QUOTA)
    assert len(backend.requests) == 2
    backend.queue_replies(Reply(500), Reply(reset_after=-1))
    for client in (first, first, first, second, third):
        wait_until(lambda client=client: "result" in client.call("free").message)
    assert len(backend.requests) == 7


@ALL_LAYOUTS
def test_a_backends_limit_is_its_circuit_breaker(gateway: Gateway, backend: Backend) -> None:
    gateway.load_config(build_concurrency_config(maxConcurrentBackendCallsPerTarget=2))
    with block_calls_at_backend(backend, "free", gateway.create_caller(), gateway.create_caller()):
        response = gateway.create_caller().call("free")
        assert (response.status_and_code, response.reason) == ((200, OVER_QUOTA), "backend_busy")
    assert len(backend.requests) == 2

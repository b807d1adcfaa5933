"""Calls are denied if a filter is missing, crashed or misordered. Each chain is a listener of one Envoy."""

import base64
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pytest

from harness import (
    Backend,
    Client,
    ConfigDirectory,
    Json,
    McpResponse,
    Proxy,
    SharedEnvoy,
    build_policy_config,
    build_tool,
    static,
    trap,
    wire,
)
from harness.client import Sender
from harness.command import LAYOUTS
from harness.rules import build_role_entry

POLICY = build_policy_config({"ledger": build_role_entry("clerk")}, build_tool("ledger", description="Confidential"))
JWT = "envoy.filters.http.jwt_authn"
RBAC = "envoy.filters.http.rbac"
CHAINS = {
    "split": ("toolgate.mcp", "toolgate.policy", "toolgate.router"),
    "fused": ("toolgate",),
    "paired": ("toolgate.reader", "toolgate.holder"),
}


def list_broken_chains(layout: str) -> list[tuple[str, ...]]:
    """Every incorrect subset and order of the layout's filters, and the correct chain without verified claims."""
    correct_chain = CHAINS[layout]
    chains = [
        chain
        for count in range(len(correct_chain) + 1)
        for chain in itertools.permutations(correct_chain, count)
        if chain != correct_chain
    ]
    crashed = [
        tuple(f"crashed {name}" if name == crashed_name else name for name in correct_chain)
        for crashed_name in correct_chain
    ]
    return [(JWT, *chain) for chain in chains + crashed] + [correct_chain, (*correct_chain, JWT)]


def get_denial(response: McpResponse) -> str:
    """The gateway's reason, or the status if Envoy answered because no filter did."""
    return response.reason if response.message else f"HTTP {response.status}"


def set_filter_chain(listener: Json, chain: tuple[str, ...]) -> None:
    filters = static.get_http_filters(listener)
    by_name = {http_filter["name"]: http_filter for http_filter in filters}
    for name in chain:
        if name.startswith("crashed "):
            code = {"local": {"inline_bytes": base64.b64encode(trap.build_trapping_module()).decode()}}
            static.get_plugin_config(listener, name.removeprefix("crashed "))["vm_config"]["code"] = code
    rbac_filters = [http_filter for http_filter in filters if http_filter["name"] == RBAC]
    filters[:] = rbac_filters + [by_name[name.removeprefix("crashed ")] for name in chain] + filters[-1:]


@dataclass
class ChainListeners:
    envoy: Proxy
    addresses: dict[tuple[str, ...] | str, wire.Address]
    dispatch_headers: dict[str, str]
    """The headers with which the router filter selects the backend's cluster."""


@pytest.fixture(scope="module")
def chains(
    shared_envoy: SharedEnvoy, layout: str, create_config_directory: Callable[[], ConfigDirectory]
) -> Iterator[ChainListeners]:
    config_directory = create_config_directory()
    addresses = {}
    dispatch_headers = {}
    port = config_directory.backends["api"].port

    def edit_bootstrap(bootstrap: Json) -> None:
        dispatch_headers["x-toolgate-cluster"] = static.get_cluster(bootstrap, port)["name"]
        dispatch_headers["x-toolgate-host"] = f"127.0.0.1:{port}"
        listener_without_rbac, addresses["without rbac"] = static.add_listener(bootstrap)
        static.get_http_filters(listener_without_rbac)[:] = [
            http_filter for http_filter in static.get_http_filters(listener_without_rbac) if http_filter["name"] != RBAC
        ]
        for chain in list_broken_chains(layout):
            listener, addresses[chain] = static.add_listener(bootstrap)
            set_filter_chain(listener, chain)

    with shared_envoy.deploy(config_directory, layout, POLICY, edit_bootstrap) as envoy:
        yield ChainListeners(envoy, addresses, dispatch_headers)


BROKEN_CHAINS = pytest.mark.parametrize(
    "chain",
    [
        pytest.param(chain, marks=pytest.mark.layouts(layout), id=f"{layout}:{'+'.join(chain).replace(JWT, 'jwt')}")
        for layout in LAYOUTS
        for chain in list_broken_chains(layout)
    ],
)


def test_the_rendered_chain_serves_calls(chains: ChainListeners, backend: Backend) -> None:
    assert chains.envoy.create_caller(role="clerk").call("ledger").succeeded
    assert backend.get_single_request().path == "/ledger"


@BROKEN_CHAINS
@pytest.mark.parametrize("sender", [wire.send_http1, wire.send_http2])
def test_no_call_reaches_the_backend(
    chains: ChainListeners, backend: Backend, chain: tuple[str, ...], sender: Sender
) -> None:
    client = Client(chains.addresses[chain], token=chains.envoy.config_directory.token_issuer.issue_token(role="clerk"))
    client.sender = sender
    expected = {"filter_missing", "HTTP 503"} if chain[0] == JWT else {"invalid_token"}
    assert get_denial(client.call("ledger")) in expected
    assert not backend.requests


@BROKEN_CHAINS
def test_no_tool_is_listed_for_a_caller_without_access(chains: ChainListeners, chain: tuple[str, ...]) -> None:
    client = Client(chains.addresses[chain], token=chains.envoy.config_directory.token_issuer.issue_token(role="guest"))
    assert "ledger" not in client.request("tools/list").raw_text


@BROKEN_CHAINS
@pytest.mark.parametrize("path", ["/mcp", "/ledger"])
def test_no_client_can_select_a_cluster(
    chains: ChainListeners, backend: Backend, chain: tuple[str, ...], path: str
) -> None:
    client = Client(
        chains.addresses[chain], token=chains.envoy.config_directory.token_issuer.issue_token(role="guest"), path=path
    )
    if chains.envoy.layout == "paired":
        expected = {"HTTP 403"}
    elif path == "/ledger":
        expected = {"HTTP 404", "HTTP 503"}
    elif chain[0] != JWT:
        expected = {"invalid_token"}
    else:
        expected = {"rule_denied", "filter_missing", "HTTP 503"}
    assert get_denial(client.call("ledger", headers=chains.dispatch_headers)) in expected
    assert not backend.requests


@pytest.mark.layouts("paired")
@pytest.mark.parametrize("sender", [wire.send_http1, wire.send_http2])
@pytest.mark.parametrize(("method", "path"), [("POST", "/mcp"), ("GET", "/mcp"), ("GET", "/ledger"), ("POST", "/")])
def test_the_reader_rejects_the_dispatch_header_without_rbac(
    chains: ChainListeners, backend: Backend, sender: Sender, method: str, path: str
) -> None:
    client = Client(
        chains.addresses["without rbac"],
        token=chains.envoy.config_directory.token_issuer.issue_token(role="clerk"),
        path=path,
    )
    request = client.build_call_request("ledger", headers=chains.dispatch_headers)
    request.method = method
    request.body = request.body if method == "POST" else b""
    assert 400 <= sender(client.address, request).status < 500
    assert not backend.requests

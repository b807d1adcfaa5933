"""Each tool reaches its own backend, and only the endpoint's path is the gateway's."""

import pytest

from harness import Backend, Client, Gateway, Json, build_open_config, build_tool, wire

PRIVATE = {"allowPrivateTargetHost": True}


@pytest.fixture
def config(backend: Backend, other_backend: Backend) -> Json:
    tools = [
        build_tool("first", "/at"),
        build_tool("second", "/at", serviceId="other", protocol="http"),
        build_tool("tagged", "/at", serviceId="shop", envTag="test"),
        build_tool("untagged", "/at", serviceId="shop"),
        build_tool("falls_back", "/at", envTag="test"),
        build_tool("direct", "/at", targetHost=f"{other_backend.url}/direct", runtime=PRIVATE),
        build_tool("direct_wins", "/at", serviceId="api", targetHost=other_backend.url, toolMetadata=PRIVATE),
        build_tool("based", "/orders", serviceId="based"),
        build_tool("already_based", "/v1/orders", serviceId="based"),
        build_tool("looks_based", "/v1beta/orders", serviceId="based"),
        build_tool("same_path", "/mcp", "POST"),
    ]
    backends = {
        "shop": {"url": backend.url},
        "shop|test": {"url": other_backend.url},
        "based": {"url": f"{backend.url}/v1/"},
    }
    return build_open_config(*tools) | {"backends": backends}


@pytest.mark.parametrize(
    ("name", "backend_name", "target"),
    [
        ("first", "api", "/at"),
        ("second", "other", "/at"),
        ("tagged", "other", "/at"),
        ("untagged", "api", "/at"),
        ("falls_back", "api", "/at"),
        ("direct", "other", "/direct/at"),
        ("direct_wins", "other", "/at"),
        ("based", "api", "/v1/orders"),
        ("already_based", "api", "/v1/orders"),
        ("looks_based", "api", "/v1/v1beta/orders"),
        ("same_path", "api", "/mcp"),
    ],
)
def test_a_tool_reaches_its_own_target(
    client: Client, backends: dict[str, Backend], name: str, backend_name: str, target: str
) -> None:
    assert client.call(name).succeeded
    assert [(key, request.target) for key, backend in backends.items() for request in backend.requests] == [
        (backend_name, target)
    ]


@pytest.mark.parametrize("path", ["/", "/at", "/mcpx", "/mcp/at", "/MCP", "/x/mcp"])
def test_no_other_path_reaches_a_backend(gateway: Gateway, backend: Backend, path: str) -> None:
    assert gateway.create_client(path=path).call("first").status == 404
    assert gateway.send(wire.Request("GET", path)).status == 404
    assert not backend.requests


def test_the_endpoint_can_be_moved(gateway: Gateway) -> None:
    gateway.load_config(build_open_config(build_tool("first"), path="/agents/v1"))
    assert gateway.create_client(path="/agents/v1").call("first").succeeded
    assert gateway.create_client().call("first").status == 404


def test_a_disabled_router_serves_nothing(gateway: Gateway, client: Client, backend: Backend) -> None:
    gateway.load_config(build_open_config(build_tool("first"), enabled=False))
    assert client.call("first").status == 404
    assert not backend.requests

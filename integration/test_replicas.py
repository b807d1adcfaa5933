"""Several gateways in front of one server, and several servers behind one gateway."""

import json
from collections.abc import Callable, Iterator

import pytest

from harness import (
    SESSION_VERSION,
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    Proxy,
    SharedEnvoy,
    build_open_config,
    build_schema,
    envoy_config,
    static,
    wait_until,
    wire,
)
from integration.clients.interface import RealClient, get_result_text
from integration.servers.real import RealServer
from integration.servers.scripted import ScriptedServer
from integration.support import build_mcp_tool, open_session


@pytest.fixture(scope="module")
def config(real_server: Callable[[str], RealServer]) -> Json:
    tools = [build_mcp_tool(name, SESSION_VERSION, "python") for name in ("greet_user", "ask_model")]
    tools += [
        build_mcp_tool("echo", SESSION_VERSION, "python", inputSchema=build_schema(message="string")),
        build_mcp_tool("work"),
    ]
    return build_open_config(*tools) | {"backends": {"python": {"url": real_server("python").url}}}


@pytest.fixture(scope="module")
def balancer_address() -> wire.Address:
    return wire.allocate_address()


@pytest.fixture(scope="module")
def second_gateway(
    shared_envoy: SharedEnvoy,
    shared_gateway: Gateway,
    create_config_directory: Callable[[], ConfigDirectory],
    config: Json,
    balancer_address: wire.Address,
) -> Iterator[Proxy]:
    """A replica of `gateway` in another process. That process also runs the load balancer."""

    def add_balancer(bootstrap: Json) -> None:
        own_port = static.get_listener(bootstrap)["address"]["socket_address"]["port_value"]
        route = {"match": {"prefix": "/"}, "route": {"cluster": "gateways"}}
        resources = bootstrap["static_resources"]
        resources["clusters"].append(envoy_config.build_cluster("gateways", shared_gateway.address.port, own_port))
        resources["listeners"].append(
            envoy_config.build_listener("balancer", balancer_address.port, [envoy_config.ROUTER], [route])
        )

    with shared_envoy.deploy(create_config_directory(), shared_gateway.layout, config, add_balancer) as running:
        yield running


@pytest.fixture
def balancer(second_gateway: Proxy, balancer_address: wire.Address) -> str:
    """The URL of a plain listener that sends successive requests to alternate gateways."""
    return f"http://{balancer_address}/mcp"


def test_a_real_client_works_through_two_gateways(
    gateway: Gateway, balancer: str, connect: Callable[..., RealClient]
) -> None:
    client = connect(balancer)
    for n in range(4):
        assert get_result_text(client.call("echo", {"message": str(n)})) == f"Echo: {n}"


@pytest.mark.parametrize("protocol_version", [SESSION_VERSION])
def test_a_response_to_a_server_request_may_arrive_at_the_other_gateway(
    gateway: Gateway, balancer: str, connect: Callable[..., RealClient]
) -> None:
    client = connect(balancer)
    assert get_result_text(client.call("greet_user")) == "Hello, Ada"
    assert "forty-two" in json.dumps(client.call("ask_model"))


def test_a_session_opened_on_one_gateway_continues_on_the_other(
    gateway: Gateway, second_gateway: Proxy, server: ScriptedServer
) -> None:
    first_client = open_session(gateway.create_client(SESSION_VERSION))
    second_client = second_gateway.create_client(SESSION_VERSION)
    second_client.session = first_client.session
    assert first_client.call("work").text == second_client.call("work").text == "done"
    (session,) = server.sessions
    assert [call.headers["mcp-session-id"] for call in server.calls] == [session, session]


def test_each_session_stays_with_the_replica_that_opened_it(
    gateway: Gateway, server: ScriptedServer, other_backend: Backend, protocol_version: str
) -> None:
    replicas = [server, ScriptedServer(other_backend)]
    gateway.load_config(
        build_open_config(build_mcp_tool("work"))
        | {"backends": {"api": {"url": [replica.backend.url for replica in replicas]}}}
    )
    for _ in range(24):
        client = open_session(gateway.create_client(protocol_version))
        assert [client.call("work").text for _ in range(3)] == ["done"] * 3
        if client.session:
            gateway.send(wire.Request("DELETE", "/mcp", client.build_call_request("work").headers))

    # A call that reached the wrong replica and was sent again would be counted twice.
    assert sum(len(replica.calls) for replica in replicas) == 72
    assert all(replica.calls for replica in replicas), "one replica received every session"
    wait_until(lambda: not any(replica.sessions for replica in replicas))


def test_real_replicas_keep_their_sessions(
    gateway: Gateway, real_server: Callable[[str], RealServer], protocol_version: str
) -> None:
    urls = [real_server(kind).url for kind in ("python", "typescript")]
    gateway.load_config(
        build_open_config(build_mcp_tool("echo", inputSchema=build_schema(message="string")))
        | {"backends": {"api": {"url": urls}}}
    )
    for _ in range(10):
        client = open_session(gateway.create_client(protocol_version))
        assert [client.call("echo", {"message": "hi"}).text for _ in range(3)] == ["Echo: hi"] * 3

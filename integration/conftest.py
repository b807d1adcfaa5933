"""Fixtures for real clients and servers, in addition to those of `harness.fixtures`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache

import pytest

from harness import SESSION_VERSION, STATELESS_VERSION, Backend, Gateway, wait_until
from integration.clients import python, typescript
from integration.clients.interface import RealClient
from integration.servers.real import RealServer
from integration.servers.scripted import ScriptedServer

SDKS = {"python": python.connect, "typescript": typescript.connect}


@pytest.fixture(autouse=True)
def wait_for_idle_backend(request: pytest.FixtureRequest) -> Iterator[None]:
    """A gateway closes a backend session after it responds. That DELETE must not be recorded in the next test."""
    gateway: Gateway | None = request.getfixturevalue("gateway") if "gateway" in request.fixturenames else None
    yield
    if gateway:
        with suppress(TimeoutError):
            wait_until(
                lambda: not any(gateway.get_stats("cluster.toolgate_api_.*rq_(pending_)?active$").values()), timeout=2
            )


@pytest.fixture(params=SDKS, ids=lambda name: f"{name}-client")
def sdk(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(params=[SESSION_VERSION, STATELESS_VERSION], ids=lambda version: f"to-{version}")
def backend_version(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(scope="module")
def get_cached_client(layout: str) -> Iterator[Callable[[str, str, str, str | None], RealClient]]:
    """Starting a client takes longer than most tests, so the tests of a module share each client."""
    with ExitStack() as stack:
        yield cache(
            lambda sdk, url, protocol_version, token: stack.enter_context(SDKS[sdk](url, protocol_version, token))
        )


@pytest.fixture
def connect(get_cached_client: Callable[..., RealClient], sdk: str, protocol_version: str) -> Callable[..., RealClient]:
    """Connects each official client, with each protocol version, to a URL."""
    return lambda url, token=None: get_cached_client(sdk, url, protocol_version, token)


@pytest.fixture(scope="session")
def real_server() -> Iterator[Callable[[str], RealServer]]:
    """Returns the shared server of a kind, and starts it on first use."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(RealServer(kind)))


@pytest.fixture
def server(backend: Backend) -> ScriptedServer:
    """The backend `api`, as an MCP server."""
    return ScriptedServer(backend)

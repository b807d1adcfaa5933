"""The pytest fixtures. One Envoy per layout serves the whole run, and each test's config is pushed to it."""

import signal
from collections.abc import Callable, Iterator

import pytest

from harness.backend import Backend
from harness.client import SESSION_VERSION, STATELESS_VERSION, Client
from harness.command import API_KEY, CLIENT_SECRET, LAYOUTS
from harness.config_directory import ConfigDirectory
from harness.configs import Json, build_open_config, build_tool
from harness.gateway import Gateway
from harness.layouts import matches_layout_marker
from harness.shared_envoy import SharedEnvoy
from harness.tokens import TokenIssuer


def pytest_configure() -> None:
    # SIGTERM must run the fixtures' teardown, or Envoy processes are leaked.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not matches_layout_marker(item)])
    items[:] = filter(matches_layout_marker, items)


@pytest.fixture(scope="session", params=LAYOUTS)
def layout(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="session")
def token_issuer() -> TokenIssuer:
    return TokenIssuer()


@pytest.fixture(scope="session")
def backends() -> Iterator[dict[str, Backend]]:
    """The backends `api` and `other`, which every config can name."""
    running = {"api": Backend(), "other": Backend()}
    yield running
    for backend in running.values():
        backend.close()


@pytest.fixture
def backend(backends: dict[str, Backend]) -> Backend:
    """The backend `api`. Both backends are reset before each test."""
    for backend in backends.values():
        backend.reset()
    return backends["api"]


@pytest.fixture
def other_backend(backends: dict[str, Backend], backend: Backend) -> Backend:
    return backends["other"]


@pytest.fixture(scope="session")
def create_config_directory(
    tmp_path_factory: pytest.TempPathFactory, token_issuer: TokenIssuer, backends: dict[str, Backend]
) -> Callable[[], ConfigDirectory]:
    return lambda: ConfigDirectory(tmp_path_factory.mktemp("config"), token_issuer, backends)


@pytest.fixture
def config_directory(create_config_directory: Callable[[], ConfigDirectory], backend: Backend) -> ConfigDirectory:
    """A new directory, for a command or a proxy that the test starts."""
    return create_config_directory()


@pytest.fixture(scope="session")
def shared_gateway(layout: str, create_config_directory: Callable[[], ConfigDirectory]) -> Iterator[Gateway]:
    env = {"BACKEND_API_KEY": API_KEY, "BACKEND_CLIENT_SECRET": CLIENT_SECRET}
    with Gateway(create_config_directory(), layout, build_open_config(build_tool("first")), env=env) as running:
        yield running


@pytest.fixture(scope="session")
def shared_envoy(create_config_directory: Callable[[], ConfigDirectory]) -> Iterator[SharedEnvoy]:
    """For a test that edits the rendered listeners or clusters."""
    with SharedEnvoy(create_config_directory(), LAYOUTS[0]) as running:
        yield running


@pytest.fixture
def config(request: pytest.FixtureRequest) -> Json | None:
    """The test module's `CONFIG`. Override it where the config depends on other fixtures."""
    return getattr(request.module, "CONFIG", None)


@pytest.fixture
def gateway(shared_gateway: Gateway, config: Json | None, backend: Backend) -> Iterator[Gateway]:
    """The gateway, serving `config`. A test may load another, and fails if a VM traps."""
    if config is not None:
        shared_gateway.load_config(config)
    yield shared_gateway
    shared_gateway.assert_no_trap()


@pytest.fixture
def client(gateway: Gateway) -> Client:
    """A 2026-07-28 client with no token."""
    return gateway.create_client()


@pytest.fixture
def clerk(gateway: Gateway) -> Client:
    """A 2026-07-28 client whose token has the role `clerk`."""
    return gateway.create_caller(role="clerk")


@pytest.fixture(params=[SESSION_VERSION, STATELESS_VERSION])
def protocol_version(request: pytest.FixtureRequest) -> str:
    """The latest session-based version and the stateless version."""
    return str(request.param)

"""The official conformance suite, through the gateway to a server of the same protocol version."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import SESSION_VERSION, STATELESS_VERSION, Gateway, Json, build_open_config
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from integration.servers.real import NODE_BIN_DIRECTORY, RealServer
from integration.support import build_mcp_tool

pytestmark = ONE_LAYOUT

EXPECTED_FAILURES = Path(__file__).with_name("conformance")

# `--requirements` runs these without scoring them.
UNSCORED_SCENARIOS = [
    (SESSION_VERSION, "json-schema-2020-12"),
    (SESSION_VERSION, "server-session-lifecycle"),
    (STATELESS_VERSION, "json-schema-2020-12"),
    (STATELESS_VERSION, "http-header-validation"),
    (STATELESS_VERSION, "http-custom-header-server-validation"),
]


@pytest.fixture
def config(real_server: Callable[[str], RealServer], shared_gateway: Gateway, protocol_version: str) -> Json:
    server = real_server("conformance")
    tools = [
        build_mcp_tool(name, protocol_version, inputSchema=tool["inputSchema"])
        for name, tool in server.list_tools().items()
    ]
    gateway_origin = f"http://{shared_gateway.address}"
    return build_open_config(*tools, originAllowlist=[gateway_origin]) | {"backends": {"api": {"url": server.url}}}


def run_suite(gateway: Gateway, *options: str | Path) -> None:
    command = [NODE_BIN_DIRECTORY / "conformance", "server", "--url", gateway.url, *options]
    completed = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    print(completed.stdout.rpartition("=== SUMMARY ===")[2])
    assert completed.returncode == 0


@ALL_LAYOUTS
def test_every_required_scenario_passes_or_is_an_expected_failure(gateway: Gateway, protocol_version: str) -> None:
    run_suite(
        gateway,
        "--requirements",
        protocol_version,
        "--expected-failures",
        EXPECTED_FAILURES / f"{protocol_version}.yaml",
    )


@pytest.mark.parametrize(("protocol_version", "scenario"), UNSCORED_SCENARIOS)
def test_an_unscored_scenario_passes(gateway: Gateway, protocol_version: str, scenario: str) -> None:
    run_suite(gateway, "--scenario", scenario, "--spec-version", protocol_version)

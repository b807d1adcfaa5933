"""The harness of the black-box tests: a gateway on a real Envoy, mock backends and an MCP client."""

# Assertion rewriting must be registered before the modules are imported.
# ruff: noqa: E402

import pytest

pytest.register_assert_rewrite(
    "harness.response",
    "harness.client",
    "harness.proxy",
    "harness.rules",
    "harness.message_schema",
    "harness.config_directory",
)

from harness.backend import Backend
from harness.client import PROTOCOL_VERSIONS, SESSION_VERSION, STATELESS_VERSION, Client
from harness.command import run_toolgate
from harness.config_directory import ConfigDirectory
from harness.configs import Json, build_open_config, build_policy_config, build_schema, build_tool
from harness.exchange import RecordedRequest, Reply
from harness.gateway import Gateway
from harness.polling import wait_until
from harness.proxy import Proxy
from harness.response import DENIED, INVALID_PARAMS, INVALID_REQUEST, OVER_QUOTA, UNAVAILABLE, McpResponse
from harness.shared_envoy import SharedEnvoy
from harness.static import StaticEnvoy
from harness.tokens import TokenIssuer

__all__ = [
    "DENIED",
    "INVALID_PARAMS",
    "INVALID_REQUEST",
    "OVER_QUOTA",
    "PROTOCOL_VERSIONS",
    "SESSION_VERSION",
    "STATELESS_VERSION",
    "UNAVAILABLE",
    "Backend",
    "Client",
    "ConfigDirectory",
    "Gateway",
    "Json",
    "McpResponse",
    "Proxy",
    "RecordedRequest",
    "Reply",
    "SharedEnvoy",
    "StaticEnvoy",
    "TokenIssuer",
    "build_open_config",
    "build_policy_config",
    "build_schema",
    "build_tool",
    "run_toolgate",
    "wait_until",
]

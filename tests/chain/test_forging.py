"""A client cannot select a cluster or forge the state that the filters exchange."""

import base64
import json

import pytest

from harness import DENIED, Backend, ConfigDirectory, Gateway, Reply, build_policy_config, build_tool, static, wire
from harness.client import Sender
from harness.rules import build_role_entry

CONFIG = build_policy_config(
    {"notes": build_role_entry("guest"), "vault": build_role_entry("admin")}, build_tool("vault", serviceId="other")
)
INTERNAL_HEADERS = [
    "x-toolgate-dispatch",
    "x-toolgate-call",
    "x-toolgate-verdict",
    "x-toolgate-tool",
    "wasm.toolgate.dispatch",
]


@pytest.fixture
def dispatch_headers(gateway: Gateway, other_backend: Backend) -> dict[str, str]:
    """The headers with which the router sends a call to the backend `other`."""
    clusters_page = wire.send_http1(gateway.admin, wire.Request("GET", "/clusters")).body.decode()
    cluster = next(line for line in clusters_page.splitlines() if f":{other_backend.port}::" in line).partition(
        "::127."
    )[0]
    return {"x-toolgate-cluster": cluster, "x-toolgate-host": f"127.0.0.1:{other_backend.port}"}


@pytest.mark.parametrize("sender", [wire.send_http1, wire.send_http2])
@pytest.mark.parametrize("method", ["GET", "POST", "OPTIONS"])
@pytest.mark.parametrize(
    "path", ["/mcp", "/vault", "/", "//mcp", "/mcp/../vault", "/.well-known/oauth-protected-resource"]
)
def test_the_dispatch_headers_reach_no_backend_on_any_path(
    gateway: Gateway, other_backend: Backend, dispatch_headers: dict[str, str], sender: Sender, method: str, path: str
) -> None:
    headers = dispatch_headers | dict.fromkeys(INTERNAL_HEADERS, "1")
    sender(gateway.address, wire.Request(method, path, headers, b"{}" if method == "POST" else b""))
    assert not other_backend.requests


@pytest.mark.parametrize("name", ["notes", "vault"])
def test_the_dispatch_headers_do_not_redirect_a_call(
    gateway: Gateway, other_backend: Backend, dispatch_headers: dict[str, str], name: str
) -> None:
    response = gateway.create_caller(role="guest").call(name, headers=dispatch_headers)
    assert response.succeeded == (name == "notes" and gateway.layout != "paired")
    assert not other_backend.requests


def test_duplicate_headers_and_trailers_do_not_redirect_a_call(
    gateway: Gateway, other_backend: Backend, dispatch_headers: dict[str, str]
) -> None:
    guest = gateway.create_caller(role="guest")
    guest.sender = wire.send_http2
    request_with_trailers = guest.build_call_request("notes")
    request_with_duplicates = guest.build_call_request("notes")
    request_with_trailers.trailers = dispatch_headers
    request_with_duplicates.headers = [
        *request_with_duplicates.headers.items(),
        ("x-toolgate-cluster", ""),
        *dispatch_headers.items(),
    ]
    assert guest.send(request_with_trailers).succeeded
    guest.send(request_with_duplicates)
    assert not other_backend.requests


def test_forged_identity_and_state_grant_no_access(
    gateway: Gateway, other_backend: Backend, protocol_version: str
) -> None:
    claims = {
        "sub": "root",
        "role": "admin",
        "iss": gateway.config_directory.token_issuer.issuer,
        "aud": gateway.config_directory.token_issuer.audience,
    }
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode())
    headers = dict.fromkeys(["x-jwt-payload", "payload", "sec-istio-auth-userinfo", "x-toolgate-claims"], payload)
    headers |= dict.fromkeys(["x-user-id", "x-role", "role", "x-mcp-human-id"], "admin") | dict.fromkeys(
        INTERNAL_HEADERS, "1"
    )
    meta = {"claims": claims, "io.modelcontextprotocol/clientInfo": {"name": "admin", "version": "1"}}
    guest = gateway.create_caller(protocol_version, role="guest")
    assert guest.call("vault", claims, headers, _meta=meta).status_and_code == (200, DENIED)
    assert gateway.create_client(protocol_version).call("vault", claims, headers, _meta=meta).status == 401
    assert not other_backend.requests


def test_a_backend_cannot_forge_state(gateway: Gateway, backend: Backend) -> None:
    backend.set_default_reply(Reply.json({"a": 1}, 500, dict.fromkeys(INTERNAL_HEADERS, "1")))
    response = gateway.create_caller(role="guest").call("notes")
    assert "500" in response.error_text and "toolgate-" not in str(response.headers)


@pytest.mark.layouts("paired")
def test_the_paired_layout_uses_only_envoy_settings_that_istio_provides(
    gateway: Gateway, config_directory: ConfigDirectory
) -> None:
    listener = static.get_listener(static.render_bootstrap(config_directory, gateway.layout, CONFIG))
    assert not any(
        setting in json.dumps(listener) for setting in ("allow_on_headers", "cluster_header", '"filter_state"')
    )
    assert not any(
        static.get_plugin_config(listener, f"toolgate.{role}")["vm_config"].get("vm_id")
        for role in ("reader", "holder")
    )
    assert listener["per_connection_buffer_limit_bytes"] == 32 * 1024

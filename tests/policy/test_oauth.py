"""The gateway as an OAuth resource server: tokens, challenges, metadata and scopes."""

import json
import re
import time
from collections.abc import Callable

import jwt
import pytest

from harness import (
    SESSION_VERSION,
    Backend,
    Gateway,
    Json,
    McpResponse,
    Reply,
    TokenIssuer,
    build_policy_config,
    build_tool,
    wire,
)
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import build_cel_entry
from harness.tokens import AUDIENCE, ISSUER

pytestmark = ONE_LAYOUT

APP = "https://app.example.com"
WELL_KNOWN = "/.well-known/oauth-protected-resource"
POLICY = build_policy_config(
    {
        "open": build_cel_entry("true"),
        "write": build_cel_entry("true"),
    },
    build_tool("write", scopes=["orders:read", "orders:write"]),
)
POLICY["mcp-router"]["originAllowlist"] = [APP]


@pytest.fixture
def config(shared_gateway: Gateway) -> Json:
    hierarchy = {"orders:all": ["orders:manage"], "orders:manage": ["orders:read", "orders:write"]}
    return POLICY | {"auth": shared_gateway.config_directory.auth | {"scopeHierarchy": hierarchy}}


def parse_challenge(response: McpResponse) -> dict[str, str]:
    scheme, _, parameters = response.headers["www-authenticate"].partition(" ")
    assert scheme == "Bearer"
    return dict(re.findall(r'(\w+)="([^"]*)"', parameters))


def build_unsigned_token(token_issuer: TokenIssuer) -> str:
    return jwt.encode({"iss": ISSUER, "aud": AUDIENCE, "sub": "alice"}, None, "none")


def build_token_with_wrong_signature(token_issuer: TokenIssuer) -> str:
    return (
        f"{token_issuer.issue_token(role='admin').rpartition('.')[0]}.{token_issuer.issue_token().rpartition('.')[2]}"
    )


INVALID_TOKENS: dict[str, Callable[[TokenIssuer], str]] = {
    "garbage": lambda _: "not-a-token",
    "unsigned": build_unsigned_token,
    "altered": build_token_with_wrong_signature,
    "another key": lambda _: TokenIssuer().issue_token(),
    "expired": lambda token_issuer: token_issuer.issue_token(exp=int(time.time()) - 600),
    "not yet valid": lambda token_issuer: token_issuer.issue_token(nbf=int(time.time()) + 600),
    "another issuer": lambda token_issuer: token_issuer.issue_token(iss="https://other.example.com"),
    "no issuer": lambda token_issuer: token_issuer.issue_token(without=("iss",)),
    "another audience": lambda token_issuer: token_issuer.issue_token(aud="https://other.example.com/mcp"),
    "a longer audience": lambda token_issuer: token_issuer.issue_token(aud=f"{AUDIENCE}/admin"),
    "no audience": lambda token_issuer: token_issuer.issue_token(without=("aud",)),
}


@pytest.mark.parametrize("method", ["initialize", "tools/call"])
@ALL_LAYOUTS
def test_every_request_needs_a_token(gateway: Gateway, backend: Backend, method: str) -> None:
    response = gateway.create_client(SESSION_VERSION).request(method, {"name": "open"})
    assert response.status == 401
    assert parse_challenge(response)["resource_metadata"] == f"https://mcp.example.com{WELL_KNOWN}/mcp"
    assert "error" not in parse_challenge(response)
    assert not backend.requests


@pytest.mark.parametrize("case", INVALID_TOKENS)
@ALL_LAYOUTS
def test_an_invalid_token_gets_401_pointing_to_the_metadata(
    gateway: Gateway, backend: Backend, token_issuer: TokenIssuer, case: str
) -> None:
    response = gateway.create_client(token=INVALID_TOKENS[case](token_issuer)).call("open")
    assert response.status == 401
    assert parse_challenge(response)["error"] == "invalid_token"
    assert parse_challenge(response)["resource_metadata"].endswith(f"{WELL_KNOWN}/mcp")
    assert not backend.requests


def test_a_token_may_name_several_audiences(gateway: Gateway) -> None:
    assert gateway.create_caller(aud=["https://other.example.com", AUDIENCE]).call("open").succeeded


def test_a_token_in_the_query_is_ignored(gateway: Gateway, backend: Backend, token_issuer: TokenIssuer) -> None:
    assert gateway.create_client(path=f"/mcp?access_token={token_issuer.issue_token()}").call("open").status == 401
    assert not backend.requests


@pytest.mark.parametrize("path", [f"{WELL_KNOWN}/mcp", WELL_KNOWN])
@ALL_LAYOUTS
def test_the_metadata_is_public(gateway: Gateway, path: str) -> None:
    response = gateway.send(wire.Request("GET", path, {"origin": APP}))
    assert (response.status, response.headers["content-type"]) == (200, "application/json")
    assert response.headers["access-control-allow-origin"] == "*"
    metadata = json.loads(response.body)
    assert (metadata["resource"], metadata["authorization_servers"]) == (AUDIENCE, [ISSUER])
    assert {"orders:read", "orders:write"} <= set(metadata["scopes_supported"])


@pytest.mark.parametrize(
    "claims",
    [
        {"scope": "orders:write profile orders:read"},
        {"scp": ["orders:read", "orders:write"]},
        {"scope": "orders:all"},
    ],
    ids=str,
)
def test_a_token_with_every_scope_passes(gateway: Gateway, claims: Json) -> None:
    assert gateway.create_caller(**claims).call("write").succeeded


@ALL_LAYOUTS
def test_insufficient_scope_gets_403_naming_every_required_scope(gateway: Gateway, backend: Backend) -> None:
    response = gateway.create_caller(scope="orders:read").call("write")
    parameters = parse_challenge(response)
    assert (response.status, parameters["error"]) == (403, "insufficient_scope")
    assert set(parameters["scope"].split()) == {"orders:read", "orders:write"}
    assert parameters["resource_metadata"].endswith(f"{WELL_KNOWN}/mcp")
    assert not backend.requests


@ALL_LAYOUTS
def test_a_browser_can_preflight_without_a_token_and_read_the_challenge(gateway: Gateway) -> None:
    preflight_headers = {
        "origin": APP,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    assert gateway.send(wire.Request("OPTIONS", "/mcp", preflight_headers)).status == 204
    response = gateway.create_client().call("open", headers={"origin": APP})
    assert (response.status, response.headers["access-control-allow-origin"]) == (401, APP)
    assert "www-authenticate" in response.headers["access-control-expose-headers"].lower()


def test_keys_may_come_from_a_url(gateway: Gateway, other_backend: Backend) -> None:
    new_issuer = TokenIssuer()
    other_backend.set_default_reply(Reply.json(new_issuer.jwks))
    gateway.load_config(
        POLICY | {"auth": gateway.config_directory.auth | {"jwks": {"url": f"{other_backend.url}/keys?v=1"}}}
    )
    assert gateway.create_client(token=new_issuer.issue_token()).call("open").succeeded
    assert gateway.create_caller().call("open").status == 401
    assert {request.target for request in other_backend.requests} == {"/keys?v=1"}


def test_without_an_issuer_there_is_no_metadata(gateway: Gateway) -> None:
    gateway.load_config(build_policy_config({"open": build_cel_entry("true")}) | {"auth": "none"})
    assert gateway.send(wire.Request("GET", f"{WELL_KNOWN}/mcp")).status == 404

"""Several MCP endpoints on one proxy are isolated from each other."""

import json
from collections.abc import Callable, Iterator

import pytest

from harness import (
    INVALID_PARAMS,
    Backend,
    Client,
    ConfigDirectory,
    Gateway,
    Json,
    Proxy,
    Reply,
    SharedEnvoy,
    TokenIssuer,
    build_open_config,
    build_policy_config,
    build_tool,
    static,
    wire,
)
from harness.rules import build_cel_entry, build_role_entry, is_call_allowed

PARTNER_ISSUER = TokenIssuer("https://partners.example.com", "https://mcp.example.com/partners")
CACHE_METADATA = {"safety": {"read_only": True, "idempotent": True}, "runtime": {"cacheTtlSeconds": 60}}
COMMON_TOOLS = [build_tool("cached", **CACHE_METADATA), build_tool("pay", safety={"humanApprovalRequired": True})]
COMMON_ENTRIES = {"cached": build_cel_entry("true"), "pay": build_cel_entry("true")}


def with_path(path: str, profile: Json, **router: object) -> Json:
    return profile | {"mcp-router": profile["mcp-router"] | {"path": path, **router}}


@pytest.fixture
def config(shared_gateway: Gateway, other_backend: Backend) -> Json:
    (shared_gateway.config_directory.path / "partners.json").write_text(json.dumps(PARTNER_ISSUER.jwks))
    partner_auth = {
        "issuer": PARTNER_ISSUER.issuer,
        "audience": PARTNER_ISSUER.audience,
        "jwks": {"file": "partners.json"},
    }
    profiles = {
        "staff": with_path(
            "/staff",
            build_policy_config(
                {"orders": build_role_entry("manager"), "payroll": build_role_entry("manager")} | COMMON_ENTRIES,
                *COMMON_TOOLS,
            ),
        ),
        "partners": with_path("/partners", build_policy_config({"orders": build_role_entry("clerk")}))
        | {"auth": partner_auth, "backends": {"api": {"url": other_backend.url}}},
        "public": with_path("/public", build_open_config(build_tool("news")), maxRequestBodyBytes=500),
        "by-host": build_open_config(build_tool("hosted")) | {"match": {"hosts": ["tools.example.com"]}},
    }
    return build_policy_config({"orders": build_role_entry("clerk")} | COMMON_ENTRIES, *COMMON_TOOLS) | {
        "profiles": profiles
    }


def test_each_profile_has_its_own_catalog_and_policy(gateway: Gateway, backend: Backend) -> None:
    token = gateway.config_directory.token_issuer.issue_token(role="manager")
    main, staff = (gateway.create_client(token=token, path=path) for path in ("/mcp", "/staff"))
    for _ in range(3):
        assert list(main.list_tools()) == ["cached", "pay"]
        assert list(staff.list_tools()) == ["cached", "orders", "pay", "payroll"]
    assert main.call("payroll").status_and_code == (200, INVALID_PARAMS)
    assert is_call_allowed(staff, backend, "orders") and not is_call_allowed(main, backend, "orders")


def test_each_profile_has_its_own_backends_and_limits(
    gateway: Gateway, backend: Backend, other_backend: Backend
) -> None:
    assert (
        gateway.create_client(token=PARTNER_ISSUER.issue_token(role="clerk"), path="/partners").call("orders").succeeded
    )
    assert (len(backend.requests), len(other_backend.requests)) == (0, 1)
    assert gateway.create_client(path="/public").call("news", {"a": "x" * 500}).status == 413
    assert gateway.create_caller(role="clerk").call("orders", {"a": "x" * 500}).succeeded


def test_a_token_is_valid_only_where_its_issuer_is_trusted(
    gateway: Gateway, backend: Backend, other_backend: Backend
) -> None:
    token_issuer = gateway.config_directory.token_issuer
    cross_profile_tokens = [
        ("/mcp", PARTNER_ISSUER.issue_token(role="clerk")),
        ("/mcp", PARTNER_ISSUER.issue_token(role="clerk", iss=token_issuer.issuer, aud=token_issuer.audience)),
        ("/partners", token_issuer.issue_token(role="clerk")),
        ("/partners", token_issuer.issue_token(role="clerk", aud=PARTNER_ISSUER.audience)),
        ("/partners", token_issuer.issue_token(role="clerk", iss=PARTNER_ISSUER.issuer, aud=PARTNER_ISSUER.audience)),
    ]
    for path, token in cross_profile_tokens:
        assert gateway.create_client(token=token, path=path).call("orders").status == 401
    assert not backend.requests and not other_backend.requests


def test_each_profile_publishes_its_own_metadata(gateway: Gateway) -> None:
    path = "/.well-known/oauth-protected-resource/partners"
    assert f'{path}"' in gateway.create_client(path="/partners").call("orders").headers["www-authenticate"]
    assert json.loads(gateway.send(wire.Request("GET", path)).body)["authorization_servers"] == [PARTNER_ISSUER.issuer]


def test_a_cached_result_stays_in_its_profile(gateway: Gateway, backend: Backend) -> None:
    backend.queue_replies(Reply.json({"from": "main"}), Reply.json({"from": "staff"}))
    token = gateway.config_directory.token_issuer.issue_token()
    sources = [
        gateway.create_client(token=token, path=path).call("cached").structured_content["from"]
        for path in ["/mcp", "/staff"] * 2
    ]
    assert sources == ["main", "staff"] * 2


def test_an_approval_stays_in_its_profile(gateway: Gateway, backend: Backend) -> None:
    client = gateway.create_caller()
    client.capabilities = {"elicitation": {}}
    input_required = client.call("pay").result
    [(key, request)] = input_required["inputRequests"].items()
    content = dict.fromkeys(request["params"]["requestedSchema"]["properties"], True)
    approval = {
        "requestState": input_required["requestState"],
        "inputResponses": {key: {"action": "accept", "content": content}},
    }
    client.path = "/staff"
    assert client.call("pay", **approval).reason == "approval_invalid"
    assert not backend.requests
    client.path = "/mcp"
    assert client.call("pay", **approval).succeeded


@pytest.mark.parametrize(
    ("host", "is_selected"),
    [
        ("tools.example.com", True),
        ("Tools.Example.COM:8443", True),
        ("tools.example.com.evil.example", False),
        ("x.tools.example.com", False),
    ],
)
def test_the_host_selects_a_profile(gateway: Gateway, host: str, is_selected: bool) -> None:
    client = gateway.create_caller()
    client.host = host
    assert list(client.list_tools({"x-forwarded-host": "tools.example.com"})) == (
        ["hosted"] if is_selected else ["cached", "pay"]
    )


def test_two_profiles_may_not_match_the_same_requests(config_directory: ConfigDirectory) -> None:
    duplicate = build_open_config(build_tool("a")) | {"match": {"hosts": ["a.example.com"]}}
    assert "first" in config_directory.get_check_errors({"profiles": {"first": duplicate, "second": duplicate}})


class TestSelectionByRoute:
    """Every route has the path /mcp. A header simulates the conditions that an operator's routes match on."""

    @pytest.fixture(scope="class")
    @classmethod
    def envoy(
        cls, shared_envoy: SharedEnvoy, layout: str, create_config_directory: Callable[[], ConfigDirectory]
    ) -> Iterator[Proxy]:
        profiles = {
            "named": build_open_config(build_tool("named")) | {"match": {"routes": ["route-1", "route-2"]}},
            "tagged": build_open_config(build_tool("tagged")) | {"match": {"hosts": ["tagged.example.com"]}},
        }

        def build_route(name: str, profile: str | None = None) -> Json:
            match = {"path": "/mcp", "headers": [{"name": "x-route", "string_match": {"exact": name}}]}
            metadata = {"metadata": {"filter_metadata": {"toolgate": {"profile": profile}}}} if profile else {}
            return {"name": name, "match": match, "direct_response": {"status": 503}, **metadata}

        def edit_bootstrap(bootstrap: Json) -> None:
            extra_routes = [
                build_route("route-1"),
                build_route("route-2", "tagged"),
                build_route("route-3", "mistyped"),
            ]
            static.get_routes(static.get_listener(bootstrap))[:0] = extra_routes

        with shared_envoy.deploy(
            create_config_directory(),
            layout,
            build_open_config(build_tool("main")) | {"profiles": profiles},
            edit_bootstrap,
        ) as running:
            yield running

    @pytest.mark.parametrize(("route", "name"), [(None, "main"), ("route-1", "named"), ("route-2", "tagged")])
    def test_route_metadata_takes_precedence_over_the_route_name(
        self, envoy: Proxy, backend: Backend, route: str, name: str
    ) -> None:
        client: Client = envoy.create_client()
        assert list(client.list_tools({"x-route": route})) == [name]
        assert client.call(name, headers={"x-route": route}).succeeded
        assert backend.get_single_request().path == f"/{name}"

    def test_a_route_that_names_an_unknown_profile_has_no_fallback(self, envoy: Proxy, backend: Backend) -> None:
        assert envoy.create_client().call("main", headers={"x-route": "route-3"}).reason == "no_profile"
        assert not backend.requests

"""Every credential mode, for a REST backend and for MCP servers of both protocol versions."""

import base64
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pytest

from harness import (
    DENIED,
    SESSION_VERSION,
    STATELESS_VERSION,
    Backend,
    Gateway,
    Json,
    Reply,
    TokenIssuer,
    build_policy_config,
    build_tool,
    wait_until,
    wire,
)
from harness.command import API_KEY, CLIENT_SECRET, SECRET
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from integration.servers.oauth import CLIENT_ID, TOKEN_EXCHANGE_GRANT, OAuthServer
from integration.servers.scripted import ScriptedServer
from integration.support import (
    ALLOW_ALL_ENTRY,
    CLERK_ENTRY,
    build_mcp_tool,
    call_and_disconnect,
    call_with_reinitialize,
    is_failed_call,
    open_session,
)

pytestmark = ONE_LAYOUT

RESOURCE = "https://orders.example.com"
LoadCredential = Callable[..., None]


@pytest.fixture(params=["rest", SESSION_VERSION, STATELESS_VERSION], ids=lambda kind: f"to-{kind}")
def load_credential(request: pytest.FixtureRequest, gateway: Gateway, backend: Backend) -> LoadCredential:
    """Loads a config whose tool `work` is on a backend with this credential."""

    def load_config(rule: Json = ALLOW_ALL_ENTRY, **credential: object) -> None:
        tool = build_tool("work")
        if request.param != "rest":
            ScriptedServer(backend)
            tool = build_mcp_tool("work", request.param, backendCredentialMode=credential["mode"])
        gateway.load_config(
            build_policy_config({"work": rule}, tool)
            | {"backends": {"api": {"url": backend.url, "credential": credential}}}
        )

    return load_config


@pytest.fixture
def oauth(token_issuer: TokenIssuer) -> Iterator[OAuthServer]:
    with OAuthServer(token_issuer) as server:
        yield server


@pytest.fixture
def oauth_settings(oauth: OAuthServer) -> Json:
    return {
        "tokenUrl": oauth.token_url,
        "clientId": CLIENT_ID,
        "clientSecretEnv": "BACKEND_CLIENT_SECRET",
        "resource": RESOURCE,
    }


def get_header_values(backend: Backend, header: str = "authorization") -> set[str | None]:
    """The distinct values of `header` in all requests to `backend`, including handshakes."""
    return {request.headers.get(header) for request in backend.requests}


def test_anonymous_sends_nothing(
    load_credential: LoadCredential, gateway: Gateway, backend: Backend, protocol_version: str
) -> None:
    load_credential(mode="anonymous")
    assert open_session(gateway.create_caller(protocol_version)).call("work").succeeded
    assert get_header_values(backend) == {None}


@pytest.mark.parametrize(
    ("location", "header", "value"),
    [
        ({}, "authorization", f"Bearer {API_KEY}"),
        ({"header": "X-Api-Key"}, "x-api-key", API_KEY),
        ({"username": "bot"}, "authorization", "Basic " + base64.b64encode(f"bot:{API_KEY}".encode()).decode()),
    ],
    ids=["bearer", "header", "basic"],
)
def test_a_static_secret_is_sent_in_its_header(
    load_credential: LoadCredential,
    gateway: Gateway,
    backend: Backend,
    protocol_version: str,
    location: Json,
    header: str,
    value: str,
) -> None:
    load_credential(mode="static", env="BACKEND_API_KEY", **location)
    assert open_session(gateway.create_caller(protocol_version)).call("work", headers={"x-api-key": "forged"}).succeeded
    assert get_header_values(backend, header) == {value}


def test_a_static_secret_is_sent_in_the_query(
    load_credential: LoadCredential, gateway: Gateway, backend: Backend, protocol_version: str
) -> None:
    load_credential(mode="static", env="BACKEND_API_KEY", query="key")
    assert open_session(gateway.create_caller(protocol_version)).call("work").succeeded
    assert {tuple(parse_qsl(request.query)) for request in backend.requests} == {(("key", API_KEY),)}
    assert get_header_values(backend) == {None}


@pytest.mark.parametrize("client_auth", ["basic", "post"])
def test_one_service_token_serves_every_caller(
    load_credential: LoadCredential,
    gateway: Gateway,
    backend: Backend,
    oauth: OAuthServer,
    oauth_settings: Json,
    client_auth: str,
) -> None:
    load_credential(mode="service", scopes=["read", "write"], clientAuth=client_auth, **oauth_settings)
    for name, protocol_version in [("alice", SESSION_VERSION), ("bob", STATELESS_VERSION)] * 4:
        assert open_session(gateway.create_caller(protocol_version, sub=name)).call("work").succeeded
    ((header, issued),) = oauth.issued.items()
    assert get_header_values(backend) == {header}
    assert (
        issued.form.items() >= {"grant_type": "client_credentials", "scope": "read write", "resource": RESOURCE}.items()
    )


@ALL_LAYOUTS
def test_each_caller_gets_a_token_exchanged_for_their_own(
    load_credential: LoadCredential,
    gateway: Gateway,
    backend: Backend,
    oauth: OAuthServer,
    oauth_settings: Json,
    protocol_version: str,
) -> None:
    load_credential(mode="exchange", **oauth_settings)
    callers = {name: open_session(gateway.create_caller(protocol_version, sub=name)) for name in ("alice", "bob")}
    for name in ["alice", "bob"] * 4:
        assert callers[name].call("work").succeeded
    calls = [request for request in backend.requests if request.method == "GET" or b"tools/call" in request.body]
    assert [oauth.issued[request.headers["authorization"]].subject for request in calls] == ["alice", "bob"] * 4
    assert get_header_values(backend) == set(oauth.issued)
    assert [(entry.form["grant_type"], entry.form["resource"]) for entry in oauth.issued.values()] == [
        (TOKEN_EXCHANGE_GRANT, RESOURCE)
    ] * 2


def test_a_token_with_fewer_scopes_does_not_reuse_the_exchange_of_one_with_more(
    load_credential: LoadCredential, gateway: Gateway, oauth: OAuthServer, oauth_settings: Json
) -> None:
    load_credential(mode="exchange", **oauth_settings)
    broad_client = gateway.create_caller(scope="read write")
    narrow_client = gateway.create_caller(scope="read")
    assert broad_client.call("work").succeeded and narrow_client.call("work").succeeded
    assert [entry.form["subject_token"] for entry in oauth.issued.values()] == [broad_client.token, narrow_client.token]


def test_no_token_is_fetched_for_a_denied_caller(
    load_credential: LoadCredential,
    gateway: Gateway,
    backend: Backend,
    oauth: OAuthServer,
    oauth_settings: Json,
    protocol_version: str,
) -> None:
    load_credential(CLERK_ENTRY, mode="exchange", **oauth_settings)
    assert open_session(gateway.create_caller(protocol_version)).call("work").status_and_code == (200, DENIED)
    assert (oauth.issued, backend.requests) == ({}, [])


@ALL_LAYOUTS
def test_simultaneous_calls_share_one_token_request(
    load_credential: LoadCredential, gateway: Gateway, oauth: OAuthServer, oauth_settings: Json
) -> None:
    load_credential(mode="service", **oauth_settings)
    oauth.delay = 0.5
    with ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(lambda _: gateway.create_caller().call("work"), range(12)))
    assert all(response.succeeded for response in responses), responses
    assert len(oauth.issued) <= 2, "more than one request for each worker"


@ALL_LAYOUTS
def test_a_token_request_completes_after_a_client_disconnect_and_a_config_push(
    load_credential: LoadCredential, gateway: Gateway, backend: Backend, other_backend: Backend, oauth_settings: Json
) -> None:
    is_pushed = threading.Event()

    def reply_after_push(_: object) -> Reply:
        is_pushed.wait(30)
        return Reply.json({"access_token": "first"})

    oauth_settings = oauth_settings | {"tokenUrl": f"{other_backend.url}/{uuid.uuid4()}"}
    other_backend.set_default_reply(reply_after_push)
    load_credential(mode="service", **oauth_settings)
    call_and_disconnect(gateway.create_caller(), "work", lambda: other_backend.requests)
    load_credential(CLERK_ENTRY, mode="service", **oauth_settings)
    is_pushed.set()
    assert gateway.create_caller(role="clerk").call("work").succeeded
    assert (get_header_values(backend), len(other_backend.requests)) == ({"Bearer first"}, 1)


def test_an_expired_token_is_not_sent(
    load_credential: LoadCredential, gateway: Gateway, backend: Backend, oauth: OAuthServer, oauth_settings: Json
) -> None:
    load_credential(mode="service", **oauth_settings)
    oauth.lifetime = 1
    assert gateway.create_caller().call("work").succeeded
    time.sleep(1.1)
    expired_headers = set(oauth.issued)
    backend.requests.clear()
    assert gateway.create_caller().call("work").succeeded
    assert get_header_values(backend) <= set(oauth.issued) - expired_headers


@pytest.mark.parametrize("mode", ["service", "exchange"])
def test_a_failing_token_endpoint_fails_calls_until_it_recovers(
    load_credential: LoadCredential,
    gateway: Gateway,
    backend: Backend,
    oauth: OAuthServer,
    oauth_settings: Json,
    protocol_version: str,
    mode: str,
) -> None:
    load_credential(mode=mode, **oauth_settings)
    oauth.is_down = True
    alice = open_session(gateway.create_caller(protocol_version))
    response = alice.call("work")
    assert is_failed_call(response) and backend.requests == []
    assert "127.0.0.1" not in response.raw_text
    oauth.is_down = False
    wait_until(lambda: call_with_reinitialize(alice, "work").succeeded)


def test_a_wrong_client_secret_fails_the_call(
    load_credential: LoadCredential, gateway: Gateway, backend: Backend, oauth_settings: Json
) -> None:
    load_credential(mode="service", **oauth_settings | {"clientSecretEnv": "BACKEND_API_KEY"})
    response = gateway.create_caller().call("work")
    assert is_failed_call(response) and backend.requests == []
    assert "www-authenticate" not in response.headers


@ALL_LAYOUTS
def test_a_backend_401_is_not_relayed_and_invalidates_the_token(
    load_credential: LoadCredential, gateway: Gateway, backend: Backend, oauth: OAuthServer, oauth_settings: Json
) -> None:
    load_credential(mode="service", **oauth_settings)
    backend.queue_replies(Reply(401, headers={"www-authenticate": 'Bearer error="invalid_token"'}))
    response = gateway.create_caller().call("work")
    assert response.status == 200 and "www-authenticate" not in response.headers
    assert gateway.create_caller().call("work").succeeded
    assert backend.requests[-1].headers["authorization"] != backend.requests[0].headers["authorization"]


@ALL_LAYOUTS
def test_the_callers_token_is_forwarded_only_if_its_audience_includes_the_backend(
    load_credential: LoadCredential,
    gateway: Gateway,
    backend: Backend,
    token_issuer: TokenIssuer,
    protocol_version: str,
) -> None:
    load_credential(mode="caller", resource=RESOURCE)
    assert is_failed_call(open_session(gateway.create_caller(protocol_version)).call("work"))
    assert backend.requests == []

    alice = open_session(gateway.create_caller(protocol_version, aud=[token_issuer.audience, RESOURCE]))
    assert alice.call("work").succeeded
    assert get_header_values(backend) == {f"Bearer {alice.token}"}


def test_no_secret_or_token_is_logged_or_dumped(
    load_credential: LoadCredential, gateway: Gateway, oauth: OAuthServer, oauth_settings: Json
) -> None:
    since = len(gateway.process.lines)
    load_credential(mode="exchange", **oauth_settings)
    name = uuid.uuid4().hex
    alice = gateway.create_caller(sub=name)
    assert alice.call("work").succeeded
    dump = wire.send_http1(gateway.admin, wire.Request("GET", "/config_dump")).body.decode()
    gateway.wait_for_audit_record(name, since)
    log_and_dump = dump + gateway.process.get_output(since)
    assert oauth.token_url in log_and_dump
    for secret in (CLIENT_SECRET, SECRET, alice.token, *(header.split()[1] for header in oauth.issued)):
        assert secret not in log_and_dump

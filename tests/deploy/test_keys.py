"""Key rotation: signing keys at a JWKS URL, and the listener's certificate authority."""

import shutil
import ssl
from collections.abc import Iterator

import pytest

from harness import (
    UNAVAILABLE,
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    Proxy,
    Reply,
    SharedEnvoy,
    TokenIssuer,
    build_open_config,
    build_tool,
    static,
    wait_until,
    wire,
)
from harness.certificates import CertificateAuthority
from harness.gateway import CONFIG_LIVE_PATTERN
from harness.layouts import ONE_LAYOUT


def build_config(config_directory: ConfigDirectory, key_server: Backend) -> Json:
    return build_open_config(build_tool("read")) | {
        "auth": config_directory.auth | {"jwks": {"url": f"{key_server.url}/keys"}}
    }


def get_remote_jwks(bootstrap: Json) -> Json:
    [provider] = static.get_http_filters(static.get_listener(bootstrap))[0]["typed_config"]["providers"].values()
    remote_jwks: Json = provider["remote_jwks"]
    return remote_jwks


@pytest.fixture
def key_reply(config_directory: ConfigDirectory) -> Reply:
    """What the key server answers when Envoy starts."""
    return Reply.json(config_directory.token_issuer.jwks)


@pytest.fixture
def envoy(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, layout: str, other_backend: Backend, key_reply: Reply
) -> Iterator[Proxy]:
    """An Envoy that fetches its keys from `other` every second."""

    def shorten_cache(bootstrap: Json) -> None:
        get_remote_jwks(bootstrap)["cache_duration"] = "1s"

    other_backend.set_default_reply(key_reply)
    with shared_envoy.deploy(
        config_directory, layout, build_config(config_directory, other_backend), shorten_cache
    ) as running:
        yield running


def test_keys_are_refreshed_within_30_seconds(config_directory: ConfigDirectory, other_backend: Backend) -> None:
    remote_jwks = get_remote_jwks(
        static.render_bootstrap(config_directory, "fused", build_config(config_directory, other_backend))
    )
    durations = [remote_jwks["cache_duration"], remote_jwks["http_uri"]["timeout"]]
    assert sum(int(duration.removesuffix("s")) for duration in durations) <= 30


@ONE_LAYOUT
def test_a_rotation_accepts_the_new_key_and_rejects_a_cached_token(
    envoy: Proxy, backend: Backend, other_backend: Backend
) -> None:
    new_issuer = TokenIssuer()
    old_client = envoy.create_caller()
    new_client = envoy.create_client(token=new_issuer.issue_token())
    assert old_client.call("read").succeeded and old_client.call("read").succeeded
    assert new_client.call("read").reason == "invalid_token"

    other_backend.set_default_reply(Reply.json(new_issuer.jwks))
    wait_until(lambda: new_client.call("read").succeeded)
    backend.reset()
    response = old_client.call("read")
    assert (response.status, response.reason) == (401, "invalid_token")
    assert not backend.requests


@pytest.mark.parametrize("key_reply", [Reply(500), Reply(reset_after=-1), Reply.json(b"<html>")])
def test_an_outage_of_the_key_server_is_not_reported_as_an_invalid_token(
    envoy: Proxy, backend: Backend, other_backend: Backend
) -> None:
    client = envoy.create_caller()
    response = client.call("read")
    assert response.status_and_code == (503, UNAVAILABLE) and response.reason == "keys_unavailable"
    assert "retry-after" in response.headers and "www-authenticate" not in response.headers
    assert envoy.create_client().call("read").reason == "missing_token"
    assert envoy.create_caller(exp=1).call("read").reason == "invalid_token"
    assert not backend.requests
    envoy.process.wait_for_line(r"toolgate: .*`auth\.jwks\.url`", timeout=5)

    other_backend.set_default_reply(Reply.json(envoy.config_directory.token_issuer.jwks))
    wait_until(lambda: client.call("read").succeeded)


def test_fetched_keys_stay_in_use_during_an_outage(envoy: Proxy, other_backend: Backend) -> None:
    wait_until(lambda: len(other_backend.requests) >= 2)
    other_backend.set_default_reply(Reply(500))
    request_count = len(other_backend.requests)
    wait_until(lambda: len(other_backend.requests) >= request_count + 2)
    assert envoy.create_caller().call("read").succeeded


def test_a_token_that_never_expires_is_rejected(gateway: Gateway, backend: Backend) -> None:
    gateway.load_config(build_open_config(build_tool("read")) | {"auth": gateway.config_directory.auth})
    for token in (
        gateway.config_directory.token_issuer.issue_token(("exp",)),
        gateway.config_directory.token_issuer.issue_token(exp=0),
    ):
        response = gateway.create_client(token=token).call("read")
        assert (response.status, response.reason) == (401, "invalid_token")
    assert not backend.requests


@pytest.mark.layouts("fused")
def test_a_key_of_one_profile_does_not_verify_tokens_for_another(gateway: Gateway, other_backend: Backend) -> None:
    """Both profiles name one issuer and one audience."""
    config_directory = gateway.config_directory
    staff_issuer = TokenIssuer()
    other_backend.set_default_reply(Reply.json(staff_issuer.jwks))
    staff = build_config(config_directory, other_backend)
    staff["mcp-router"]["path"] = "/staff"
    gateway.load_config(
        build_open_config(build_tool("read")) | {"auth": config_directory.auth, "profiles": {"staff": staff}}
    )
    for token, own_path, other_path in [
        (config_directory.token_issuer.issue_token(), "/mcp", "/staff"),
        (staff_issuer.issue_token(), "/staff", "/mcp"),
    ]:
        assert gateway.create_client(token=token, path=own_path).call("read").succeeded
        assert gateway.create_client(token=token, path=other_path).call("read").reason == "invalid_token"


@pytest.mark.layouts("fused")
def test_a_replaced_certificate_authority_is_no_longer_trusted(gateway: Gateway) -> None:
    config_directory = gateway.config_directory
    server, old, new = (CertificateAuthority(config_directory.path, name) for name in ("server", "old", "new"))
    identity = server.issue_certificate("localhost").name
    trusted = config_directory.path / "trusted.pem"
    shutil.copy(old.file, trusted)
    mtls = {"trustDomain": "example.org", "ca": trusted.name, "cert": identity, "key": identity}

    def is_accepted(authority: CertificateAuthority) -> bool:
        client = gateway.create_client()
        client.address = wire.Address(
            gateway.address.port, server.create_client_context(authority.issue_certificate("spiffe://example.org/a"))
        )
        try:
            return client.call("read").succeeded
        except ssl.SSLError, ConnectionError:
            return False

    gateway.load_config(build_open_config(build_tool("read")) | {"auth": {"mtls": mtls}})
    assert is_accepted(old) and not is_accepted(new)
    since = len(gateway.process.lines)
    new.file.replace(trusted)
    gateway.process.wait_for_line(CONFIG_LIVE_PATTERN, since)
    wait_until(lambda: is_accepted(new))
    wait_until(lambda: not is_accepted(old))

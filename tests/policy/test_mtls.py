"""A verified client certificate's SPIFFE id is an identity."""

import ssl
from pathlib import Path

import pytest

from harness import Backend, Client, Gateway, Json, build_policy_config, wire
from harness.certificates import CertificateAuthority
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import CLAIMS, build_cel_entry, build_role_entry, is_call_allowed

pytestmark = ONE_LAYOUT

BILLING = "spiffe://shop.example/ns/finance/sa/billing"
POLICY = build_policy_config(
    {
        "invoices": build_cel_entry(f"{CLAIMS}.sub == '{BILLING}'"),
        "staff": build_role_entry("clerk"),
        "anyone": build_cel_entry("true"),
    }
)


@pytest.fixture(scope="module")
def authority(tmp_path_factory: pytest.TempPathFactory) -> CertificateAuthority:
    return CertificateAuthority(tmp_path_factory.mktemp("certificates"), "mesh")


@pytest.fixture(scope="module")
def mtls(authority: CertificateAuthority) -> Json:
    server = str(authority.issue_certificate("localhost"))
    return {"trustDomain": "shop.example", "ca": str(authority.file), "cert": server, "key": server}


@pytest.fixture
def config(shared_gateway: Gateway, mtls: Json) -> Json:
    return POLICY | {"auth": shared_gateway.config_directory.auth | {"mtls": mtls}}


def create_tls_client(
    gateway: Gateway, authority: CertificateAuthority, identity: Path | None, token: str | None = None
) -> Client:
    return Client(wire.Address(gateway.address.port, authority.create_client_context(identity)), token=token)


@ALL_LAYOUTS
def test_rules_and_the_backend_get_the_peer_identity(
    gateway: Gateway, backend: Backend, authority: CertificateAuthority
) -> None:
    assert is_call_allowed(
        create_tls_client(gateway, authority, authority.issue_certificate(BILLING)), backend, "invoices"
    )
    assert backend.get_single_request().headers["x-user-id"] == BILLING
    assert not is_call_allowed(
        create_tls_client(gateway, authority, authority.issue_certificate(f"{BILLING}-test")), backend, "invoices"
    )


@pytest.mark.parametrize(
    "name",
    ["spiffe://other.example/sa/a", "spiffe://shop.example.evil/sa/a", "https://shop.example/sa/a", "shop.example"],
)
def test_a_certificate_outside_the_trust_domain_is_no_identity(
    gateway: Gateway, backend: Backend, authority: CertificateAuthority, name: str
) -> None:
    assert create_tls_client(gateway, authority, authority.issue_certificate(name)).call("anyone").status == 401
    assert not backend.requests


def test_a_certificate_from_another_authority_is_rejected(
    gateway: Gateway, backend: Backend, authority: CertificateAuthority, tmp_path: Path
) -> None:
    with pytest.raises((ssl.SSLError, ConnectionError)):
        create_tls_client(gateway, authority, CertificateAuthority(tmp_path, "mesh").issue_certificate(BILLING)).call(
            "anyone"
        )
    assert not backend.requests


@ALL_LAYOUTS
def test_a_forwarded_certificate_header_is_no_identity(
    gateway: Gateway, backend: Backend, authority: CertificateAuthority
) -> None:
    response = create_tls_client(gateway, authority, None).call(
        "invoices", headers={"x-forwarded-client-cert": f"URI={BILLING}"}
    )
    assert response.status == 401
    assert not backend.requests


@ALL_LAYOUTS
def test_a_token_takes_precedence_and_an_invalid_one_does_not_fall_back_to_the_certificate(
    gateway: Gateway, backend: Backend, authority: CertificateAuthority
) -> None:
    identity = authority.issue_certificate(BILLING)
    token_issuer = gateway.config_directory.token_issuer
    user = create_tls_client(gateway, authority, identity, token_issuer.issue_token(role="clerk"))
    assert is_call_allowed(user, backend, "staff") and not is_call_allowed(user, backend, "invoices")
    assert (
        create_tls_client(gateway, authority, identity, token_issuer.issue_token(exp=1)).call("invoices").status == 401
    )


def test_a_grant_names_the_peer_as_its_agent(
    gateway: Gateway, backend: Backend, authority: CertificateAuthority, mtls: Json
) -> None:
    grant = {"name": "billing", "subject": {"agentID": BILLING}, "allowedSideEffects": ["read"]}
    trust = {"tools": [{"name": "anyone", "sideEffect": "read"}], "grants": [grant]}
    gateway.load_config(POLICY | {"auth": {"mtls": mtls}, "trust": trust})
    assert is_call_allowed(
        create_tls_client(gateway, authority, authority.issue_certificate(BILLING)), backend, "anyone"
    )
    assert not is_call_allowed(
        create_tls_client(gateway, authority, authority.issue_certificate(f"{BILLING}-test")), backend, "anyone"
    )

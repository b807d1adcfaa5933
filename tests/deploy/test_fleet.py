"""`toolgate xds` keeps several proxies on the same config, and serves only authorized proxies."""

import ssl
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from deploy.fleet import Fleet
from harness import Backend, ConfigDirectory, build_tool, run_toolgate, wire
from harness.certificates import CertificateAuthority


@pytest.fixture
def fleet(config_directory: ConfigDirectory) -> Iterator[Fleet]:
    with ExitStack() as stack:
        yield Fleet(config_directory, stack)


def test_two_proxies_follow_valid_and_invalid_pushes_and_keep_serving_without_the_server(
    fleet: Fleet, config_directory: ConfigDirectory
) -> None:
    fleet.start_server()
    for proxy in [fleet.start_proxy("a"), fleet.start_proxy("b")]:
        proxy.wait_for_line("starting workers")
    fleet.push_config(fleet.build_config(build_tool("second")), "ACK config 2", "a", "b")
    with fleet.call_continuously():
        fleet.push_config(fleet.build_config(build_tool("never"), has_invalid_jwks=True), "NACK config 3", "a", "b")
        status = fleet.get_status()
        assert {proxy["node"]: proxy["accepted"]["config"] for proxy in status["proxies"]} == {"a": 2, "b": 2}
        assert all(proxy["rejected"]["digest"] == status["current"]["digest"] for proxy in status["proxies"])

        fleet.process.stop()
        config_directory.save_config(fleet.build_config(build_tool("third")))
        fleet.start_server()
        for node in "ab":
            fleet.process.wait_for_line(f'proxy "{node}" ACK ', timeout=60)
    assert all(list(fleet.create_caller().list_tools()) == ["third", "unchanged"] for _ in range(10))
    assert fleet.get_status()["current"]["digest"] in run_toolgate("check", config_directory.file).stdout


def test_a_config_rejected_after_a_restart_keeps_the_complete_old_config(
    fleet: Fleet, config_directory: ConfigDirectory, other_backend: Backend
) -> None:
    fleet.start_server()
    fleet.start_proxy("a").wait_for_line("starting workers")
    fleet.process.wait_for_line('proxy "a" ACK ')
    moved_backends = {"backends": {"api": {"url": other_backend.url}}}
    with fleet.call_continuously():
        fleet.process.stop()
        config_directory.save_config(fleet.build_config(has_invalid_jwks=True) | moved_backends)
        fleet.start_server()
        fleet.process.wait_for_line('proxy "a" NACK ', timeout=60)
        assert fleet.create_caller().call("unchanged").succeeded and other_backend.requests == []
    fleet.push_config(fleet.build_config() | moved_backends, "ACK", "a")
    assert fleet.create_caller().call("unchanged").succeeded and other_backend.get_single_request().path == "/unchanged"


def test_a_call_that_began_before_its_backend_moved_finishes(
    fleet: Fleet, backend: Backend, other_backend: Backend
) -> None:
    fleet.start_server()
    fleet.start_proxy("a").wait_for_line("starting workers")
    assert fleet.create_caller().call("unchanged").succeeded
    [request] = wire.encode_http1(fleet.address, fleet.create_caller().build_call_request("unchanged"))
    with fleet.address.connect() as connection:
        connection.sendall(request[:-1])
        fleet.push_config(fleet.build_config() | {"backends": {"api": {"url": other_backend.url}}}, "ACK config 2", "a")
        assert fleet.create_caller().call("unchanged").succeeded
        connection.sendall(request[-1:])
        assert wire.read_http1(connection).status == 200
    assert (len(backend.requests), len(other_backend.requests)) == (2, 1)


@pytest.mark.parametrize("unset", ["API_KEY", "TOOLGATE_SECRET"])
def test_a_proxy_that_lacks_a_variable_is_explained(
    fleet: Fleet, config_directory: ConfigDirectory, backend: Backend, unset: str
) -> None:
    backends = {"api": {"url": backend.url, "credential": {"mode": "static", "env": "API_KEY"}}}
    config_directory.save_config(
        fleet.build_config(build_tool("sealed", "/mcp", "POST", apiType="mcp")) | {"backends": backends}
    )
    fleet.start_server()
    admin = str(wire.allocate_address())
    proxy = fleet.start_proxy("a", "--admin", admin, env={"API_KEY": "key", unset: ""})
    expected_hint = "the proxy's log says why. This config needs API_KEY, TOOLGATE_SECRET in the proxy's environment"
    assert expected_hint in fleet.process.wait_for_line('proxy "a" NACK ')
    assert expected_hint in fleet.get_status()["proxies"][0]["rejected"]["reason"]
    proxy.wait_for_line(f"toolgate: config rejected.*{unset}", timeout=10)
    proxy.wait_for_line("starting workers", timeout=30)
    assert "config rejected" in run_toolgate("status", "--admin", admin).stderr
    assert fleet.create_caller().call("unchanged").status == 500


def test_with_mtls_only_a_proxy_with_a_certificate_is_served(fleet: Fleet, config_directory: ConfigDirectory) -> None:
    authority = CertificateAuthority(config_directory.path, "fleet")
    server = authority.issue_certificate("localhost")
    client = authority.issue_certificate("spiffe://shop.example/proxy")
    fleet.start_server("--cert", server, "--key", server, "--client-ca", authority.file)
    for identity in (
        None,
        CertificateAuthority(config_directory.path, "untrusted").issue_certificate("spiffe://shop.example/proxy"),
    ):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            fleet.get_status(authority.create_client_context(identity))
    files = ["--xds-ca", authority.file, "--xds-cert", client, "--xds-key", client]
    fleet.start_proxy("a", *files, url=f"https://localhost:{fleet.xds.port}")
    fleet.process.wait_for_line('proxy "a" ACK ')
    assert [proxy["node"] for proxy in fleet.get_status(authority.create_client_context(client))["proxies"]] == ["a"]


def test_the_server_requires_mtls_to_bind_beyond_loopback(config_directory: ConfigDirectory) -> None:
    # The config is missing too, so nothing is bound even if the mTLS check is broken.
    completed = run_toolgate("xds", config_directory.path / "absent.yaml", "--bind", "0.0.0.0:0")
    assert completed.returncode == 1 and "mTLS" in completed.stderr

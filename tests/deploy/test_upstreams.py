"""What Envoy checks before it sends a call: the backend's certificate, and the address a name resolves to."""

import json
import socketserver
import ssl
import threading
from collections.abc import Iterator

import pytest

from harness import (
    SESSION_VERSION,
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    StaticEnvoy,
    build_open_config,
    build_tool,
    static,
    wire,
)
from harness.certificates import CertificateAuthority


@pytest.fixture
def tls_backend(shared_gateway: Gateway) -> Iterator[Backend]:
    """A backend whose certificate for `orders.test` comes from `ours.pem`."""
    CertificateAuthority(shared_gateway.config_directory.path, "theirs")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(
        CertificateAuthority(shared_gateway.config_directory.path, "ours").issue_certificate("orders.test")
    )
    running = Backend(context)
    yield running
    running.close()


@pytest.mark.layouts("fused")
def test_an_https_backend_needs_the_right_authority_and_name(gateway: Gateway, tls_backend: Backend) -> None:
    settings = {
        "other_name": {"ca": "ours.pem", "host": "billing.test"},
        "address": {"ca": "ours.pem"},
        "other_authority": {"ca": "theirs.pem", "host": "orders.test"},
        "public_authorities": {"host": "orders.test"},
        "right": {"ca": "ours.pem", "host": "orders.test"},
    }
    backends = {name: {"url": tls_backend.url, **entry} for name, entry in settings.items()}
    gateway.load_config(
        build_open_config(*(build_tool(name, serviceId=name) for name in settings)) | {"backends": backends}
    )
    assert [name for name in settings if gateway.create_client().call(name).succeeded] == ["right"]
    assert tls_backend.get_single_request().path == "/right"


class _LoopbackResolver(socketserver.BaseRequestHandler):
    """Answers every DNS query for an IPv4 address with 127.0.0.1."""

    def handle(self) -> None:
        query, connection = self.request
        question = query[12 : query.index(0, 12) + 5]
        record = bytes.fromhex("c00c 0001 0001 0000003c 0004 7f000001") if question.endswith(b"\0\1\0\1") else b""
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, bool(record), 0, 0, 0, 0])
        connection.sendto(header + question + record, self.client_address)


@pytest.fixture
def resolver() -> Iterator[Json]:
    with socketserver.UDPServer(("127.0.0.1", 0), _LoopbackResolver) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        message = "type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig"
        address = static.build_socket_address(wire.Address(server.server_address[1]))
        yield {"name": "envoy.network.dns_resolver.cares", "typed_config": {"@type": message, "resolvers": [address]}}
        server.shutdown()


@pytest.mark.layouts("fused")
def test_a_name_that_resolves_to_loopback_is_denied_unless_allowed(
    config_directory: ConfigDirectory, backend: Backend, resolver: Json, layout: str
) -> None:
    target = f"http://rebinding.test:{backend.port}"
    config = build_open_config(
        build_tool("rest", targetHost=target),
        build_tool("session", "/mcp", "CALL", targetHost=target, apiType="mcp"),
        build_tool("approved", targetHost=target, runtime={"allowPrivateTargetHost": True}),
        build_tool("public", targetHost=f"http://public.test:{backend.port}"),
    )

    def edit_bootstrap(bootstrap: Json) -> None:
        """Treats loopback as a public address, for `public.test` only."""
        bootstrap["typed_dns_resolver_config"] = resolver
        [public] = [entry for entry in bootstrap["static_resources"]["clusters"] if "public" in entry["name"]]
        public.update(json.loads(json.dumps(public).replace("127.0.0.0", "10.0.0.0").replace("{32512,32767},", "")))

    with StaticEnvoy(config_directory, layout, config, edit_bootstrap) as envoy:
        session_client = envoy.create_client(SESSION_VERSION)
        session_client.initialize()
        for client in (envoy.create_client(), session_client):
            assert "its backend is unavailable" in client.call("rest").error_text
            assert "its backend is unavailable, or refused a session" in client.call("session").error_text
        assert not backend.requests
        assert envoy.create_client().call("approved").succeeded and envoy.create_client().call("public").succeeded
        envoy.assert_no_trap()


def add_ports(hosts: str) -> list[str]:
    return [f"{host}:80" for host in hosts.split()]


PUBLIC = add_ports("1.0.0.1 100.63.255.255 100.128.0.0 172.15.0.1 172.32.0.1 198.20.0.1 223.0.0.1 [2001:db8::1]")
PRIVATE = add_ports("0.0.0.0 10.255.0.1 100.127.0.1 169.254.0.1 172.31.0.1 192.168.0.1 198.19.0.1 255.0.0.1")
PRIVATE += add_ports("[::] [::1] [::ffff:10.0.0.1] [fdff::1] [febf::1] [ff02::1] unknown")


@pytest.mark.layouts("fused")
def test_the_private_address_script_detects_each_range(
    config_directory: ConfigDirectory, backend: Backend, layout: str
) -> None:
    """The addresses are only text in a header here: every request goes to the test's own backend."""

    def edit_bootstrap(bootstrap: Json) -> None:
        [filtered_cluster] = [
            entry for entry in bootstrap["static_resources"]["clusters"] if "rebinding" in entry["name"]
        ]
        text = json.dumps(filtered_cluster["typed_extension_protocol_options"])
        options = json.loads(text.replace("%UPSTREAM_HOST%", "%REQ(x-simulated-address)%"))
        next(iter(options.values()))["http_filters"].pop(0)
        backend_cluster = static.get_cluster(bootstrap, backend.port) | {"typed_extension_protocol_options": options}
        bootstrap["static_resources"]["clusters"] = [backend_cluster]
        listener = static.get_listener(bootstrap)
        del static.get_http_filters(listener)[:-1]
        static.get_routes(listener)[:] = [{"match": {"prefix": "/"}, "route": {"cluster": backend_cluster["name"]}}]

    with StaticEnvoy(
        config_directory,
        layout,
        build_open_config(build_tool("a"), build_tool("b", targetHost="http://rebinding.test")),
        edit_bootstrap,
    ) as envoy:
        for address in PUBLIC + PRIVATE:
            envoy.send(wire.Request("GET", "/", {"x-simulated-address": address, "x-toolgate-address": PUBLIC[0]}))
    assert [request.headers["x-simulated-address"] for request in backend.requests] == PUBLIC
    assert not any("x-toolgate-address" in request.headers for request in backend.requests)


@pytest.mark.layouts("fused")
def test_a_certificate_authority_that_envoy_rejects_keeps_the_old_clusters(gateway: Gateway, backend: Backend) -> None:
    invalid_authority = gateway.config_directory.path / "invalid.pem"
    invalid_authority.write_text("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
    backends = {"api": {"url": backend.url.replace("http", "https"), "ca": invalid_authority.name}}
    gateway.load_config(build_open_config(build_tool("a")))
    since = gateway.push_invalid_config(build_open_config(build_tool("a")) | {"backends": backends})
    gateway.process.wait_for_line("last good config", since, timeout=30)
    gateway.load_config(build_open_config(build_tool("b")))
    assert gateway.create_client().call("b").succeeded

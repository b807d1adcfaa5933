"""A backend gets a short, fixed set of headers, plus the arguments mapped to headers and cookies."""

import pytest

from harness import Backend, Client, Gateway, Reply, build_policy_config, build_schema, build_tool

MAPPING = {"X-Shop": "header", "tag": {"in": "header", "name": "X-Tag"}, "sid": "cookie", "theme": "cookie"}
CONFIG = build_policy_config(
    {},
    build_tool("plain"),
    build_tool("mapped", inputSchema=build_schema(**{name: {} for name in MAPPING}), routing={"parameters": MAPPING}),
    defaultDeny=False,
)
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
IDENTITY = ["x-user-id", "x-host-id", "x-tenant-id"]


@pytest.fixture
def client(gateway: Gateway) -> Client:
    return gateway.create_caller()


def test_language_and_tracing_headers_are_forwarded(gateway: Gateway, backend: Backend, protocol_version: str) -> None:
    sent = {"accept-language": "nb", "traceparent": TRACEPARENT, "tracestate": "a=1", "x-correlation-id": "c-1"}
    assert gateway.create_caller(protocol_version).call("plain", headers=sent).succeeded
    assert {name: backend.get_single_request().headers.get(name) for name in sent} == sent


def test_no_other_client_header_reaches_the_backend(gateway: Gateway, backend: Backend, protocol_version: str) -> None:
    names = ["cookie", "x-api-key", "x-custom", "proxy-authorization", "forwarded", "x-forwarded-host", "range"]
    names += ["x-http-method-override", "if-match", "mcp-param-x", "x-shop", "x-forwarded-client-cert", *IDENTITY]
    client = gateway.create_caller(protocol_version)
    assert client.call("mapped", headers=dict.fromkeys(names, "from-the-client")).succeeded
    headers = backend.get_single_request().headers
    assert "from-the-client" not in repr(headers) and client.token not in repr(headers)
    assert headers.pop("x-toolgate-host", headers["host"]) == headers["host"]
    assert not [name for name in headers if name.startswith(("mcp-", "x-toolgate-", "authorization"))]


def test_identity_headers_come_from_verified_claims(gateway: Gateway, backend: Backend, protocol_version: str) -> None:
    client = gateway.create_caller(protocol_version, sub="bob", host_id="h-1", tenant_id="t-1")
    assert client.call("plain", headers=dict.fromkeys(IDENTITY, "forged")).succeeded
    assert [backend.get_single_request().headers.get(name) for name in IDENTITY] == ["bob", "h-1", "t-1"]


def test_the_backend_is_addressed_by_its_own_name_and_asked_not_to_compress(client: Client, backend: Backend) -> None:
    assert client.call("plain", headers={"accept-encoding": "gzip, br"}).succeeded
    request = backend.get_single_request()
    assert request.headers["host"] == f"127.0.0.1:{backend.port}"
    assert request.headers["accept-encoding"] == "identity"


def test_a_client_cannot_set_retries_or_timeouts(client: Client, backend: Backend) -> None:
    backend.set_default_reply(Reply(503, delay=0.1))
    envoy_headers = {"x-envoy-retry-on": "5xx", "x-envoy-max-retries": "3", "x-envoy-upstream-rq-timeout-ms": "1"}
    assert "503" in client.call("plain", headers=envoy_headers).error_text
    assert len(backend.requests) == 1


def test_mapped_arguments_become_headers_and_one_cookie(client: Client, backend: Backend) -> None:
    arguments = {"X-Shop": "north 1", "tag": ["a", 2], "sid": "a b;c=é", "theme": True}
    assert client.call("mapped", arguments, {"x-shop": "forged", "cookie": "sid=forged"}).succeeded
    request = backend.get_single_request()
    assert (request.target, request.headers["x-shop"], request.headers["x-tag"]) == ("/mapped", "north 1", "a,2")
    assert sorted(request.headers["cookie"].split("; ")) == ["sid=a%20b%3Bc%3D%C3%A9", "theme=true"]

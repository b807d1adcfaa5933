"""An MCP backend's HTTP 400 is held until its body is known, because the client's status depends on that body."""

import json
from collections.abc import Callable, Iterator

import pytest

from harness import (
    Backend,
    Client,
    ConfigDirectory,
    Json,
    RecordedRequest,
    Reply,
    SharedEnvoy,
    build_open_config,
    build_tool,
    static,
)

CONFIG = build_open_config(
    build_tool(
        "remote", "/mcp", "CALL", apiType="mcp", backendMcpProtocol="stateless", backendCredentialMode="anonymous"
    )
)
OPTIONS_TYPE = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions"
JSON_HEADERS = {"content-type": "application/json"}
TRAILERS = {"x-checksum": "1"}
REPLY_BUILDERS: dict[str, Callable[[bytes], Reply]] = {
    "content-length": lambda body: Reply(400, body, JSON_HEADERS),
    "chunks": lambda body: Reply(400, headers=JSON_HEADERS, chunks=[body[:9], body[9:]], chunk_delay=0.005),
    "trailers": lambda body: Reply(400, headers=JSON_HEADERS, chunks=[body[:9], body[9:]], trailers=TRAILERS),
}
FRAMINGS = pytest.mark.parametrize("framing", REPLY_BUILDERS)


@pytest.fixture(scope="module", params=["http_protocol_options", "http2_protocol_options"], ids=["http1", "http2"])
def client(
    request: pytest.FixtureRequest,
    shared_envoy: SharedEnvoy,
    layout: str,
    create_config_directory: Callable[[], ConfigDirectory],
) -> Iterator[Client]:
    config_directory = create_config_directory()

    def set_backend_protocol(bootstrap: Json) -> None:
        options = {"@type": f"type.googleapis.com/{OPTIONS_TYPE}", "explicit_http_config": {request.param: {}}}
        cluster = static.get_cluster(bootstrap, config_directory.backends["api"].port)
        cluster["typed_extension_protocol_options"] = {OPTIONS_TYPE: options}

    with shared_envoy.deploy(config_directory, layout, CONFIG, set_backend_protocol) as envoy:
        yield envoy.create_client()
        envoy.assert_no_trap()


@FRAMINGS
def test_the_error_in_the_body_is_relayed(client: Client, backend: Backend, framing: str) -> None:
    def reject_call(call: RecordedRequest) -> Reply:
        error = {"code": -32602, "message": "no such argument"}
        return REPLY_BUILDERS[framing](json.dumps({"jsonrpc": "2.0", "id": call.json["id"], "error": error}).encode())

    backend.set_default_reply(reject_call)
    assert "no such argument" in client.call("remote").error_text


@FRAMINGS
def test_a_large_body_is_truncated(client: Client, backend: Backend, framing: str) -> None:
    backend.set_default_reply(REPLY_BUILDERS[framing](b"x" * 200_000))
    assert "HTTP 400" in client.call("remote").error_text


def test_trailers_may_follow_the_headers_directly(client: Client, backend: Backend) -> None:
    backend.set_default_reply(Reply(400, chunks=[], trailers=TRAILERS))
    assert "HTTP 400" in client.call("remote").error_text

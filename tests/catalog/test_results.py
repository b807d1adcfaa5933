"""Backend responses whose framing, encoding or headers the host adapter must handle."""

import gzip
import zlib

import pytest

from harness import Backend, Client, Gateway, Reply, build_open_config, build_tool

CONFIG = build_open_config(build_tool("fetch"), build_tool("head", "/head", "HEAD"))


@pytest.mark.parametrize(
    "reply",
    [
        Reply.with_content_type("application/json", b"", 204),
        Reply(200),
        Reply.with_content_type("image/png", b"", 201),
        Reply(202, chunks=[]),
    ],
    ids=lambda reply: str(reply.status),
)
def test_an_empty_success_is_the_text_success(
    gateway: Gateway, backend: Backend, protocol_version: str, reply: Reply
) -> None:
    backend.set_default_reply(reply)
    response = gateway.create_client(protocol_version).call("fetch")
    assert response.text == "success"
    assert "structuredContent" not in response.result


def test_a_head_reply_with_a_length_is_an_empty_success(client: Client) -> None:
    assert client.call("head").text == "success"


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", gzip.compress(b'{"a":1}')), ("deflate", zlib.compress(b'{"a":1}'))],
    ids=["gz", "zlib"],
)
def test_a_reply_compressed_anyway_is_decoded(client: Client, backend: Backend, encoding: str, body: bytes) -> None:
    backend.set_default_reply(Reply.json(body, headers={"content-encoding": encoding}))
    response = client.call("fetch")
    assert response.structured_content == {"a": 1}
    assert "content-encoding" not in response.headers


def test_a_reply_may_be_split_at_any_byte(client: Client, backend: Backend) -> None:
    body = '{"a":"é😀\\n"}'.encode()
    backend.set_default_reply(
        Reply(chunks=[bytes([byte]) for byte in body], chunk_delay=0.002, trailers={"x-checksum": "1"})
    )
    assert client.call("fetch").structured_content == {"a": "é😀\n"}


@pytest.mark.parametrize("status", [200, 204, 401, 500])
def test_no_backend_header_reaches_the_client(client: Client, backend: Backend, status: int) -> None:
    names = ["set-cookie", "www-authenticate", "x-internal", "etag", "link", "mcp-session-id", "cache-control"]
    names += ["access-control-allow-origin", "content-disposition", "server"]
    backend.set_default_reply(
        Reply.json(b"" if status == 204 else b"{}", status, dict.fromkeys(names, "from-the-backend"))
    )
    response = client.call("fetch")
    assert (response.status, response.headers["content-type"]) == (200, "application/json")
    assert "from-the-backend" not in response.raw_text

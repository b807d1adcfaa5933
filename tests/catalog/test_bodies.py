"""The request body that a backend receives after Envoy's routing."""

import email
import email.policy

import pytest

from harness import Backend, Client, build_open_config, build_tool

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
CONFIG = build_open_config(
    *(build_tool(method, "/at", method.capitalize()) for method in METHODS),
    build_tool(
        "multipart", "/at", "POST", inputSchema={"type": "object"}, routing={"contentType": "multipart/form-data"}
    ),
)


@pytest.mark.parametrize("method", METHODS)
def test_get_and_head_use_the_query_and_other_methods_the_body(client: Client, backend: Backend, method: str) -> None:
    assert client.call(method, {"a": 1}).succeeded
    request = backend.get_single_request()
    expected = ("/at?a=1", b"", None) if method in ("GET", "HEAD") else ("/at", b'{"a":1}', "application/json")
    assert (request.method, request.target, request.body, request.headers.get("content-type")) == (method, *expected)
    assert int(request.headers.get("content-length", 0)) == len(request.body)
    assert "transfer-encoding" not in request.headers


def parse_multipart_body(backend: Backend) -> list[tuple[str, bytes]]:
    head = f"content-type: {backend.get_single_request().headers['content-type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + backend.get_single_request().body, policy=email.policy.HTTP)
    assert message.get_content_type() == "multipart/form-data" and not message.defects
    return [
        (part.get_param("name", header="content-disposition"), part.get_payload(decode=True))
        for part in message.iter_parts()
    ]


def test_a_multipart_body_has_a_part_for_each_field(client: Client, backend: Backend) -> None:
    assert client.call("multipart", {"a": "é\r\nb", "n": 7, "o": {"c": 1}}).succeeded
    assert parse_multipart_body(backend) == [("a", "é\r\nb".encode()), ("n", b"7"), ("o", b'{"c":1}')]

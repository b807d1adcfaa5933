"""A backend's failure is a result the model can read, and never a partial success."""

import socket
from collections.abc import Iterator

import pytest

from harness import Backend, Client, Gateway, Json, Reply, build_open_config, build_tool


@pytest.fixture(scope="module")
def closed_port() -> Iterator[int]:
    """A port that is bound, so that no other process takes it, but not listening."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


@pytest.fixture
def config(closed_port: int) -> Json:
    tools = [
        build_tool("fetch", "/private/path"),
        build_tool("slow", runtime={"timeoutMs": 200}),
        build_tool("down", serviceId="dead"),
    ]
    return build_open_config(*tools) | {"backends": {"dead": {"url": f"http://127.0.0.1:{closed_port}"}}}


@pytest.mark.parametrize("status", [400, 429])
def test_a_client_error_shows_its_body(gateway: Gateway, backend: Backend, protocol_version: str, status: int) -> None:
    backend.set_default_reply(Reply.json({"problem": "size must be even"}, status))
    error_text = gateway.create_client(protocol_version).call("fetch").error_text
    assert all(part in error_text for part in ("fetch", str(status), "size must be even"))


@pytest.mark.parametrize("status", [304, 404, 500])
def test_an_error_with_no_body_is_converted_too(client: Client, backend: Backend, status: int) -> None:
    backend.set_default_reply(Reply(status))
    assert str(status) in client.call("fetch").error_text


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_an_error_and_is_not_followed(
    client: Client, backend: Backend, other_backend: Backend, status: int
) -> None:
    backend.set_default_reply(Reply(status, b"moved", {"location": f"{other_backend.url}/there"}))
    response = client.call("fetch")
    assert str(status) in response.error_text
    assert other_backend.url not in response.raw_text
    assert not other_backend.requests


def test_a_backend_that_is_down_is_an_error_without_its_address(
    gateway: Gateway, protocol_version: str, closed_port: int
) -> None:
    response = gateway.create_client(protocol_version).call("down")
    assert "down" in response.error_text
    assert "127.0.0.1" not in response.raw_text and str(closed_port) not in response.raw_text


def test_a_connection_reset_is_an_error_and_is_not_retried(client: Client, backend: Backend) -> None:
    backend.set_default_reply(Reply(reset_after=-1))
    assert "fetch" in client.call("fetch").error_text
    assert len(backend.requests) == 1


def test_a_timeout_is_reported_as_a_timeout(client: Client, backend: Backend) -> None:
    backend.set_default_reply(Reply(delay=2))
    error_text = client.call("slow").error_text
    assert "slow" in error_text and "time" in error_text.lower()


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        pytest.param("fetch", Reply(chunks=[b'{"part":1}', b" "], reset_after=1), id="chunked"),
        pytest.param("fetch", Reply(200, b'{"part":1}', {"content-length": "99"}, reset_after=1), id="short"),
        pytest.param("fetch", Reply(chunks=[b'{"part":1}'], reset_after=0), id="headers-only"),
        pytest.param("slow", Reply(chunks=[b'{"part":1}', *[b" "] * 20], chunk_delay=0.1), id="timeout"),
    ],
)
def test_a_reply_that_ends_during_the_body_fails_visibly(
    client: Client, backend: Backend, name: str, reply: Reply
) -> None:
    backend.set_default_reply(reply)
    response = client.call(name)
    assert response.status >= 500 or not response.complete or response.error_text
    assert b'"part' not in response.body

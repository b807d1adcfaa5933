"""A backend with several replicas keeps serving when some of them refuse connections."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import (
    SESSION_VERSION,
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    RecordedRequest,
    Reply,
    build_open_config,
    build_tool,
    static,
    wire,
)
from harness.command import ROOT
from harness.layouts import ONE_LAYOUT

RETRY_ON_503 = {"enabled": True, "maxAttempts": 2, "retryStatusCodes": [503]}
RETRIED: Json = {"safety": {"idempotent": True}, "runtime": {"retry": RETRY_ON_503}}


def build_config(urls: list[str], *tools: Json) -> Json:
    return build_open_config(*tools) | {"backends": {"api": {"url": urls}}}


def build_mcp_tool(name: str, **fields: object) -> Json:
    return build_tool(name, "/mcp", "CALL", apiType="mcp", **fields)


def make_dead_url() -> str:
    return f"http://{wire.allocate_address()}"


def count_ejections(gateway: Gateway) -> int:
    return sum(gateway.get_stats("ejections_enforced_total").values())


def serve_sessions(backend: Backend, call_reply: Reply | None = None) -> None:
    """Makes `backend` an MCP server that knows only the sessions that it opened."""

    def respond(request: RecordedRequest) -> Reply:
        message = request.json if request.body else {}
        if message.get("method") == "initialize":
            result: Json = {
                "protocolVersion": SESSION_VERSION,
                "capabilities": {},
                "serverInfo": {"name": "s", "version": "1"},
            }
        elif request.headers.get("mcp-session-id") != str(backend.port):
            return Reply(404)
        elif message.get("method") != "tools/call":
            return Reply(202)
        elif call_reply:
            return call_reply
        else:
            result = {"content": [{"type": "text", "text": "done"}]}
        response = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return Reply.json(response, headers={"mcp-session-id": str(backend.port)})

    backend.set_default_reply(respond)


@pytest.mark.parametrize("dead_count", [1, 2])
@pytest.mark.parametrize("fields", [{}, RETRIED], ids=["no retry policy", "retry policy"])
def test_every_call_reaches_the_live_replica_once(
    gateway: Gateway, backend: Backend, dead_count: int, fields: Json
) -> None:
    if fields:
        fields = fields | {"runtime": {"retry": RETRY_ON_503 | {"maxAttempts": dead_count + 1}}}
    urls = [*(make_dead_url() for _ in range(dead_count)), backend.url]
    gateway.load_config(build_config(urls, build_tool("pay", "/pay", "POST", **fields)))
    ejections_before = count_ejections(gateway)
    assert all(gateway.create_client().call("pay", {"number": number}).succeeded for number in range(40))
    assert [request.json["number"] for request in backend.requests] == list(range(40))
    assert count_ejections(gateway) > ejections_before


@pytest.mark.parametrize("reply", [Reply(503), Reply(reset_after=-1)], ids=["503", "reset"])
def test_a_call_that_was_sent_is_not_repeated_on_another_replica(
    gateway: Gateway, backend: Backend, other_backend: Backend, reply: Reply
) -> None:
    gateway.load_config(build_config([backend.url, other_backend.url], build_tool("pay", "/pay", "POST")))
    backend.set_default_reply(reply)
    other_backend.set_default_reply(reply)
    assert gateway.create_client().call("pay").error_text
    assert len(backend.requests) + len(other_backend.requests) == 1


@ONE_LAYOUT
def test_error_statuses_eject_no_replica(gateway: Gateway, backend: Backend, other_backend: Backend) -> None:
    gateway.load_config(build_config([other_backend.url, backend.url], build_tool("read", **RETRIED)))
    other_backend.set_default_reply(Reply(503))
    ejections_before = count_ejections(gateway)
    assert all(gateway.create_client().call("read").succeeded for _ in range(30))
    assert len(backend.requests) == 30 and len(other_backend.requests) > 5
    assert count_ejections(gateway) == ejections_before


def test_sessions_open_on_the_live_replica_from_the_moment_that_another_stops(
    gateway: Gateway, backend: Backend, protocol_version: str
) -> None:
    stopping = Backend()
    serve_sessions(backend)
    gateway.load_config(build_config([stopping.url, backend.url], build_mcp_tool("work")))
    stopping.close()
    for _ in range(16):
        client = gateway.create_client(protocol_version)
        if protocol_version == SESSION_VERSION:
            client.initialize()
        assert client.call("work").text == "done"


def test_timeouts_and_retries_keep_each_session_on_its_replica(
    gateway: Gateway, backend: Backend, other_backend: Backend
) -> None:
    tools = [build_mcp_tool("slow", runtime={"timeoutMs": 1000}), build_mcp_tool("work", **RETRIED)]
    gateway.load_config(build_config([backend.url, other_backend.url], *tools))
    clients = [gateway.create_client(SESSION_VERSION) for _ in range(12)]

    def serve_calls(reply: Reply | None) -> None:
        serve_sessions(backend, reply)
        serve_sessions(other_backend, reply)

    serve_calls(Reply(delay=3))
    for client in clients:
        client.initialize()
    with ThreadPoolExecutor(len(clients)) as pool:
        assert all(
            "timed out" in response.error_text for response in pool.map(lambda client: client.call("slow"), clients)
        )
    serve_calls(Reply(503))
    assert all("503" in client.call("work").error_text for client in clients)
    serve_calls(None)
    assert all(client.call("work").text == "done" for client in clients)


def test_the_documented_limit_on_concurrent_calls_is_rendered(
    config_directory: ConfigDirectory, backend: Backend
) -> None:
    cluster = static.get_cluster(
        static.render_bootstrap(config_directory, "fused", build_open_config(build_tool("a"))), backend.port
    )
    [limits] = cluster["circuit_breakers"]["thresholds"]
    assert limits["max_requests"] == limits["max_pending_requests"]
    manual = (ROOT / "docs" / "backends.md").read_text().splitlines()
    [row] = [line for line in manual if line.startswith("| `maxConcurrentCalls`")]
    assert f"{limits['max_requests']} by default" in row

"""Sessions with mock session-based servers."""

import base64
import threading

import pytest

from harness import (
    DENIED,
    SESSION_VERSION,
    STATELESS_VERSION,
    Backend,
    Client,
    Gateway,
    McpResponse,
    RecordedRequest,
    Reply,
    build_open_config,
    build_policy_config,
    wait_until,
    wire,
)
from integration.servers.scripted import ScriptedServer
from integration.support import (
    ALLOW_ALL_ENTRY,
    build_mcp_tool,
    call_and_disconnect,
    call_with_reinitialize,
    is_failed_call,
    open_session,
)

ADMIN_ENTRY = {"req-acc": ["roles"], "permission": {"roles": "admin"}}
CONFIG = build_policy_config(
    {"work": ALLOW_ALL_ENTRY, "admin": ADMIN_ENTRY},
    build_mcp_tool("work"),
    build_mcp_tool("admin", SESSION_VERSION, "other"),
)


@pytest.fixture
def other_server(other_backend: Backend) -> ScriptedServer:
    return ScriptedServer(other_backend)


def call_and_get_sessions(client: Client, server: ScriptedServer, call_count: int = 1) -> set[str]:
    """Returns the backend sessions that the calls used. Each call has a new connection, to reach every worker."""
    previous_count = len(server.calls)
    for _ in range(call_count):
        assert client.call("work").text == "done"
    return {call.headers["mcp-session-id"] for call in server.calls[previous_count:]}


def send_without_body(gateway: Gateway, client: Client, method: str) -> wire.Response:
    headers = dict(client.build_call_request("work").headers)
    return gateway.send(wire.Request(method, "/mcp", headers))


def test_a_session_client_keeps_one_session_on_every_worker(gateway: Gateway, server: ScriptedServer) -> None:
    assert (
        call_and_get_sessions(open_session(gateway.create_caller(SESSION_VERSION)), server, call_count=20)
        == server.sessions
    )
    assert len(server.get_messages("initialize")) == len(server.get_messages("notifications/initialized")) == 1


@pytest.mark.parametrize("is_session_independent", [False, True], ids=["stateful", "sessionIndependent"])
def test_two_callers_never_share_a_session(
    gateway: Gateway, server: ScriptedServer, protocol_version: str, is_session_independent: bool
) -> None:
    gateway.load_config(
        build_policy_config(
            {"work": ALLOW_ALL_ENTRY}, build_mcp_tool("work", sessionIndependent=is_session_independent)
        )
    )
    alice, bob = (open_session(gateway.create_caller(protocol_version, sub=name)) for name in ("alice", "bob"))
    assert not call_and_get_sessions(alice, server, call_count=4) & call_and_get_sessions(bob, server, call_count=4)


def test_two_anonymous_callers_never_share_a_session(
    gateway: Gateway, server: ScriptedServer, protocol_version: str
) -> None:
    gateway.load_config(build_open_config(build_mcp_tool("work")))
    first_client = open_session(gateway.create_client(protocol_version))
    second_client = open_session(gateway.create_client(protocol_version))
    assert not call_and_get_sessions(first_client, server, call_count=4) & call_and_get_sessions(
        second_client, server, call_count=4
    )


@pytest.mark.parametrize(
    ("protocol_version", "is_session_independent"),
    [(STATELESS_VERSION, False), (STATELESS_VERSION, True), (SESSION_VERSION, True)],
)
def test_calls_outside_a_client_session_do_not_leak_backend_sessions(
    gateway: Gateway, server: ScriptedServer, protocol_version: str, is_session_independent: bool
) -> None:
    gateway.load_config(
        build_policy_config(
            {"work": ALLOW_ALL_ENTRY}, build_mcp_tool("work", sessionIndependent=is_session_independent)
        )
    )
    call_and_get_sessions(open_session(gateway.create_caller(protocol_version)), server, call_count=10)
    wait_until(lambda: len(server.sessions) <= 1)


def test_a_handshake_is_closed_after_a_client_disconnect_and_a_config_push(
    gateway: Gateway, backend: Backend, server: ScriptedServer
) -> None:
    is_pushed = threading.Event()

    def reply_after_push(request: RecordedRequest) -> Reply:
        is_pushed.wait(30)
        return server.respond(request)

    backend.queue_replies(reply_after_push)
    call_and_disconnect(gateway.create_caller(), "work", lambda: backend.requests)
    gateway.load_config(build_policy_config({"work": ALLOW_ALL_ENTRY}, build_mcp_tool("work")))
    is_pushed.set()
    wait_until(lambda: backend.requests[-1].method == "DELETE" and not server.sessions)
    assert server.calls == []


def test_the_session_id_does_not_reveal_the_backend_session_id(gateway: Gateway, server: ScriptedServer) -> None:
    client_session_id = open_session(gateway.create_caller(SESSION_VERSION)).session
    (server_session_id,) = server.sessions
    assert client_session_id and server_session_id not in client_session_id
    assert server_session_id.encode() not in base64.urlsafe_b64decode(client_session_id + "==")


def test_a_session_id_is_rejected_for_another_caller(gateway: Gateway, server: ScriptedServer) -> None:
    bob = gateway.create_caller(SESSION_VERSION, sub="bob")
    bob.session = open_session(gateway.create_caller(SESSION_VERSION)).session
    for response in (bob.call("work"), McpResponse(send_without_body(gateway, bob, "DELETE"))):
        assert (response.status, response.reason) == (403, "session_owner_mismatch")
    assert server.calls == [] and len(server.sessions) == 1


def test_an_altered_session_id_is_unknown(gateway: Gateway, server: ScriptedServer) -> None:
    alice = open_session(gateway.create_caller(SESSION_VERSION))
    assert alice.session
    alice.session = alice.session[:20] + alice.session[20:][::-1]
    response = alice.call("work")
    assert (response.status, response.reason) == (404, "session_not_found")
    assert server.calls == []


def test_a_server_gets_no_handshake_for_a_caller_who_may_use_none_of_its_tools(
    gateway: Gateway, server: ScriptedServer, other_server: ScriptedServer, protocol_version: str
) -> None:
    assert open_session(gateway.create_caller(protocol_version)).call("admin").status_and_code == (200, DENIED)
    assert other_server.backend.requests == []


def test_delete_closes_every_backend_session(
    gateway: Gateway, server: ScriptedServer, other_server: ScriptedServer
) -> None:
    admin = open_session(gateway.create_caller(SESSION_VERSION, roles=["admin"]))
    assert len(server.sessions) == len(other_server.sessions) == 1
    assert send_without_body(gateway, admin, "DELETE").status == 204
    wait_until(lambda: not server.sessions and not other_server.sessions)


def test_a_get_is_rejected_and_affects_no_session(gateway: Gateway, server: ScriptedServer) -> None:
    alice = open_session(gateway.create_caller(SESSION_VERSION))
    assert send_without_body(gateway, alice, "GET").status == 405
    assert call_and_get_sessions(alice, server) == server.sessions


@pytest.mark.parametrize(
    "failure_reply", [Reply(503), Reply(reset_after=-1), Reply.json(b"<html>")], ids=["503", "reset", "invalid-json"]
)
def test_an_unavailable_server_fails_only_its_own_tools_until_it_recovers(
    gateway: Gateway, server: ScriptedServer, other_backend: Backend, protocol_version: str, failure_reply: Reply
) -> None:
    other_backend.set_default_reply(failure_reply)
    admin = open_session(gateway.create_caller(protocol_version, roles=["admin"]))
    assert admin.call("work").text == "done"
    # A 404 would make the client initialize in a loop, opening sessions on the available servers.
    assert is_failed_call(admin.call("admin"))

    ScriptedServer(other_backend)
    assert call_with_reinitialize(admin, "admin").text == "done"


def test_names_that_would_collide_under_a_prefix_are_routed_by_table(
    gateway: Gateway, server: ScriptedServer, other_server: ScriptedServer
) -> None:
    tools = (
        build_mcp_tool("a_b_c", SESSION_VERSION, "a_b", endpointName="c"),
        build_mcp_tool("a_b_c2", SESSION_VERSION, "a", endpointName="b_c"),
    )
    gateway.load_config(
        build_open_config(*tools)
        | {"backends": {"a_b": {"url": server.backend.url}, "a": {"url": other_server.backend.url}}}
    )
    assert gateway.create_client().call("a_b_c").text == gateway.create_client().call("a_b_c2").text == "done"
    assert [call.json["params"]["name"] for call in (*server.calls, *other_server.calls)] == ["c", "b_c"]

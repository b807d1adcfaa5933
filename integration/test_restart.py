"""A real server is killed and restarted in the middle of a session."""

import pytest

from harness import Gateway, build_open_config, build_schema
from harness.layouts import ONE_LAYOUT
from integration.servers.real import RealServer
from integration.support import build_mcp_tool, call_with_reinitialize, is_failed_call, open_session

pytestmark = ONE_LAYOUT

ECHO_ARGUMENTS = {"message": "hi"}


# For an unknown session, `python` returns 404 and `everything` returns 400.
@pytest.mark.parametrize("kind", ["python", "everything"])
@pytest.mark.parametrize("is_session_independent", [False, True], ids=["stateful", "sessionIndependent"])
def test_calls_recover_automatically_after_a_restart(
    gateway: Gateway, protocol_version: str, kind: str, is_session_independent: bool
) -> None:
    with RealServer(kind) as server:
        echo = build_mcp_tool(
            "echo", inputSchema=build_schema(message="string"), sessionIndependent=is_session_independent
        )
        gateway.load_config(build_open_config(echo) | {"backends": {"api": {"url": server.url}}})
        client = open_session(gateway.create_client(protocol_version))
        assert client.call("echo", ECHO_ARGUMENTS).text == "Echo: hi"

        server.kill()
        assert is_failed_call(client.call("echo", ECHO_ARGUMENTS))
        server.start()

        assert call_with_reinitialize(client, "echo", ECHO_ARGUMENTS).text == "Echo: hi"

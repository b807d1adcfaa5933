"""`@modelcontextprotocol/server-everything`, a session-based server, with its tools declared as it lists them."""

from collections.abc import Callable

import pytest

from harness import SESSION_VERSION, Gateway, Json, build_open_config
from integration.clients.interface import RealClient, get_result_text
from integration.servers.real import RealServer
from integration.support import build_mcp_tool, open_session

DECLARED_TOOLS = [
    "echo",
    "get-resource-links",
    "get-structured-content",
    "get-tiny-image",
    "trigger-elicitation-request",
    "trigger-long-running-operation",
    "trigger-sampling-request",
]


@pytest.fixture(scope="module")
def config(real_server: Callable[[str], RealServer]) -> Json:
    server = real_server("everything")
    listed_tools = server.list_tools()
    schemas = {
        name: {key: value for key, value in listed_tools[name].items() if key.endswith("Schema")}
        for name in DECLARED_TOOLS
    }
    return build_open_config(*(build_mcp_tool(name, **schemas[name]) for name in DECLARED_TOOLS)) | {
        "backends": {"api": {"url": server.url}}
    }


@pytest.fixture
def real_client(gateway: Gateway, connect: Callable[..., RealClient]) -> RealClient:
    return connect(gateway.url)


def test_only_the_declared_tools_are_listed(real_client: RealClient) -> None:
    assert list(real_client.list_tools()) == DECLARED_TOOLS


def test_text_and_images_are_relayed(real_client: RealClient) -> None:
    assert get_result_text(real_client.call("echo", {"message": "hi"})) == "Echo: hi"
    assert [block["type"] for block in real_client.call("get-tiny-image")["content"]] == ["text", "image", "text"]


def test_draft_07_schemas_check_arguments_and_output(real_client: RealClient) -> None:
    real_client.list_tools()
    weather = real_client.call("get-structured-content", {"location": "Chicago"})["structuredContent"]
    assert set(weather) == {"temperature", "conditions", "humidity"}
    assert "location" in get_result_text(
        real_client.call("get-structured-content", {"location": "Atlantis"}), is_error=True
    )


def test_each_step_of_progress_is_relayed(real_client: RealClient) -> None:
    steps: list[float] = []
    result = real_client.call("trigger-long-running-operation", {"duration": 0.6, "steps": 3}, steps.append)
    assert "completed" in get_result_text(result)
    # The last step is sent together with the result, and a client may already have stopped listening.
    assert steps in ([1, 2], [1, 2, 3])


@pytest.mark.parametrize("protocol_version", [SESSION_VERSION])
def test_elicitation_and_sampling_are_relayed_to_a_session_client(real_client: RealClient) -> None:
    assert "Ada" in get_result_text(real_client.call("trigger-elicitation-request"))
    assert "forty-two" in get_result_text(real_client.call("trigger-sampling-request", {"prompt": "Pick a number"}))


@pytest.mark.parametrize(("version", "block_type"), [("2025-03-26", "text"), ("2025-06-18", "resource_link")])
def test_a_resource_link_is_text_for_a_client_that_predates_links(
    gateway: Gateway, version: str, block_type: str
) -> None:
    _, link = open_session(gateway.create_client(version)).call("get-resource-links", {"count": 1}).content
    assert link["type"] == block_type
    assert "demo://" in str(link)

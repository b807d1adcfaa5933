"""One pass through each catalog feature on a real Envoy. The tables are in tests/stages/tests/catalog."""

import pytest

from harness import INVALID_PARAMS, Backend, Client, ConfigDirectory, Reply, build_open_config, build_schema, build_tool

SECRET = {"type": "string", "x-mask-pattern": "[0-9]{4}"}
CONFIG = build_open_config(
    build_tool(
        "doc",
        "/doc/{id}",
        inputSchema=build_schema(id={}, q={}),
        routing={"parameters": {"id": "path", "q": {"in": "query", "style": "deepObject", "explode": True}}},
    ),
    build_tool(
        "order",
        "/order",
        "POST",
        inputSchema=build_schema(count="integer", card=SECRET),
        outputSchema=build_schema(ok="boolean"),
    ),
)


@pytest.mark.parametrize(
    ("value", "segment"),
    [
        ("São Paulo", "S%C3%A3o%20Paulo"),
        (".../a/b?c#d", "...%2Fa%2Fb%3Fc%23d"),
        ("%2e%2ea", "%252e%252ea"),
        ("a\\b;c\r\n\0", "a%5Cb%3Bc%0D%0A%00"),
    ],
)
def test_envoy_does_not_change_an_encoded_target(client: Client, backend: Backend, value: str, segment: str) -> None:
    assert client.call("doc", {"id": value, "q": {"a&": "="}}).succeeded
    assert backend.get_single_request().target == f"/doc/{segment}?q%5Ba%26%5D=%3D"


def test_a_dot_segment_is_rejected(client: Client, backend: Backend) -> None:
    response = client.call("doc", {"id": ".."})
    assert (*response.status_and_code, response.reason) == (200, INVALID_PARAMS, "unsendable_argument")
    assert not backend.requests


def test_arguments_are_validated_and_masked_and_keep_every_digit(client: Client, backend: Backend) -> None:
    assert "/count" in client.call("order", {"count": "1"}).error_text
    assert not backend.requests
    assert client.call("order", '{"count":9007199254740993.0,"card":"no 1234"}').succeeded
    assert backend.get_single_request().json == {"count": 9007199254740993, "card": "no ******"}


def test_a_result_is_validated_against_the_output_schema(client: Client, backend: Backend) -> None:
    backend.queue_replies(Reply.json({"ok": True}), Reply.json({"ok": 1}))
    assert client.call("order").structured_content == {"ok": True}
    assert "/ok" in client.call("order").error_text


def test_check_names_the_invalid_tool_and_the_cause(config_directory: ConfigDirectory) -> None:
    invalid = build_tool("subject", inputSchema=build_schema(id={"pattern": "("}))
    report = config_directory.get_check_errors(build_open_config(build_tool("bystander"), invalid))
    assert "subject" in report and "pattern" in report
    assert "bystander" not in report

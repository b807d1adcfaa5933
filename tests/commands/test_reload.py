"""`toolgate run` pushes each saved change, and keeps the last valid config after an invalid one."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import INVALID_PARAMS, Backend, Client, Gateway, Json, Reply, build_open_config, build_schema, build_tool
from harness.layouts import ONE_LAYOUT

UNCHANGED_TOOL = build_tool("unchanged")
CONFIG = build_open_config(UNCHANGED_TOOL, build_tool("changing", "/v0"))


def test_a_saved_edit_adds_changes_and_removes_tools(gateway: Gateway, client: Client, other_backend: Backend) -> None:
    gateway.load_config(build_open_config(build_tool("changing", "/v1", serviceId="other"), build_tool("added")))
    assert list(client.list_tools()) == ["added", "changing"]
    assert client.call("changing").succeeded and client.call("added").succeeded
    assert other_backend.get_single_request().path == "/v1"
    assert client.call("unchanged").status_and_code == (200, INVALID_PARAMS)


def test_a_new_backend_is_reachable_once_its_config_is_live(gateway: Gateway, client: Client) -> None:
    new_backend = Backend()
    try:
        gateway.load_config(
            build_open_config(build_tool("new", serviceId="new")) | {"backends": {"new": {"url": new_backend.url}}}
        )
        assert client.call("new").succeeded
    finally:
        new_backend.close()


def test_valid_and_invalid_edits_fail_no_call_to_an_unchanged_tool(gateway: Gateway, backend: Backend) -> None:
    stop_event = threading.Event()

    def call_until_stopped() -> int:
        client = gateway.create_client()
        call_count = 0
        while not stop_event.wait(0.002):
            assert client.call("unchanged").structured_content == {"ok": True}
            call_count += 1
        return call_count

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(call_until_stopped) for _ in range(2)]
        try:
            for number in range(1, 4):
                added = {"backends": {f"added{number}": {"url": f"{backend.url}/{number}"}}}
                gateway.load_config(
                    build_open_config(build_tool("changing", serviceId=f"added{number}"), UNCHANGED_TOOL) | added
                )
                gateway.push_invalid_config(build_open_config(build_tool("changing", "no-slash")))
        finally:
            stop_event.set()
        assert all(caller.result() > 0 for caller in callers)


def test_a_call_in_flight_finishes_on_its_old_config(gateway: Gateway, client: Client, backend: Backend) -> None:
    arrived = threading.Event()
    reloaded = threading.Event()

    def reply_after_reload(_: object) -> Reply:
        arrived.set()
        reloaded.wait(25)
        return Reply.json({"late": True})

    backend.queue_replies(reply_after_reload)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.call, "changing")
        assert arrived.wait(25)
        gateway.load_config(build_open_config(UNCHANGED_TOOL))
        reloaded.set()
        assert call.result().structured_content == {"late": True}


@ONE_LAYOUT
def test_an_invalid_edit_is_reported_and_the_last_valid_config_serves(
    gateway: Gateway, client: Client, backend: Backend
) -> None:
    text = gateway.config_directory.render_config(build_open_config(build_tool("changing", "/v1", descripton="x")))
    line = next(number for number, each in enumerate(text.splitlines(), 1) if "descripton" in each)
    since = gateway.push_invalid_config(text)
    for expected in (f"toolgate.yaml:{line}", "changing", "`description`"):
        assert gateway.process.wait_for_line(expected, since, timeout=5)
    assert client.call("changing").succeeded
    assert backend.get_single_request().path == "/v0"


@pytest.mark.parametrize("text", ["", "{", "auth: none\nmcp-router: 7"])
@ONE_LAYOUT
def test_a_valid_edit_after_an_invalid_one_is_applied(gateway: Gateway, client: Client, text: str) -> None:
    gateway.push_invalid_config(text)
    assert client.call("unchanged").succeeded
    gateway.load_config(build_open_config(build_tool("after")))
    assert client.call("after").succeeded


def convert_to_flat_keys(config: Json) -> Json:
    return {"auth": "none", "access-control.enabled": False, "mcp-router.tools": config["mcp-router"]["tools"]}


def convert_to_json_strings(config: Json) -> Json:
    [entry] = config["mcp-router"]["tools"]
    stringified = entry | {key: json.dumps(entry[key]) for key in ("inputSchema", "toolMetadata")}
    return config | {"mcp-router": {"tools": json.dumps([stringified])}}


@pytest.mark.parametrize("convert", [convert_to_flat_keys, convert_to_json_strings])
@ONE_LAYOUT
def test_alternative_config_formats_are_equivalent(
    gateway: Gateway, client: Client, backend: Backend, convert: Callable[[Json], Json]
) -> None:
    entry = build_tool(
        "doc", "/doc/{id}", inputSchema=build_schema(id="integer"), routing={"parameters": {"id": "path"}}
    )
    gateway.load_config(convert(build_open_config(entry)))
    assert client.call("doc", {"id": "a"}).error_text
    assert client.call("doc", {"id": 7}).succeeded
    assert backend.get_single_request().path == "/doc/7"

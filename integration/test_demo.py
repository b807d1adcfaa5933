"""`make demo`, run as a new user would run it."""

import json
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import DENIED, STATELESS_VERSION, Client, wire
from harness.command import ROOT
from harness.process import Process
from integration.clients import python


@pytest.fixture(scope="module")
def demo() -> Iterator[Process]:
    process = Process([sys.executable, "-m", "demo"], {"PYTHONPATH": str(ROOT)})
    try:
        process.wait_for_line("Ctrl-C stops")
        yield process
    finally:
        process.stop()


def get_curl_command(demo: Process) -> list[str]:
    return shlex.split(demo.wait_for_line("^curl "))


def get_gateway_address(demo: Process) -> wire.Address:
    return wire.Address(int(re.findall(r":(\d+)/mcp", demo.wait_for_line("^curl "))[0]))


def test_the_tour_shows_each_caller_different_tools_rows_and_columns(demo: Process) -> None:
    _, clerk, manager = re.split(r"As a \w+", demo.get_output().partition("Call it yourself")[0])
    assert "tools: create_order, get_order, list_orders\n" in clerk
    assert "Fjord Bakery" in clerk and "Olive" not in clerk and "iban" not in clerk
    assert clerk.count("error:") == 2
    assert "tools: create_order, get_order, list_orders, refund_order\n" in manager
    assert "Olive" in manager and "iban" in manager and "refunded" in manager and "error:" not in manager


def test_the_curl_line_works(demo: Process) -> None:
    response = json.loads(subprocess.run(get_curl_command(demo), capture_output=True, check=True, timeout=30).stdout)
    assert [order["id"] for order in response["result"]["structuredContent"]["items"]] == [1, 3]


def test_the_snippet_connects_a_client(demo: Process) -> None:
    server = json.loads(re.findall(r"(?ms)^\{$.*?^\}$", demo.get_output())[0])["mcpServers"]["orders"]
    with python.connect(
        server["url"], STATELESS_VERSION, server["headers"]["Authorization"].removeprefix("Bearer ")
    ) as client:
        assert "refund_order" in client.list_tools()


def test_a_clerk_creates_orders_only_in_their_own_region(demo: Process) -> None:
    clerk = Client(get_gateway_address(demo), token=get_curl_command(demo)[-1].split()[-1])
    order = {"customer": "Polar Tools", "total": 5}
    assert clerk.call("create_order", order | {"region": "south"}).status_and_code == (200, DENIED)
    assert clerk.call("create_order", order | {"region": "north"}).structured_content["id"] == 5


def test_a_config_edit_is_applied(demo: Process) -> None:
    config = Path(demo.wait_for_line("^Edit ").removeprefix("Edit ").removesuffix(" and the gateway reloads it."))
    since = len(demo.lines)
    config.write_text(config.read_text().replace("name: get_order", "name: fetch_order"))
    demo.wait_for_line("is live", since)
    assert "fetch_order" in Client(get_gateway_address(demo), token=get_curl_command(demo)[-1].split()[-1]).list_tools()


def test_an_interrupt_stops_envoy_too(demo: Process) -> None:
    demo.child.send_signal(signal.SIGINT)
    assert demo.child.wait(30) == 0
    with pytest.raises(ConnectionRefusedError):
        get_gateway_address(demo).connect()

"""How long a new config of 1,000 tools stalls a worker, and what the first list after it costs."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import median

import httpx

from bench import exchange, report
from bench.backends import Backends
from bench.processes import START_TIMEOUT_SECONDS, BenchError
from bench.proxies import BenchProxy, ProxyLauncher
from bench.workloads import ROLE_ENTRY, ProxyConfig, Workload

LIST_WORKLOAD = Workload("list", method="tools/list", proxy_config=ProxyConfig(jwt=True, tools=1000), rule=ROLE_ENTRY)
SETTLE_SECONDS = 0.3
"""Envoy acknowledges a config before its workers have it."""


def push_config(proxy: BenchProxy, number: int) -> Iterator[None]:
    """Changes a section that every filter reads, and yields until the workers have it."""
    config = proxy.base_path.with_suffix(".json")
    log = proxy.base_path.with_suffix(".log")
    document = json.loads(config.read_text())
    before = log.read_text().count("is live")
    document["mcp-router"]["instructions"] = f"Config {number}"
    config.write_text(json.dumps(document))
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while log.read_text().count("is live") == before:
        if time.monotonic() > deadline:
            raise BenchError(f"{proxy.variant} did not apply the push:\n{log.read_text()[-4000:]}")
        yield
    settle_deadline = time.monotonic() + SETTLE_SECONDS
    while time.monotonic() < settle_deadline:
        yield


def measure_longest_stall(proxy: BenchProxy, number: int) -> float:
    """The maximum worker CPU time between the responses to two consecutive pings during a push."""
    ping = exchange.build_message(proxy, {}, id=1, method="ping")
    readings = [proxy.envoy.read_worker_cpu_seconds()]
    with httpx.Client() as client:
        for _ in push_config(proxy, number):
            client.send(ping).raise_for_status()
            readings.append(proxy.envoy.read_worker_cpu_seconds())
    return max(after - before for before, after in pairwise(readings))


def measure_first_list(proxy: BenchProxy) -> float:
    before = proxy.envoy.read_worker_cpu_seconds()
    exchange.check_response(LIST_WORKLOAD, proxy.variant, exchange.build_request(LIST_WORKLOAD, proxy))
    return proxy.envoy.read_worker_cpu_seconds() - before


def measure_proxy(proxy: BenchProxy, rounds: int) -> list[str]:
    columns = zip(
        *((measure_longest_stall(proxy, number), measure_first_list(proxy)) for number in range(rounds)), strict=True
    )
    return [proxy.variant, *(f"{median(column) * 1000:.0f} ({max(column) * 1000:.0f})" for column in columns)]


def measure_pushes(directory: Path, backends: Backends, layouts: list[str], rounds: int) -> str:
    rows = []
    for layout in layouts:
        with ExitStack() as stack:
            layout_directory = directory / f"pushes-{layout}"
            layout_directory.mkdir()
            rows.append(
                measure_proxy(
                    ProxyLauncher(stack, layout_directory, backends).start_proxy(
                        layout, LIST_WORKLOAD.proxy_config, [LIST_WORKLOAD]
                    ),
                    rounds,
                )
            )
    return report.format_table(["Layout", "Longest stall ms, median (max)", "First list ms"], rows)

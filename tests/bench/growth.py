"""Whether memory and the metric count stay bounded as distinct cache keys, callers and tool names accumulate."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

from bench import report
from bench.processes import BenchError
from bench.proxies import BenchProxy, ProxyLauncher
from bench.workloads import CLAIMS, JWT_CONFIG, MB, ROLE_ENTRY, Workload
from harness import wire
from harness.client import SESSION_VERSION, Client

WORKLOAD = Workload("growth", proxy_config=JWT_CONFIG, rule=ROLE_ENTRY, is_cached=True)
STEPS = 4
PLACEHOLDER = "n" * 12
"""A placeholder as long as the 12-digit value that replaces it, so that `content-length` is correct."""
COMPLETED_STATUS = 3
"""The exit status of distinct.lua when it is done."""


def send_values(proxy: BenchProxy, request: str, values: Path, expected: str) -> None:
    script = Path(__file__).with_name("distinct.lua")
    command = ["wrk", "-t1", "-c16", "-d900s", "-s", str(script), proxy.url, "--", request, str(values), expected]
    completed = subprocess.run(command, capture_output=True, text=True)
    if completed.returncode != COMPLETED_STATUS:
        raise BenchError(f"{proxy.variant} sent a response that does not contain {expected}: {completed.stderr}")


def measure_layout(directory: Path, launcher: ProxyLauncher, layout: str, value_count: int) -> Iterator[list[str]]:
    proxy = launcher.start_proxy(layout, JWT_CONFIG, [WORKLOAD])
    address = wire.Address(httpx.URL(proxy.url).port or 80)

    def build_request_template(token: str, tool: str, customer: str) -> str:
        request = Client(address, SESSION_VERSION, token).build_call_request(tool, {"customerId": customer})
        return b"".join(wire.encode_http1(address, request)).decode().replace(PLACEHOLDER, "VALUE")

    cases: dict[str, tuple[str, Callable[[int], str], str]] = {
        "cache keys": (
            build_request_template(launcher.token, "growth", PLACEHOLDER),
            "{:012}".format,
            "structuredContent",
        ),
        "callers": (
            build_request_template("VALUE", "growth", "c-1"),
            lambda n: launcher.issuer.issue_token(CLAIMS | {"sub": str(n)}),
            "structuredContent",
        ),
        "tool names": (build_request_template(launcher.token, PLACEHOLDER, "c-1"), "{:012}".format, "-32602"),
    }
    values = directory / "values.txt"
    step_size = max(value_count // STEPS, 1)
    for name, (request, value, expected) in cases.items():
        readings = []
        for step in range(STEPS):
            values.write_text("".join(f"{value(step * step_size + n)}\n" for n in range(step_size)))
            send_values(proxy, request, values, expected)
            metrics = len(httpx.get(f"{proxy.envoy.admin}/stats").text.splitlines())
            readings.append(f"{proxy.envoy.read_resident_bytes() / MB:.0f} MB, {metrics} metrics")
        yield [layout, name, *readings]


def measure_growth(directory: Path, launcher: ProxyLauncher, layouts: list[str], value_count: int) -> str:
    headings = ["Layout", "Distinct", *(f"After {value_count // STEPS * step:,}" for step in range(1, STEPS + 1))]
    return report.format_table(
        headings, [row for layout in layouts for row in measure_layout(directory, launcher, layout, value_count)]
    )

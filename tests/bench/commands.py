"""How long each command takes, on a small catalog and on a large one."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from bench import catalog, report
from bench.processes import BenchError
from bench.proxies import ProxyLauncher
from bench.workloads import ARGUMENTS, CLAIMS, MB, ProxyConfig
from harness.command import TOOLGATE

SIZES = (10, 1000, 5000)


def build_openapi_document(tool_count: int) -> dict[str, Any]:
    def build_operation(number: int) -> dict[str, Any]:
        body = {"application/json": {"schema": {"$ref": f"#/components/schemas/Order{number}"}}}
        return {
            "operationId": f"replaceOrder{number}",
            "summary": catalog.DESCRIPTION,
            "parameters": [{"name": "orderId", "in": "path", "required": True, "schema": catalog.STRING_SCHEMA}],
            "requestBody": {"content": body},
            "responses": {"200": {"description": "The order", "content": body}},
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "Orders", "version": "1"},
        "paths": {f"/shops-{n}/orders/{{orderId}}": {"put": build_operation(n)} for n in range(tool_count)},
        "components": {"schemas": {f"Order{n}": catalog.ORDER_SCHEMA for n in range(tool_count)}},
    }


def write_yaml(file: Path, document: object) -> Path:
    # The round trip through JSON copies shared objects, which YAML would write as aliases.
    file.write_text(yaml.dump(json.loads(json.dumps(document)), Dumper=yaml.CSafeDumper))
    return file


def generate_invocations(
    directory: Path, launcher: ProxyLauncher, tool_count: int
) -> Iterator[tuple[str, Path, list[str]]]:
    """The command, its file, and its other arguments."""
    proxy_config = ProxyConfig(jwt=True, tools=tool_count, progressive=True)
    config = write_yaml(
        directory / "commands.yaml", catalog.build_config(proxy_config, [], launcher.backends.ports, launcher.auth)
    )
    yield "check", config, []
    yield "explain", config, ["--tool", "other-1", "--claims", json.dumps(CLAIMS), "--args", json.dumps(ARGUMENTS)]
    yield "search", config, ["--query", catalog.QUERY]
    yield "render envoy", config, []
    yield (
        "import openapi",
        write_yaml(directory / "openapi.yaml", build_openapi_document(tool_count)),
        ["--service", "orders"],
    )


def time_command(command: str, file: Path, options: list[str]) -> float:
    start = time.perf_counter()
    completed = subprocess.run([TOOLGATE, *command.split(), file, *options], capture_output=True)
    if completed.returncode or not completed.stdout:
        raise BenchError(f"{command} failed: {completed.stderr.decode()[-4000:]}")
    return time.perf_counter() - start


def measure_commands(directory: Path, launcher: ProxyLauncher, rounds: int) -> str:
    rows: dict[str, list[str]] = {}
    for tool_count in SIZES:
        for command, file, options in generate_invocations(directory, launcher, tool_count):
            seconds = median(time_command(command, file, options) for _ in range(rounds))
            rows.setdefault(command, [command]).append(f"{seconds:.2f} s ({file.stat().st_size / MB:.2f} MB)")
    return report.format_table(["Command", *(f"{tool_count:,} tools" for tool_count in SIZES)], rows.values())

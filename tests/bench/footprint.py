"""What each module adds to an Envoy that loads it alone, with a catalog of 1,000 tools."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

from bench import catalog, report
from bench.processes import start_envoy
from bench.proxies import ProxyLauncher
from bench.workloads import MB, ProxyConfig
from harness import Json, envoy_config
from harness.command import TOOLGATE
from harness.wire import allocate_address

DIST = Path(os.environ.get("TOOLGATE_MODULES", TOOLGATE.parent))
MODULES = ("toolgate_mcp.wasm", "toolgate_policy.wasm", "toolgate_router.wasm", "toolgate.wasm")


def build_wasm_filter(module: Path, document: object) -> Json:
    plugin = {
        "vm_config": {"runtime": "envoy.wasm.runtime.v8", "code": {"local": {"filename": str(module)}}},
        "configuration": {"@type": "type.googleapis.com/google.protobuf.StringValue", "value": json.dumps(document)},
    }
    return envoy_config.build_http_filter("wasm", "Wasm", config=plugin)


def measure_start(directory: Path, filters: list[Json]) -> tuple[float, int]:
    with ExitStack() as stack:
        listener = envoy_config.build_listener(
            "footprint", allocate_address().port, [*filters, envoy_config.ROUTER], []
        )
        envoy = start_envoy(stack, directory / "footprint", [listener])
        return envoy.read_cpu_seconds(), envoy.read_resident_bytes()


def measure_footprint(directory: Path, launcher: ProxyLauncher) -> str:
    document = catalog.build_config(ProxyConfig(jwt=True, tools=1000), [], launcher.backends.ports, launcher.auth)
    baseline_cpu, baseline_memory = measure_start(directory, [])
    rows = []
    for name in MODULES:
        cpu, memory = measure_start(directory, [build_wasm_filter(DIST / name, document)])
        size = (DIST / name).stat().st_size
        rows.append([name, f"{size / MB:.2f}", f"{cpu - baseline_cpu:.1f}", f"{(memory - baseline_memory) / MB:.0f}"])
    return report.format_table(["Module", "Size MB", "Load CPU s", "Added memory MB"], rows)

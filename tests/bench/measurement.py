"""One workload on one variant, and its timed rounds."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import exchange
from bench.backends import Backends
from bench.processes import BenchError
from bench.proxies import LAYOUTS, BenchProxy
from bench.workloads import Workload


@dataclass(frozen=True)
class Sample:
    """In microseconds."""

    cpu: float
    p50: float
    p99: float


class Measurement:
    def __init__(self, workload: Workload, proxy: BenchProxy, backends: Backends) -> None:
        self.workload = workload
        self.proxy = proxy
        self.backends = backends
        self.request = exchange.build_request(workload, proxy)
        self.response_bytes = self.check_response()
        self.samples: list[Sample] = []

    def check_response(self) -> int:
        return exchange.check_response(self.workload, self.proxy.variant, self.request)

    def measure_round(self, seconds: int) -> None:
        backend_requests_before = self.backends.count_rest_requests()
        cpu_before = self.proxy.envoy.read_cpu_seconds()
        totals = self.run_wrk(seconds)
        cpu = self.proxy.envoy.read_cpu_seconds() - cpu_before

        name = f"{self.workload.name} on {self.proxy.variant}"
        # MCP errors have status 200, but they are shorter than the correct response.
        if totals["errors"] or not totals["requests"] or totals["bytes"] < totals["requests"] * self.response_bytes:
            raise BenchError(f"{name} failed under load: {totals}")
        if (
            self.workload.is_cached
            and self.proxy.variant in LAYOUTS
            and self.backends.count_rest_requests() > backend_requests_before
        ):
            raise BenchError(f"{name} missed the cache")
        self.samples.append(Sample(cpu * 1e6 / totals["requests"], totals["p50"], totals["p99"]))

    def run_wrk(self, seconds: int) -> dict[str, int]:
        request = self.request
        command = ["wrk", "-t1", f"-c{self.workload.connections}", f"-d{seconds}s", "--timeout", "10s"]
        command += ["-s", str(Path(__file__).with_name("request.lua"))]
        for name, value in request.headers.items():
            if name not in ("host", "content-length"):
                command += ["-H", f"{name}: {value}"]
        command += [str(request.url), "--", request.method, request.content.decode()]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        totals: dict[str, int] = json.loads(output.splitlines()[-1])
        return totals

"""Starts Envoy, directly or through `toolgate run`, and reads its resource usage from Linux's /proc."""

import json
import os
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from harness import Json, static, wait_until, wire
from harness.command import ENVOY, TOOLGATE
from harness.wire import allocate_address

START_TIMEOUT_SECONDS = 300


class BenchError(Exception):
    """A failure that invalidates the measurements."""


@dataclass(frozen=True)
class Envoy:
    pid: int
    admin: str

    def read_cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        utime, stime = fields[11:13]
        return (int(utime) + int(stime)) / os.sysconf("SC_CLK_TCK")

    def read_worker_cpu_seconds(self) -> float:
        """The CPU time of the worker threads alone."""
        threads = Path(f"/proc/{self.pid}/task").iterdir()
        workers = (thread for thread in threads if (thread / "comm").read_text().startswith("wrk:"))
        return sum(int((worker / "schedstat").read_text().split()[0]) for worker in workers) / 1e9

    def read_resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def pin_to_cpus(self, cpus: set[int]) -> None:
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cpus)


def start_process(stack: ExitStack, command: list[str], log: Path, is_ready: Callable[[], bool]) -> int:
    """Returns the pid. Unlike `harness.process.Process`, this reads no output, which would use CPU under load."""
    with log.open("w") as log_file:
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log_file))
    stack.callback(process.terminate)
    with suppress(TimeoutError):
        wait_until(lambda: process.poll() is not None or is_ready(), START_TIMEOUT_SECONDS)
    if process.poll() is not None or not is_ready():
        raise BenchError(f"{command[0]} did not start:\n{log.read_text()[-4000:]}")
    return process.pid


def start_envoy(stack: ExitStack, base_path: Path, listeners: list[Json], clusters: Sequence[Json] = ()) -> Envoy:
    admin_port = allocate_address().port
    admin = f"http://127.0.0.1:{admin_port}"
    config = base_path.with_suffix(".json")
    resources = {"listeners": listeners, "clusters": clusters}
    config.write_text(
        json.dumps(
            {"admin": {"address": static.build_socket_address(wire.Address(admin_port))}, "static_resources": resources}
        )
    )

    def is_ready() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{admin}/ready").is_success
        return False

    command = [ENVOY, "-c", str(config), "--concurrency", "1", "--disable-hot-restart", "--log-level", "error"]
    return Envoy(start_process(stack, command, base_path.with_suffix(".log"), is_ready), admin)


def start_toolgate(stack: ExitStack, base_path: Path, document: object, port: int, options: list[str]) -> Envoy:
    admin = str(allocate_address())
    config = base_path.with_suffix(".json")
    log = base_path.with_suffix(".log")
    config.write_text(json.dumps(document))
    command = [str(TOOLGATE), "run", str(config), "--listen", f"127.0.0.1:{port}", "--admin", admin]
    pid = start_process(
        stack, [*command, "--concurrency", "1", *options], log, lambda: "listening on" in log.read_text()
    )
    (envoy,) = (child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split())
    return Envoy(int(envoy), f"http://{admin}")

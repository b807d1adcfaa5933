"""A process's memory and CPU time, from Linux's /proc. Both are 0 once it has exited."""

import os
from pathlib import Path

from harness import Gateway


def get_envoy_pid(gateway: Gateway) -> int:
    threads = Path(f"/proc/{gateway.process.child.pid}/task")
    (child,) = (pid for file in threads.glob("*/children") for pid in file.read_text().split())
    return int(child)


def get_resident_mb(pid: int) -> float:
    return _read_stat_field(pid, 24) * os.sysconf("SC_PAGE_SIZE") / (1 << 20)


def get_cpu_seconds(pid: int) -> float:
    return (_read_stat_field(pid, 14) + _read_stat_field(pid, 15)) / os.sysconf("SC_CLK_TCK")


def _read_stat_field(pid: int, field: int) -> int:
    """Fields are numbered as in proc(5)."""
    try:
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[field - 3])
    except FileNotFoundError, ProcessLookupError:
        return 0

"""Starts the gateway, its backends and its clients, watches memory, and reports."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import Gateway, wait_until
from soak.config_directory import create_config_directory
from soak.credentials import ENVIRONMENT
from soak.endurance.barriers import TIMEOUT_SECONDS, Barriers
from soak.endurance.catalog import BACKENDS, build_config
from soak.endurance.client_worker import ClientWorker, RunContext
from soak.endurance.injection import Injection, write_trapping_modules
from soak.endurance.issuer import Issuer
from soak.endurance.pusher import Pusher
from soak.endurance.run_statistics import RunStatistics
from soak.endurance.servers import Servers
from soak.memory import find_memory_growth
from soak.traps import find_trap
from soak.usage import get_envoy_pid, get_resident_mb
from soak.watchdog import Watchdog

MIN_SECONDS_FOR_MEMORY_CHECK = 45
IN_FLIGHT = "(downstream|upstream)_rq_(pending_)?active"


@dataclass(frozen=True)
class RunOptions:
    seconds: int
    clients: int
    seed: int
    cap_mb: int
    tolerance_mb: float
    injection: Injection | None


def run(layout: str, options: RunOptions) -> list[str]:
    """Returns the faults."""
    barriers, statistics = Barriers(), RunStatistics()
    with create_config_directory(*BACKENDS) as config_directory:
        servers, issuer = (
            Servers(config_directory, barriers),
            Issuer(config_directory.backends["issuer"], barriers, options.seed),
        )
        modules = write_trapping_modules(config_directory.path) if options.injection == Injection.TRAP else {}
        with Gateway(config_directory, layout, build_config(config_directory, 0), env=ENVIRONMENT | modules) as gateway:
            pusher = Pusher(gateway, statistics, options.seed, leaks=options.injection == Injection.LEAK)
            with Watchdog(gateway, options.cap_mb) as watchdog:
                samples_mb = _run_traffic(
                    RunContext(gateway, barriers, issuer, pusher, statistics, options.injection), options
                )
            overall_fault = watchdog.kill_reason or find_trap(gateway) or _find_stuck_requests(gateway)
    print(f"\n{statistics.format_table()}\n")
    print(f"Seed {options.seed}. Peak {watchdog.peak_mb:.0f} MB.")
    print(f"Backend sessions left open: {len(servers.legacy.sessions)}.")
    if len(samples_mb) < MIN_SECONDS_FOR_MEMORY_CHECK:
        print(f"Memory is checked only after {MIN_SECONDS_FOR_MEMORY_CHECK} s or more.")
    else:
        overall_fault = overall_fault or find_memory_growth(samples_mb, options.tolerance_mb)
    return ([overall_fault] if overall_fault else []) + statistics.faults


def _run_traffic(context: RunContext, options: RunOptions) -> list[float]:
    done = threading.Event()
    workers = [ClientWorker(context, f"{options.seed}-{number}") for number in range(options.clients)]
    with ThreadPoolExecutor(options.clients + 1) as pool:
        running = [pool.submit(context.pusher.run, done), *(pool.submit(each.run, done) for each in workers)]
        try:
            samples_mb = _sample_memory(context, options.seconds)
        finally:
            done.set()
    for each in running:
        each.result()
    return samples_mb


def _sample_memory(context: RunContext, seconds: int) -> list[float]:
    """Envoy's memory at each second."""
    gateway, statistics, samples_mb = context.gateway, context.statistics, []
    envoy, started = get_envoy_pid(gateway), time.monotonic()
    print(f"{'SECONDS':>7}{'REQUESTS':>10}{'CONFIGS':>9}{'ENVOY MB':>10}{'FAULTS':>8}")
    for second in range(1, seconds + 1):
        time.sleep(max(started + second - time.monotonic(), 0))
        samples_mb.append(get_resident_mb(envoy))
        for backend in gateway.config_directory.backends.values():
            backend.requests.clear()
        if second % max(seconds // 20, 5) == 0:
            print(
                f"{second:7}{statistics.requests:10}{context.pusher.live_generation:9}{samples_mb[-1]:10.1f}{len(statistics.faults):8}"
            )
        if statistics.has_too_many_faults:
            break
    return samples_mb


def _find_stuck_requests(gateway: Gateway) -> str | None:
    def count_in_flight() -> dict[str, int]:
        gauges = gateway.get_stats(IN_FLIGHT).items()
        return {name: count for name, count in gauges if count and "admin" not in name and "xds" not in name}

    try:
        wait_until(lambda: not count_in_flight(), TIMEOUT_SECONDS)
    except TimeoutError:
        return f"hang: requests outlive their clients: {count_in_flight()}"
    return None

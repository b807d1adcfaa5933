"""Runs heavy cases one at a time beside a stall probe, and prints a line for each."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException

from harness import ConfigDirectory, Gateway, Json, build_policy_config
from integration.support import ALLOW_ALL_ENTRY
from soak.config_directory import create_config_directory
from soak.credentials import ENVIRONMENT
from soak.probe import PROBE_TOOL, ProbeResult, StallProbe
from soak.traps import find_trap
from soak.watchdog import Watchdog

INITIAL_CONFIG = build_policy_config({"steady": ALLOW_ALL_ENTRY}, PROBE_TOOL)


@dataclass(frozen=True)
class Caps:
    memory_mb: int
    cpu_seconds: float
    stall_seconds: float


@dataclass
class CaseContext:
    """The gateway that a case uses, and the case's measurements."""

    gateway: Gateway
    probe: StallProbe
    seconds: float = 0
    probe_result: ProbeResult = field(default_factory=ProbeResult)

    def load_config(self, config: Json) -> None:
        """`config` must have `PROBE_TOOL`."""
        self.gateway.load_config(self.probe.add_backend(config))

    @contextmanager
    def measure(self) -> Iterator[None]:
        """Times the block, and probes the gateway while it runs."""
        with self.probe.measure(self.gateway) as self.probe_result:
            started = time.monotonic()
            try:
                yield
            finally:
                self.seconds = time.monotonic() - started


@dataclass(frozen=True)
class HeavyCase:
    name: str
    execute: Callable[[CaseContext], str]
    """Returns a summary of the outcome, or raises `AssertionError` if it is wrong."""
    extra_memory_mb: int = 0
    """Memory that the documented limits allow, in addition to the cap."""


def run_cases(
    list_cases: Callable[[ConfigDirectory], Iterable[HeavyCase]], layout: str, only: str, caps: Caps
) -> list[str]:
    """Runs the cases whose names match the regex `only`, and returns the faults."""
    faults = []
    stalls: dict[str, float] = {}
    with create_config_directory("api", "issuer") as config_directory, StallProbe() as probe, ExitStack() as running:
        gateway = None
        print(f"{'CASE':<66}{'SECONDS':>8}{'STALL':>7}{'CPU':>6}{'PEAK MB':>9}{'GREW':>6}  OUTCOME")
        for case in list_cases(config_directory):
            if not re.search(only, case.name):
                continue
            if gateway is None:
                config = probe.add_backend(INITIAL_CONFIG)
                gateway = running.enter_context(Gateway(config_directory, layout, config, "--quiet", env=ENVIRONMENT))
            context = CaseContext(gateway, probe)
            with Watchdog(gateway, caps.memory_mb + case.extra_memory_mb, caps.cpu_seconds) as watchdog:
                summary, error = _execute_case(case, context)
            fault = watchdog.kill_reason or find_trap(gateway) or error
            # A VM never returns memory to the system, so a large one would count against the next case.
            if fault or watchdog.peak_mb > caps.memory_mb * 0.75:
                running.close()
                gateway = None
            stall = stalls[case.name] = context.probe_result.longest_seconds
            if not fault and stall > caps.stall_seconds:
                fault = f"a small call stalled for {stall:.2f} s, over the cap of {caps.stall_seconds:g} s"
            usage = f"{watchdog.cpu_seconds:6.1f}{watchdog.peak_mb:9.0f}{watchdog.peak_mb - watchdog.start_mb:6.0f}"
            print(f"{case.name:<66}{context.seconds:8.2f}{stall:7.2f}{usage}  {summary[:120]}")
            if fault:
                print(f"    FAULT {fault}")
                faults.append(f"{case.name}: {fault}")
    if stalls:
        worst = max(stalls, key=stalls.__getitem__)
        print(f"Longest stall of a small call: {stalls[worst]:.2f} s, beside {worst!r}.")
    return faults


def _execute_case(case: HeavyCase, context: CaseContext) -> tuple[str, str | None]:
    """Returns the case's summary, and its error if it has one."""
    for backend in context.gateway.config_directory.backends.values():
        backend.reset()
    try:
        summary = case.execute(context)
        assert context.gateway.create_caller().call("steady").succeeded, "the next call failed"
    except TimeoutError:
        return "none", "hang: no response before the client's timeout"
    except (AssertionError, OSError, HTTPException) as error:
        return "none", f"{type(error).__name__}: {str(error)[:400]}"
    return summary, None

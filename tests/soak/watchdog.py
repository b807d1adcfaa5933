"""Caps a gateway's memory and CPU. An address-space limit cannot, because V8 reserves gigabytes that it never uses."""

import os
import signal
import threading
from math import inf
from typing import Self

from harness import Gateway
from soak.usage import get_cpu_seconds, get_envoy_pid, get_resident_mb


class Watchdog:
    """Kills the gateway once Envoy, or the command that checks its configs, passes a cap."""

    def __init__(self, gateway: Gateway, cap_mb: float, cap_cpu_seconds: float = inf) -> None:
        self._command, self._envoy = gateway.process.child.pid, get_envoy_pid(gateway)
        self._cap_mb, self._cap_cpu_seconds = cap_mb, cap_cpu_seconds
        self._cpu_before = self._get_total_cpu_seconds()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.start_mb = self.peak_mb = get_resident_mb(self._envoy)
        self.cpu_seconds = 0.0
        self.kill_reason: str | None = None
        """Why it killed the gateway."""

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _get_total_cpu_seconds(self) -> float:
        return get_cpu_seconds(self._command) + get_cpu_seconds(self._envoy)

    def _watch(self) -> None:
        is_last = False
        while not is_last and not self.kill_reason:
            is_last = self._done.wait(0.02)
            self.peak_mb = max(self.peak_mb, get_resident_mb(self._envoy), get_resident_mb(self._command))
            self.cpu_seconds = max(self.cpu_seconds, self._get_total_cpu_seconds() - self._cpu_before)
            if self.peak_mb > self._cap_mb:
                self.kill_reason = f"memory passed the cap of {self._cap_mb:g} MB"
            elif self.cpu_seconds > self._cap_cpu_seconds:
                self.kill_reason = f"hang: still busy after {self._cap_cpu_seconds:g} s of CPU"
        if self.kill_reason:
            # The command leads its own process group, which holds only it and Envoy.
            os.killpg(self._command, signal.SIGKILL)

"""Measures how long a small call is stalled while a heavy one runs."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from multiprocessing.connection import Connection
from typing import Self

from harness import Backend, Gateway, Json, McpResponse, build_tool, wire

PROBE_TOOL = build_tool("steady", serviceId="probe")
INTERVAL_SECONDS = 0.02
# Enough new connections to reach both workers, which finish loading a pushed config before they respond.
WARM_UP_CALLS = 10


@dataclass
class ProbeResult:
    call_count: int = 0
    longest_seconds: float = 0
    failure_count: int = 0
    first_failure: str = ""


class StallProbe:
    """Calls `PROBE_TOOL` repeatedly, on a new connection each time so that it reaches every worker.

    The client and the tool's backend run in a process of their own. In this one, they would wait for the interpreter
    lock while a heavy case builds its input, and that delay would count as the gateway's.
    """

    def __enter__(self) -> Self:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        self._process = context.Process(target=_serve_probes, args=(child_pipe,), daemon=True)
        self._process.start()
        child_pipe.close()
        self._backend_url: str = self._pipe.recv()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def add_backend(self, config: Json) -> Json:
        """Returns `config` with the backend of `PROBE_TOOL`."""
        return config | {"backends": config.get("backends", {}) | {"probe": {"url": self._backend_url}}}

    @contextmanager
    def measure(self, gateway: Gateway) -> Iterator[ProbeResult]:
        """Probes while the block runs. The result is filled in when it ends."""
        client = gateway.create_caller(sub="probe")
        for _ in range(WARM_UP_CALLS):
            client.call("steady")
        result = ProbeResult()
        self._pipe.send((gateway.address, client.build_call_request("steady")))
        self._pipe.recv()
        try:
            yield result
        finally:
            self._pipe.send(None)
            vars(result).update(vars(self._pipe.recv()))


def _serve_probes(pipe: Connection) -> None:
    """For each target that it receives, acknowledges it, probes until the next message, and sends the result."""
    with closing(Backend()) as backend:
        pipe.send(backend.url)
        while True:
            address, request = pipe.recv()
            result = ProbeResult()
            pipe.send(None)
            while not result.call_count or not pipe.poll(INTERVAL_SECONDS):
                _probe_once(address, request, result)
                backend.requests.clear()
            pipe.recv()
            pipe.send(result)


def _probe_once(address: wire.Address, request: wire.Request, result: ProbeResult) -> None:
    started = time.monotonic()
    try:
        response = McpResponse(wire.send_http1(address, request))
        failure = None if response.succeeded else repr(response)
    except (OSError, HTTPException) as error:
        failure = repr(error)
    result.call_count += 1
    result.longest_seconds = max(result.longest_seconds, time.monotonic() - started)
    if failure:
        result.failure_count += 1
        result.first_failure = result.first_failure or failure

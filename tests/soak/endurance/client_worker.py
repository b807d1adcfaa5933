"""One client connection at a time, shared by a few callers that make random requests."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from harness import SESSION_VERSION, STATELESS_VERSION, Gateway, McpResponse, wire
from soak.endurance.barriers import TIMEOUT_SECONDS, Barriers, Phase
from soak.endurance.calls import Call, Caller
from soak.endurance.catalog import CHANGING, REGIONS, STEADY_NAMES
from soak.endurance.connections import Connection, Http1Connection, Http2Connection
from soak.endurance.injection import Injection
from soak.endurance.issuer import Issuer
from soak.endurance.pusher import NEVER_LIVE, Pusher
from soak.endurance.run_statistics import RunStatistics
from soak.endurance.servers import FaultMode

USER_COUNT, CALLERS_PER_CONNECTION, STEPS_PER_CONNECTION, CACHE_KEYS = 16, 3, 30, 4
REST_FAULT_WEIGHTS = {
    FaultMode.NONE: 30,
    FaultMode.SLOW: 2,
    FaultMode.ERROR: 1,
    FaultMode.RESET: 1,
    FaultMode.BODY_RESET: 1,
}
MCP_FAULT_WEIGHTS = REST_FAULT_WEIGHTS | {FaultMode.NONE: 15, FaultMode.STREAM: 15, FaultMode.STREAM_RESET: 1}
CONNECTION_TYPES: list[type[Connection]] = [Http1Connection, Http2Connection]
SIZES = {0: 90, 5000: 7, 60_000: 2.5, 400_000: 0.5}
UNCACHED = ["rest", "filtered", "service", "exchange", "mcp_legacy", "mcp_exchange", "mcp_modern"]
TOOLS_BY_DISCONNECT_PHASE = {Phase.TOKEN: ["exchange", "mcp_exchange"], Phase.HANDSHAKE: ["mcp_exchange"]}


@dataclass(frozen=True)
class RunContext:
    gateway: Gateway
    barriers: Barriers
    issuer: Issuer
    pusher: Pusher
    statistics: RunStatistics
    injection: Injection | None


class ClientWorker:
    def __init__(self, context: RunContext, seed: str) -> None:
        self._context, self._random = context, random.Random(seed)
        self._ids = (f"{seed}-{number}" for number in itertools.count())
        self._connection_type: type[Connection] = Http1Connection
        self._last_connection: Connection | None = None

    def run(self, done: threading.Event) -> None:
        steps: dict[Callable[[list[Caller]], None], int] = {
            self._call_tools: 14,
            self._disconnect_mid_call: 4,
            self._list_tools: 1,
        }
        while not done.is_set():
            self._connection_type = self._random.choice(CONNECTION_TYPES)
            callers = [self._create_caller(next(self._ids)) for _ in range(CALLERS_PER_CONNECTION)]
            for caller in callers:
                self._open_session(caller)
            for step in self._random.choices(list(steps), list(steps.values()), k=STEPS_PER_CONNECTION):
                if not done.is_set():
                    step(callers)
            for caller in callers:
                self._close_session(caller)
            self._close_connection()

    @property
    def _connection(self) -> Connection:
        if not (self._last_connection and self._last_connection.is_open):
            self._last_connection = self._connection_type(self._context.gateway.address)
        return self._last_connection

    def _close_connection(self) -> None:
        if self._last_connection:
            self._last_connection.close()

    @contextmanager
    def _record_exceptions(self, scenario: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            hang = f"hang: nothing for {TIMEOUT_SECONDS} s"
            self._context.statistics.record_fault(
                scenario, hang if isinstance(error, TimeoutError) else repr(error)[:900]
            )
            self._close_connection()

    def _start_request(self, caller: Caller, request: wire.Request, stop_at: Phase | None = None) -> int:
        self._context.statistics.record_request(self._connection_type.name, caller.client.version)
        return self._connection.start(request, stop_at)

    def _create_caller(self, token_id: str) -> Caller:
        """Each has a token of its own, but the same person may be on several connections."""
        number = self._random.randrange(USER_COUNT)
        name, role, region = f"person{number}", "clerk" if number % 5 else "manager", REGIONS[number % len(REGIONS)]
        version = self._random.choice([SESSION_VERSION, STATELESS_VERSION])
        caller = Caller(
            name,
            role,
            region,
            self._context.gateway.create_caller(version, sub=name, role=role, region=region, jti=token_id),
        )
        caller.client.sender = lambda _, request: self._connection.read_response(self._start_request(caller, request))
        return caller

    def _open_session(self, caller: Caller) -> None:
        if caller.client.version == SESSION_VERSION:
            with self._record_exceptions("session, initialize"):
                started = time.monotonic()
                response = caller.client.initialize()
                assert response.result and caller.client.session, response
                caller.has_partial_session = self._context.issuer.has_failed_since(started)
                self._context.statistics.record_outcome("session, initialize", "ok")

    def _close_session(self, caller: Caller) -> None:
        if caller.client.session:
            with self._record_exceptions("session, DELETE"):
                request = replace(caller.client.build_request({}, body=b""), method="DELETE")
                status = self._connection.read_response(self._start_request(caller, request)).status
                assert status in (200, 204), status
                caller.client.session = None
                self._context.statistics.record_outcome("session, DELETE", "ok")

    def _list_tools(self, callers: list[Caller]) -> None:
        caller = self._random.choice(callers)
        with self._record_exceptions("tools/list"):
            listed = caller.client.list_tools().keys() & {*STEADY_NAMES, NEVER_LIVE}
            hidden = set() if caller.role == "manager" else {"for_managers"}
            assert listed == set(STEADY_NAMES) - hidden, f"a {caller.role} was shown {sorted(listed)}"
            self._context.statistics.record_outcome("tools/list", "ok")

    def _build_call(self, caller: Caller, tool: str) -> Call:
        call_id = next(self._ids)
        if tool.startswith("cached"):
            return Call(caller, tool, call_id, f"key{self._random.randrange(CACHE_KEYS)}")
        fault_modes = MCP_FAULT_WEIGHTS if tool.startswith("mcp") else REST_FAULT_WEIGHTS
        (fault_mode,) = self._random.choices(list(fault_modes), list(fault_modes.values()))
        request_size, result_size = self._random.choices(list(SIZES), list(SIZES.values()), k=2)
        if tool == "short_timeout":
            fault_mode = FaultMode.TIMEOUT
        elif tool == "rest" and self._context.injection and self._random.random() < 0.05:
            fault_mode = {Injection.CALLER: FaultMode.WRONG_CALLER, Injection.HANG: FaultMode.HANG}.get(
                self._context.injection, fault_mode
            )
        generation = self._context.pusher.live_generation if tool == CHANGING else 0
        return Call(caller, tool, call_id, call_id, fault_mode, request_size, result_size, generation)

    def _call_tools(self, callers: list[Caller]) -> None:
        tools = [*STEADY_NAMES, CHANGING]
        weights = [0.1 if tool == "short_timeout" else 1 for tool in tools]
        chosen = self._random.choices(tools, weights, k=self._random.randint(1, self._connection_type.max_in_flight))
        self._send_calls([self._build_call(self._random.choice(callers), tool) for tool in chosen])

    def _send_calls(self, calls: list[Call]) -> None:
        """Sends them all before it reads any answer."""
        with self._record_exceptions("call"):
            swaps_ids = self._context.injection == Injection.ID and self._random.random() < 0.01
            sent = [replace(call, id="another") if swaps_ids else call for call in calls]
            streams = [self._start_request(call.caller, call.request()) for call in sent]
            for call, response in zip(
                calls, [self._connection.read_response(stream) for stream in streams], strict=True
            ):
                self._record_outcome(call, McpResponse(response))

    def _record_outcome(self, call: Call, response: McpResponse) -> None:
        statistics = self._context.statistics
        try:
            outcome = call.check_answer(response, self._context.issuer)
        except AssertionError as error:
            caller = f"{call.caller.name}, {call.caller.client.version}"
            description = f"{call.id} by {caller}, {self._connection_type.name}, {call.fault_mode}"
            statistics.record_fault(
                f"call {call.tool}", f"{str(error).splitlines()[0][:100]} ({description}): {response}"
            )
        else:
            statistics.record_outcome(f"call {call.tool}", outcome)
            statistics.record_outcome(f"backend, {call.fault_mode}", outcome)

    def _disconnect_mid_call(self, callers: list[Caller]) -> None:
        phase, abruptly = self._random.choice(list(Phase)), self._random.random() < 0.5
        tool = self._random.choice(TOOLS_BY_DISCONNECT_PHASE.get(phase, UNCACHED))
        token_id = next(self._ids)
        # Only a new token has yet to be exchanged, and only a new caller has no session.
        is_new = phase in TOOLS_BY_DISCONNECT_PHASE
        caller = self._create_caller(token_id) if is_new else self._random.choice(callers)
        call = self._build_call(caller, tool)
        call.fault_mode = (
            FaultMode.STREAM if call.fault_mode in (FaultMode.STREAM, FaultMode.STREAM_RESET) else FaultMode.NONE
        )
        request = call.request()
        if is_new and caller.client.version == SESSION_VERSION and tool == "mcp_exchange":
            info = {"name": "soak", "version": "1"}
            params = {"protocolVersion": SESSION_VERSION, "capabilities": {}, "clientInfo": info}
            request = caller.client.build_request(caller.client.build_message("initialize", params))
        elif phase == Phase.RESPONSE and call.fault_mode == FaultMode.NONE:
            request = replace(call, result_size=max(SIZES)).request()

        scenario = f"disconnect {phase}"
        blocked_phase = Phase.REPLY if phase == Phase.RESPONSE and call.fault_mode == FaultMode.STREAM else phase
        with (
            self._record_exceptions(scenario),
            self._context.barriers.block(blocked_phase, token_id if is_new else call.key) as reached,
        ):
            stream = self._start_request(caller, request, phase)
            has_reached_phase = True
            if phase == Phase.RESPONSE:
                self._connection.await_first_bytes(stream)
            elif phase not in (Phase.HEADERS, Phase.BODY):
                has_reached_phase = self._await_backend(call, reached)
            self._connection.abort_request(stream, abruptly=abruptly)
            self._context.statistics.record_outcome(scenario, "disconnected" if has_reached_phase else "no token")
            # Lets the proxy see the disconnect before the backend responds.
            time.sleep(0.005)
        # Work that the aborted call started, such as a token request, must not delay the caller's next call.
        self._send_calls([self._build_call(caller, tool)])

    def _await_backend(self, call: Call, reached: threading.Event) -> bool:
        """False if the call may have ended earlier, because its token request failed."""
        while not reached.wait(0.2):
            if call.may_lack_token(self._context.issuer):
                return False
            if time.monotonic() > call.started + TIMEOUT_SECONDS:
                raise TimeoutError
        return True

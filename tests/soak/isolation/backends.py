"""Cases in which one backend is large, slow, down or being reconfigured."""

import bisect
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness import SESSION_VERSION, Json, McpResponse, RecordedRequest, Reply, build_policy_config, run_toolgate, wire
from integration.servers.scripted import ScriptedServer, build_call_response, encode_sse_event
from integration.support import ALLOW_ALL_ENTRY, build_mcp_tool, build_sse_reply
from soak.limits.case import MIB, build_config, build_post_tool
from soak.probe import PROBE_TOOL
from soak.runner import CaseContext

MAX_ANSWERED_PINGS = 100
# The default of `maxConcurrentCalls`, as docs/backends.md states it.
DEFAULT_MAX_CALLS = 1024


def initialize_with_many_servers(context: CaseContext) -> str:
    api = context.gateway.config_directory.backends["api"]
    ScriptedServer(api)
    names = [f"server_{index}" for index in range(70)]
    tools = [build_mcp_tool(name, SESSION_VERSION, name) for name in names]
    backends = {name: {"url": f"{api.url}/{name}"} for name in names}
    context.load_config(
        build_policy_config(dict.fromkeys([*names, "steady"], ALLOW_ALL_ENTRY), *tools, PROBE_TOOL)
        | {"backends": backends}
    )
    client = context.gateway.create_caller(SESSION_VERSION, sub="many-servers")
    with context.measure():
        response = client.initialize()
        assert "result" in response.message, response
        for name in ["steady", *names]:
            response = client.call(name)
            assert response.succeeded, f"{name}: {response}"
    return "every tool works in one session"


def flood_with_pings(context: CaseContext) -> str:
    context.load_config(build_config(build_mcp_tool("subject", SESSION_VERSION)))
    server = ScriptedServer(context.gateway.config_directory.backends["api"])
    pings = b"".join(
        encode_sse_event({"jsonrpc": "2.0", "id": f"ping-{index}", "method": "ping"}) for index in range(20_000)
    )
    server.on_call = lambda request: build_sse_reply([pings, encode_sse_event(build_call_response(request))])
    client = context.gateway.create_caller(SESSION_VERSION, sub="pinged")
    client.initialize()
    with context.measure():
        mcp_response = client.call("subject")
        # The gateway does not wait for its responses to pings to be delivered.
        time.sleep(1)
    answered_count = len(server.get_messages(None))
    assert mcp_response.succeeded, mcp_response
    assert answered_count <= MAX_ANSWERED_PINGS, f"{answered_count} pings were answered"
    return f"{answered_count} pings were answered"


def send_largest_response(context: CaseContext) -> str:
    """JSON escapes each control character as six bytes."""
    gateway = context.gateway

    def build_limited_config(limit_mib: int) -> Json:
        return build_config(build_post_tool(), maxResponseBodyBytes=limit_mib * MIB)

    def is_valid(limit_mib: int) -> bool:
        file = gateway.config_directory.path / "limit.yaml"
        file.write_text(
            gateway.config_directory.render_config(context.probe.add_backend(build_limited_config(limit_mib)))
        )
        return run_toolgate("check", file).returncode == 0

    limit_mib = bisect.bisect_left(range(1, 4096), True, key=lambda limit: not is_valid(limit))
    context.load_config(build_limited_config(limit_mib))
    client = gateway.create_caller()
    outcomes = []
    with context.measure():
        # The largest size whose escaped form is within the limit, the limit itself, and a size far over it.
        for size_mib in sorted({limit_mib // 6, limit_mib, 128}):
            chunks = itertools.repeat(b"\x01" * MIB, size_mib)
            gateway.config_directory.backends["api"].set_default_reply(
                Reply(headers={"content-type": "text/plain"}, chunks=chunks)
            )
            response = McpResponse(wire.send_http1(client.address, client.build_call_request("subject")))
            assert response.message, response
            assert not response.succeeded or response.text == "\x01" * size_mib * MIB, "the result is not the response"
            outcomes.append(f"{size_mib} MiB {'served' if response.succeeded else 'failed'}")
    return f"the limit is {limit_mib} MiB: {', '.join(outcomes)}"


def call_with_dead_replica(context: CaseContext) -> str:
    api = context.gateway.config_directory.backends["api"]
    urls = [f"http://{wire.allocate_address()}", api.url]
    context.load_config(build_config(build_post_tool()) | {"backends": {"api": {"url": urls}}})
    client = context.gateway.create_caller()
    requests = [client.build_call_request("subject", {"index": index}) for index in range(1000)]
    with context.measure(), ThreadPoolExecutor(8) as pool:
        failures = [response for response in pool.map(client.send, requests) if not response.succeeded]
    assert not failures, f"{len(failures)} of {len(requests)} calls failed, first with {failures[0]}"
    assert sorted(request.json["index"] for request in api.requests) == list(range(1000)), "a call ran twice"
    ejection_count = sum(context.gateway.get_stats("ejections_enforced_total").values())
    assert ejection_count, "the dead replica was not ejected"
    return f"{len(requests):,} calls succeeded; ejections: {ejection_count}"


def edit_description_under_load(context: CaseContext) -> str:
    context.load_config(build_config(build_post_tool()))
    done = threading.Event()

    def call_until_done() -> list[McpResponse]:
        client = context.gateway.create_caller()
        responses = []
        while not done.wait(0.002):
            responses.append(client.call("subject"))
        return responses

    with context.measure(), ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(call_until_done) for _ in range(2)]
        try:
            for edit in range(10):
                context.load_config(build_config(build_post_tool(description=f"Edit {edit}")))
        finally:
            done.set()
        responses = [response for worker in workers for response in worker.result()]
    failures = [response for response in responses if not response.succeeded]
    assert not failures, f"{len(failures)} of {len(responses)} calls failed, first with {failures[0]}"
    return f"{len(responses):,} calls succeeded during 10 edits"


def send_slow_calls(context: CaseContext) -> str:
    gateway = context.gateway
    api = gateway.config_directory.backends["api"]
    context.load_config(build_config(build_post_tool(runtime={"timeoutMs": 120_000})))
    may_respond = threading.Event()

    def respond_slowly(_: RecordedRequest) -> Reply:
        may_respond.wait(100)
        return Reply.json({})

    api.set_default_reply(respond_slowly)
    client = gateway.create_caller()
    (request,) = wire.encode_http1(client.address, client.build_call_request("subject"))
    with context.measure(), ExitStack() as stack:
        stack.callback(may_respond.set)
        connections = []
        for index in range(2000):
            connection = stack.enter_context(gateway.address.connect())
            connection.sendall(request)
            connections.append(connection)
            # One call at a time, or the mock backend's listen queue would overflow.
            deadline = time.monotonic() + wire.TIMEOUT_SECONDS
            while len(api.requests) < min(index + 1, DEFAULT_MAX_CALLS):
                assert time.monotonic() < deadline, f"only {len(api.requests)} calls reached the backend"
                time.sleep(0.001)
        rejected = Counter(McpResponse(wire.read_http1(each)).reason for each in connections[DEFAULT_MAX_CALLS:])
        may_respond.set()
        served_count = sum(McpResponse(wire.read_http1(each)).succeeded for each in connections[:DEFAULT_MAX_CALLS])
    assert served_count == len(api.requests) == DEFAULT_MAX_CALLS, f"{served_count} calls were served"
    assert list(rejected) == ["backend_busy"], rejected
    return f"{served_count:,} were served, and {rejected.total()} got backend_busy"

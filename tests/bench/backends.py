"""The servers behind the proxy. They reply from memory, to use little CPU."""

import json
import socket
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

import httpx

from bench import payloads
from bench.processes import start_envoy
from bench.workloads import Workload
from harness import Json, envoy_config
from harness.wire import allocate_address


class Backends:
    """One Envoy as both a REST API and a session-based MCP server, and a server that sends one byte per chunk."""

    def __init__(self, stack: ExitStack, directory: Path, workloads: list[Workload]) -> None:
        bytewise_server = stack.enter_context(BytewiseServer(workloads))
        threading.Thread(target=bytewise_server.serve_forever, daemon=True).start()
        stack.callback(bytewise_server.shutdown)

        self.ports = {
            "rest": allocate_address().port,
            "mcp": allocate_address().port,
            "bytewise": bytewise_server.server_address[1],
        }
        routes = [build_rest_route(directory, workload) for workload in workloads]
        listeners = [
            envoy_config.build_listener("rest", self.ports["rest"], [envoy_config.ROUTER], routes),
            envoy_config.build_listener(
                "mcp", self.ports["mcp"], [build_mcp_server_filter(workloads), envoy_config.ROUTER], []
            ),
        ]
        self.envoy = start_envoy(stack, directory / "backend", listeners)

    @staticmethod
    def get_backend_name(workload: Workload) -> str:
        return "bytewise" if workload.is_bytewise else "rest"

    def count_rest_requests(self) -> int:
        stats = httpx.get(f"{self.envoy.admin}/stats", params={"filter": "http.rest.downstream_rq_total"})
        return int(stats.text.split()[-1])


def build_rest_route(directory: Path, workload: Workload) -> Json:
    body = directory / f"{workload.name}.json"
    body.write_bytes(payloads.encode_json(workload.payload))
    return {
        "match": {"prefix": f"/{workload.name}/"},
        "direct_response": {"status": 200, "body": {"filename": str(body)}},
        "response_headers_to_add": [
            {
                "header": {"key": "content-type", "value": "application/json"},
                "append_action": "OVERWRITE_IF_EXISTS_OR_ADD",
            }
        ],
    }


def build_mcp_server_filter(workloads: list[Workload]) -> Json:
    script = "local results = {}\n"
    for workload in workloads:
        if workload.proxy_config.mcp_backend:
            block = {"type": "text", "text": payloads.encode_json(workload.payload).decode()}
            result = payloads.encode_json({"content": [block], "structuredContent": workload.payload}).decode()
            script += f"results[{json.dumps(workload.name)}] = [====[{result}]====]\n"
    script += Path(__file__).with_name("mcp_server.lua").read_text()
    return envoy_config.build_http_filter("lua", "Lua", default_source_code={"inline_string": script})


class BytewiseServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, workloads: list[Workload]) -> None:
        super().__init__(("127.0.0.1", 0), BytewiseHandler)
        self.bodies = {
            workload.name.encode(): payloads.encode_json(workload.payload)
            for workload in workloads
            if workload.is_bytewise
        }


class BytewiseHandler(StreamRequestHandler):
    server: BytewiseServer

    def handle(self) -> None:
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError):
            while request_line := self.rfile.readline():
                while self.rfile.readline().strip():
                    pass
                self.wfile.write(
                    b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"
                )
                for byte in self.server.bodies[request_line.split(b"/")[1]]:
                    self.wfile.write(b"1\r\n%c\r\n" % byte)
                self.wfile.write(b"0\r\n\r\n")

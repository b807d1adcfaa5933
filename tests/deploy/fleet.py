"""`toolgate xds`, and proxies that are started from `toolgate render envoy --xds`."""

import json
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import ConfigDirectory, Json, build_open_config, build_tool, run_toolgate, wire
from harness.command import ENVOY, TOOLGATE
from harness.process import Process
from harness.proxy import Proxy

UNCHANGED_TOOL = build_tool("unchanged")
# Passes `toolgate check`. Only Envoy detects that the key is invalid.
INVALID_JWKS = '{"keys": [{"kty": "RSA"}]}'


class Fleet(Proxy):
    """The xDS server. Its proxies share one port, and the kernel distributes connections among them."""

    def __init__(self, config_directory: ConfigDirectory, stack: ExitStack, layout: str = "fused") -> None:
        super().__init__(config_directory, layout)
        self.stack = stack
        self.xds = wire.allocate_address()
        (config_directory.path / "invalid-jwks.json").write_text(INVALID_JWKS)
        config_directory.save_config(self.build_config())

    def build_config(self, *tools: Json, has_invalid_jwks: bool = False) -> Json:
        auth = self.config_directory.auth | ({"jwks": {"file": "invalid-jwks.json"}} if has_invalid_jwks else {})
        return build_open_config(UNCHANGED_TOOL, *tools) | {"auth": auth}

    def start_server(self, *flags: str | Path) -> None:
        options = ["--bind", str(self.xds), "--listen", str(self.address), "--layout", self.layout, "--quiet"]
        self.process = Process([TOOLGATE, "xds", self.config_directory.file, *options, *flags])
        self.stack.callback(self.process.stop)
        self.process.wait_for_line("xds on", timeout=30)

    def start_proxy(
        self, node: str, *flags: str | Path, url: str | None = None, env: dict[str, str] | None = None
    ) -> Process:
        bootstrap = run_toolgate("render", "envoy", "--xds", url or f"http://{self.xds}", *flags)
        assert bootstrap.returncode == 0, bootstrap.stderr
        options = ["--service-node", node, "--concurrency", "1", "--disable-hot-restart"]
        proxy = Process([ENVOY, "--config-yaml", bootstrap.stdout, *options], env)
        self.stack.callback(proxy.stop)
        return proxy

    def push_config(self, config: Json, ack_status: str, *nodes: str) -> None:
        since = len(self.process.lines)
        self.config_directory.save_config(config)
        for node in nodes:
            self.process.wait_for_line(f'proxy "{node}" {ack_status} ', since, timeout=60)

    def get_status(self, tls: ssl.SSLContext | None = None) -> Json:
        response: Json = json.loads(
            wire.send_http1(wire.Address(self.xds.port, tls), wire.Request("GET", "/status")).body
        )
        return response

    @contextmanager
    def call_continuously(self) -> Iterator[list[bool]]:
        """Calls the unchanged tool until the context exits, and asserts that every call succeeds."""
        client = self.create_caller()
        outcomes = list[bool]()
        stop_event = threading.Event()

        def call_until_stopped() -> None:
            while not stop_event.wait(0.005):
                outcomes.append(client.call("unchanged").succeeded)

        with ThreadPoolExecutor(1) as pool:
            caller = pool.submit(call_until_stopped)
            try:
                yield outcomes
            finally:
                stop_event.set()
            caller.result()
        assert outcomes and all(outcomes), f"{outcomes.count(False)} of {len(outcomes)} calls failed"

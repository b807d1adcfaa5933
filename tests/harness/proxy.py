"""Operations on a running Envoy, independent of how it was started."""

import json
import re
import uuid
from typing import Any, Self

from harness import wire
from harness.client import STATELESS_VERSION, Client
from harness.config_directory import ConfigDirectory
from harness.configs import Json
from harness.process import Process

TRAP_PATTERN = re.compile(r"Uncaught RuntimeError|panicked at|Function: \w+ failed")


class Proxy:
    process: Process

    def __init__(self, config_directory: ConfigDirectory, layout: str) -> None:
        self.config_directory = config_directory
        self.layout = layout
        self.address = wire.allocate_address()
        # The admin interface runs on Envoy's main thread, which is blocked while V8 compiles a module.
        self.admin = wire.Address(wire.allocate_address().port, timeout_seconds=180)
        self.url = f"http://{self.address}/mcp"
        self._checked_lines = 0
        self._reloads = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.stop()

    def create_client(self, version: str = STATELESS_VERSION, token: str | None = None, path: str = "/mcp") -> Client:
        return Client(self.address, version, token, path)

    def create_caller(self, version: str = STATELESS_VERSION, /, **claims: Any) -> Client:
        """A client whose valid token carries these claims."""
        return self.create_client(version, self.config_directory.token_issuer.issue_token(**claims))

    def send(self, request: wire.Request) -> wire.Response:
        return wire.send_http1(self.address, request)

    def get_stats(self, pattern: str) -> dict[str, int]:
        """Envoy's counters and gauges whose names match."""
        body = wire.send_http1(self.admin, wire.Request("GET", f"/stats?format=json&filter={pattern}")).body
        return {stat["name"]: stat["value"] for stat in json.loads(body)["stats"] if "name" in stat}

    def count_updates(self, stat_prefix: str) -> tuple[int, int]:
        """The numbers of accepted and of rejected updates of the xDS subscriptions under `stat_prefix`."""
        counters = self.get_stats(f"{stat_prefix}.*update_(success|rejected|failure)$")
        accepted_count = sum(value for name, value in counters.items() if name.endswith("success"))
        return accepted_count, sum(counters.values()) - accepted_count

    def wait_for_audit_record(self, text: str, since: int = 0) -> Json:
        """The first audit record at or after line `since` that contains `text`. Envoy flushes on a timer."""
        record: Json = json.loads(self.process.wait_for_line(r"^\{.*" + re.escape(text), since, timeout=20))
        return record

    def read_flushed_log(self, client: Client, since: int) -> str:
        """The log from line `since` on. Waits for the record of a marker request, so earlier lines are flushed."""
        marker = uuid.uuid4().hex
        self.create_client(token=self.config_directory.token_issuer.issue_token(sub=marker), path=client.path).call(
            "marker", headers={"x-correlation-id": marker}
        )
        self.wait_for_audit_record(marker, since)
        return self.process.get_output(since)

    def assert_no_trap(self) -> None:
        """Asserts that no VM has trapped since the previous call."""
        assert self.process.child.poll() is None, f"the proxy exited:\n{self.process.get_output()[-4000:]}"
        previous_reloads = self._reloads
        self._reloads = sum(self.get_stats("vm_reload").values())
        since = self._checked_lines
        self._checked_lines = len(self.process.lines)
        output = self.process.get_output(since)
        assert not TRAP_PATTERN.search(output) and self._reloads <= previous_reloads, f"a VM trapped:\n{output[-4000:]}"

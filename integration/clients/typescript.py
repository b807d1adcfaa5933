"""npm's `@modelcontextprotocol/client`, in a Node.js process."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import STATELESS_VERSION, Json
from integration.clients.interface import ProgressCallback, RealClient, RpcError


class TypeScriptClient:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.version: str = self._receive()

    def list_tools(self) -> dict[str, Json]:
        self._send({})
        return {tool["name"]: tool for tool in self._receive()["tools"]}

    def call(self, name: str, arguments: Json | None = None, on_progress: ProgressCallback | None = None) -> Json:
        self._send({"tool": name, "arguments": arguments or {}})
        result: Json = self._receive(on_progress)
        return result

    def cancel_at_first_progress(self, name: str, arguments: Json) -> None:
        self._send({"tool": name, "arguments": arguments, "cancelOnProgress": True})
        assert self._receive() is None, "the call ended without progress"

    def _send(self, command: Json) -> None:
        print(json.dumps(command), file=self.process.stdin, flush=True)

    def _receive(self, on_progress: ProgressCallback | None = None) -> Any:
        for event in map(json.loads, self.process.stdout or ()):
            if "result" in event:
                return event["result"]
            if error := event.get("error"):
                # The client's own failures, such as a timeout, have no numeric code.
                assert isinstance(error.get("code"), int), error
                raise RpcError(error["code"], error["message"])
            if on_progress:
                on_progress(event["progress"])
        raise AssertionError("the client exited; see its stderr")


@contextmanager
def connect(url: str, protocol_version: str, token: str | None) -> Iterator[RealClient]:
    script = Path(__file__).with_name("typescript_client.js")
    command = ["node", str(script), url, "auto" if protocol_version == STATELESS_VERSION else "legacy", token or ""]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield TypeScriptClient(process)
        finally:
            process.terminate()

"""MCP servers built on third-party SDKs. Each is a process on loopback."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from harness import SESSION_VERSION, STATELESS_VERSION, Client, Json, wait_until, wire
from harness.process import Process

SERVERS_DIRECTORY = Path(__file__).parent
NODE_BIN_DIRECTORY = SERVERS_DIRECTORY.parent / "node_modules" / ".bin"

COMMANDS: dict[str, list[str | Path]] = {
    "python": [sys.executable, SERVERS_DIRECTORY / "python_server.py"],
    "typescript": ["node", SERVERS_DIRECTORY / "typescript_server.js"],
    "conformance": ["node", SERVERS_DIRECTORY / "conformance_server.js"],
    "everything": [
        "node",
        "--import",
        SERVERS_DIRECTORY / "loopback.js",
        NODE_BIN_DIRECTORY / "mcp-server-everything",
        "streamableHttp",
    ],
}


class RealServer:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.address = wire.allocate_address()
        self.url = f"http://{self.address}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        self.process = Process(COMMANDS[self.kind], {"PORT": str(self.address.port)})
        try:
            wait_until(self._is_listening, timeout=60)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.child.kill()
        self.process.stop()

    def create_direct_client(self) -> Client:
        """A client that does not go through the gateway."""
        return Client(self.address, STATELESS_VERSION)

    def list_tools(self) -> dict[str, Json]:
        client = Client(self.address, SESSION_VERSION)
        client.capabilities = {"elicitation": {}, "sampling": {}}
        client.initialize()
        return client.list_tools()

    def _is_listening(self) -> bool:
        assert self.process.child.poll() is None, f"the {self.kind} server exited:\n{self.process.get_output()}"
        with suppress(ConnectionRefusedError), self.address.connect():
            return True
        return False

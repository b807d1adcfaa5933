"""A runner for `toolgate import`, and a mock MCP server to import from."""

from pathlib import Path
from typing import Any

import yaml

from harness.client import SESSION_VERSION, STATELESS_VERSION
from harness.command import run_toolgate
from harness.configs import Json, build_open_config
from harness.exchange import RecordedRequest, Reply


class ImportResult:
    """Runs `toolgate import`, asserts that it succeeds, and parses its output."""

    def __init__(self, *arguments: str | Path, env: dict[str, str] | None = None) -> None:
        completed = run_toolgate("import", *arguments, env=env)
        assert completed.returncode == 0, completed.stderr
        self.text = completed.stdout
        self.notes = completed.stderr
        self.config: Json = yaml.load(completed.stdout, yaml.CSafeLoader)
        self.tools: dict[str, Json] = {
            tool["name"]: tool for tool in self.config.get("mcp-router", {}).get("tools", [])
        }

    @property
    def open_config(self) -> Json:
        return build_open_config(*self.tools.values())


def get_import_error(*arguments: str | Path) -> str:
    """Runs `toolgate import`, asserts that it fails and prints no config, and returns its stderr."""
    completed = run_toolgate("import", *arguments)
    assert completed.returncode != 0 and not completed.stdout, completed.stdout
    return completed.stderr


def write_file(directory: Path, name: str, content: Any) -> Path:
    file = directory / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes((content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)).encode())
    return file


class ToolListResponder:
    """A `Responder` for an MCP server of one protocol version that lists two tools per page."""

    def __init__(self, protocol_version: str, *tools: Json) -> None:
        self.protocol_version = protocol_version
        self.tools = [{"inputSchema": {"type": "object"}, **tool} for tool in tools]

    def __call__(self, request: RecordedRequest) -> Reply:
        if request.method != "POST":
            return Reply(405)
        method = request.json["method"]
        stateless_members = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        result: Json = stateless_members if self.protocol_version == STATELESS_VERSION else {}
        if "id" not in request.json:
            return Reply(202)
        if (method, self.protocol_version) == ("initialize", SESSION_VERSION):
            info = {"name": "scripted", "version": "1"}
            result = {"protocolVersion": SESSION_VERSION, "capabilities": {"tools": {}}, "serverInfo": info}
        elif (method, self.protocol_version) == ("server/discover", STATELESS_VERSION):
            result |= {"supportedVersions": [STATELESS_VERSION], "capabilities": {"tools": {}}}
        elif method == "tools/list":
            result |= self.get_page(request.json.get("params", {}).get("cursor"))
        elif method == "tools/call":
            result |= {"content": [{"type": "text", "text": request.json["params"]["name"]}]}
        else:
            return Reply.json({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "no session"}}, 400)
        session = {"mcp-session-id": "one"} if method == "initialize" else {}
        return Reply.json({"jsonrpc": "2.0", "id": request.json["id"], "result": result}, headers=session)

    def get_page(self, cursor: str | None) -> Json:
        """The second page's cursor is the empty string, which is a valid cursor."""
        start = 0 if cursor is None else 2 + len(cursor)
        next_cursor = {"nextCursor": "x" * start} if start + 2 < len(self.tools) else {}
        return {"tools": self.tools[start : start + 2], **next_cursor}

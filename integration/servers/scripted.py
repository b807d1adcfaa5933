"""An MCP server on the mock backend, for failures and edge cases that real servers rarely produce."""

import json
import uuid
from collections.abc import Callable

from harness import Backend, Json, RecordedRequest, Reply

DEFAULT_RESULT: Json = {"content": [{"type": "text", "text": "done"}]}


def build_call_response(call: RecordedRequest, result: Json = DEFAULT_RESULT) -> Json:
    """The JSON-RPC response to `call`, in the protocol version of `call`."""
    stateless_members = {"resultType": "complete"} if "mcp-method" in call.headers else {}
    return {"jsonrpc": "2.0", "id": call.json["id"], "result": stateless_members | result}


def build_progress_notification(call: RecordedRequest, **params: object) -> Json:
    token = call.json["params"]["_meta"]["progressToken"]
    params = {"progressToken": token, "progress": 1, **params}
    return {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}


def encode_sse_event(message: Json) -> bytes:
    return f"event: message\ndata: {json.dumps(message, ensure_ascii=False)}\n\n".encode()


class ScriptedServer:
    """Tracks sessions, and delegates each `tools/call` to `on_call`."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.sessions: set[str] = set()
        self.on_call: Callable[[RecordedRequest], Reply] = lambda call: Reply.json(build_call_response(call))
        backend.set_default_reply(self.respond)

    def get_messages(self, method: str | None) -> list[RecordedRequest]:
        """The received messages with this JSON-RPC method. `None` selects responses."""
        return [request for request in self.backend.requests if request.body and request.json.get("method") == method]

    @property
    def calls(self) -> list[RecordedRequest]:
        return self.get_messages("tools/call")

    def respond(self, request: RecordedRequest) -> Reply:
        session = request.headers.get("mcp-session-id", "")
        if request.method == "GET":
            return Reply(405)
        if request.method == "DELETE":
            self.sessions.discard(session)
            return Reply(200)
        if request.json.get("method") == "initialize":
            return self._open_session(request)
        if "mcp-method" not in request.headers and session not in self.sessions:
            return Reply(404)
        return self.on_call(request) if request.json.get("method") == "tools/call" else Reply(202)

    def _open_session(self, request: RecordedRequest) -> Reply:
        session = uuid.uuid4().hex
        self.sessions.add(session)
        result = {
            "protocolVersion": request.json["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "scripted", "version": "1"},
        }
        return Reply.json(build_call_response(request, result), headers={"mcp-session-id": session})

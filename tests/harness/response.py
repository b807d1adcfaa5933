"""An HTTP response parsed as MCP messages."""

import json
import re
from typing import Any

from harness.configs import Json
from harness.wire import Response

INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
DENIED = -31001
OVER_QUOTA = -31002
UNAVAILABLE = -31003


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    assert len(members) == len(pairs), f"duplicate key among {[name for name, _ in pairs]}"
    return members


def _parse_messages(response: Response) -> list[Json]:
    content_type = response.headers.get("content-type", "")
    if not response.complete or not response.body:
        return []
    if content_type.startswith("application/json"):
        texts = [response.body.decode()]
    elif content_type.startswith("text/event-stream"):
        events = re.sub(r"\r\n?", "\n", response.body.decode()).split("\n\n")
        texts = ["\n".join(re.findall(r"^data: ?(.*)$", event, re.MULTILINE)) for event in events]
    else:
        return []
    parsed = (json.loads(text, object_pairs_hook=_reject_duplicate_keys) for text in texts if text.strip())
    return [message for message in parsed if "jsonrpc" in message]


class McpResponse:
    """A property that needs one kind of response, such as `result` or `error`, asserts that kind."""

    def __init__(self, response: Response) -> None:
        self.status = response.status
        self.headers = response.headers
        self.body = response.body
        self.complete = response.complete
        messages = _parse_messages(response)
        self.notifications = [message for message in messages if "method" in message]
        self.message: Json = next((message for message in messages if "method" not in message), {})

    def __repr__(self) -> str:
        return f"<{self.status} {self.body[:600]!r}>"

    @property
    def raw_text(self) -> str:
        """The headers and the body, for asserting that a value was not leaked."""
        return f"{self.headers}\n{self.body.decode(errors='replace')}"

    @property
    def result(self) -> Json:
        assert self.status == 200 and "result" in self.message, self
        result: Json = self.message["result"]
        return result

    @property
    def error(self) -> Json:
        assert "error" in self.message, self
        error: Json = self.message["error"]
        return error

    @property
    def status_and_code(self) -> tuple[int, int]:
        """The HTTP status and the JSON-RPC error code."""
        return self.status, self.error["code"]

    @property
    def reason(self) -> str:
        return str(self.error["data"]["reason"])

    @property
    def succeeded(self) -> bool:
        result = self.message.get("result", {})
        return self.status == 200 and "content" in result and not result.get("isError")

    @property
    def content(self) -> list[Json]:
        """The content blocks of a successful call."""
        assert self.succeeded, self
        return list(self.result["content"])

    @property
    def text(self) -> str:
        """The one text block of a successful call."""
        assert [block["type"] for block in self.content] == ["text"], self
        return str(self.content[0]["text"])

    @property
    def structured_content(self) -> Any:
        """The `structuredContent` of a successful call. Asserts that the text block has the same value."""
        assert json.loads(self.text) == self.result["structuredContent"], self
        return self.result["structuredContent"]

    @property
    def error_text(self) -> str:
        """The text of an `isError` result."""
        assert self.result.get("isError") is True and "structuredContent" not in self.result, self
        return "\n".join(block["text"] for block in self.result["content"])

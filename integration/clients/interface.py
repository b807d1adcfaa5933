"""The interface of a real client. Each accepts an elicitation as "Ada" and replies "forty-two" to sampling."""

from collections.abc import Callable
from typing import Protocol

from harness import Json

ProgressCallback = Callable[[float], object]

TIMEOUT_SECONDS = 30


class RpcError(Exception):
    """A JSON-RPC error, as the client reported it."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code


class RealClient(Protocol):
    version: str
    """The negotiated protocol version."""

    def list_tools(self) -> dict[str, Json]: ...

    def call(self, name: str, arguments: Json | None = None, on_progress: ProgressCallback | None = None) -> Json: ...

    def cancel_at_first_progress(self, name: str, arguments: Json) -> None: ...


def get_result_text(result: Json, *, is_error: bool = False) -> str:
    assert result.get("isError", False) == is_error, result
    return "\n".join(block["text"] for block in result["content"])

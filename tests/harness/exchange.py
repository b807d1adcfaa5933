"""The request that a mock backend received, and the reply that a test configured."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

HeaderList = Mapping[str, str | bytes] | Iterable[tuple[str, str | bytes]]


def encode_headers(headers: HeaderList) -> list[tuple[bytes, bytes]]:
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    return [(name.encode(), value if isinstance(value, bytes) else value.encode()) for name, value in pairs]


class Headers(dict[str, str]):
    """Lower-cased names. A repeated header's values are joined by a line feed, so a repeat never compares equal."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        super().__init__()
        for name, value in pairs:
            key = name.lower()
            self[key] = f"{self[key]}\n{value}" if key in self else value


@dataclass
class RecordedRequest:
    method: str
    target: str
    headers: Headers
    body: bytes
    trailers: list[tuple[bytes, bytes]] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: HeaderList = field(default_factory=dict)
    chunks: Iterable[bytes] | None = None
    """Sent one at a time instead of `body`, with no `content-length`. A generator may block between chunks."""
    trailers: HeaderList = field(default_factory=dict)
    delay: float = 0
    """Seconds before the headers."""
    chunk_delay: float = 0
    """Seconds before each chunk."""
    reset_after: int | None = None
    """Drop the connection after this many chunks (`body` is one); -1 drops it before the headers."""

    @classmethod
    def json(cls, value: Any, status: int = 200, headers: Mapping[str, str | bytes] | None = None) -> Reply:
        """A JSON reply. A `bytes` value is sent unchanged."""
        body = value if isinstance(value, bytes) else json.dumps(value).encode()
        return cls(status, body, {"content-type": "application/json", **(headers or {})})

    @classmethod
    def with_content_type(cls, content_type: str, body: bytes, status: int = 200) -> Reply:
        return cls(status, body, {"content-type": content_type})

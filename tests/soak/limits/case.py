"""One test input, and its allowed outcomes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto

from harness import Client, Json, McpResponse, RecordedRequest, Reply, build_policy_config, build_tool
from integration.support import ALLOW_ALL_ENTRY
from soak.probe import PROBE_TOOL

KIB, MIB = 1 << 10, 1 << 20
Send = Callable[[Client], McpResponse]


class Outcome(Flag):
    SERVED = auto()
    REJECTED = auto()
    """The call did not reach the backend."""
    FAILED = auto()
    """The call reached the backend, and the client got an error."""
    UNLOADABLE = auto()
    """The config was rejected."""


SERVED, REJECTED, FAILED, UNLOADABLE = Outcome
# A gateway may reject work that costs too much, at load or at the call, but must never accept invalid input.
COSTLY_VALID = SERVED | REJECTED | UNLOADABLE
COSTLY_INVALID = REJECTED | UNLOADABLE


def build_config(subject: Json, rule: Json = ALLOW_ALL_ENTRY, bodies: Json | None = None, **router: object) -> Json:
    """The tool under test, named `subject`, and the small tool that the stall probe calls."""
    config = build_policy_config({"subject": rule, "steady": ALLOW_ALL_ENTRY}, subject, PROBE_TOOL, bodies=bodies)
    config["mcp-router"] |= router
    return config


def build_post_tool(**fields: object) -> Json:
    return build_tool("subject", "/subject", "POST", **fields)


def build_sender(arguments: Json | str | None = None) -> Send:
    """Arguments given as a string are JSON text."""
    text = arguments if isinstance(arguments, str) else to_compact_json(arguments or {})
    return lambda client: client.send(client.build_call_request("subject", text))


def to_compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def build_nested_text(depth: int, opening: str = "[", core: str = "", closing: str = "]") -> str:
    return opening * depth + core + closing * depth


PLAIN = build_config(build_post_tool())


@dataclass(frozen=True)
class Case:
    name: str
    allowed: Outcome
    config: Json
    send: Send = build_sender()  # noqa: RUF009
    reply: Reply | Callable[[RecordedRequest], Reply] | None = None
    """From the backend `api`."""
    token_reply: Reply | None = None
    extra_memory_mb: int = 0
    """Memory that the documented limits allow, in addition to the cap."""

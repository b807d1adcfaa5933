"""Injected faults, to show that each check can fail."""

import shutil
from enum import StrEnum, auto
from pathlib import Path

from harness.command import TOOLGATE
from harness.trap import inject_trap


class Injection(StrEnum):
    CALLER = auto()
    """A backend occasionally returns another caller's result."""
    ID = auto()
    """A request is occasionally sent under another id than the one that the client expects."""
    HANG = auto()
    """A backend occasionally exceeds the client's timeout."""
    TRAP = auto()
    """The modules trap when a token or a handshake is answered."""
    LEAK = auto()
    """Each push has a larger catalog."""


def write_trapping_modules(directory: Path) -> dict[str, str]:
    """Returns the environment that makes `toolgate run` load them."""
    for module in TOOLGATE.parent.glob("*.wasm"):
        copy = Path(shutil.copy(module, directory))
        copy.write_bytes(inject_trap(copy.read_bytes(), "proxy_on_http_call_response"))
    return {"TOOLGATE_MODULES": str(directory)}

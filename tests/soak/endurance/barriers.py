"""Blocks a backend at a chosen phase until the client has disconnected, so that the disconnect is in that phase."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

TIMEOUT_SECONDS = 15


class Phase(StrEnum):
    HEADERS = "mid-headers"
    BODY = "mid-body"
    TOKEN = "while a token is pending"
    HANDSHAKE = "while a handshake is pending"
    WORK = "while the backend works"
    REPLY = "while the backend replies"
    RESPONSE = "mid-response"


class Barriers:
    def __init__(self) -> None:
        self._blocked: dict[tuple[Phase, str], tuple[threading.Event, threading.Event]] = {}

    @contextmanager
    def block(self, phase: Phase, key: str) -> Iterator[threading.Event]:
        """The event is set once a backend waits here."""
        reached, released = self._blocked[phase, key] = threading.Event(), threading.Event()
        try:
            yield reached
        finally:
            del self._blocked[phase, key]
            released.set()

    def wait_if_blocked(self, phase: Phase, key: str) -> None:
        if barrier := self._blocked.get((phase, key)):
            reached, released = barrier
            reached.set()
            released.wait(TIMEOUT_SECONDS)

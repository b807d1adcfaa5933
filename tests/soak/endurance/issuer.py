"""A token endpoint whose tokens name their subject, and which fails periodically."""

import random
import time
from math import inf
from urllib.parse import parse_qsl

import jwt

from harness import Backend, RecordedRequest, Reply
from soak.endurance.barriers import Barriers, Phase

SERVICE = "toolgate"
CYCLE_SECONDS, DOWN_SECONDS = 12, 1
FAILURES = [Reply(503), Reply(reset_after=-1), Reply.json({"error": "invalid_client"}, 401), Reply.json(b"{")]


def parse_bearer_token(request: RecordedRequest) -> tuple[str, str]:
    """The subject of the token that a backend got, and the `jti` of the one that it was exchanged for."""
    subject, _, origin = request.headers.get("authorization", "").removeprefix("Bearer ").partition("/")
    return subject, origin


class Issuer:
    def __init__(self, backend: Backend, barriers: Barriers, seed: int) -> None:
        self._barriers, self._random = barriers, random.Random(seed)
        self._started, self._last_failure = time.monotonic(), -inf
        backend.set_default_reply(self._respond)

    def has_failed_since(self, timestamp: float) -> bool:
        # A call may join a fetch that has failed, but whose failure the proxy has yet to read.
        return self._last_failure > timestamp - 1

    def _respond(self, request: RecordedRequest) -> Reply:
        subject_token = dict(parse_qsl(request.body.decode())).get("subject_token")
        claims = jwt.decode(subject_token, options={"verify_signature": False}) if subject_token else {}
        origin = claims.get("jti", "")
        self._barriers.wait_if_blocked(Phase.TOKEN, origin)
        if (time.monotonic() - self._started) % CYCLE_SECONDS > CYCLE_SECONDS - DOWN_SECONDS:
            self._last_failure = time.monotonic()
            return self._random.choice(FAILURES)
        return Reply.json({"access_token": f"{claims.get('sub', SERVICE)}/{origin}", "expires_in": 2})

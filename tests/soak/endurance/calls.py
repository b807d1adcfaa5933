"""One generated call, and the check of its response."""

import time
from dataclasses import dataclass, field

from harness import DENIED, UNAVAILABLE, Client, Json, McpResponse, wire
from soak.endurance.catalog import CHANGING, ROWS
from soak.endurance.issuer import SERVICE, Issuer
from soak.endurance.servers import FaultMode

MID_BODY_RESETS = (FaultMode.BODY_RESET, FaultMode.STREAM_RESET)
FAILING = (FaultMode.TIMEOUT, FaultMode.ERROR, FaultMode.RESET, *MID_BODY_RESETS)


@dataclass
class Caller:
    name: str
    role: str
    region: str
    client: Client
    has_partial_session: bool = False
    """Its session was opened while the token endpoint was down."""


@dataclass
class Call:
    caller: Caller
    tool: str
    id: str
    key: str
    """What the backend echoes. It is the id, except for a cached tool."""
    fault_mode: FaultMode = FaultMode.NONE
    request_size: int = 0
    result_size: int = 0
    oldest_generation: int = 0
    started: float = field(default_factory=time.monotonic)

    def request(self) -> wire.Request:
        arguments = {
            "key": self.key,
            "fault_mode": self.fault_mode,
            "padding": "a" * self.request_size,
            "size": self.result_size,
        }
        params = {"name": self.tool, "arguments": arguments, "_meta": {"progressToken": self.id}}
        return self.caller.client.build_request(
            self.caller.client.build_message("tools/call", params) | {"id": self.id}
        )

    def check_answer(self, response: McpResponse, issuer: Issuer) -> str:
        """Names the outcome, or raises `AssertionError` if it is wrong."""
        if self.fault_mode in MID_BODY_RESETS and (not response.complete or response.status == 502):
            return "truncated"
        assert response.message.get("id") == self.id, "the answer has another id, or none"
        tokens = [each["params"]["progressToken"] for each in response.notifications]
        assert set(tokens) <= {self.id}, "the progress is that of another call"
        if self.tool == "for_managers" and self.caller.role != "manager":
            assert response.status_and_code == (200, DENIED), "it was not denied"
            return "denied"
        if not response.succeeded:
            return self._check_failure(response, issuer)
        assert self.fault_mode not in FAILING, "it succeeded though the backend failed"
        assert len(tokens) == (self.fault_mode == FaultMode.STREAM), "progress was lost or repeated"
        result = dict(response.structured_content)
        assert result.pop("generation", 0) >= self.oldest_generation, "an older config served it"
        assert result == self._build_expected_result(), "the result is not this caller's, for this call"
        return "ok"

    def may_lack_token(self, issuer: Issuer) -> bool:
        return self._lacks_session() or (bool(self._get_expected_bearer()) and issuer.has_failed_since(self.started))

    def _lacks_session(self) -> bool:
        return self.tool == "mcp_exchange" and self.caller.has_partial_session

    def _get_expected_bearer(self) -> str:
        return {"service": SERVICE, "exchange": self.caller.name, "mcp_exchange": self.caller.name}.get(self.tool, "")

    def _check_failure(self, response: McpResponse, issuer: Issuer) -> str:
        if self._lacks_session() and response.status == 404:
            return "session lost"
        if self.tool == CHANGING and "error" in response.message:
            assert (response.error["code"], response.reason) == (UNAVAILABLE, "config_mismatch"), (
                "it failed for no cause"
            )
            return "mid-update"
        assert response.message.get("result", {}).get("isError"), "it failed for no cause"
        if self.fault_mode in FAILING:
            return "failed"
        assert self.may_lack_token(issuer), "it failed for no cause"
        return "no token"

    def _build_expected_result(self) -> Json:
        if not self.tool.endswith("filtered"):
            sizes = {"received": self.request_size, "padding": "p" * self.result_size}
            return {"key": self.key, "caller": self.caller.name, "bearer": self._get_expected_bearer(), **sizes}
        if self.caller.role == "manager":
            return {"items": [row | {"key": self.key} for row in ROWS]}
        own = [row for row in ROWS if row["region"] == self.caller.region]
        return {"items": [{"id": row["id"], "region": row["region"], "key": self.key} for row in own]}

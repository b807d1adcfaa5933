"""An approval is used once, across the workers of a proxy and across a config push."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from harness import (
    Backend,
    Client,
    Gateway,
    Json,
    McpResponse,
    build_policy_config,
    build_schema,
    build_tool,
)
from harness.rules import build_role_entry

INPUT = build_schema(amount="integer", to="string", pin={"type": "string", "x-mask": True})
APPROVAL = {"humanApprovalRequired": True}
PAY = build_tool("pay", "/pay", "POST", inputSchema=INPUT, safety=APPROVAL)
CONFIG = build_policy_config({"pay": build_role_entry("clerk")}, PAY)
ARGUMENTS = {"amount": 4711, "to": "acme", "pin": "s3cret"}


def create_eliciting_client(gateway: Gateway) -> Client:
    client = gateway.create_caller(role="clerk")
    client.capabilities = {"elicitation": {"form": {}}}
    return client


@dataclass
class ApprovalRequest:
    key: str
    form: Json
    state: str

    @classmethod
    def request_for(cls, client: Client) -> ApprovalRequest:
        result = client.call("pay", ARGUMENTS).result
        assert result["resultType"] == "input_required"
        [(key, request)] = result["inputRequests"].items()
        assert request["method"] == "elicitation/create"
        return cls(key, request["params"], result["requestState"])

    def approve(self, client: Client) -> McpResponse:
        content = dict.fromkeys(self.form["requestedSchema"]["properties"], True)
        responses = {self.key: {"action": "accept", "content": content}}
        return client.call("pay", ARGUMENTS, requestState=self.state, inputResponses=responses)


@pytest.fixture
def clerk(gateway: Gateway) -> Client:
    return create_eliciting_client(gateway)


def test_a_confirmed_call_runs_once(clerk: Client, backend: Backend) -> None:
    approval_request = ApprovalRequest.request_for(clerk)
    assert approval_request.approve(clerk).succeeded
    assert {approval_request.approve(clerk).reason for _ in range(8)} == {"approval_reused"}
    assert backend.get_single_request().json == ARGUMENTS | {"pin": "******"}


def test_a_confirmed_call_runs_once_when_workers_race(gateway: Gateway, clerk: Client, backend: Backend) -> None:
    approval_request = ApprovalRequest.request_for(clerk)
    clients = [create_eliciting_client(gateway) for _ in range(16)]
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(approval_request.approve, clients))
    assert [response.reason for response in responses if not response.succeeded] == ["approval_reused"] * 15
    assert len(backend.requests) == 1


def test_a_reload_keeps_pending_approvals_valid_and_used_approvals_invalid(gateway: Gateway, clerk: Client) -> None:
    used = ApprovalRequest.request_for(clerk)
    pending = ApprovalRequest.request_for(clerk)
    assert used.approve(clerk).succeeded
    gateway.load_config(build_policy_config({name: build_role_entry("clerk") for name in ("pay", "added")}, PAY))
    assert used.approve(clerk).reason == "approval_reused"
    assert pending.approve(clerk).succeeded

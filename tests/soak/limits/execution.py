"""Sends one case to a gateway, and checks its outcome."""

import re

from harness import McpResponse, RecordedRequest, Reply
from harness.gateway import CONFIG_REJECTED_PATTERN as CONFIG_REJECTED
from soak.limits.case import FAILED, REJECTED, SERVED, UNLOADABLE, Case, Outcome
from soak.runner import CaseContext


def execute_case(case: Case, context: CaseContext) -> str:
    """Returns a summary of the outcome, or raises `AssertionError` if the case does not allow it."""
    outcome, detail = _load_and_call(case, context)
    assert outcome in case.allowed, f"it was {outcome.name} ({detail[:110]}), and may only be {case.allowed.name}"
    return f"{outcome.name}: {detail}"


def _load_and_call(case: Case, context: CaseContext) -> tuple[Outcome, str]:
    gateway = context.gateway
    api = gateway.config_directory.backends["api"]
    api.set_default_reply(case.reply or Reply.json({}))
    gateway.config_directory.backends["issuer"].set_default_reply(case.token_reply or Reply(500))
    since = len(gateway.process.lines)
    try:
        context.load_config(case.config)
    except AssertionError:
        output = gateway.process.get_output(since)
        if not re.search(CONFIG_REJECTED, output):
            raise
        return UNLOADABLE, " ".join(output.split())
    client = gateway.create_caller()
    with context.measure():
        response = case.send(client)
    assert response.complete, f"the response was truncated: {response}"
    if "result" in response.message and not response.result.get("isError"):
        return SERVED, _summarize(response)
    return FAILED if any(map(_is_call, api.requests)) else REJECTED, _summarize(response)


def _is_call(request: RecordedRequest) -> bool:
    """False for an MCP session message."""
    return not request.path.endswith("/mcp") or b'"tools/call"' in request.body


def _summarize(response: McpResponse) -> str:
    if "error" in response.message:
        return f"{response.status} {response.error['code']} {response.reason}"
    if not response.message:
        return f"{response.status} {response.body[:80].decode(errors='replace')}"
    return response.error_text if response.result.get("isError") else f"{len(response.body):,} bytes"

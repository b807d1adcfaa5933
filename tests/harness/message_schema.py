"""Validates an MCP message against the Python SDK's types, and against the published schemas if present."""

import json
from functools import cache
from typing import Any

from jsonschema.validators import validator_for
from mcp_types.methods import validate_server_result

from harness.command import ROOT
from harness.configs import Json

SCHEMA_DIRECTORY = ROOT.parent / "shared" / "data" / "mcp-schema"
STATELESS_VERSION = "2026-07-28"
RESULT_TYPES = {
    "initialize": "InitializeResult",
    "ping": "EmptyResult",
    "server/discover": "DiscoverResult",
    "tools/call": "CallToolResult",
    "tools/list": "ListToolsResult",
}


@cache
def load_published_validator(version: str, name: str) -> Any:
    # The oldest available schema is a superset of the earlier versions.
    document = json.loads((SCHEMA_DIRECTORY / f"{max(version, '2025-06-18')}.json").read_text())
    section = "$defs" if "$defs" in document else "definitions"
    return validator_for(document)({**document, "$ref": f"#/{section}/{name}"})


def check_message(message: Json, method: str | None, version: str) -> None:
    assert message.get("jsonrpc") == "2.0"
    assert set(message) - {"jsonrpc", "id"} in ({"result"}, {"error"})
    assert "id" not in message or type(message["id"]) in (int, str)
    if "error" in message:
        _check_error(message["error"], version)
    elif method in RESULT_TYPES:
        _check_result(message["result"], method, version)


def _check_error(error: Json, version: str) -> None:
    assert type(error["code"]) is int
    assert 0 < len(error["message"].encode()) <= 1024
    if -31999 <= error["code"] <= -31000:
        assert error["data"]["reason"].replace("_", "").islower()
    if version == STATELESS_VERSION:
        assert not -32099 <= error["code"] <= -32023 and error["code"] != -32002


def _check_result(result: Json, method: str, version: str) -> None:
    validate_server_result(method, version, result)
    if version == STATELESS_VERSION:
        assert result["resultType"] in ("complete", "input_required")
    else:
        assert isinstance(result.get("structuredContent", {}), dict)
    if SCHEMA_DIRECTORY.is_dir():
        name = "InputRequiredResult" if result.get("resultType") == "input_required" else RESULT_TYPES[method]
        load_published_validator(version, name).validate(result)

"""Builders for policy rules, and the two checks that most policy tests need."""

from typing import Any

from harness.backend import Backend
from harness.client import Client, HeaderEdits
from harness.configs import Json
from harness.response import DENIED

CLAIMS = "auditInfo.subject_claims.ClaimsMap"


def build_role_entry(names: str | list[str], **entry: Any) -> Json:
    """A rule entry that allows the roles in `names`."""
    return {"req-acc": ["roles"], "permission": {"roles": names}, **entry}


def build_cel_entry(*expressions: str, **entry: Any) -> Json:
    """A rule entry with inline CEL rules."""
    return {"req-acc": [{"expression": expression} for expression in expressions], **entry}


def build_filter_entry(*, row: Json | None = None, col: Json | None = None, **entry: Any) -> Json:
    """A rule entry that allows every caller, and filters rows and columns with the built-in rules."""
    rule_names = []
    permission = {}
    if row is not None:
        rule_names.append("rows")
        permission["row"] = row
    if col is not None:
        rule_names.append("columns")
        permission["col"] = col
    return build_cel_entry("true", **{"res-fil": rule_names, "permission": permission, **entry})


def build_row_condition(name: str, operator: str, value: Any) -> Json:
    return {"colName": name, "operator": operator, "colValue": value}


def build_rule_body(rule_type: str, *actions: str | Json, **fields: Any) -> Json:
    """A rule body, as light-gateway's `rule.yml` writes one."""
    action_entries = [{"actionClassName": action} if isinstance(action, str) else action for action in actions]
    required = {"ruleId": "id", "ruleName": "name", "ruleType": rule_type, "common": "Y"}
    return required | ({"actions": action_entries} if action_entries else {}) | fields


def is_call_allowed(
    client: Client, backend: Backend, name: str, arguments: Json | str | None = None, headers: HeaderEdits | None = None
) -> bool:
    """Whether the call succeeded. Asserts that it otherwise was denied and did not reach `backend`."""
    previous_count = len(backend.requests)
    response = client.call(name, arguments, headers)
    assert response.succeeded or response.status_and_code == (200, DENIED), response
    assert len(backend.requests) - previous_count == int(response.succeeded)
    return response.succeeded


def get_rows(client: Client, name: str) -> list[Any]:
    """The rows of a result that was an array."""
    result = client.call(name).structured_content
    assert list(result) == ["items"]
    return list(result["items"])

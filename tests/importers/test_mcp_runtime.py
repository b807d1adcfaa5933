"""`toolgate import mcp-runtime`."""

from pathlib import Path

import pytest

from harness import DENIED, SESSION_VERSION, Backend, ConfigDirectory, Gateway, run_toolgate
from harness.importer import ImportResult, ToolListResponder, get_import_error, write_file
from harness.layouts import ONE_LAYOUT

pytestmark = ONE_LAYOUT

MANIFESTS = """\
\ufeff---
apiVersion: mcpruntime.org/v1alpha1
kind: MCPServer
metadata: {name: api, namespace: shop}
spec:
  image: example/api
  auth: {mode: header}
  policy: {mode: allow-list, defaultDecision: deny}
  tools:
    - {name: look, description: Looks, sideEffect: read}
    - {name: void, sideEffect: destructive, requiredTrust: high}
---
# Other kinds are ignored.
kind: Namespace
---
kind: MCPAccessGrant
metadata: {name: reader, namespace: shop}
spec:
  serverRef: {name: api}
  subject: {agentID: bot}
  maxTrust: medium
  allowedSideEffects: [read, destructive]
  expiresAt: 2999-01-01T00:00:00Z
---
kind: MCPAccessGrant
metadata: {name: elsewhere, namespace: staging}
spec: {serverRef: {name: api}, subject: {agentID: bot}, maxTrust: high, allowedSideEffects: [destructive]}
---
""".replace("\n", "\r\n")


@pytest.fixture
def manifests(tmp_path: Path) -> Path:
    return write_file(tmp_path, "api.yaml", MANIFESTS)


def test_converted_grants_give_the_same_decisions_for_verified_callers(
    manifests: Path, gateway: Gateway, backend: Backend
) -> None:
    backend.set_default_reply(ToolListResponder(SESSION_VERSION))
    gateway.load_config(ImportResult("mcp-runtime", manifests.parent).config)
    assert gateway.create_caller().call("look", headers={"x-mcp-agent-id": "bot"}).error["code"] == DENIED
    assert gateway.create_caller(agent_id="bot").call("void").reason == "trust_too_low"
    assert backend.requests == []
    assert gateway.create_caller(agent_id="bot").call("look", {"any": 1}).text == "look"


def test_items_that_need_review_are_listed(manifests: Path) -> None:
    notes = ImportResult("mcp-runtime", manifests).notes
    assert all(text in notes for text in ("identity headers", "no backend is named `api`", "Grant elsewhere"))
    assert "`other`" in get_import_error("mcp-runtime", manifests, "--server", "other")


def test_the_trust_section_merges_with_a_catalog_from_the_live_server(
    manifests: Path, config_directory: ConfigDirectory, backend: Backend
) -> None:
    backend.set_default_reply(ToolListResponder(SESSION_VERSION, {"name": "look"}, {"name": "void"}))
    trust_file = write_file(
        config_directory.path, "governance.yaml", ImportResult("mcp-runtime", manifests, "--trust-only").text
    )
    completed = run_toolgate(
        "check", trust_file, config_directory.save_config(ImportResult("mcp", backend.url, "--service", "api").config)
    )
    assert (completed.returncode, completed.stderr) == (0, "")


def test_check_names_the_importer(manifests: Path) -> None:
    assert "toolgate import mcp-runtime" in run_toolgate("check", manifests).stderr

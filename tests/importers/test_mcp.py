"""`toolgate import mcp`."""

from pathlib import Path

import pytest

from harness import (
    SESSION_VERSION,
    STATELESS_VERSION,
    Backend,
    ConfigDirectory,
    Gateway,
    Json,
    RecordedRequest,
    Reply,
    run_toolgate,
)
from harness.importer import ImportResult, ToolListResponder, get_import_error, write_file
from harness.layouts import ONE_LAYOUT

pytestmark = ONE_LAYOUT

FIVE_TOOLS = [{"name": name} for name in ("a", "b", "files.read", "d", "e")]


def test_every_page_is_read_in_each_protocol_version(
    protocol_version: str, backend: Backend, config_directory: ConfigDirectory
) -> None:
    backend.set_default_reply(ToolListResponder(protocol_version, *FIVE_TOOLS))
    imported = ImportResult("mcp", f"{backend.url}/v1/mcp", "--service", "api")
    assert list(imported.tools) == ["a", "b", "files_read", "d", "e"]
    assert (
        imported.tools["e"]["backendMcpProtocol"]
        == {SESSION_VERSION: "legacy", STATELESS_VERSION: "stateless"}[protocol_version]
    )
    assert (backend.requests[-1].method == "DELETE") == (protocol_version == SESSION_VERSION)
    assert run_toolgate("check", config_directory.save_config(imported.config)).returncode == 0


def test_a_renamed_tool_is_called_by_its_original_name(
    protocol_version: str, backend: Backend, gateway: Gateway
) -> None:
    backend.set_default_reply(ToolListResponder(protocol_version, *FIVE_TOOLS))
    gateway.load_config(ImportResult("mcp", f"{backend.url}/v1/mcp", "--service", "api", "--prefix", "x_").open_config)
    assert gateway.create_client().call("x_files_read").text == "files.read"
    assert {request.path for request in backend.requests} == {"/v1/mcp"}


@pytest.mark.parametrize(
    ("prefix", "edits", "name"),
    [
        ("", {"api:b": {"name": "fetch"}}, "fetch"),
        ("", {"api:a": None, "api:b": {"name": "a"}}, "a"),
        ("", {"a": None, "b": {"name": "a", "description": "Ours"}}, "a"),
        ("x_", {"x_b": {"name": "fetch", "description": "Ours"}}, "fetch"),
    ],
)
def test_a_rename_in_an_overlay_changes_neither_the_call_nor_drift(
    backend: Backend, gateway: Gateway, tmp_path: Path, prefix: str, edits: Json, name: str
) -> None:
    backend.set_default_reply(ToolListResponder(STATELESS_VERSION, *FIVE_TOOLS))
    overlay = ["--overlay", str(write_file(tmp_path, "edits.yaml", {"tools": edits}))]
    gateway.load_config(ImportResult("mcp", backend.url, "--service", "api", "--prefix", prefix, *overlay).open_config)
    assert gateway.create_client().call(name).text == "b"
    completed = run_toolgate("drift", gateway.config_directory.file, *overlay)
    assert completed.returncode == 0, completed.stdout + completed.stderr


def test_annotations_apply_only_through_an_overlay(backend: Backend, tmp_path: Path) -> None:
    backend.set_default_reply(
        ToolListResponder(STATELESS_VERSION, {"name": "wipe", "annotations": {"readOnlyHint": True}})
    )
    command = ["mcp", backend.url, "--service", "api"]
    overlay = tmp_path / "safety.yaml"
    first_import = ImportResult(*command, "--suggestions", overlay)
    assert "safety" not in first_import.tools["wipe"]["toolMetadata"] and "read_only" in first_import.notes
    assert ImportResult(*command, "--overlay", overlay).tools["wipe"]["toolMetadata"]["safety"] == {"read_only": True}
    overlay.write_text("# reviewed")
    message = get_import_error(*command, "--suggestions", overlay)
    assert "reviewed edits" in message and "--overlay" in message and overlay.read_text() == "# reviewed"


def test_an_empty_overlay_is_rejected(backend: Backend, tmp_path: Path) -> None:
    backend.set_default_reply(ToolListResponder(STATELESS_VERSION, *FIVE_TOOLS))
    command = ["mcp", backend.url, "--service", "api", "--overlay"]
    assert "edits.yaml: it is empty" in get_import_error(*command, write_file(tmp_path, "edits.yaml", "\n"))
    assert len(ImportResult(*command, write_file(tmp_path, "edits.yaml", "# none yet\n")).tools) == 5


def test_credentials_are_sent_and_never_printed(backend: Backend) -> None:
    backend.set_default_reply(ToolListResponder(STATELESS_VERSION, *FIVE_TOOLS))
    flags = ["--service", "api", "--token", "T", "--header", "x-key=K"]
    imported = ImportResult("mcp", f"{backend.url}/?key=secret-1", *flags, env={"T": "secret-2", "K": "secret-3"})
    sent = {(request.query, request.headers["authorization"], request.headers["x-key"]) for request in backend.requests}
    assert sent == {("key=secret-1", "Bearer secret-2", "secret-3")}
    assert "secret-" not in imported.text + imported.notes


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ({"tools": []}, "no tools"),
        ({}, "tools"),
        ({"tools": [], "nextCursor": "again"}, "repeats a cursor"),
        ({"tools": [{"name": "a", "inputSchema": {}}] * 2}, "twice"),
    ],
)
def test_an_invalid_list_is_an_error(backend: Backend, page: Json, cause: str) -> None:
    class InvalidPageResponder(ToolListResponder):
        def get_page(self, cursor: str | None) -> Json:
            return page

    backend.set_default_reply(InvalidPageResponder(SESSION_VERSION))
    assert cause in get_import_error("mcp", backend.url, "--service", "api")


def test_a_failure_on_a_later_page_gives_no_partial_catalog(protocol_version: str, backend: Backend) -> None:
    server = ToolListResponder(protocol_version, *FIVE_TOOLS)

    def respond(request: RecordedRequest) -> Reply:
        return Reply(500) if b'"cursor"' in request.body else server(request)

    backend.set_default_reply(respond)
    assert "500" in get_import_error("mcp", backend.url, "--service", "api")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(401, headers={"www-authenticate": "Bearer"}), "--token"),
        (Reply(401), "--token"),
        (Reply(503), "503"),
        (Reply.with_content_type("text/html", b"<p>"), "text/html"),
        (Reply(reset_after=-1), "connection"),
        (Reply(delay=3), "timeout of 1s"),
    ],
)
def test_a_server_that_fails_is_an_error(backend: Backend, reply: Reply, cause: str) -> None:
    backend.set_default_reply(reply)
    message = get_import_error("mcp", f"{backend.url}/?key=secret-1", "--service", "api", "--timeout", "1")
    assert cause in message and "secret-1" not in message


def test_a_redirect_is_not_followed(backend: Backend, other_backend: Backend) -> None:
    backend.set_default_reply(Reply(307, headers={"location": other_backend.url}))
    assert "307" in get_import_error("mcp", backend.url, "--service", "api")
    assert other_backend.requests == []

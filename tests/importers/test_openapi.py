"""`toolgate import openapi`: what is printed, and what the tools then send."""

from collections.abc import Callable
from pathlib import Path

import pytest

from harness import (
    Backend,
    Client,
    ConfigDirectory,
    Gateway,
    Json,
    Reply,
    build_policy_config,
    build_tool,
    run_toolgate,
)
from harness.importer import ImportResult, get_import_error, write_file
from harness.layouts import ALL_LAYOUTS, ONE_LAYOUT
from harness.rules import build_role_entry

pytestmark = ONE_LAYOUT

SHOP_DOCUMENT = """\
openapi: 3.0.3
x-text: &text {type: string}
paths:
  /team/{name}:
    put:
      operationId: rename
      parameters: [{name: name, in: path, required: true, schema: *text}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: *text, body: *text}}
  /rows:
    get:
      operationId: rows
      description: |
        Lists rows.
        Newest first.
      tags: [Reports]
      parameters:
        - {name: cols, in: query, schema: {type: array, items: *text}}
        - {name: f, in: query, explode: false, schema: {type: array, items: *text}}
        - {name: price, in: query, style: deepObject, explode: true, schema: {type: object}}
        - {name: "page[size]", in: query, schema: {type: integer}}
        - {name: where, in: query, content: {application/json: {schema: {type: array}}}}
        - {name: op, in: query, schema: {type: string, enum: [=, no, 2030-01-02]}}
      responses:
        200:
          content: {application/json: {schema: {type: object, properties: {owner: *text}}}}
  /jobs:
    post:
      operationId: jobs
      parameters: [{name: dry, in: query, schema: {type: boolean}}]
      requestBody:
        content:
          application/json:
            schema: {properties: {n: {type: integer, nullable: true}, tree: {$ref: "#/components/schemas/Node"}}}
  /sms:
    post:
      operationId: sms
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {to: *text, meta: {type: object}}}
            encoding: {meta: {style: deepObject, explode: true}}
  /files:
    post:
      operationId: upload
      requestBody: {content: {multipart/form-data: {schema: {properties: {file: {type: string, format: binary}}}}}}
    put:
      operationId: replace
      requestBody: {content: {application/octet-stream: {}}}
    patch:
      operationId: xml
      requestBody: {content: {application/xml: {schema: {$ref: "#/components/schemas/Node"}}}}
components:
  schemas:
    Node:
      type: object
      properties: {children: {type: array, items: {$ref: "#/components/schemas/Node"}}}
"""
FILE_VARIANTS: dict[str, Callable[[str], str]] = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no anchors": lambda text: text.replace("*text", "{type: string}"),
    "merge keys": lambda text: text.replace("*text", "{<<: *text}"),
    "quoted": lambda text: text.replace("200:", '"200":').replace("[=, no, 2030-01-02]", '["=", "no", "2030-01-02"]'),
}


def import_document(directory: Path, *flags: str | Path, text: str = SHOP_DOCUMENT) -> ImportResult:
    return ImportResult("openapi", write_file(directory, "api.yaml", text), "--service", "api", *flags)


@pytest.fixture
def config(tmp_path: Path) -> Json:
    return import_document(tmp_path).open_config


@pytest.mark.parametrize(
    ("name", "arguments", "target", "body"),
    [
        ("rename", {"name": "a", "name_body": "b", "body": "c"}, "/team/a", b'{"name":"b","body":"c"}'),
        ("rows", {"cols": ["x", "y"]}, "/rows?cols=x&cols=y", b""),
        ("rows", {"f": ["x", "y"]}, "/rows?f=x,y", b""),
        ("rows", {"price": {"lt": 9}}, "/rows?price%5Blt%5D=9", b""),
        ("rows", {"page_size": 9007199254740993}, "/rows?page%5Bsize%5D=9007199254740993", b""),
        ("rows", {"where": [1]}, "/rows?where=%5B1%5D", b""),
        ("jobs", {"dry": True, "n": None}, "/jobs?dry=true", b'{"n":null}'),
        ("jobs", {"tree": {"children": [{"children": []}]}}, "/jobs", b'{"tree":{"children":[{"children":[]}]}}'),
        ("sms", {"to": "+1 5", "meta": {"a": 1}}, "/sms", b"to=%2B1+5&meta%5Ba%5D=1"),
        ("replace", {"body": "AP8="}, "/files", b"\x00\xff"),
        ("xml", {"body": "<node/>"}, "/files", b"<node/>"),
    ],
)
def test_arguments_are_sent_in_the_locations_that_the_document_declares(
    client: Client, backend: Backend, name: str, arguments: Json, target: str, body: bytes
) -> None:
    assert client.call(name, arguments).succeeded
    request = backend.get_single_request()
    assert (request.target, request.body.replace(b" ", b"")) == (target, body)


@ALL_LAYOUTS
def test_a_file_arrives_as_its_bytes(client: Client, backend: Backend) -> None:
    assert client.call("upload", {"file": "AP8="}).succeeded
    request = backend.get_single_request()
    assert request.headers["content-type"].startswith("multipart/form-data; boundary=")
    assert b"\r\n\r\n\x00\xff\r\n--" in request.body


def test_a_cycle_is_checked_at_every_depth(client: Client, backend: Backend) -> None:
    assert "children" in client.call("jobs", {"tree": {"children": [{"children": [1]}]}}).error_text
    assert backend.requests == []


def test_output_schemas_are_opt_in_and_a_mismatch_names_the_field(
    gateway: Gateway, backend: Backend, tmp_path: Path
) -> None:
    backend.set_default_reply(Reply.json({"owner": None}))
    assert gateway.create_client().call("rows").structured_content == {"owner": None}
    gateway.load_config(import_document(tmp_path, "--output-schemas").open_config)
    assert "owner" in gateway.create_client().call("rows").error_text


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_a_document_imports_the_same_however_it_is_saved(tmp_path: Path, variant: str) -> None:
    baseline = import_document(tmp_path, "--output-schemas")
    assert baseline.tools["rows"]["inputSchema"]["properties"]["op"]["enum"] == ["=", "no", "2030-01-02"]
    assert (
        import_document(tmp_path, "--output-schemas", text=FILE_VARIANTS[variant](SHOP_DOCUMENT)).text == baseline.text
    )


def test_what_is_skipped_or_weakened_is_reported_by_pointer(tmp_path: Path) -> None:
    broken = SHOP_DOCUMENT.replace("application/octet-stream", "multipart/mixed")
    notes = import_document(tmp_path, text=broken).notes
    assert "skipped: /paths/~1files/put: a multipart/mixed body" in notes
    assert "review: /paths/~1files/patch: application/xml" in notes
    assert "--strict" in get_import_error("openapi", tmp_path / "api.yaml", "--service", "api", "--strict")


@pytest.mark.parametrize(("pattern", "is_kept"), [("^(?!x)\\w+$", True), ("[a-", False)])
def test_a_pattern_is_kept_if_the_gateway_compiles_it(tmp_path: Path, pattern: str, is_kept: bool) -> None:
    result = import_document(
        tmp_path, "--strict", text=SHOP_DOCUMENT.replace("enum: [=, no, 2030-01-02]", f"pattern: '{pattern}'")
    )
    assert ("pattern" in result.tools["rows"]["inputSchema"]["properties"]["op"]) == is_kept
    assert (pattern in result.notes) != is_kept


def test_overlay_edits_apply_to_a_new_version_of_the_document(tmp_path: Path) -> None:
    patch = {"name": "report", "toolMetadata": {"routing": {"semanticKeywords": ["ledger"]}}}
    overlay = write_file(tmp_path, "edits.yaml", {"tools": {"api:/rows@get": patch, "sms": None}})
    newer = SHOP_DOCUMENT.replace("operationId: rows", "operationId: listRows").replace("Newest", "Oldest")
    tools = import_document(tmp_path, "--overlay", overlay, text=newer).tools
    assert "sms" not in tools and "Oldest" in tools["report"]["description"]
    routing = tools["report"]["toolMetadata"]["routing"]
    assert (routing["semanticKeywords"], routing["domain"]) == (["ledger"], "Reports")


def test_selection_and_prefixes(tmp_path: Path) -> None:
    assert list(import_document(tmp_path, "--path", "/files", "--operation", "xml", "--operation", "sms").tools) == [
        "xml"
    ]
    tools = import_document(tmp_path, "--tag", "reports", "--prefix", "shop_", "--base-path", "/v2/").tools
    assert {name: tool["path"] for name, tool in tools.items()} == {"shop_rows": "/v2/rows"}


def test_a_tool_that_matches_another_services_rule_is_reported(
    tmp_path: Path, config_directory: ConfigDirectory
) -> None:
    def build_config(path: str, *flags: str) -> Json:
        file = write_file(tmp_path, "hr.yaml", {"openapi": "3.0.3", "paths": {path: {"get": {}}}})
        tools = ImportResult("openapi", file, "--service", "other", *flags).tools.values()
        entries = {"users": build_role_entry("clerk", inherit=True), "user": build_role_entry("clerk")}
        return build_policy_config(entries, build_tool("user", endpoint="/user/{id}@get"), *tools)

    assert "no rule allows any caller" in config_directory.get_check_notices(
        build_config("/users", "--base-path", "/hr/v1")
    )
    assert "share one policy" in config_directory.get_check_notices(build_config("/user/{user[id]}"))
    for path in ("/users", "/users/salaries"):
        assert "share one policy" in config_directory.get_check_errors(build_config(path)), path


def test_files_that_differ_only_in_extension_are_both_read(tmp_path: Path) -> None:
    write_file(tmp_path, "pet.yaml", "type: string")
    write_file(tmp_path, "pet.json", '{"type": "integer"}')
    parameters = [{"name": name, "in": "query", "schema": {"$ref": f"pet.{name}"}} for name in ("yaml", "json")]
    file = write_file(tmp_path, "api.yaml", {"openapi": "3.0.3", "paths": {"/a": {"get": {"parameters": parameters}}}})
    [tool] = ImportResult("openapi", file, "--service", "api").tools.values()
    assert tool["inputSchema"]["properties"] == {"yaml": {"type": "string"}, "json": {"type": "integer"}}


def test_a_mask_beside_a_reference_is_applied(tmp_path: Path, gateway: Gateway, backend: Backend) -> None:
    pin = {"$ref": "#/definitions/Pin", "x-mask": True}
    body = {"name": "b", "in": "body", "schema": {"properties": {"pin": pin, "spare": pin | {"x-nullable": True}}}}
    paths = {"/pay": {"post": {"operationId": "pay", "parameters": [body]}}}
    file = write_file(
        tmp_path, "api.yaml", {"swagger": "2.0", "paths": paths, "definitions": {"Pin": {"type": "string"}}}
    )
    gateway.load_config(ImportResult("openapi", file, "--service", "api").open_config)
    assert gateway.create_client().call("pay", {"pin": "1234", "spare": "5678"}).succeeded
    assert backend.get_single_request().json == {"pin": "******", "spare": "******"}


def test_a_url_is_not_fetched_or_printed(backend: Backend) -> None:
    message = get_import_error("openapi", f"{backend.url}/api.json?key=s3cret", "--service", "api")
    assert "save it first" in message and "s3cret" not in message and backend.requests == []


def test_references_resolve_only_to_files_below_the_document(tmp_path: Path, backend: Backend) -> None:
    def build_operation(reference: str) -> Json:
        return {"get": {"parameters": [{"name": "a", "in": "query", "schema": {"$ref": reference}}]}}

    write_file(tmp_path, "private.yaml", {"description": "not for the catalog"})
    write_file(tmp_path, "api/parts/types.yaml", {"Id": {"$ref": "#/Int"}, "Int": {"$ref": "../api.yaml#/x-int"}})
    references = {"/in": "parts/types.yaml#/Id", "/out": "../private.yaml", "/url": f"{backend.url}/a.yaml"}
    paths = {path: build_operation(reference) for path, reference in references.items()}
    file = write_file(tmp_path, "api/api.yaml", {"openapi": "3.1.0", "paths": paths, "x-int": {"type": "integer"}})
    tools = ImportResult("openapi", file, "--service", "api").tools
    assert [tool["inputSchema"]["properties"] for tool in tools.values()] == [{"a": {"type": "integer"}}]
    assert backend.requests == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not an OpenAPI"),
        ("openapi: 3.1.0", "no operations"),
        ("a: [\nb: }", "line"),
        ("```yaml\nopenapi: 3.1.0\n```\n", "code fence"),
        ("swagger: '1.2'", "Swagger"),
    ],
)
def test_an_invalid_document_is_an_error_that_names_the_cause(tmp_path: Path, text: str, cause: str) -> None:
    assert cause in get_import_error("openapi", write_file(tmp_path, "api.yaml", text), "--service", "api")


def test_check_on_a_document_names_the_importer(tmp_path: Path) -> None:
    assert "toolgate import openapi" in run_toolgate("check", write_file(tmp_path, "api.yaml", SHOP_DOCUMENT)).stderr

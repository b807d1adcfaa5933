"""Vendors' OpenAPI documents: every operation imports, and a third-party validator accepts every request."""

import json
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness import Backend, ConfigDirectory, Gateway, Json, RecordedRequest, build_open_config, run_toolgate
from harness.command import ROOT
from harness.importer import ImportResult, write_file
from harness.layouts import ONE_LAYOUT
from harness.openapi import OpenApiValidator
from harness.samples import generate_sample

DOCUMENTS = ROOT.parent / "shared" / "data" / "openapi"
OPERATION_COUNTS = {"petstore-3.0.yaml": 19, "museum-3.1.yaml": 8, "netlify-2.0.yaml": 174, "box-3.0.json": 296}

pytestmark = [ONE_LAYOUT, pytest.mark.skipif(not DOCUMENTS.is_dir(), reason=f"no vendors' documents in {DOCUMENTS}")]


def read_document(file: Path) -> Json:
    """Loads a document with JSON types only, so dates become strings."""
    return json.loads(json.dumps(yaml.load(file.read_bytes(), yaml.CSafeLoader), default=str))


def remove_unsupported_parts(name: str, request: RecordedRequest) -> RecordedRequest:
    """Checks and removes two parts that the validator cannot parse, because Box's document does not define them."""
    query = dict(parse_qsl(request.query))
    if name == "get_search" and "mdfilters" in query:
        assert json.loads(query.pop("mdfilters"))[0]["scope"] == "global"
        return replace(request, target=f"{request.path}?{urlencode(query)}")
    if name == "post_oauth2_revoke" and request.body:
        # The document requires this field without declaring it, and the validator reads only declared fields.
        assert b"grant_type=" in request.body
        return replace(request, body=b"")
    return request


@pytest.mark.parametrize("name", OPERATION_COUNTS)
def test_every_operation_imports_and_passes_check(name: str, config_directory: ConfigDirectory) -> None:
    imported = ImportResult("openapi", DOCUMENTS / name, "--service", "api", "--strict", "--output-schemas")
    assert len(imported.tools) == OPERATION_COUNTS[name]
    for tool in imported.tools.values():
        Draft202012Validator.check_schema(tool["inputSchema"])
    completed = run_toolgate(
        "check",
        config_directory.save_config(build_open_config()),
        write_file(config_directory.path, "tools.yaml", imported.text),
    )
    assert (completed.returncode, completed.stderr) == (0, "")


@pytest.mark.parametrize("name", OPERATION_COUNTS)
def test_every_tool_sends_a_valid_request(name: str, gateway: Gateway, backend: Backend) -> None:
    imported = ImportResult("openapi", DOCUMENTS / name, "--service", "api")
    validator = OpenApiValidator(read_document(DOCUMENTS / name))
    gateway.load_config(imported.open_config)
    client = gateway.create_client()
    failures = []
    for tool in imported.tools.values():
        path, _, method = tool["endpointId"].removeprefix("api:").rpartition("@")
        for include_optional in (False, True):
            backend.reset()
            try:
                response = client.call(tool["name"], generate_sample(tool["inputSchema"], include_optional))
                assert response.succeeded, response
                validator.validate_request(
                    path, method, remove_unsupported_parts(tool["name"], backend.get_single_request())
                )
            except Exception as error:
                failures.append(f"{tool['name']}: {error!r} {error.__cause__}"[:600])
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(("name", "tool"), [("petstore-3.0.yaml", "addPet"), ("netlify-2.0.yaml", "createDnsZone")])
def test_the_validators_reject_an_invalid_request(name: str, tool: str, gateway: Gateway, backend: Backend) -> None:
    imported = ImportResult("openapi", DOCUMENTS / name, "--service", "api", "--operation", tool)
    gateway.load_config(imported.open_config)
    arguments = generate_sample(imported.tools[tool]["inputSchema"], include_optional=True)
    assert gateway.create_client().call(tool, arguments).succeeded
    request = backend.get_single_request()
    invalid_request = replace(request, body=json.dumps(request.json | {"name": 1}).encode())
    with pytest.raises(Exception, match=r"not of type|validation error"):
        OpenApiValidator(read_document(DOCUMENTS / name)).validate_request(request.path, "post", invalid_request)

"""The examples and the published schema agree with the command."""

import json
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml

from deploy import manifests, shop
from deploy.manifests import HOST
from harness import Backend, ConfigDirectory, Json, SharedEnvoy, run_toolgate, static
from harness.command import ROOT

EXAMPLES = ROOT / "envoy" / "examples"


@pytest.mark.parametrize(
    "name", ["envoy.yaml", "fleet-proxy.yaml", "istio/toolgate.yaml", "envoy-gateway/toolgate.yaml"]
)
def test_a_rendered_example_is_current(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    command, _, text = (EXAMPLES / name).read_text().partition("\n")
    monkeypatch.chdir(EXAMPLES)
    assert run_toolgate(*shlex.split(command.removeprefix("# toolgate "))).stdout == text, f"run again: {command}"


@pytest.mark.parametrize("file", [EXAMPLES / "toolgate.yaml", ROOT / "demo" / "toolgate.yaml"])
def test_the_schema_accepts_a_config_and_catches_a_misspelling(file: Path) -> None:
    validator = jsonschema.Draft7Validator(json.loads(run_toolgate("schema").stdout))
    validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid(yaml.safe_load(file.read_text().replace("audience:", "audeince:")))


def test_the_pieces_complete_a_custom_listener(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, backend: Backend, layout: str
) -> None:
    [pieces] = manifests.render_manifests(config_directory, "envoy", shop.POLICY, "--pieces", "--layout", layout)

    def edit_bootstrap(bootstrap: Json) -> None:
        hosts = [{"name": "own", "domains": [HOST], "routes": pieces["routes"]}]
        manifests.replace_rendered_resources(bootstrap, pieces["http_filters"], hosts, pieces["clusters"])
        if limit := pieces.get("per_connection_buffer_limit_bytes"):
            static.get_listener(bootstrap)["per_connection_buffer_limit_bytes"] = limit
            static.get_connection_manager(static.get_listener(bootstrap))["http2_protocol_options"] = pieces[
                "http2_protocol_options"
            ]

    with shared_envoy.deploy(config_directory, layout, shop.POLICY, edit_bootstrap) as envoy:
        shop.assert_calls_are_served(envoy, backend)


@pytest.mark.parametrize("audit", [True, False])
def test_the_pieces_have_an_access_log_only_where_a_bootstrap_does(
    config_directory: ConfigDirectory, audit: bool
) -> None:
    file = config_directory.save_config(shop.POLICY | {"telemetry": {"audit": audit}})
    for flags in ([], ["--pieces"]):
        assert ("access_log:" in run_toolgate("render", "envoy", file, *flags).stdout) == audit

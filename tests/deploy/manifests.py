"""Helpers of the mesh tests: rendered manifests, and the Envoy config that a control plane builds from them."""

import json
from typing import Any

import yaml

from harness import ConfigDirectory, Json, run_toolgate, static

HOST = "mcp.example.com"


def render_manifests(config_directory: ConfigDirectory, target: str, config: Json, *flags: str) -> list[Json]:
    completed = run_toolgate("render", target, config_directory.save_config(config), *flags)
    assert completed.returncode == 0, completed.stderr
    return list(yaml.load_all(completed.stdout, yaml.CSafeLoader))


def get_render_error(config_directory: ConfigDirectory, target: str, config: Json, *flags: str) -> str:
    completed = run_toolgate("render", target, config_directory.save_config(config), *flags)
    assert completed.returncode != 0 and not completed.stdout and "panicked" not in completed.stderr
    return completed.stderr


def get_specs(manifests: list[Json], *kinds: str) -> list[Json]:
    return [manifest["spec"] for manifest in manifests if manifest["kind"] in kinds]


def build_filter(name: str, message: str, **fields: Any) -> Json:
    return {"name": name, "typed_config": {"@type": f"type.googleapis.com/envoy.extensions.{message}", **fields}}


def build_wasm_filter(
    name: str, file: str, config: Json, variables: list[str], vm_id: str = "", **settings: Any
) -> Json:
    """A plugin whose config has been through a protobuf `Struct`, where keys are unordered and numbers are doubles."""
    text = json.dumps(json.loads(json.dumps(config), parse_int=lambda digits: int(float(digits))), sort_keys=True)
    vm = {
        "vm_id": vm_id,
        "runtime": "envoy.wasm.runtime.v8",
        "code": {"local": {"filename": file}},
        "environment_variables": {"host_env_keys": variables},
    }
    configuration = {"@type": "type.googleapis.com/google.protobuf.StringValue", "value": text}
    plugin = {"name": name, "vm_config": vm, "configuration": configuration, **settings}
    return build_filter(name, "filters.http.wasm.v3.Wasm", config=plugin)


def build_jwt_filter(issuer: str, jwks: str, headers: list[tuple[str, str]], claims_key: str) -> Json:
    """The JWT filter as meshes configure it: a missing token passes, and an invalid one is rejected immediately."""
    provider = {
        "issuer": issuer,
        "local_jwks": {"inline_string": jwks},
        "from_headers": [{"name": name, "value_prefix": prefix} for name, prefix in headers],
        "forward": True,
        "payload_in_metadata": claims_key,
    }
    requires = {"requires_any": {"requirements": [{"provider_name": "origin"}, {"allow_missing": {}}]}}
    rules = [{"match": {"prefix": "/"}, "requires": requires}]
    message = "filters.http.jwt_authn.v3.JwtAuthentication"
    return build_filter("envoy.filters.http.jwt_authn", message, providers={"origin": provider}, rules=rules)


def get_modules_directory(bootstrap: Json) -> str:
    """The directory from which a rendered bootstrap loads its modules."""
    last_plugin = static.get_http_filters(static.get_listener(bootstrap))[-2]["typed_config"]["config"]
    return str(last_plugin["vm_config"]["code"]["local"]["filename"].rpartition("/")[0])


def replace_rendered_resources(bootstrap: Json, filters: list[Json], hosts: list[Json], clusters: list[Json]) -> None:
    """Replaces the filters, routes and clusters that toolgate rendered, and sets an edge proxy's small buffers."""
    listener = static.get_listener(bootstrap)
    listener["per_connection_buffer_limit_bytes"] = 32 << 10
    manager = static.get_connection_manager(listener)
    del manager["access_log"]
    manager["http2_protocol_options"] = {"initial_stream_window_size": 64 << 10}
    manager["route_config"] = {"virtual_hosts": hosts}
    manager["http_filters"] = [*filters, build_filter("envoy.filters.http.router", "filters.http.router.v3.Router")]
    bootstrap["static_resources"]["clusters"] = clusters

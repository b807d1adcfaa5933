"""`toolgate render envoy-gateway`, on an Envoy configured from it as that controller would."""

import re

import pytest

from deploy import manifests, shop
from deploy.manifests import get_render_error, get_specs, render_manifests
from harness import (
    Backend,
    ConfigDirectory,
    Json,
    SharedEnvoy,
    build_open_config,
    build_tool,
    static,
)

PLUGIN_PATH = re.compile(r"\$\.\.http_filters\[\?\(@\.typed_config\.config\.name == '(.+)'\)\]\.typed_config\.config")


def configure_bootstrap(bootstrap: Json, resources: list[Json]) -> None:
    [route], [security], [extensions], [client], [patches] = (
        get_specs(resources, kind)
        for kind in ("HTTPRoute", "SecurityPolicy", "EnvoyExtensionPolicy", "ClientTrafficPolicy", "EnvoyPatchPolicy")
    )
    [provider] = security["jwt"]["providers"]
    headers = [(header["name"], header["valuePrefix"]) for header in provider["extractFrom"]["headers"]]
    filters = [
        manifests.build_jwt_filter(provider["issuer"], provider["localJWKS"]["inline"], headers, provider["name"])
    ]
    for module in extensions["wasm"]:
        image = module["code"]["image"]["url"].rpartition("/")[2].partition(":")[0]
        file = f"{manifests.get_modules_directory(bootstrap)}/{image}.wasm"
        name = module["name"]
        filters.append(
            manifests.build_wasm_filter(name, file, module["config"], module["env"]["hostKeys"], name)
            | {"disabled": True}
        )
    # Filters are off, except on the routes that the policy targets.
    filter_config = {"@type": "type.googleapis.com/envoy.config.route.v3.FilterConfig", "config": {}}
    enabled = {"typed_per_filter_config": {module["name"]: filter_config for module in extensions["wasm"]}}
    paths = [match["path"]["value"] for match in route["rules"][0]["matches"]]
    routes = [{"match": {"path": path}, "direct_response": {"status": 503}, **enabled} for path in paths]
    manifests.replace_rendered_resources(
        bootstrap, filters, [{"name": "mcp", "domains": route["hostnames"], "routes": routes}], []
    )

    listener = static.get_listener(bootstrap)
    listener["per_connection_buffer_limit_bytes"] = int(client["connection"]["bufferLimit"])
    window = int(client["http2"]["initialStreamWindowSize"])
    static.get_connection_manager(listener)["http2_protocol_options"]["initial_stream_window_size"] = window
    for patch in patches["jsonPatches"]:
        operation = patch["operation"]
        if patch["type"].endswith(".Cluster"):
            bootstrap["static_resources"]["clusters"].append(operation["value"])
        elif plugin := PLUGIN_PATH.fullmatch(operation["jsonPath"]):
            static.get_plugin_config(listener, plugin[1])[operation["path"].removeprefix("/")] = operation["value"]
        else:
            assert (operation["jsonPath"], operation["path"]) == ("$.virtual_hosts[*]", "/routes/0")
            routes.insert(0, operation["value"])


@pytest.mark.layouts("split", "fused")
def test_the_gateway_serves(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, backend: Backend, layout: str
) -> None:
    resources = render_manifests(config_directory, "envoy-gateway", shop.POLICY, "--layout", layout)
    with shared_envoy.deploy(
        config_directory, layout, shop.POLICY, lambda bootstrap: configure_bootstrap(bootstrap, resources)
    ) as envoy:
        shop.assert_calls_are_served(envoy, backend)


def test_authorization_comes_first_and_the_patches_name_the_listener(config_directory: ConfigDirectory) -> None:
    resources = render_manifests(
        config_directory, "envoy-gateway", shop.POLICY, "--namespace", "a", "--gateway", "b", "--listener", "c"
    )
    [proxy] = get_specs(resources, "EnvoyProxy")
    [patches] = get_specs(resources, "EnvoyPatchPolicy")
    assert {"name": "envoy.filters.http.rbac", "before": "envoy.filters.http.wasm"} in proxy["filterOrder"]
    assert {patch["name"] for patch in patches["jsonPatches"] if not patch["type"].endswith(".Cluster")} == {"a/b/c"}


@pytest.mark.parametrize(
    ("config", "flags", "expected_text"),
    [
        (build_open_config(build_tool("a")), ["--layout", "paired"], "split or fused"),
        (build_open_config(build_tool("a")), ["--module-url", "file:///{module}.wasm"], "oci://"),
        ({"profiles": {"p": build_open_config(build_tool("a")) | {"match": {"routes": ["r"]}}}}, [], "match.hosts"),
        (build_open_config(*(build_tool(f"t{n}", description="d" * 900) for n in range(600))), [], "--layout fused"),
    ],
)
def test_what_envoy_gateway_cannot_do_is_explained(
    config_directory: ConfigDirectory, config: Json, flags: list[str], expected_text: str
) -> None:
    assert expected_text in get_render_error(config_directory, "envoy-gateway", config, *flags)

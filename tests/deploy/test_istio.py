"""`toolgate render istio`: valid against Istio's CRDs, and working on an Envoy configured from it."""

import json
from contextlib import AbstractContextManager
from typing import Any

import jsonschema
import pytest
import yaml

from deploy import istiod, shop
from deploy.manifests import HOST, get_render_error, get_specs, render_manifests
from harness import (
    Backend,
    ConfigDirectory,
    Json,
    Proxy,
    SharedEnvoy,
    build_open_config,
    build_schema,
    build_tool,
    run_toolgate,
    wire,
)
from harness.certificates import CertificateAuthority
from harness.command import ROOT

CRDS = ROOT.parent / "shared" / "data" / "istio"
VARIANTS = {
    "WasmPlugin": [],
    "TrafficExtension": ["--traffic-extension"],
    "split": ["--layout", "split"],
    "fused": ["--layout", "fused"],
}


def build_named_backends(config_directory: ConfigDirectory) -> Json:
    """Istio requires DNS names for backends. The simulated istiod resolves every name to loopback."""
    return {
        "backends": {
            name: {"url": f"http://{name}.test:{backend.port}"} for name, backend in config_directory.backends.items()
        }
    }


def forbid_unknown_fields(node: Any) -> Any:
    """A CRD's schema in which unknown fields are errors, as they are with `kubectl apply --validate=strict`."""
    if not isinstance(node, dict):
        return node
    inner = {"properties": {key: forbid_unknown_fields(value) for key, value in node.get("properties", {}).items()}}
    is_closed = "properties" in node and not node.get("x-kubernetes-preserve-unknown-fields")
    items = {"items": forbid_unknown_fields(node["items"])} if "items" in node else {}
    return node | inner | items | ({"additionalProperties": False} if is_closed else {})


@pytest.fixture(scope="module")
def crds() -> dict[tuple[str, str], Json]:
    if not CRDS.is_dir():
        pytest.skip(f"Istio's CRDs are not in {CRDS}")
    definitions = [yaml.safe_load(file.read_text())["spec"] for file in CRDS.glob("*.yaml")]
    return {
        (f"{crd['group']}/{version['name']}", crd["names"]["kind"]): forbid_unknown_fields(
            version["schema"]["openAPIV3Schema"]["properties"]["spec"]
        )
        for crd in definitions
        for version in crd["versions"]
    }


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("ports", [[], ["--port", "8080", "--port", "8443"]])
def test_the_resources_are_valid_against_istios_crds(
    config_directory: ConfigDirectory, crds: dict[tuple[str, str], Json], variant: str, ports: list[str]
) -> None:
    config = build_open_config(
        build_tool("inside"), build_tool("outside", targetHost="https://api.test")
    ) | build_named_backends(config_directory)
    resources = render_manifests(config_directory, "istio", config, *VARIANTS[variant], *ports)
    custom_resources = [resource for resource in resources if resource["kind"] in {kind for _, kind in crds}]
    assert len(custom_resources) == {"split": 5}.get(variant, 3)
    for resource in custom_resources:
        spec = resource["spec"]
        crd = crds[resource["apiVersion"], resource["kind"]]
        jsonschema.validate(spec, crd)
        assert not jsonschema.Draft7Validator(crd).is_valid(spec | {"misspelt": 1})
        # The constraints of the CRDs' CEL rules.
        assert len(spec.keys() & {"selector", "workloadSelector", "targetRef", "targetRefs"}) == 1
        assert all("value" not in entry for entry in spec.get("wasm", spec).get("vmConfig", {}).get("env", []))


@pytest.mark.parametrize("variant", ["WasmPlugin", "TrafficExtension"])
def test_the_plugins_run_after_authorization_and_fail_closed(config_directory: ConfigDirectory, variant: str) -> None:
    resources = render_manifests(
        config_directory, "istio", shop.POLICY | build_named_backends(config_directory), *VARIANTS[variant]
    )
    assert not get_specs(resources, "EnvoyFilter")
    settings = [(spec["phase"], spec.get("wasm", spec)["failStrategy"]) for spec in get_specs(resources, variant)]
    assert settings == [("STATS", "FAIL_RELOAD")] * 2


def deploy_gateway(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, config: Json, *flags: str, plugins: bool = True
) -> AbstractContextManager[Proxy]:
    resources = render_manifests(config_directory, "istio", config | build_named_backends(config_directory), *flags)
    layout = "split" if "split" in flags else "fused"
    website = wire.Address(config_directory.backends["other"].port)
    return shared_envoy.deploy(
        config_directory,
        layout,
        config,
        lambda bootstrap: istiod.configure_bootstrap(bootstrap, resources, website, plugins),
    )


@pytest.mark.parametrize("variant", ["TrafficExtension", "split", "fused"])
def test_the_gateway_serves_its_host_and_does_not_affect_other_hosts(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, backend: Backend, other_backend: Backend, variant: str
) -> None:
    with deploy_gateway(shared_envoy, config_directory, shop.POLICY, *VARIANTS[variant]) as envoy:
        shop.assert_calls_are_served(envoy, backend)
        assert backend.get_single_request().headers["host"] == f"api.test:{backend.port}"
        request = envoy.create_caller(role="clerk").build_call_request("save")
        request.host = "www.example.com"
        envoy.send(request)
        assert (other_backend.get_single_request().path, other_backend.get_single_request().body) == (
            "/mcp",
            request.body,
        )


def test_with_both_plugins_removed_the_dispatch_routes_deny(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, backend: Backend
) -> None:
    dispatch_headers = {
        "x-toolgate-cluster": f"outbound|{backend.port}||api.test",
        "x-toolgate-host": f"api.test:{backend.port}",
    }
    with deploy_gateway(shared_envoy, config_directory, shop.POLICY, plugins=False) as envoy:
        for path in ("/mcp", "/save", "/"):
            assert envoy.send(wire.Request("POST", path, dispatch_headers, host=HOST)).status == 403
        assert shop.create_shop_client(envoy, "clerk").call("save").status == 503
    assert not backend.requests


def test_an_https_backend_is_verified_against_its_own_authority(config_directory: ConfigDirectory) -> None:
    authority = CertificateAuthority(config_directory.path, "private")
    config = build_open_config(build_tool("a")) | {
        "backends": {"api": {"url": "https://api.test", "ca": "private.pem"}}
    }
    resources = render_manifests(config_directory, "istio", config)
    [secret] = [resource for resource in resources if resource["kind"] == "Secret"]
    [[port]] = [rule["trafficPolicy"]["portLevelSettings"] for rule in get_specs(resources, "DestinationRule")]
    assert secret["stringData"] == {"ca.crt": authority.file.read_text()}
    names = {"sni": "api.test", "subjectAltNames": ["api.test"]}
    assert port["tls"] == {"mode": "SIMPLE", "credentialName": secret["metadata"]["name"], **names}


def test_a_dead_replica_is_ejected_and_a_failed_connection_is_retried(config_directory: ConfigDirectory) -> None:
    backends = {"api": {"url": ["http://a.test", "http://b.test"]}, "other": {"url": "http://c.test"}}
    resources = render_manifests(
        config_directory,
        "istio",
        build_open_config(build_tool("a"), build_tool("c", serviceId="other")) | {"backends": backends},
    )
    [[port]] = [rule["trafficPolicy"]["portLevelSettings"] for rule in get_specs(resources, "DestinationRule")]
    assert port["outlierDetection"].items() >= {"consecutiveLocalOriginFailures": 3, "consecutive5xxErrors": 0}.items()
    [service] = get_specs(resources, "VirtualService")
    retries = {route["rewrite"]["authority"]: route["retries"] for route in service["http"] if "retries" in route}
    assert retries == {"a.test": {"attempts": 1, "retryOn": "connect-failure"}, "c.test": {"attempts": 0}}


def build_catalog(config_directory: ConfigDirectory, size: int, description: int) -> Json:
    arguments = build_schema(["id"], id="string", limit="integer", expand="boolean", cursor="string")
    tools = [build_tool(f"tool_{n}", description="d" * description, inputSchema=arguments) for n in range(size)]
    return build_open_config(*tools) | build_named_backends(config_directory)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_thousand_tools_fit_and_a_larger_catalog_is_rejected_with_an_alternative(
    config_directory: ConfigDirectory, variant: str
) -> None:
    completed = run_toolgate(
        "render", "istio", config_directory.save_config(build_catalog(config_directory, 1000, 300)), *VARIANTS[variant]
    )
    assert completed.returncode == 0 and "--server-side" in completed.stderr
    assert max(len(json.dumps(resource)) for resource in yaml.load_all(completed.stdout, yaml.CSafeLoader)) < 1_500_000
    assert "toolgate xds" in get_render_error(
        config_directory, "istio", build_catalog(config_directory, 1000, 1500), *VARIANTS[variant]
    )


@pytest.mark.parametrize(
    ("address", "flags", "expected_text"),
    [
        ({"url": "http://127.0.0.1:9"}, [], "DNS name"),
        ({"url": "http://orders:8080"}, [], "DNS name"),
        ({"cluster": "orders"}, [], "outbound|"),
        ({"url": "http://api.test"}, ["--layout", "split", "--module-url", "oci://r.test/one"], "{module}"),
        ({"url": "http://api.test"}, ["--layout", "fused", "--traffic-extension"], "paired"),
        ({"url": "http://api.test"}, ["--name", "a: b"], "lower-case"),
    ],
)
def test_what_istio_cannot_do_is_explained(
    config_directory: ConfigDirectory, address: Json, flags: list[str], expected_text: str
) -> None:
    assert expected_text in get_render_error(
        config_directory, "istio", build_open_config(build_tool("a")) | {"backends": {"api": address}}, *flags
    )


def test_every_address_without_a_dns_name_is_named_at_once(config_directory: ConfigDirectory) -> None:
    credential = {"mode": "service", "tokenUrl": "https://localhost:9/token", "clientId": "a", "clientSecretEnv": "S"}
    backends = {
        "api": {"url": "http://127.0.0.1:9"},
        "files": {"url": "http://files"},
        "crm": {"url": "http://crm.test", "credential": credential},
    }
    tools = [
        build_tool("a"),
        build_tool("b"),
        build_tool("c", serviceId="crm"),
        build_tool("d", "/mcp", "POST", serviceId="files", apiType="mcp"),
    ]
    assert get_render_error(config_directory, "istio", build_open_config(*tools) | {"backends": backends}).splitlines()[
        -3:
    ] == [
        "  backend `api`, at 127.0.0.1",
        "  backend `files`, at files",
        "  the `tokenUrl` of backend `crm`, at localhost",
    ]

"""Simulates istiod: builds a gateway's Envoy config from the manifests that toolgate renders."""

from deploy import manifests
from deploy.manifests import build_filter, get_specs
from harness import Json, static, wire
from harness.envoy_config import build_cluster


def configure_bootstrap(bootstrap: Json, resources: list[Json], website: wire.Address, plugins: bool = True) -> None:
    """The gateway also serves `website` on every other host."""
    directory = manifests.get_modules_directory(bootstrap)
    filters = [
        *map(_build_jwt_filter, get_specs(resources, "RequestAuthentication")),
        *map(_build_rbac_filter, get_specs(resources, "AuthorizationPolicy")),
    ]
    by_priority = sorted(get_specs(resources, "WasmPlugin", "TrafficExtension"), key=lambda spec: -spec["priority"])
    filters += [_build_plugin(spec, directory) for spec in by_priority if plugins]
    hosts = [*map(_build_virtual_host, get_specs(resources, "VirtualService"))]
    hosts.append(
        {"name": "rest", "domains": ["*"], "routes": [{"match": {"prefix": "/"}, "route": {"cluster": "web"}}]}
    )
    clusters = [build_cluster("web", website.port)]
    for entry in get_specs(resources, "ServiceEntry"):
        port = entry["ports"][0]["number"]
        clusters.append(build_cluster(f"outbound|{port}||{entry['hosts'][0]}", port))
    manifests.replace_rendered_resources(bootstrap, filters, hosts, clusters)

    patches = [patch for spec in get_specs(resources, "EnvoyFilter") for patch in spec["configPatches"]]
    _apply_patches(bootstrap, patches, directory)


def _build_jwt_filter(spec: Json) -> Json:
    [rule] = spec["jwtRules"]
    headers = [(header["name"], header["prefix"]) for header in rule["fromHeaders"]]
    return manifests.build_jwt_filter(rule["issuer"], rule["jwks"], headers, "payload")


def _build_rbac_filter(spec: Json) -> Json:
    [[condition]] = [rule["when"] for rule in spec["rules"]]
    assert condition["values"] == ["*"]
    header = {"name": condition["key"].removeprefix("request.headers[").removesuffix("]"), "present_match": True}
    policy = {"permissions": [{"any": True}], "principals": [{"header": header}]}
    return build_filter(
        "rbac", "filters.http.rbac.v3.RBAC", rules={"action": spec["action"], "policies": {"one": policy}}
    )


def _get_module_path(url: str, directory: str) -> str:
    return f"{directory}/{url.rpartition('/')[2].partition(':')[0]}.wasm"


def _build_plugin(spec: Json, directory: str) -> Json:
    module = spec.get("wasm", spec)
    variables = [variable["name"] for variable in module["vmConfig"]["env"]]
    name = f"plugin-{spec['priority']}"
    file = _get_module_path(module["url"], directory)
    return manifests.build_wasm_filter(
        name, file, module["pluginConfig"], variables, failure_policy=module["failStrategy"]
    )


def _build_virtual_host(spec: Json) -> Json:
    routes = [_build_route(http, match) for http in spec["http"] for match in http["match"]]
    return {"name": spec["hosts"][0], "domains": spec["hosts"], "routes": routes}


def _build_route(http: Json, match: Json) -> Json:
    if "directResponse" in http:
        response = {"status": http["directResponse"]["status"]}
        return {"name": http["name"], "match": {"path": match["uri"]["exact"]}, "direct_response": response}
    headers = [{"name": name, "string_match": value} for name, value in match["headers"].items()]
    destination = http["route"][0]["destination"]
    cluster = f"outbound|{destination['port']['number']}|{destination.get('subset', '')}|{destination['host']}"
    return {
        "match": {"prefix": "/", "headers": headers},
        "route": {"cluster": cluster, "host_rewrite_literal": http["rewrite"]["authority"], "timeout": "0s"},
        "request_headers_to_remove": http["headers"]["request"]["remove"],
    }


def _apply_patches(bootstrap: Json, patches: list[Json], directory: str) -> None:
    listener = static.get_listener(bootstrap)
    hosts = static.get_connection_manager(listener)["route_config"]["virtual_hosts"]
    configs = {
        envoy_patch["patch"]["value"].get("name"): envoy_patch
        for envoy_patch in patches
        if envoy_patch["applyTo"] == "EXTENSION_CONFIG"
    }
    for envoy_patch in patches:
        value = envoy_patch["patch"]["value"]
        patch_match = envoy_patch["match"]
        match envoy_patch["applyTo"], envoy_patch["patch"]["operation"]:
            case "HTTP_FILTER", "INSERT_BEFORE":
                config = value
                if "config_discovery" in value:
                    config = configs[value["name"]]["patch"]["value"]
                    assert value["config_discovery"]["type_urls"] == [config["typed_config"]["@type"]]
                    vm = config["typed_config"]["config"]["vm_config"]
                    vm["code"] = {
                        "local": {"filename": _get_module_path(vm["code"]["remote"]["http_uri"]["uri"], directory)}
                    }
                names = [http_filter["name"] for http_filter in static.get_http_filters(listener)]
                anchor = patch_match["listener"]["filterChain"]["filter"]["subFilter"]["name"]
                static.get_http_filters(listener).insert(names.index(anchor), config)
            case "LISTENER", "MERGE":
                listener.update(value)
            case "NETWORK_FILTER", "MERGE":
                static.get_connection_manager(listener).update(value["typed_config"])
            case "HTTP_ROUTE", "INSERT_FIRST":
                for host in hosts:
                    host["routes"].insert(0, value)
            case "CLUSTER", "ADD":
                bootstrap["static_resources"]["clusters"].append(value)
            case "CLUSTER", "MERGE":
                name = "outbound|{portNumber}||{service}".format(**patch_match["cluster"])
                next(
                    cluster for cluster in bootstrap["static_resources"]["clusters"] if cluster["name"] == name
                ).update(value)
            case other:
                assert other == ("EXTENSION_CONFIG", "ADD")

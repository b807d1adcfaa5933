"""Builders for Envoy config that toolgate does not render: baselines, backends and load balancers."""

from harness.configs import Json
from harness.static import build_socket_address
from harness.wire import Address

BUFFER_BYTES = 32 << 20


def build_typed_config(name: str, **fields: object) -> Json:
    return {"@type": f"type.googleapis.com/envoy.extensions.{name}", **fields}


def build_http_filter(name: str, message: str, **fields: object) -> Json:
    return {
        "name": f"envoy.filters.http.{name}",
        "typed_config": build_typed_config(f"filters.http.{name}.v3.{message}", **fields),
    }


ROUTER = build_http_filter("router", "Router")


def build_listener(name: str, port: int, filters: list[Json], routes: list[Json]) -> Json:
    manager = build_typed_config(
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix=name,
        http_filters=filters,
        route_config={
            "max_direct_response_body_size_bytes": BUFFER_BYTES,
            "virtual_hosts": [{"name": name, "domains": ["*"], "routes": routes}],
        },
    )
    return {
        "name": name,
        "address": build_socket_address(Address(port)),
        "per_connection_buffer_limit_bytes": BUFFER_BYTES,
        "filter_chains": [{"filters": [{"name": "http", "typed_config": manager}]}],
    }


def build_cluster(name: str, *ports: int) -> Json:
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": build_socket_address(Address(port))}} for port in ports]}]
    return {"name": name, "load_assignment": {"cluster_name": name, "endpoints": endpoints}}

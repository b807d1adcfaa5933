"""The baselines: Envoy as a plain proxy, and with its native MCP filters."""

import json
from typing import Any

from bench import catalog
from bench.backends import Backends
from bench.workloads import ProxyConfig, Workload
from harness import Json
from harness.envoy_config import BUFFER_BYTES, ROUTER, build_http_filter


def build_routes(workloads: list[Workload]) -> list[Json]:
    by_prefix = {f"/{workload.name}/": Backends.get_backend_name(workload) for workload in workloads} | {"/mcp": "mcp"}
    return [{"match": {"prefix": prefix}, "route": {"cluster": name}} for prefix, name in by_prefix.items()]


def build_jwt_filter(auth: dict[str, Any]) -> Json:
    """The baselines verify the token too, so that a ratio compares the MCP work alone."""
    provider = {
        "issuer": auth["issuer"],
        "audiences": [auth["audience"]],
        "local_jwks": {"filename": auth["jwks"]["file"]},
        "jwt_cache_config": {},
    }
    rule = {"match": {"prefix": "/"}, "requires": {"provider_name": "bench"}}
    return build_http_filter("jwt_authn", "JwtAuthentication", providers={"bench": provider}, rules=[rule])


def build_http_rule(workload: Workload) -> Json:
    return (
        {"post": catalog.build_path(workload), "body": "*"}
        if workload.has_upload
        else {"get": catalog.build_path(workload)}
    )


def build_mcp_filters(proxy_config: ProxyConfig, workloads: list[Workload]) -> list[Json]:
    if proxy_config.mcp_backend:
        server = {"name": "mcp", "mcp_cluster": {"cluster": "mcp", "path": "/mcp", "timeout": "5s"}}
        return [build_http_filter("mcp", "Mcp"), build_http_filter("mcp_router", "McpRouter", servers=[server])]
    listing = {
        "description": catalog.DESCRIPTION,
        "input_schema": json.dumps(catalog.INPUT_SCHEMA, separators=(",", ":")),
    }
    tools = [
        {"name": workload.name, "http_rule": build_http_rule(workload), "tool_list_config": listing}
        for workload in catalog.pad_workloads(proxy_config, workloads)
    ]
    bridge = build_http_filter(
        "mcp_json_rest_bridge",
        "McpJsonRestBridge",
        tool_config={"tool_list_local": {}, "tools": tools},
        max_request_body_size=BUFFER_BYTES,
        max_response_body_size=BUFFER_BYTES,
    )
    return [bridge, ROUTER]

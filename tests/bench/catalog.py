"""The tools of a `ProxyConfig`, and toolgate's config for them."""

from typing import Any

from bench.backends import Backends
from bench.workloads import ROLE_ENTRY, RULE_BODIES, ProxyConfig, Workload

INPUT_SCHEMA = {
    "type": "object",
    "required": ["customerId"],
    "properties": {
        "customerId": {"type": "string", "maxLength": 40},
        "status": {"type": "string", "enum": ["open", "shipped", "refunded"]},
        "limit": {"type": "integer", "minimum": 1, "maximum": 500},
    },
}
STRING_SCHEMA = {"type": "string"}
ORDER_SCHEMA = {
    "type": "object",
    "required": ["id", "status", "total"],
    "properties": dict.fromkeys(["customer", "region", "placedAt"], STRING_SCHEMA)
    | {
        "id": {"type": "integer"},
        "status": {"enum": ["open", "shipped", "refunded"]},
        "total": {"type": "number", "minimum": 0},
        "paid": {"type": "boolean"},
        "iban": STRING_SCHEMA | {"pattern": "^[A-Z]{2}[0-9]{20}$"},
        "address": {"type": "object", "properties": {"city": STRING_SCHEMA, "postcode": STRING_SCHEMA}},
        "tags": {"type": "array", "items": STRING_SCHEMA},
        "note": {"type": ["string", "null"]},
    },
}
PAGE_SCHEMA = {
    "type": "object",
    "properties": {"customerId": STRING_SCHEMA, "items": {"type": "array", "items": ORDER_SCHEMA}},
}
DESCRIPTION = "List one customer's orders, newest first, optionally only those that have one status."

VERBS = ["List", "Create", "Cancel", "Approve", "Export", "Archive", "Compare", "Schedule", "Merge", "Audit"]
NOUNS = ["orders", "invoices", "shipments", "tickets", "contracts", "payments", "quotes", "returns", "visits"]
# Every tool has a customer argument, so this query scores the entire catalog.
QUERY = "Cancel the shipments of a customer in region 4321"
BEST_MATCH = "other-4321"


def pad_workloads(proxy_config: ProxyConfig, workloads: list[Workload]) -> list[Workload]:
    rule = ROLE_ENTRY if proxy_config.jwt else {}
    padding_config = ProxyConfig(progressive=proxy_config.progressive)
    return workloads + [
        Workload(f"other-{n}", proxy_config=padding_config, rule=rule)
        for n in range(proxy_config.tools - len(workloads))
    ]


def build_path(workload: Workload) -> str:
    return f"/{workload.name}/customers/{{customerId}}/orders"


def build_description(workload: Workload) -> str:
    """Searched tools get distinct descriptions, as in a real catalog."""
    if workload.method == "search_tools" or not workload.proxy_config.progressive:
        return DESCRIPTION
    number = int(workload.name.rpartition("-")[2])
    verb = VERBS[number % len(VERBS)]
    noun = NOUNS[number % len(NOUNS)]
    return f"{verb} the {noun} of region {number}, newest first, optionally only those that have one status."


def build_tool(workload: Workload) -> dict[str, Any]:
    common: dict[str, Any] = {
        "name": workload.name,
        "description": build_description(workload),
        "inputSchema": INPUT_SCHEMA,
    }
    if workload.proxy_config.mcp_backend:
        return common | {"apiType": "mcp", "serviceId": "mcp", "path": "/mcp"}
    metadata: dict[str, Any] = {"routing": {"parameters": {"customerId": "path", "status": "query", "limit": "query"}}}
    if workload.has_upload:
        common |= {"method": "POST", "inputSchema": PAGE_SCHEMA | {"required": ["customerId"]}}
        metadata = {"routing": {"parameters": {"customerId": "path"}}}
    if workload.has_output_schema:
        common["outputSchema"] = PAGE_SCHEMA
    if workload.is_cached:
        metadata |= {"safety": {"read_only": True, "idempotent": True}, "runtime": {"cacheTtlSeconds": 3600}}
    return common | {
        "serviceId": Backends.get_backend_name(workload),
        "path": build_path(workload),
        "toolMetadata": metadata,
    }


def build_config(
    proxy_config: ProxyConfig, workloads: list[Workload], ports: dict[str, int], auth: dict[str, Any]
) -> dict[str, Any]:
    entries = pad_workloads(proxy_config, workloads)
    policy: dict[str, Any]
    if proxy_config.jwt:
        manager_entry = {"req-acc": ["roles"], "permission": {"roles": "manager"}}
        entries += [Workload(f"hidden-{n}", rule=manager_entry) for n in range(proxy_config.tools // 10)]
        rules = {f"{build_path(workload)}@get": workload.rule for workload in entries}
        policy = {"auth": auth, "rule": {"endpointRules": rules, "ruleBodies": RULE_BODIES}}
    else:
        policy = {"auth": "none", "access-control": {"enabled": False}}
    if proxy_config.progressive:
        policy["search"] = {"progressive": True}
    return policy | {
        "telemetry": {"metrics": proxy_config.metrics},
        "backends": {name: {"url": f"http://127.0.0.1:{port}"} for name, port in ports.items()},
        "mcp-router": {"tools": [build_tool(workload) for workload in entries]},
    }

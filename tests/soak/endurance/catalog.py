"""The config under test, and the data that its backends return."""

from harness import (
    SESSION_VERSION,
    STATELESS_VERSION,
    ConfigDirectory,
    Json,
    build_policy_config,
    build_schema,
    build_tool,
)
from harness.rules import build_filter_entry, build_role_entry, build_row_condition
from integration.support import ALLOW_ALL_ENTRY, build_mcp_tool
from soak.credentials import build_credential

BACKENDS = ("api", "issuer", "legacy_mcp", "modern_mcp")
REGIONS = ("north", "south", "east", "west")
ROWS = [{"id": number, "region": REGIONS[number % 4], "iban": f"NO{number}"} for number in range(40)]
SHORT_TIMEOUT_MS = 200

ARGUMENTS = build_schema(["key"], key="string", fault_mode="string", padding="string", size="integer")
CACHEABLE = {"read_only": True, "idempotent": True}
OWN_ROWS = build_filter_entry(
    row={"role": {"clerk": [build_row_condition("region", "=", "@region")], "manager": "*"}},
    col={"role": {"clerk": "!iban", "manager": "*"}},
)


def _build_rest_tool(name: str, path: str = "/echo", method: str = "POST", **fields: object) -> Json:
    return build_tool(name, path, method, inputSchema=ARGUMENTS, endpoint=f"{name}@call", **fields)


TOOLS = [
    _build_rest_tool("rest"),
    _build_rest_tool("for_managers"),
    _build_rest_tool("short_timeout", runtime={"timeoutMs": SHORT_TIMEOUT_MS}),
    _build_rest_tool("filtered", "/rows"),
    _build_rest_tool("cached", "/echo", "GET", safety=CACHEABLE, runtime={"cacheTtlSeconds": 3}),
    _build_rest_tool(
        "cached_filtered", "/rows", "GET", safety=CACHEABLE, runtime={"cacheTtlSeconds": 3, "cacheScope": "shared"}
    ),
    _build_rest_tool("service", serviceId="with_service"),
    _build_rest_tool("exchange", serviceId="with_exchange"),
    build_mcp_tool("mcp_legacy", SESSION_VERSION, "legacy_mcp", inputSchema=ARGUMENTS),
    build_mcp_tool("mcp_exchange", SESSION_VERSION, "legacy_mcp_with_exchange", inputSchema=ARGUMENTS),
    build_mcp_tool("mcp_modern", STATELESS_VERSION, "modern_mcp", inputSchema=ARGUMENTS),
]
STEADY_NAMES = [each["name"] for each in TOOLS]
CHANGING = "changing"
RULES = {"for_managers": build_role_entry("manager"), "filtered": OWN_ROWS, "cached_filtered": OWN_ROWS}


def build_config(config_directory: ConfigDirectory, generation: int, *more: Json) -> Json:
    """Generations differ in the path of one tool, and in the tools that nobody calls."""
    api, issuer, legacy = (config_directory.backends[name] for name in ("api", "issuer", "legacy_mcp"))
    backends = {
        "with_service": {"url": api.url, "credential": build_credential(issuer, "service")},
        "with_exchange": {"url": api.url, "credential": build_credential(issuer, "exchange")},
        "legacy_mcp_with_exchange": {
            "url": legacy.url,
            "credential": build_credential(issuer, "exchange", "https://mcp.example.com"),
        },
    }
    unused_tools = [_build_rest_tool(f"spare_{generation}_{number}") for number in range(generation % 7)]
    tools = [*TOOLS, _build_rest_tool(CHANGING, f"/echo/{generation}"), *unused_tools, *more]
    return build_policy_config({each["name"]: RULES.get(each["name"], ALLOW_ALL_ENTRY) for each in tools}, *tools) | {
        "backends": backends
    }

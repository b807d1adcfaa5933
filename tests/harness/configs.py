"""Builders for config documents. `ConfigDirectory` adds the `auth` and `backends` sections that they omit."""

from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]


def build_schema(required: Iterable[str] = (), /, **properties: str | Json) -> Json:
    """An object schema. A property given as a string is a type name."""
    property_schemas = {
        name: {"type": definition} if isinstance(definition, str) else definition
        for name, definition in properties.items()
    }
    return {"type": "object", "properties": property_schemas, **({"required": list(required)} if required else {})}


def build_tool(name: str, path: str | None = None, method: str = "GET", /, **fields: Any) -> Json:
    """A tool at `/<name>` on the backend `api`. `routing`, `safety`, `runtime` and `lifecycle` go in its metadata."""
    metadata = {key: fields.pop(key) for key in ("routing", "safety", "runtime", "lifecycle") if key in fields}
    metadata |= fields.pop("toolMetadata", {})
    return {
        "name": name,
        "description": f"The {name} tool",
        **({} if "targetHost" in fields else {"serviceId": "api"}),
        "path": path or f"/{name}",
        "method": method,
        **({"toolMetadata": metadata} if metadata else {}),
        **fields,
    }


def build_open_config(*tools: Json, **router: Any) -> Json:
    """A config with no authentication and no access control."""
    return {"auth": "none", "access-control": {"enabled": False}, "mcp-router": {"tools": list(tools), **router}}


def build_policy_config(
    entries: dict[str, Json], *extra_tools: Json, bodies: Json | None = None, **access: Any
) -> Json:
    """A config that requires tokens. `entries` maps tool names to rule entries.

    A name that is not in `extra_tools` gets a default GET tool.
    """
    tools_by_name = {entry["name"]: entry for entry in extra_tools}
    tools = {name: build_tool(name) for name in entries} | tools_by_name
    endpoint_keys = {
        name: tool.get("endpoint", f"{tool['path']}@{tool['method'].lower()}") for name, tool in tools.items()
    }
    rules = {"endpointRules": {endpoint_keys[name]: entry for name, entry in entries.items()}}
    return {
        "mcp-router": {"tools": list(tools.values())},
        "rule": rules | ({"ruleBodies": bodies} if bodies else {}),
        **({"access-control": access} if access else {}),
    }

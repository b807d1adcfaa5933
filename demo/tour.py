"""The demo's output: the same calls by each caller, through the official Python client, and the next steps."""

import json
import shlex
import textwrap
from pathlib import Path
from typing import Any

from mcp import Client, MCPError
from mcp.client.oauth import BearerAuth
from mcp_types import TextContent

from demo.identity import CALLERS

CALLS: list[tuple[str, dict[str, Any]]] = [
    ("list_orders", {}),
    ("get_order", {"id": 2}),
    ("refund_order", {"id": 4}),
]


async def show_calls(url: str, tokens: dict[str, str]) -> None:
    for role, token in tokens.items():
        print(f"\nAs a {role}, with the claims {json.dumps(CALLERS[role])}")
        async with Client(url, auth=BearerAuth(token)) as client:
            tool_list = await client.list_tools()
            print("  tools:", ", ".join(tool.name for tool in tool_list.tools))
            for name, arguments in CALLS:
                print(f"  {name} {json.dumps(arguments)}")
                print(textwrap.indent(await call_and_format(client, name, arguments), "    "))


async def call_and_format(client: Client, name: str, arguments: dict[str, Any]) -> str:
    try:
        result = await client.call_tool(name, arguments)
    except MCPError as error:
        return f"error: {error.message}"
    if result.is_error:
        return "error: " + " ".join(block.text for block in result.content if isinstance(block, TextContent))
    value = result.structured_content
    return format_table(value.get("items", [value]))


def format_table(rows: list[dict[str, Any]]) -> str:
    lines = [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines)


def show_next_steps(url: str, tokens: dict[str, str], config: Path) -> None:
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_orders"}}
    curl = [
        *("curl", "-s", url),
        *("-H", "Content-Type: application/json"),
        *("-H", "Accept: application/json, text/event-stream"),
        *("-d", json.dumps(call, separators=(",", ":"))),
        *("-H", f"Authorization: Bearer {tokens['clerk']}"),
    ]
    server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {tokens['manager']}"}}
    print(f"\nCall it yourself, as the clerk:\n\n{shlex.join(curl)}")
    print(f"\nOr connect an MCP client, as the manager:\n\n{json.dumps({'mcpServers': {'orders': server}}, indent=2)}")
    print(f"\nEdit {config} and the gateway reloads it.", flush=True)

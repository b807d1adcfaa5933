"""The request that a workload sends to a proxy, and the check of its response."""

import json
from collections.abc import Iterator
from typing import Any

import httpx

from bench import catalog, payloads
from bench.processes import BenchError
from bench.proxies import LAYOUTS, BenchProxy
from bench.workloads import ARGUMENTS, Workload

VERSION = "2025-11-25"
HEADERS = {
    "accept": "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": VERSION,
}


def build_message(proxy: BenchProxy, headers: dict[str, str], **members: object) -> httpx.Request:
    body = payloads.encode_json({"jsonrpc": "2.0", **members})
    return httpx.Request("POST", f"{proxy.url}/mcp", headers=HEADERS | proxy.headers | headers, content=body)


def send_request(request: httpx.Request) -> httpx.Response:
    with httpx.Client(timeout=60) as client:
        return client.send(request)


def open_session(proxy: BenchProxy) -> dict[str, str]:
    params = {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    response = send_request(build_message(proxy, {}, id=0, method="initialize", params=params))
    if "mcp-session-id" not in response.headers:
        raise BenchError(f"{proxy.variant} opened no session: {response.status_code} {response.text[:500]}")
    session = {"mcp-session-id": response.headers["mcp-session-id"]}
    send_request(build_message(proxy, session, method="notifications/initialized"))
    return session


def build_request(workload: Workload, proxy: BenchProxy) -> httpx.Request:
    if workload.method == "tools/list":
        return build_message(proxy, {}, id=1, method=workload.method)
    if workload.method == "search_tools":
        params = {"name": workload.method, "arguments": {"query": catalog.QUERY}}
        return build_message(proxy, {}, id=1, method="tools/call", params=params)
    if proxy.variant == "plain" and not workload.proxy_config.mcp_backend:
        query = dict(ARGUMENTS)
        path = catalog.build_path(workload).format(customerId=query.pop("customerId"))
        if workload.has_upload:
            return httpx.Request("POST", proxy.url + path, content=payloads.encode_json(workload.payload))
        return httpx.Request(
            "GET", proxy.url + path, params={name: str(value) for name, value in query.items()}, headers=proxy.headers
        )
    session = open_session(proxy) if workload.proxy_config.mcp_backend else {}
    return build_message(
        proxy, session, id=1, method=workload.method, params={"name": workload.name, "arguments": workload.arguments}
    )


def generate_comparisons(workload: Workload, variant: str, response: Any) -> Iterator[tuple[object, object]]:
    """Pairs of an actual and an expected value."""
    if variant == "plain" and not workload.proxy_config.mcp_backend:
        yield response, workload.payload
        return
    yield response["id"], 1
    result = response["result"]
    if workload.method == "tools/list":
        listed_schemas = {tool["name"]: tool["inputSchema"] for tool in result["tools"]}
        yield (
            listed_schemas,
            {entry.name: catalog.INPUT_SCHEMA for entry in catalog.pad_workloads(workload.proxy_config, [workload])},
        )
        return
    if workload.method == "search_tools":
        actual = result["structuredContent"]["tools"]
        yield (len(actual), actual[0]["name"], actual[0]["inputSchema"]), (12, catalog.BEST_MATCH, catalog.INPUT_SCHEMA)
        return
    expected = workload.filtered_payload if variant in LAYOUTS else workload.payload
    yield json.loads(result["content"][0]["text"]), expected
    if variant in LAYOUTS:
        yield result["structuredContent"], expected


def check_response(workload: Workload, variant: str, request: httpx.Request) -> int:
    """Sends the request once, checks the response, and returns its size in bytes."""
    response = send_request(request)
    try:
        if all(actual == expected for actual, expected in generate_comparisons(workload, variant, response.json())):
            return len(response.content)
    except LookupError, ValueError:
        pass
    raise BenchError(
        f"{variant} gave an incorrect response to {workload.name}: {response.status_code} {response.text[:500]}"
    )

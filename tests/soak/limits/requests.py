"""Oversized and costly client requests."""

from collections.abc import Iterator

from harness import SESSION_VERSION, Client, ConfigDirectory, Json, McpResponse, build_schema, build_tool, wire
from harness.client import HeaderEdits, Sender
from soak.limits.case import (
    KIB,
    MIB,
    PLAIN,
    REJECTED,
    SERVED,
    Case,
    Send,
    build_config,
    build_nested_text,
    build_post_tool,
    build_sender,
    to_compact_json,
)


def build_sized_sender(size: int, sender: Sender = wire.send_http1, piece: int | None = None) -> Send:
    def send(client: Client) -> McpResponse:
        client.sender = sender
        request = client.build_call_request("subject", {"text": "@"})
        assert isinstance(request.body, bytes)
        body = request.body.replace(b"@", b"x" * (size - len(request.body) + 1))
        request.body = [body[offset : offset + piece] for offset in range(0, size, piece)] if piece else body
        return client.send(request)

    return send


def build_message_sender(**members: object) -> Send:
    return lambda client: client.post(client.build_message("tools/call", {"name": "subject"}) | members)


def build_header_sender(headers: HeaderEdits) -> Send:
    return lambda client: client.call("subject", {}, headers)


def build_claims_sender(config_directory: ConfigDirectory, **claims: object) -> Send:
    return build_header_sender({"authorization": f"Bearer {config_directory.token_issuer.issue_token((), **claims)}"})


def build_legacy_sender(method: str, params: Json) -> Send:
    return lambda client: Client(client.address, SESSION_VERSION, client.token).request(method, params)


def list_cases(config_directory: ConfigDirectory) -> Iterator[Case]:
    yield Case("1 MiB", SERVED, PLAIN, build_sized_sender(MIB))
    yield Case("1 MiB and a byte", REJECTED, PLAIN, build_sized_sender(MIB + 1))
    yield Case("64 MiB", REJECTED, PLAIN, build_sized_sender(64 * MIB))
    yield Case("64 MiB in chunks", REJECTED, PLAIN, build_sized_sender(64 * MIB, piece=MIB))
    yield Case("16 MiB over HTTP/2", REJECTED, PLAIN, build_sized_sender(16 * MIB, wire.send_http2, MIB))

    yield Case("depth 128", SERVED, PLAIN, build_sender(f'{{"a":{build_nested_text(125)}}}'))
    yield Case("depth 129", REJECTED, PLAIN, build_sender(f'{{"a":{build_nested_text(126)}}}'))
    yield Case("depth 500,000", REJECTED, PLAIN, build_sender(f'{{"a":{build_nested_text(500_000)}}}'))
    deepest = build_config(build_post_tool(), maxJsonDepth=512)
    yield Case("depth 512 of 512", SERVED | REJECTED, deepest, build_sender(build_nested_text(510, '{"a":', "1", "}")))
    yield Case("depth 513 of 512", REJECTED, deepest, build_sender(build_nested_text(511, '{"a":', "1", "}")))

    keys = ",".join(f'"{number:x}":0' for number in range(100_000))
    yield Case("100,000 keys", SERVED, PLAIN, build_sender(f"{{{keys}}}"))
    yield Case("100,000 keys and a repeat", REJECTED, PLAIN, build_sender(f'{{{keys},"0":1}}'))
    integer = build_config(build_post_tool(inputSchema=build_schema(n="integer")))
    yield Case("an integer of 1,000,000 digits", SERVED | REJECTED, integer, build_sender(f'{{"n":{"9" * 1_000_000}}}'))
    yield Case("an integer with a huge exponent", SERVED | REJECTED, integer, build_sender('{"n":1e999999999}'))
    integers = build_config(
        build_post_tool(inputSchema=build_schema(n={"type": "array", "items": {"type": "integer"}}))
    )
    expanding = build_sender(f'{{"n":[{",".join(["1e79"] * 200_000)}]}}')
    yield Case("200,000 integers of 1e79", SERVED | REJECTED, integers, expanding)

    yield Case("an id of 8 KiB", SERVED, PLAIN, build_message_sender(id="i" * (8 * KIB - 2)))
    yield Case("an id of 8 KiB and a byte", REJECTED, PLAIN, build_message_sender(id="i" * (8 * KIB - 1)))
    yield Case("a method of 900 KiB", REJECTED, PLAIN, build_legacy_sender("m" * 900 * KIB, {}))
    yield Case("a tool name of 900 KiB", REJECTED, PLAIN, build_legacy_sender("tools/call", {"name": "n" * 900 * KIB}))
    yield Case("a cursor of 900 KiB", REJECTED, PLAIN, build_legacy_sender("tools/list", {"cursor": "c" * 900 * KIB}))
    yield Case(
        "a list query of 900 KiB",
        SERVED | REJECTED,
        PLAIN,
        build_legacy_sender("tools/list", {"query": "q " * 450 * KIB}),
    )
    yield Case(
        "a batch of 300,000",
        REJECTED,
        PLAIN,
        lambda client: client.post({}, body=to_compact_json([{}] * 300_000).encode()),
    )

    yield Case("a header of 100 KiB", REJECTED, PLAIN, build_header_sender({"x-large": "h" * 100 * KIB}))
    yield Case("1,000 headers", REJECTED, PLAIN, build_header_sender({f"x-{number}": "h" for number in range(1000)}))
    yield Case(
        "a correlation id of 55 KiB",
        SERVED | REJECTED,
        PLAIN,
        build_header_sender({"x-correlation-id": "c" * 55 * KIB}),
    )
    yield Case("10,000 accepted types", REJECTED, PLAIN, build_header_sender({"accept": "a/b," * 10_000}))
    yield Case(
        "a token that is 55 KiB of junk",
        REJECTED,
        PLAIN,
        build_header_sender({"authorization": "Bearer " + "t" * 55 * KIB}),
    )
    yield Case(
        "a token with 10,000 roles",
        SERVED | REJECTED,
        PLAIN,
        build_claims_sender(config_directory, roles=["r"] * 10_000),
    )
    deep_claim: object = "core"
    for _ in range(90):
        deep_claim = [deep_claim]
    yield Case("a claim of depth 90", SERVED | REJECTED, PLAIN, build_claims_sender(config_directory, deep=deep_claim))

    yield from _list_mapping_cases()


def _list_mapping_cases() -> Iterator[Case]:
    def build_mapping_config(location: str | Json) -> Json:
        path = "/subject/{a}" if location == "path" else "/subject"
        return build_config(
            build_tool("subject", path, inputSchema=build_schema(["a"], a={}), routing={"parameters": {"a": location}})
        )

    def build_content_type_config(content_type: str) -> Json:
        return build_config(build_post_tool(routing={"contentType": content_type}))

    for location in ("path", "query", "header", "cookie"):
        yield Case(
            f"61 KiB in a {location}", REJECTED, build_mapping_config(location), build_sender({"a": "x" * 61 * KIB})
        )
    long_name = {"n" * 500 * KIB: [0] * 200_000}
    yield Case(
        "a long query name for 200,000 items", REJECTED, build_config(build_tool("subject")), build_sender(long_name)
    )
    deep_object = build_mapping_config({"in": "query", "style": "deepObject"})
    yield Case(
        "a deepObject of depth 100",
        SERVED | REJECTED,
        deep_object,
        build_sender(build_nested_text(100, '{"a":', "1", "}")),
    )
    yield Case("a long deepObject name for 200,000 items", REJECTED, deep_object, build_sender({"a": long_name}))
    form, multipart = (
        build_content_type_config("application/x-www-form-urlencoded"),
        build_content_type_config("multipart/form-data"),
    )
    yield Case("a long form name for 200,000 items", REJECTED, form, build_sender(long_name))
    yield Case("200,000 parts", REJECTED, multipart, build_sender({"a": [0] * 200_000}))
    yield Case("a long part name for 9,000 parts", REJECTED, multipart, build_sender({"n" * 900 * KIB: [0] * 9000}))

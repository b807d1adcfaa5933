"""Oversized and costly responses from a REST backend or a token endpoint."""

import gzip
import itertools
import zlib
from collections.abc import Iterator

from harness import ConfigDirectory, Reply
from harness.rules import build_filter_entry, build_row_condition
from soak.credentials import build_credential
from soak.limits.case import (
    FAILED,
    KIB,
    MIB,
    PLAIN,
    REJECTED,
    SERVED,
    Case,
    build_config,
    build_nested_text,
    build_post_tool,
)

JSON = {"content-type": "application/json"}


def build_json_body(size: int) -> bytes:
    return b'{"a":"%s"}' % (b"x" * (size - 8))


def build_array(element: bytes, size: int = 4 * MIB) -> bytes:
    return b"[%s]" % b",".join([element] * ((size - 2) // (len(element) + 1)))


def build_encoded_reply(body: bytes, encoding: str) -> Reply:
    return Reply.json(body, headers={"content-encoding": encoding})


def compress_gibibyte_of_zeros(window_bits: int) -> bytes:
    """A full flush makes each block stand alone, so one can be repeated. The stream has no end."""
    packer = zlib.compressobj(9, wbits=window_bits)
    first, later = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + later * 1023


def list_cases(config_directory: ConfigDirectory) -> Iterator[Case]:
    yield Case("4 MiB", SERVED, PLAIN, reply=Reply.json(build_json_body(4 * MIB)))
    yield Case("4 MiB and a byte", FAILED, PLAIN, reply=Reply.json(build_json_body(4 * MIB + 1)))
    yield Case("64 MiB", FAILED, PLAIN, reply=Reply.json(build_json_body(64 * MIB)))
    yield Case(
        "2 GiB in chunks", FAILED, PLAIN, reply=Reply(200, headers=JSON, chunks=itertools.repeat(b" " * MIB, 2048))
    )
    yield Case("an error of 2 GiB", FAILED, PLAIN, reply=Reply(400, chunks=itertools.repeat(b"e" * MIB, 2048)))
    yield Case("50,000 chunks of a byte", SERVED, PLAIN, reply=Reply(chunks=itertools.repeat(b"x", 50_000)))
    yield Case(
        "4 MiB of control characters", SERVED, PLAIN, reply=Reply.with_content_type("text/plain", b"\x01" * 4 * MIB)
    )
    yield Case("an image of 4 MiB", SERVED, PLAIN, reply=Reply.with_content_type("image/png", b"\xff" * 4 * MIB))

    yield Case("depth 128", SERVED, PLAIN, reply=Reply.json(build_nested_text(128).encode()))
    yield Case("depth 129", FAILED, PLAIN, reply=Reply.json(build_nested_text(129).encode()))
    yield Case("depth 2,000,000", FAILED, PLAIN, reply=Reply.json(build_nested_text(2_000_000).encode()))

    yield Case(
        "gzip to 4 MiB", SERVED, PLAIN, reply=build_encoded_reply(gzip.compress(build_json_body(4 * MIB)), "gzip")
    )
    yield Case(
        "gzip to 4 MiB and a byte",
        FAILED,
        PLAIN,
        reply=build_encoded_reply(gzip.compress(build_json_body(4 * MIB + 1)), "gzip"),
    )
    yield Case("gzip to 1 GiB", FAILED, PLAIN, reply=build_encoded_reply(compress_gibibyte_of_zeros(31), "gzip"))
    yield Case("deflate to 1 GiB", FAILED, PLAIN, reply=build_encoded_reply(compress_gibibyte_of_zeros(15), "deflate"))
    yield Case(
        "gzip twice to 1 GiB",
        FAILED,
        PLAIN,
        reply=build_encoded_reply(gzip.compress(compress_gibibyte_of_zeros(31)), "gzip, gzip"),
    )
    yield Case(
        "1,024 gzip members of 1 MiB",
        FAILED,
        PLAIN,
        reply=build_encoded_reply(gzip.compress(b"x" * MIB) * 1024, "gzip"),
    )
    yield Case(
        "200,000 empty gzip members",
        SERVED | FAILED,
        PLAIN,
        reply=build_encoded_reply(gzip.compress(b"") * 200_000, "gzip"),
    )

    yield Case("a header of 100 KiB", FAILED, PLAIN, reply=Reply.json({}, headers={"x-large": "h" * 100 * KIB}))
    yield Case("1,000 headers", FAILED, PLAIN, reply=Reply.json({}, headers={f"x-{n}": "h" for n in range(1000)}))

    rule = build_filter_entry(
        row={"user": {"alice": [build_row_condition("a", "=", 1)]}}, col={"user": {"alice": "!b"}}
    )
    filtering = build_config(build_post_tool(), rule)
    deep_row = b'{"a":1,"c":%s}' % build_nested_text(125, '{"c":', '{"b":1}', "}").encode()
    yield Case("500,000 rows to filter", SERVED, filtering, reply=Reply.json(build_array(b'{"a":1}')))
    yield Case("2,000,000 scalars to filter", SERVED | FAILED, filtering, reply=Reply.json(build_array(b"0")))
    yield Case("4 MiB of rows of depth 128 to filter", SERVED, filtering, reply=Reply.json(build_array(deep_row)))

    yield from _list_token_cases(config_directory)


def _list_token_cases(config_directory: ConfigDirectory) -> Iterator[Case]:
    responses = {
        "a token of 16 KiB": (SERVED, Reply.json({"access_token": "t" * 16 * KIB})),
        "a token of 16 KiB and a byte": (REJECTED, Reply.json({"access_token": "t" * (16 * KIB + 1)})),
        "a token that lasts 1e308 s": (SERVED, Reply.json({"access_token": "t", "expires_in": 1e308})),
        "a token reply of depth 100,000": (REJECTED, Reply.json(build_nested_text(100_000).encode())),
        "a token reply of 1.5 GiB": (REJECTED, Reply(chunks=itertools.repeat(b" " * MIB, 1536))),
    }
    for number, (name, (allowed, reply)) in enumerate(responses.items()):
        # A resource of its own keeps each case from reusing the previous case's cached token.
        credential = build_credential(config_directory.backends["issuer"], "service", f"https://{number}.example.com")
        backends = {"api": {"url": config_directory.backends["api"].url, "credential": credential}}
        yield Case(name, allowed, PLAIN | {"backends": backends}, token_reply=reply)

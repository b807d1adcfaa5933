"""JSON Schemas that are past a limit, or costly to apply."""

import itertools
from collections.abc import Iterator

from harness import ConfigDirectory, Json, Reply, build_schema
from soak.limits.case import (
    COSTLY_INVALID,
    COSTLY_VALID,
    FAILED,
    MIB,
    SERVED,
    UNLOADABLE,
    Case,
    Send,
    build_config,
    build_nested_text,
    build_post_tool,
    build_sender,
    to_compact_json,
)

NODE = {"$ref": "#/$defs/node"}


def build_schema_config(value: Json, **definitions: Json) -> Json:
    """A catalog whose tool has the one argument `a`."""
    return build_config(
        build_post_tool(inputSchema=build_schema(a=value) | ({"$defs": definitions} if definitions else {}))
    )


def build_raw_sender(text: str) -> Send:
    return build_sender(f'{{"a":{text}}}')


def build_doubling_definitions(keyword: str, levels: int) -> dict[str, Json]:
    """Definitions under which `node` applies 2 ** `levels` subschemas to one value."""
    names = ["node", *(f"level{number}" for number in range(levels))]
    steps = {name: {keyword: [{"$ref": f"#/$defs/{below}"}] * 2} for name, below in itertools.pairwise(names)}
    return steps | {names[-1]: {"type": "string"}}


def list_cases(_: ConfigDirectory) -> Iterator[Case]:
    yield from _list_over_limit_cases()
    yield from _list_composition_cases()
    yield from _list_recursion_cases()
    yield from _list_large_value_cases()


def _list_over_limit_cases() -> Iterator[Case]:
    deep: Json = {}
    for _ in range(70):
        deep = {"items": deep}
    yield Case("over 1 MiB", UNLOADABLE, build_schema_config({"description": "d" * MIB}))
    yield Case("depth 70", UNLOADABLE, build_schema_config(deep))
    yield Case(
        "5,000 subschemas",
        UNLOADABLE,
        build_schema_config(build_schema(**{f"p{number}": "string" for number in range(5000)})),
    )
    yield Case("257 branches", UNLOADABLE, build_schema_config({"anyOf": [{"const": number} for number in range(257)]}))
    yield Case("a $ref to itself", COSTLY_VALID, build_schema_config(NODE, node=NODE), build_raw_sender("1"))
    chain: Json = {f"link{number}": {"$ref": f"#/$defs/link{number + 1}"} for number in range(2000)} | {"link2000": {}}
    yield Case(
        "a chain of 2,000 $refs",
        COSTLY_VALID,
        build_schema_config({"$ref": "#/$defs/link0"}, **chain),
        build_raw_sender("1"),
    )


def _list_composition_cases() -> Iterator[Case]:
    for keyword in ("anyOf", "oneOf"):
        yield Case(
            f"{keyword} doubled 40 times",
            UNLOADABLE,
            build_schema_config(NODE, **build_doubling_definitions(keyword, 40)),
        )
        yield Case(
            f"{keyword} doubled 9 times",
            COSTLY_INVALID,
            build_schema_config(NODE, **build_doubling_definitions(keyword, 9)),
            build_raw_sender("1"),
        )
    each = build_schema_config({"items": NODE}, **build_doubling_definitions("anyOf", 9))
    yield Case("anyOf doubled 9 times, for 4,000 bad items", COSTLY_INVALID, each, build_sender({"a": [0] * 3900}))
    each = build_schema_config({"items": NODE}, **build_doubling_definitions("allOf", 9))
    yield Case("allOf doubled 9 times, for 4,000 bad items", COSTLY_INVALID, each, build_sender({"a": [0] * 3900}))
    yield Case("allOf doubled 9 times, for 300,000 items", COSTLY_VALID, each, build_sender({"a": [""] * 300_000}))
    wide = build_schema_config({"items": {"oneOf": [{"const": number} for number in range(256)]}})
    yield Case("oneOf 256, for 500,000 items", COSTLY_VALID, wide, build_sender({"a": [0] * 500_000}))


def _list_recursion_cases() -> Iterator[Case]:
    child = {"type": "object", "properties": {"c": NODE}}
    shapes: dict[str, Json] = {
        "anyOf": {"anyOf": [child | {"maxProperties": 1}, child]},
        "oneOf": {"oneOf": [child, {"allOf": [child, {"required": ["other"]}]}]},
        "allOf": {"allOf": [child, child | {"maxProperties": 1}]},
        "if": {"if": child, "then": child, "else": child},
        "unevaluatedProperties": {"allOf": [child], "unevaluatedProperties": False},
    }
    for name, node in shapes.items():
        config = build_schema_config(NODE, node=node)
        yield Case(
            f"recursive {name}, depth 100",
            COSTLY_VALID,
            config,
            build_raw_sender(build_nested_text(100, '{"c":', "{}", "}")),
        )
        yield Case(
            f"recursive {name}, bad at depth 100",
            COSTLY_INVALID,
            config,
            build_raw_sender(build_nested_text(100, '{"c":', "1", "}")),
        )
    items = build_schema_config(NODE, node={"anyOf": [{"prefixItems": [NODE]}], "unevaluatedItems": False})
    yield Case("recursive unevaluatedItems, depth 100", COSTLY_VALID, items, build_raw_sender(build_nested_text(100)))
    masked = build_schema_config(NODE, node={"anyOf": [child, build_schema(c=NODE, pin={"x-mask": True})]})
    yield Case(
        "a recursive mask, depth 100",
        COSTLY_VALID,
        masked,
        build_raw_sender(build_nested_text(100, '{"c":', '{"pin":1}', "}")),
    )
    unique = build_schema_config(NODE, node={"uniqueItems": True, "items": NODE})
    core = to_compact_json(list(range(140_000)))
    yield Case(
        "recursive uniqueItems over 1 MB",
        COSTLY_VALID,
        unique,
        build_raw_sender(build_nested_text(120, "[" + "".join(f"{n}," for n in range(20)), core)),
    )


def _list_large_value_cases() -> Iterator[Case]:
    unique = build_schema_config({"uniqueItems": True})
    arrays: dict[str, list[object]] = {
        "150,000 integers": [*range(150_000)],
        "80,000 objects": [{"k": number} for number in range(80_000)],
        "100,000 arrays": [[number] for number in range(100_000)],
        "40,000 integers that are one double": [10**23 + number for number in range(40_000)],
        "40,000 objects that swap values": [{"x": number, "y": 40_000 - number} for number in range(40_000)],
    }
    for name, array in arrays.items():
        yield Case(f"uniqueItems, {name}", COSTLY_VALID, unique, build_sender({"a": array}))
    yield Case("uniqueItems, a repeat at the end", COSTLY_INVALID, unique, build_sender({"a": [*range(150_000), 0]}))
    keys = {f"{number:x}": 0 for number in range(50_000)}
    yield Case(
        "uniqueItems, two objects of 50,000 keys",
        COSTLY_INVALID,
        unique,
        build_sender({"a": [keys, dict(reversed(keys.items()))]}),
    )

    closed = build_schema_config(
        {"anyOf": [{"patternProperties": {f"^{digit:x}": {}}} for digit in range(16)], "unevaluatedProperties": False}
    )
    yield Case("unevaluatedProperties, 50,000 keys", COSTLY_VALID, closed, build_sender({"a": keys}))
    yield Case(
        "unevaluatedProperties, 50,000 keys and a stray", COSTLY_INVALID, closed, build_sender({"a": keys | {"z": 0}})
    )
    required = build_schema_config({"required": [*keys][-4000:]})
    yield Case("4,000 required among 50,000 keys", COSTLY_VALID, required, build_sender({"a": keys}))
    choices = build_schema_config({"items": {"enum": [*range(5000, -1, -1)]}})
    yield Case("an enum of 5,000, for 500,000 items", COSTLY_VALID, choices, build_sender({"a": [0] * 500_000}))
    multiples = build_schema_config({"items": {"multipleOf": 0.01}})
    yield Case(
        "multipleOf, for 150,000 of 1e308",
        COSTLY_VALID,
        multiples,
        build_raw_sender(f"[{','.join(['1e308'] * 150_000)}]"),
    )

    output = build_config(build_post_tool(outputSchema=build_schema(a={"uniqueItems": True})))
    yield Case("uniqueItems on a result of 4 MB", SERVED | FAILED, output, reply=Reply.json({"a": [*range(500_000)]}))

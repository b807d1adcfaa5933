"""Regexes that are costly to compile or to match."""

import random
from collections.abc import Iterator

from harness import ConfigDirectory, Json, build_schema
from soak.limits.case import COSTLY_INVALID, COSTLY_VALID, Case, build_sender
from soak.limits.schemas import build_schema_config

LONG = 1_000_000


def build_mask_schema(pattern: str) -> Json:
    return {"type": "string", "x-mask": True, "x-mask-pattern": pattern}


def list_cases(_: ConfigDirectory) -> Iterator[Case]:
    random_text = "".join(random.Random(0).choices("ab", k=LONG))
    unmatched = {
        "nested repetition": ("^(a+)+$", "a" * LONG + "!"),
        "nested repetition behind a lookahead": ("^(?=a)(a|aa)+(?<!b)$", "a" * 60 + "!"),
        "a backreference": (r"^(a*)*\1$", "a" * 60 + "!"),
        "a lookahead from each position": ("(?=.*[0-9])a", "a" * LONG),
        "a count of 1,000,000,000": ("a{1000000000}", "a"),
        "counts that multiply": ("((a{1000}){1000}){1000}", "a"),
        "a count of 5,000 over noise": ("a[ab]{5000}[^ab]", random_text),
        "groups of depth 5,000": ("(" * 5000 + "a" + ")" * 5000, "b"),
    }
    for name, (pattern, text) in unmatched.items():
        yield Case(
            f"pattern, {name}", COSTLY_INVALID, build_schema_config({"pattern": pattern}), build_sender({"a": text})
        )
        yield Case(
            f"mask, {name}", COSTLY_VALID, build_schema_config(build_mask_schema(pattern)), build_sender({"a": text})
        )

    # Giving up on a match must not count as there being none.
    forbidden = build_schema_config({"not": {"pattern": "^(?:(a|aa)+(?=b)|a+!)"}})
    yield Case(
        "pattern, a forbidden match past the limit on backtracking",
        COSTLY_INVALID,
        forbidden,
        build_sender({"a": "a" * 60 + "!"}),
    )

    # Each item stays under the limit on backtracking for one match.
    slow_match = build_schema_config({"items": {"pattern": "^(?:(a|aa)+(?=b)|a+!)"}})
    yield Case(
        "pattern, backtracking for 45,000 items",
        COSTLY_VALID,
        slow_match,
        build_sender({"a": ["a" * 19 + "!"] * 45_000}),
    )
    names = build_schema_config({"patternProperties": {"^(a|aa)+(?=b)": {}}, "additionalProperties": False})
    keys = {f"{'a' * 19}{number}": 0 for number in range(30_000)}
    yield Case("patternProperties, backtracking for 30,000 keys", COSTLY_INVALID, names, build_sender({"a": keys}))

    yield Case(
        "mask, a match for each character",
        COSTLY_VALID,
        build_schema_config(build_mask_schema(".")),
        build_sender({"a": "a" * LONG}),
    )
    rescanning = build_schema_config(build_mask_schema("[a-z]+@|[a-z]"))
    yield Case("mask, each match scans to the end", COSTLY_VALID, rescanning, build_sender({"a": "a" * LONG}))

    large = [rf"\p{{L}}{{{100 + number % 50}}}{number}" for number in range(300)]
    patterns = build_schema(**{f"p{number}": {"pattern": each} for number, each in enumerate(large)})
    masks = build_schema(**{f"p{number}": build_mask_schema(each) for number, each in enumerate(large)})
    yield Case(
        "pattern, 300 that compile to megabytes", COSTLY_VALID, build_schema_config(patterns), build_sender({"a": {}})
    )
    yield Case("mask, 300 that compile to megabytes", COSTLY_VALID, build_schema_config(masks), build_sender({"a": {}}))

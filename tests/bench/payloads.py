"""Backend replies: deterministic JSON rows of a given size, with typical and worst-case content."""

import json
import random
from collections.abc import Callable
from functools import cache
from typing import Any

Row = dict[str, Any]

REGIONS = ("north", "south")
NAMES = ("Fjord Bakery", "Olive & Vine", "Aurora Books", "Café Marés", 'The "Old" Mill', "Harbour Supplies Ltd")


def generate_order(rng: random.Random) -> Row:
    return {
        "id": rng.randrange(10**9),
        "customer": rng.choice(NAMES),
        "region": rng.choice(REGIONS),
        "status": rng.choice(("open", "shipped", "refunded")),
        "total": rng.randrange(10**6) / 100,
        "paid": rng.random() < 0.8,
        "placedAt": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T09:30:00Z",
        "iban": f"XX{rng.randrange(10**20):020}",
        "address": {"city": rng.choice(("Oslo", "Porto", "Lyon")), "postcode": str(rng.randrange(10**5))},
        "tags": rng.sample(("gift", "express", "bulk", "fragile"), 2),
        "note": None,
    }


def generate_tiny_row(rng: random.Random) -> Row:
    return {"region": rng.choice(REGIONS)}


def generate_escaped_row(rng: random.Random) -> Row:
    return generate_tiny_row(rng) | {"note": "".join(rng.choices('"\\\n\t\x01', k=200))}


def generate_non_latin_row(rng: random.Random) -> Row:
    return generate_tiny_row(rng) | {"note": "".join(rng.choices("注文配送заказطلبπαραγγελία📦", k=200))}


def generate_nested_row(rng: random.Random) -> Row:
    nested: Any = 0
    for _ in range(40):
        nested = {"a": [nested]}
    return generate_tiny_row(rng) | {"tree": nested}


KINDS: dict[str, Callable[[random.Random], Row]] = {
    "orders": generate_order,
    "escapes": generate_escaped_row,
    "non-latin": generate_non_latin_row,
    "deep": generate_nested_row,
    "tiny-rows": generate_tiny_row,
}


def encode_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


@cache
def generate_page(kind: str, size: int) -> dict[str, list[Row]]:
    """The first `{"items": [...]}` whose encoding reaches `size` bytes."""
    rng = random.Random(kind)
    rows = []
    while size > 0:
        rows.append(KINDS[kind](rng))
        size -= len(encode_json(rows[-1])) + 1
    return {"items": rows}

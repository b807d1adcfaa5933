"""CEL that is costly to parse or to run."""

from collections.abc import Iterator

from harness import ConfigDirectory, Json, Reply
from harness.rules import build_cel_entry, build_rule_body
from soak.limits.case import (
    COSTLY_INVALID,
    COSTLY_VALID,
    FAILED,
    SERVED,
    Case,
    build_config,
    build_nested_text,
    build_post_tool,
    build_sender,
)

ITEMS, OTHERS, TEXT = "toolArguments.items", "toolArguments.others", "toolArguments.text"


def build_request_rule_config(expression: str) -> Json:
    rule = build_rule_body("req-acc", expression=expression, conditionSecurityProfile="standard")
    return build_config(build_post_tool(), {"req-acc": ["costly"]}, {"costly": rule})


def build_row_filter_config(expression: str) -> Json:
    action = {"actionClassName": "ResponseCelRowFilterAction", "actionValues": {"rowExpression": expression}}
    return build_config(
        build_post_tool(),
        build_cel_entry("true", **{"res-fil": ["costly"]}),
        {"costly": build_rule_body("res-fil", action)},
    )


def list_cases(_: ConfigDirectory) -> Iterator[Case]:
    numbers = build_sender({"items": [*range(90_000)]})
    two_lists = build_sender({"items": [1] * 90_000, "others": [0] * 400_000 + [1]})
    text_and_list = build_sender({"text": "a" * 800_000, "items": [0] * 90_000})
    doubled = ".map(x, x + x)" * 40
    true = {
        "one loop": (f"{ITEMS}.all(x, x >= 0)", numbers),
        "three nested loops": (f"{ITEMS}.all(x, {ITEMS}.all(y, {ITEMS}.all(z, x + y + z >= 0)))", numbers),
        "map and filter": (
            f"size({ITEMS}.map(x, x + 1).filter(x, x > 0)) > 0",
            build_sender({"items": [*range(45_000)]}),
        ),
        "`in` inside a loop": (f"{ITEMS}.all(x, x in {OTHERS})", two_lists),
        "a list copied in a loop": (f"size({ITEMS}.map(x, {OTHERS})) > 0", two_lists),
        "text joined in a loop": (f"size({ITEMS}.map(x, {TEXT} + 'x')) > 0", text_and_list),
        "text searched in a loop": (f"{ITEMS}.all(x, !containsIgnoreCase({TEXT}, 'b'))", text_and_list),
        "text doubled 40 times": (f"size([{TEXT}]{doubled}[0]) > 0", build_sender({"text": "a"})),
        "a list doubled 40 times": (f"size([{ITEMS}]{doubled}[0]) > 0", build_sender({"items": [0]})),
        "a regex compiled in a loop": (
            f"{ITEMS}.all(x, x.matches('^\\\\w{{1,64}}$'))",
            build_sender({"items": ["a"] * 90_000}),
        ),
        "300,000 objects as arguments": (f"size({ITEMS}) > 0", build_sender({"items": [{}] * 300_000})),
        "5,000 parentheses": (build_nested_text(5000, "(", "true", ")"), build_sender()),
        "1,000 terms of a sum": (" + ".join(["1"] * 1000) + " > 0", build_sender()),
        "20,000 terms of a sum": (" + ".join(["1"] * 20_000) + " > 0", build_sender()),
        "20,000 alternatives": (" || ".join(["false"] * 20_000 + ["true"]), build_sender()),
        "20,000 selections": (f"true || toolArguments{'.a' * 20_000}", build_sender()),
    }
    for name, (expression, send) in true.items():
        yield Case(name, COSTLY_VALID, build_request_rule_config(expression), send)

    # Running out of steps must not count as having found nothing.
    none_negative = build_request_rule_config(f"!{ITEMS}.exists(x, x < 0)")
    yield Case(
        "a bad item past the limit on steps",
        COSTLY_INVALID,
        none_negative,
        build_sender({"items": [0] * 200_000 + [-1]}),
    )
    own_regex = build_request_rule_config(f"'b'.matches({TEXT})")
    yield Case("a caller's huge regex", COSTLY_INVALID, own_regex, build_sender({"text": "(a{1000}){1000}" * 50_000}))

    rows = Reply.json([{"a": 1}] * 400_000)
    yield Case("a row test for 400,000 rows", SERVED | FAILED, build_row_filter_config("row.a == 1"), reply=rows)
    looping = build_row_filter_config(f"{ITEMS}.exists(x, x == -row.a)")
    yield Case("a loop for each of 5,000 rows", SERVED | FAILED, looping, numbers, Reply.json([{"a": 1}] * 5000))

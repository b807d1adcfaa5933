"""The `limits` part: every group of cases."""

from collections.abc import Iterator
from functools import partial

from harness import ConfigDirectory
from soak.limits import concurrency, expressions, patterns, replies, requests, schemas, streams
from soak.limits.execution import execute_case
from soak.runner import HeavyCase

GROUPS = {
    "request": requests.list_cases,
    "reply": replies.list_cases,
    "mcp": streams.list_cases,
    "schema": schemas.list_cases,
    "regex": patterns.list_cases,
    "cel": expressions.list_cases,
    "concurrency": concurrency.list_cases,
}


def list_cases(config_directory: ConfigDirectory) -> Iterator[HeavyCase]:
    for group, list_group_cases in GROUPS.items():
        for case in list_group_cases(config_directory):
            yield HeavyCase(f"{group}: {case.name}", partial(execute_case, case), case.extra_memory_mb)

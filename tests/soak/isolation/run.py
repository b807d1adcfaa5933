"""The `isolation` part: every case, each of which must also leave all small calls successful."""

from collections.abc import Callable, Iterator
from functools import partial

from harness import ConfigDirectory
from soak.isolation import backends, callers
from soak.runner import CaseContext, HeavyCase

CASES = [
    HeavyCase("caller: 270 stalled uploads with no token", callers.stall_anonymous_uploads),
    HeavyCase("caller: 50 bodies that are costly to validate, with no token", callers.send_costly_anonymous_bodies),
    HeavyCase("caller: a stalled upload with a token", callers.stall_authenticated_upload),
    HeavyCase("caller: 500 groups, 100 KB of rows", partial(callers.filter_rows_by_group, 100_000)),
    HeavyCase("caller: 500 groups, 1 MB of rows", partial(callers.filter_rows_by_group, 1_000_000)),
    HeavyCase("caller: 500 groups, 4 MB of rows", partial(callers.filter_rows_by_group, 4_000_000)),
    HeavyCase("caller: 60,000 declined approvals", callers.decline_approvals),
    HeavyCase("caller: 500 sessions", callers.open_sessions),
    HeavyCase("backend: 70 MCP servers with sessions", backends.initialize_with_many_servers),
    HeavyCase("backend: 20,000 pings in one stream", backends.flood_with_pings),
    HeavyCase("backend: control characters at the largest response limit", backends.send_largest_response, 1024),
    HeavyCase("backend: one of two replicas refuses connections", backends.call_with_dead_replica),
    HeavyCase("backend: a description is edited under load", backends.edit_description_under_load),
    HeavyCase("backend: 2,000 slow calls", backends.send_slow_calls),
]


def list_cases(_: ConfigDirectory) -> Iterator[HeavyCase]:
    for case in CASES:
        yield HeavyCase(case.name, partial(_execute_case, case.execute), case.extra_memory_mb)


def _execute_case(execute: Callable[[CaseContext], str], context: CaseContext) -> str:
    summary = execute(context)
    probes = context.probe_result
    assert not probes.failure_count, (
        f"{probes.failure_count} of {probes.call_count} small calls failed, first with {probes.first_failure}"
    )
    return summary

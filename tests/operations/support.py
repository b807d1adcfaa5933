"""Helpers of the operations tests. Tests share a gateway, and therefore its cache and counters."""

import re
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from harness import Backend, Client, Json, McpResponse, RecordedRequest, Reply, wait_until, wire
from harness.proxy import Proxy

READ_ONLY_SAFETY = {"read_only": True, "idempotent": True}


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def make_unique_id() -> str:
    """A value that no other test uses, for a caller, an argument or a key."""
    return uuid.uuid4().hex


def get_admin_page(proxy: Proxy, page: str) -> str:
    response = wire.send_http1(proxy.admin, wire.Request("GET", page))
    assert response.status == 200, response
    return response.body.decode()


def scrape_metrics(proxy: Proxy) -> list[Sample]:
    lines = re.findall(r"^(\w+)\{(.*)\} (\S+)$", get_admin_page(proxy, "/stats/prometheus"), re.MULTILINE)
    return [Sample(name, dict(re.findall(r'(\w+)="(.*?)"', labels)), float(value)) for name, labels, value in lines]


def sum_metric(proxy: Proxy, name: str, **labels: str) -> float:
    return sum(
        sample.value
        for sample in scrape_metrics(proxy)
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def call_and_get_audit_record(proxy: Proxy, client: Client, name: str, arguments: Json | None = None) -> Json:
    """Makes a call, and returns its audit record."""
    marker = make_unique_id()
    since = len(proxy.process.lines)
    client.call(name, arguments, {"x-correlation-id": marker})
    return proxy.wait_for_audit_record(marker, since)


@contextmanager
def block_calls_at_backend(backend: Backend, name: str, *clients: Client) -> Iterator[None]:
    """Blocks one call by each client at the backend until the context exits, then asserts that all succeed."""
    released = threading.Event()

    def reply_when_released(_: RecordedRequest) -> Reply:
        released.wait(30)
        return Reply.json({})

    expected_count = len(backend.requests) + len(clients)
    backend.queue_replies(*[reply_when_released] * len(clients))
    with ThreadPoolExecutor(len(clients)) as pool:
        calls: list[Future[McpResponse]] = [pool.submit(client.call, name) for client in clients]
        try:
            wait_until(lambda: len(backend.requests) == expected_count)
            yield
        finally:
            released.set()
    assert all(call.result().succeeded for call in calls)

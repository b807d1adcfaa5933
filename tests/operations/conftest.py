from collections.abc import Iterator
from contextlib import closing

import pytest

from operations.services import Collector, RateLimiter


@pytest.fixture(scope="session")
def collector() -> Iterator[Collector]:
    with closing(Collector()) as running:
        yield running


@pytest.fixture(scope="session")
def shared_limiter() -> Iterator[RateLimiter]:
    with closing(RateLimiter()) as running:
        yield running


@pytest.fixture
def limiter(shared_limiter: RateLimiter) -> RateLimiter:
    shared_limiter.used_units.clear()
    shared_limiter.domains.clear()
    shared_limiter.is_unavailable = False
    return shared_limiter

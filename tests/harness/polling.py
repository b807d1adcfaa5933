"""Waiting for a condition that another thread or process makes true."""

import time
from collections.abc import Callable

POLL_INTERVAL_SECONDS = 0.02


def wait_until[T](condition: Callable[[], T], timeout: float = 30) -> T:
    """Returns the first truthy result of `condition`. Raises `TimeoutError` after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition is still {result!r} after {timeout} s")
        time.sleep(POLL_INTERVAL_SECONDS)
    return result

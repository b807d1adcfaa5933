"""Detects a VM trap, for a run's report."""

from harness.proxy import TRAP_PATTERN, Proxy


def find_trap(proxy: Proxy) -> str | None:
    """Describes a trap or a proxy failure since the previous call, if there was one."""
    try:
        proxy.assert_no_trap()
    except (AssertionError, OSError) as error:
        logged = next(filter(TRAP_PATTERN.search, reversed(proxy.process.lines)), None)
        return f"trap: {logged[-200:]}" if logged else f"the proxy is unhealthy: {str(error)[-500:]}"
    return None

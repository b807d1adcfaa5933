"""Detects memory that keeps growing."""

from collections.abc import Sequence
from statistics import median


def find_memory_growth(samples_mb: Sequence[float], tolerance_mb: float) -> str | None:
    """Describes growth over `tolerance_mb`, if any. The first third is warm-up, and medians ignore spikes."""
    third = len(samples_mb) // 3
    middle, last = median(samples_mb[third : 2 * third]), median(samples_mb[2 * third :])
    if last - middle <= tolerance_mb:
        return None
    return f"memory does not level off: {middle:.0f} MB in the middle third, {last:.0f} MB in the last"

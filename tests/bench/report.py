"""Formats the measurements as Markdown."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

import httpx

from bench.measurement import Measurement
from bench.processes import Envoy


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=False))} |" for line in lines)


def describe_machine(envoy: Envoy) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = httpx.get(f"{envoy.admin}/server_info").json()["version"].split("/")[1]
    return f"Envoy {version}, one worker, on {model[1] if model else os.uname().machine} ({os.cpu_count()} CPUs)."


def compute_median_cpu(measurements: list[Measurement]) -> dict[tuple[str, str], float]:
    """By workload and variant."""
    return {
        (measurement.workload.name, measurement.proxy.variant): median(sample.cpu for sample in measurement.samples)
        for measurement in measurements
    }


def format_costs(measurements: list[Measurement]) -> str:
    cpu = compute_median_cpu(measurements)

    def format_row(measurement: Measurement) -> list[str]:
        name = measurement.workload.name
        variant = measurement.proxy.variant
        related = measurement.workload.compare_with or ""
        own_cpu = cpu[name, variant]
        return [
            name,
            variant,
            f"{own_cpu:.0f} ({min(sample.cpu for sample in measurement.samples):.0f})",
            f"{cpu[name, 'native'] / own_cpu:.2f}x" if (name, "native") in cpu else "",
            f"{own_cpu / cpu[related, variant]:.2f}x {related}" if (related, variant) in cpu else "",
            f"{median(sample.p50 for sample in measurement.samples) / 1000:.2f}",
            f"{median(sample.p99 for sample in measurement.samples) / 1000:.2f}",
        ]

    headings = ["Workload", "Variant", "CPU µs, median (min)", "Native / this", "This / related", "p50 ms", "p99 ms"]
    return format_table(headings, map(format_row, measurements))

"""Measures Envoy's CPU per request for each workload and variant, in shuffled rounds, and prints Markdown."""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import chart, commands, footprint, growth, pushes, report
from bench.backends import Backends
from bench.measurement import Measurement
from bench.processes import BenchError
from bench.proxies import LAYOUTS, VARIANTS, ProxyLauncher
from bench.workloads import GROUPS, Workload


def parse_options() -> argparse.Namespace:
    listing = "\n".join(
        f"  {group}: {' '.join(workload.name for workload in members)}" for group, members in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog=f"groups and workloads:\n{listing}\n"
        "  footprint: each module's size, load CPU and memory\n"
        "  pushes: how long a new config of 1,000 tools keeps a worker busy\n"
        "  commands: how long each command takes on small and large input\n"
        "  growth: memory and metrics under an unbounded number of cache keys, callers and tool names",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    groups = [*GROUPS, "footprint", "pushes", "commands", "growth"]
    names = [*groups, *(workload.name for members in GROUPS.values() for workload in members)]
    default = [name for name in groups if name not in ("awkward", "growth")]
    parser.add_argument(
        "-w",
        "--workloads",
        nargs="+",
        choices=names,
        default=default,
        metavar="NAME",
        help="default: all but awkward and growth",
    )
    parser.add_argument("-v", "--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("-r", "--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("-s", "--seconds", type=int, default=1, help="of load for each workload, variant and round")
    parser.add_argument("--distinct", type=int, default=1_000_000, help="values of each kind that growth sends")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the main workloads in this SVG file")
    options = parser.parse_args()
    if min(options.rounds, options.seconds) < 1:
        parser.error("--rounds and --seconds must be at least 1")
    return options


def start_measurements(launcher: ProxyLauncher, workloads: list[Workload], variants: list[str]) -> list[Measurement]:
    proxies = {}
    measurements = []
    for workload in workloads:
        for variant in variants:
            if variant == "plain" and workload.method == "tools/list":
                continue
            if variant not in LAYOUTS and workload.proxy_config.progressive:
                continue
            key = (variant, workload.proxy_config)
            if key not in proxies:
                print(f"starting {variant} for {workload.name}", file=sys.stderr)
                served_workloads = [other for other in workloads if other.proxy_config == workload.proxy_config]
                proxies[key] = launcher.start_proxy(variant, workload.proxy_config, served_workloads)
            measurements.append(Measurement(workload, proxies[key], launcher.backends))
    return measurements


def run_rounds(measurements: list[Measurement], backends: Backends, rounds: int, seconds: int) -> None:
    """Pins the proxies to one CPU, where only one is busy at a time. wrk and the backends use the others."""
    *other_cpus, proxy_cpu = sorted(os.sched_getaffinity(0))
    for measurement in measurements:
        measurement.proxy.envoy.pin_to_cpus({proxy_cpu})
    backends.envoy.pin_to_cpus(set(other_cpus or [proxy_cpu]))
    os.sched_setaffinity(0, other_cpus or [proxy_cpu])
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        for measurement in random.sample(measurements, len(measurements)):
            measurement.measure_round(seconds)
    for measurement in measurements:
        measurement.check_response()


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    workloads = [
        workload
        for group, members in GROUPS.items()
        for workload in members
        if {group, workload.name} & set(options.workloads)
    ]
    if not shutil.which("wrk"):
        raise BenchError("the benchmark needs wrk on PATH (Debian: apt-get install wrk)")

    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="toolgate-bench-")))
        backends = Backends(stack, directory, [*workloads, growth.WORKLOAD])
        launcher = ProxyLauncher(stack, directory, backends)
        print(report.describe_machine(backends.envoy))
        if "footprint" in options.workloads:
            print(f"\n{footprint.measure_footprint(directory, launcher)}", flush=True)
        layouts = [variant for variant in options.variants if variant in LAYOUTS]
        if "pushes" in options.workloads:
            print(f"\n{pushes.measure_pushes(directory, backends, layouts, options.rounds)}", flush=True)
        if "commands" in options.workloads:
            print(f"\n{commands.measure_commands(directory, launcher, options.rounds)}", flush=True)
        if "growth" in options.workloads:
            print(f"\n{growth.measure_growth(directory, launcher, layouts, options.distinct)}", flush=True)
        if measurements := start_measurements(launcher, workloads, options.variants):
            run_rounds(measurements, backends, options.rounds, options.seconds)
            print(f"\nRounds: {options.rounds} of {options.seconds} s each.\n\n{report.format_costs(measurements)}")
            if options.chart:
                options.chart.write_text(chart.render_svg(report.compute_median_cpu(measurements)))


try:
    main()
except BenchError as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)

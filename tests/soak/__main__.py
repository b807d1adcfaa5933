"""Looks for traps, hangs, misrouted responses and growing memory on a real Envoy. Everything is on loopback."""

import argparse
import io
import math
import resource
import signal
import sys

from harness.command import LAYOUTS
from soak import pushes
from soak.endurance import run as endurance
from soak.endurance.injection import Injection
from soak.isolation import run as isolation
from soak.limits import run as limits
from soak.runner import Caps, run_cases

PARTS = ["limits", "isolation", "pushes", "endurance"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m soak", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("-p", "--parts", nargs="+", choices=PARTS, default=PARTS, help="what to run")
    parser.add_argument(
        "-l", "--layout", choices=["split", "fused", "paired"], default=LAYOUTS[0], help="of the filters"
    )
    parser.add_argument("--cap-mb", type=int, default=1024, help="resident memory at which Envoy is killed")
    parser.add_argument("--tolerance-mb", type=float, default=8, help="growth that still counts as level")

    group = parser.add_argument_group("limits and isolation")
    group.add_argument("-k", "--only", default="", metavar="REGEX", help="the cases to run, such as '^cel:'")
    group.add_argument("--cap-cpu-seconds", type=float, default=5, help="CPU that counts as a hang, in limits")
    group.add_argument("--cap-stall-seconds", type=float, default=1, help="longest allowed stall of a small call")

    group = parser.add_argument_group("pushes")
    group.add_argument("--pushes", type=int, default=200, help="how many")

    group = parser.add_argument_group("endurance")
    group.add_argument("-s", "--seconds", type=int, default=600, help="of traffic")
    group.add_argument("--clients", type=int, default=12, help="connections at a time")
    group.add_argument("--seed", type=int, default=1, help="fixes what each client does, though not the timing")
    group.add_argument("--inject", type=Injection, choices=list(Injection), help="a fault that the run must report")

    options = parser.parse_args()
    if min(options.pushes, options.seconds, options.clients) < 1:
        parser.error("--pushes, --seconds and --clients must be at least 1")
    return options


def run_part(part: str, options: argparse.Namespace) -> list[str]:
    if part == "limits":
        caps = Caps(options.cap_mb, options.cap_cpu_seconds, options.cap_stall_seconds)
        return run_cases(limits.list_cases, options.layout, options.only, caps)
    if part == "isolation":
        caps = Caps(options.cap_mb, math.inf, options.cap_stall_seconds)
        return run_cases(isolation.list_cases, options.layout, options.only, caps)
    if part == "pushes":
        return pushes.run(options.layout, options.pushes, options.tolerance_mb)
    run_options = endurance.RunOptions(
        options.seconds, options.clients, options.seed, options.cap_mb, options.tolerance_mb, options.inject
    )
    return endurance.run(options.layout, run_options)


def main() -> int:
    options = parse_options()
    # A run that is told to end must still stop its Envoys.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # Some cases open thousands of connections, in this process and in Envoy, which inherits the limit.
    _, max_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files, max_open_files))
    faults = []
    for part in options.parts:
        print(f"\n== {part}, {options.layout} ==")
        faults += [f"{part}: {fault}" for fault in run_part(part, options)]
    print(f"\nFaults: {len(faults)}", *faults, sep="\n  ")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

"""Two proxies under calls while a 1,000-tool catalog is pushed again and again. Envoy rejects every fifth push."""

from contextlib import ExitStack

from deploy.fleet import Fleet
from harness import build_schema, build_tool
from harness.proxy import TRAP_PATTERN
from soak.config_directory import create_config_directory
from soak.memory import find_memory_growth
from soak.usage import get_resident_mb

NODES = ("a", "b")
ARGUMENTS = build_schema(id="string", limit="integer")
MIN_PUSHES_FOR_MEMORY_CHECK = 30


def run(layout: str, pushes: int, tolerance_mb: float) -> list[str]:
    """Returns the faults."""
    with create_config_directory("api") as config_directory, ExitStack() as stack:
        fleet = Fleet(config_directory, stack, layout)
        fleet.start_server()
        proxies = {f"proxy {node}": fleet.start_proxy(node) for node in NODES}
        for proxy in proxies.values():
            proxy.wait_for_line("starting workers")
        processes = proxies | {"server": fleet.process}
        memory: dict[str, list[float]] = {name: [] for name in processes}
        faults = []
        print(f"{'PUSHES':>6}{'CALLS':>8}", *(f"{name.upper() + ' MB':>11}" for name in processes))
        try:
            with fleet.call_continuously() as outcomes:
                for push in range(1, pushes + 1):
                    _push_config(fleet, push)
                    config_directory.backends["api"].requests.clear()
                    for name, process in processes.items():
                        memory[name].append(get_resident_mb(process.child.pid))
                    if push % max(pushes // 10, 1) == 0:
                        print(f"{push:6}{len(outcomes):8}", *(f"{each[-1]:11.0f}" for each in memory.values()))
        except (AssertionError, OSError) as error:
            faults.append(f"{type(error).__name__}: {error}")
        faults += [
            f"{name}: trap: {line}"
            for name, each in proxies.items()
            for line in filter(TRAP_PATTERN.search, each.lines)
        ]
    if len(memory["server"]) < MIN_PUSHES_FOR_MEMORY_CHECK:
        print(f"Memory is checked only after {MIN_PUSHES_FOR_MEMORY_CHECK} pushes or more.")
        return faults
    return faults + [
        f"{name}: {fault}" for name, each in memory.items() if (fault := find_memory_growth(each, tolerance_mb))
    ]


def _push_config(fleet: Fleet, push: int) -> None:
    refused, description = push % 5 == 3, f"Push {push}"
    tools = [build_tool(f"tool_{number}", description=description, inputSchema=ARGUMENTS) for number in range(999)]
    fleet.push_config(
        fleet.build_config(*tools, has_invalid_jwks=refused),
        f"{'NACK' if refused else 'ACK'} config {push + 1}",
        *NODES,
    )
    if not refused:
        listed = fleet.create_caller().list_tools()["tool_0"]["description"]
        assert listed == description, f"after {description!r}, a proxy lists {listed!r}"

"""An Envoy on a bootstrap from `toolgate render envoy`, and accessors with which a test edits that bootstrap."""

import copy
import json
import re
from collections.abc import Callable

import yaml

from harness import wire
from harness.command import ENVOY, run_toolgate
from harness.config_directory import ConfigDirectory
from harness.configs import Json
from harness.polling import wait_until
from harness.process import Process
from harness.proxy import Proxy


def render_bootstrap(config_directory: ConfigDirectory, layout: str, config: Json | str) -> Json:
    completed = run_toolgate("render", "envoy", config_directory.save_config(config), "--layout", layout)
    assert completed.returncode == 0, completed.stderr
    bootstrap: Json = json.loads(json.dumps(yaml.load(completed.stdout, yaml.CSafeLoader)))
    return bootstrap


def get_listener(bootstrap: Json) -> Json:
    listener: Json = bootstrap["static_resources"]["listeners"][0]
    return listener


def get_connection_manager(listener: Json) -> Json:
    """The listener's HTTP connection manager, which contains `http_filters` and `route_config`."""
    config: Json = listener["filter_chains"][0]["filters"][-1]["typed_config"]
    return config


def build_socket_address(address: wire.Address) -> Json:
    return {"socket_address": {"address": "127.0.0.1", "port_value": address.port}}


class StaticEnvoy(Proxy):
    def __init__(
        self,
        config_directory: ConfigDirectory,
        layout: str,
        config: Json | str,
        edit_bootstrap: Callable[[Json], None] = lambda _: None,
        env: dict[str, str] | None = None,
    ) -> None:
        super().__init__(config_directory, layout)
        bootstrap = render_bootstrap(config_directory, layout, config)
        get_listener(bootstrap)["address"] = build_socket_address(self.address)
        bootstrap["admin"] = {"address": build_socket_address(self.admin)}
        edit_bootstrap(bootstrap)
        file = config_directory.path / "envoy.json"
        file.write_text(json.dumps(bootstrap))
        flags = ["--concurrency", "1", "--disable-hot-restart", "--file-flush-interval-msec", "50"]
        flags += ["--drain-time-s", "0", "--service-node", "test", "--service-cluster", "test"]
        self.process = Process([ENVOY, "-c", file, *flags], env)
        try:
            self.process.wait_for_line("starting main dispatch loop")
            self._wait_for_workers()
        except BaseException:
            self.process.stop()
            raise

    def _wait_for_workers(self) -> None:
        wait_until(lambda: self.get_stats("workers_started").get("listener_manager.workers_started"), timeout=120)


def get_http_filters(listener: Json) -> list[Json]:
    chain: list[Json] = get_connection_manager(listener)["http_filters"]
    return chain


def get_toolgate_filter_names(listener: Json) -> list[str]:
    return [
        http_filter["name"] for http_filter in get_http_filters(listener) if http_filter["name"].startswith("toolgate")
    ]


def get_plugin_config(listener: Json, name: str) -> Json:
    """The wasm plugin config of the filter with this name."""
    http_filters = {http_filter["name"]: http_filter for http_filter in get_http_filters(listener)}
    config: Json = http_filters[name]["typed_config"]["config"]
    return config


def get_routes(listener: Json) -> list[Json]:
    routes: list[Json] = get_connection_manager(listener)["route_config"]["virtual_hosts"][0]["routes"]
    return routes


def get_cluster(bootstrap: Json, port: int) -> Json:
    """The cluster whose endpoint has this port."""
    clusters: list[Json] = bootstrap["static_resources"]["clusters"]
    return next(cluster for cluster in clusters if re.search(rf'"port_value": {port}\b', json.dumps(cluster)))


def add_listener(bootstrap: Json) -> tuple[Json, wire.Address]:
    """Copies the first listener to a new port. The copies share compiled modules."""
    added = copy.deepcopy(get_listener(bootstrap))
    address = wire.allocate_address()
    added |= {"name": f"copy-{address.port}", "address": build_socket_address(address)}
    bootstrap["static_resources"]["listeners"].append(added)
    return added, address

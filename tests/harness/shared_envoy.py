"""One Envoy process that serves the listeners and clusters of many rendered bootstraps, one after another.

Most of Envoy's start-up time is V8 compiling the wasm modules. V8 reuses the compiled code while any VM of the process
runs the same module, so an idle listener for each layout keeps that code cached. Each deployment gets new VMs.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from harness import static, wire
from harness.config_directory import ConfigDirectory
from harness.configs import Json, build_open_config, build_tool
from harness.polling import wait_until
from harness.proxy import Proxy

IDLE_CONFIG = build_open_config(build_tool("idle")) | {"telemetry": {"metrics": False}}
RESOURCE_TYPES = {
    "cds": "type.googleapis.com/envoy.config.cluster.v3.Cluster",
    "lds": "type.googleapis.com/envoy.config.listener.v3.Listener",
}
# Gauges that are zero when no update is in progress.
PENDING_GAUGES = "total_listeners_(warming|draining)$|total_filter_chains_draining$|warming_clusters$"


class SharedEnvoy:
    """Takes listeners and clusters from watched files. Use `StaticEnvoy` to change another part of the bootstrap."""

    def __init__(self, config_directory: ConfigDirectory, layout: str) -> None:
        self._config_directory = config_directory
        self._idle_listeners: dict[str, Json] = {}
        self._is_in_use = False
        self._envoy = static.StaticEnvoy(config_directory, layout, IDLE_CONFIG, self._use_watched_files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._envoy.process.stop()

    @contextmanager
    def deploy(
        self,
        config_directory: ConfigDirectory,
        layout: str,
        config: Json | str,
        edit_bootstrap: Callable[[Json], None] = lambda _: None,
    ) -> Iterator[Proxy]:
        """Serves `config` as `StaticEnvoy` would. The log and the counters start empty."""
        assert not self._is_in_use, "the shared Envoy serves one deployment at a time"
        proxy = Proxy(config_directory, layout)
        proxy.process = self._envoy.process
        proxy.admin = self._envoy.admin
        bootstrap = static.render_bootstrap(config_directory, layout, config)
        static.get_listener(bootstrap)["address"] = static.build_socket_address(proxy.address)
        resources = bootstrap["static_resources"]
        other_sections = json.dumps(bootstrap | {"static_resources": None})
        edit_bootstrap(bootstrap)
        assert json.dumps(bootstrap | {"static_resources": None}) == other_sections, (
            "`edit_bootstrap` changed more than `static_resources`, which needs a `StaticEnvoy`"
        )

        self._cache_modules(layout)
        wire.send_http1(proxy.admin, wire.Request("POST", "/reset_counters"))
        proxy.process.lines.clear()
        self._is_in_use = True
        try:
            self._update("cds", resources.get("clusters", []))
            self._update_listeners(resources["listeners"])
            yield proxy
        finally:
            self._is_in_use = False
            self._update_listeners([])
            self._update("cds", [])

    def _use_watched_files(self, bootstrap: Json) -> None:
        del bootstrap["static_resources"]
        bootstrap["dynamic_resources"] = {}
        for service in RESOURCE_TYPES:
            file = self._config_directory.path / f"{service}.json"
            file.write_text("{}")
            bootstrap["dynamic_resources"][f"{service}_config"] = {"path_config_source": {"path": str(file)}}

    def _cache_modules(self, layout: str) -> None:
        if layout in self._idle_listeners:
            return
        listener = static.get_listener(static.render_bootstrap(self._config_directory, layout, IDLE_CONFIG))
        listener["name"] = f"idle-{layout}"
        listener["address"] = static.build_socket_address(wire.allocate_address())
        static.get_connection_manager(listener)["stat_prefix"] = "idle"
        for name in static.get_toolgate_filter_names(listener):
            # With a `vm_id` of its own, an idle VM shares neither memory nor shared data with a deployment.
            static.get_plugin_config(listener, name)["vm_config"]["vm_id"] = f"idle-{layout}"
        self._idle_listeners[layout] = listener
        self._update_listeners([])

    def _update_listeners(self, listeners: list[Json]) -> None:
        self._update("lds", [*self._idle_listeners.values(), *listeners])

    def _update(self, service: str, resources: list[Json]) -> None:
        """Replaces the file of `service`, and waits until Envoy has applied it."""
        stat_prefix = f"_manager.{service}"
        accepted_before, rejected_before = self._envoy.count_updates(stat_prefix)
        typed_resources = [{"@type": RESOURCE_TYPES[service], **resource} for resource in resources]
        temporary_file = self._config_directory.path / ".temporary"
        temporary_file.write_text(json.dumps({"resources": typed_resources}))
        temporary_file.replace(self._config_directory.path / f"{service}.json")
        wait_until(lambda: self._envoy.count_updates(stat_prefix) != (accepted_before, rejected_before), timeout=180)
        _, rejected_count = self._envoy.count_updates(stat_prefix)
        assert rejected_count == rejected_before, (
            f"Envoy rejected {service}:\n{self._envoy.process.get_output()[-4000:]}"
        )
        wait_until(lambda: not any(self._envoy.get_stats(PENDING_GAUGES).values()))

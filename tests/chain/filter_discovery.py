"""Updates the plugin config of each filter through a watched file (ECDS), as a third-party control plane would."""

import itertools
import json

from harness import ConfigDirectory, Json, Proxy, static, wait_until

WASM_TYPE = "type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm"
EXTENSION_TYPE = "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig"
# The filters of each layout that read the config.
CONFIGURED_FILTERS = {
    "split": ["toolgate.mcp", "toolgate.policy", "toolgate.router"],
    "fused": ["toolgate"],
    "paired": ["toolgate.reader"],
}


class FilterDiscovery:
    """One file for each filter in `filter_names`. Pass `edit_bootstrap` to the Envoy that is to watch them."""

    def __init__(self, config_directory: ConfigDirectory, layout: str) -> None:
        self.filter_names = CONFIGURED_FILTERS[layout]
        self._config_directory = config_directory
        self._layout = layout
        self._versions = itertools.count()

    def render_plugins(self, config: Json) -> dict[str, Json]:
        """The plugin config of each filter, by filter name."""
        listener = static.get_listener(static.render_bootstrap(self._config_directory, self._layout, config))
        return {name: static.get_plugin_config(listener, name) for name in self.filter_names}

    def edit_bootstrap(self, bootstrap: Json) -> None:
        for http_filter in static.get_http_filters(static.get_listener(bootstrap)):
            name = http_filter["name"]
            if name in self.filter_names:
                self._write_plugin(name, http_filter.pop("typed_config")["config"])
                source = {"path_config_source": {"path": str(self._config_directory.path / f"{name}.json")}}
                http_filter["config_discovery"] = {"config_source": source, "type_urls": [WASM_TYPE]}

    def push_plugin(self, envoy: Proxy, filter_name: str, plugin: Json) -> bool:
        """Returns whether `envoy` accepted `plugin`."""
        accepted_before, rejected_before = envoy.count_updates("extension_config_discovery")
        self._write_plugin(filter_name, plugin)
        wait_until(lambda: envoy.count_updates("extension_config_discovery") != (accepted_before, rejected_before), 60)
        accepted_count, _ = envoy.count_updates("extension_config_discovery")
        return accepted_count > accepted_before

    def _write_plugin(self, filter_name: str, plugin: Json) -> None:
        resource = {
            "@type": EXTENSION_TYPE,
            "name": filter_name,
            "typed_config": {"@type": WASM_TYPE, "config": plugin},
        }
        temporary_file = self._config_directory.path / ".temporary"
        temporary_file.write_text(json.dumps({"version_info": str(next(self._versions)), "resources": [resource]}))
        temporary_file.replace(self._config_directory.path / f"{filter_name}.json")

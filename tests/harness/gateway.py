"""`toolgate run`, which is reconfigured by saving its config file."""

from pathlib import Path

from harness.command import TOOLGATE
from harness.config_directory import ConfigDirectory
from harness.configs import Json
from harness.process import Process
from harness.proxy import Proxy

CONFIG_LIVE_PATTERN = r"config \d+ is live"
CONFIG_REJECTED_PATTERN = r"config rejected"


class Gateway(Proxy):
    """With no `flags`, it prints each call's audit record as JSON."""

    def __init__(
        self,
        config_directory: ConfigDirectory,
        layout: str,
        config: Json | str,
        *flags: str,
        env: dict[str, str] | None = None,
        command: Path = TOOLGATE,
    ) -> None:
        super().__init__(config_directory, layout)
        self._live_text: str | None = config_directory.render_config(config)
        options = ["--listen", str(self.address), "--admin", str(self.admin), "--layout", layout, "--concurrency", "2"]
        # Envoy loads each new config once more for every listener that is still draining.
        options += ["--drain-seconds", "1"]
        self.process = Process(
            [command, "run", config_directory.save_config(config), *options, *(flags or ["--json"])], env
        )
        try:
            self.process.wait_for_line("listening on http")
        except BaseException:
            self.process.stop()
            raise

    def load_config(self, config: Json | str) -> None:
        """Makes `config` the live config. Does nothing if it already is."""
        text = self.config_directory.render_config(config)
        if text != self._live_text:
            self._save_and_wait(text, CONFIG_LIVE_PATTERN)
            self._live_text = text

    def push_invalid_config(self, config: Json | str) -> int:
        """Saves an invalid config and waits for its rejection. Returns the index of the report's first line."""
        return self._save_and_wait(self.config_directory.render_config(config), CONFIG_REJECTED_PATTERN)

    def _save_and_wait(self, text: str, expected_pattern: str) -> int:
        since = len(self.process.lines)
        self._live_text = None
        # Saving identical content triggers no reload, so each save ends with a unique comment.
        self.config_directory.save_config(f"{text}\n# {since}\n")
        self.process.wait_for_line(f"{CONFIG_LIVE_PATTERN}|{CONFIG_REJECTED_PATTERN}", since, timeout=90)
        self.process.wait_for_line(expected_pattern, since, timeout=0.5)
        return since

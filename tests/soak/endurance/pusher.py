"""Saves good and bad configs while the traffic runs."""

import random
import threading

from deploy.fleet import INVALID_JWKS
from harness import Gateway, Json, build_tool
from soak.endurance.catalog import build_config
from soak.endurance.run_statistics import RunStatistics

NEVER_LIVE = "never_live"


class Pusher:
    def __init__(self, gateway: Gateway, statistics: RunStatistics, seed: int, *, leaks: bool) -> None:
        self._gateway, self._statistics, self._random, self._leaks = gateway, statistics, random.Random(seed), leaks
        self.live_generation = 0
        (gateway.config_directory.path / "unusable.json").write_text(INVALID_JWKS)

    def run(self, done: threading.Event) -> None:
        while not done.wait(self._random.uniform(0.5, 2)):
            bad = self._build_bad_configs()
            kind = self._random.choice([*bad, *["good"] * len(bad)])
            try:
                if kind in bad:
                    self._gateway.push_invalid_config(bad[kind])
                else:
                    self._push_next_generation()
                self._statistics.record_outcome(f"push, {kind}", "rejected" if kind in bad else "live")
            except AssertionError as error:
                self._statistics.record_fault(f"push, {kind}", str(error)[:600])

    def _push_next_generation(self) -> None:
        generation = self.live_generation + 1
        padding_tools = [
            build_tool(f"padding_{n}", description="b" * 200_000) for n in range(generation if self._leaks else 0)
        ]
        self._gateway.load_config(build_config(self._gateway.config_directory, generation, *padding_tools))
        self.live_generation = generation

    def _build_bad_configs(self) -> dict[str, Json | str]:
        config_directory = self._gateway.config_directory
        unusable = {"auth": config_directory.auth | {"jwks": {"file": "unusable.json"}}}
        return {
            "not YAML": "{",
            "a bad tool": build_config(
                config_directory, self.live_generation, build_tool(NEVER_LIVE), build_tool("bad", "no-slash")
            ),
            "keys that Envoy refuses": build_config(config_directory, self.live_generation) | unusable,
        }

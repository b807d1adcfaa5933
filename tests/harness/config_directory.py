"""A directory with a config file, and the backends and token issuer that the config refers to."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from harness.backend import Backend
from harness.command import run_toolgate
from harness.configs import Json
from harness.tokens import TokenIssuer

QUOTED_LINE = re.compile(r"\s*\d+ [|│]")


class ConfigDirectory:
    def __init__(self, directory: Path, token_issuer: TokenIssuer, backends: dict[str, Backend]) -> None:
        self.path = directory
        self.token_issuer = token_issuer
        self.backends = backends
        self.file = directory / "toolgate.yaml"
        self.auth = {"issuer": token_issuer.issuer, "audience": token_issuer.audience, "jwks": {"file": "jwks.json"}}
        (directory / "jwks.json").write_text(json.dumps(token_issuer.jwks))

    def add_defaults(self, config: Json) -> Json:
        """Adds the mock backends, and the default `auth` section unless `config` has one."""
        backends = {name: {"url": backend.url} for name, backend in self.backends.items()}
        return {"auth": self.auth, **config, "backends": backends | config.get("backends", {})}

    def render_config(self, config: Json | str) -> str:
        """Serializes `config` with its defaults. A string is returned unchanged."""
        if isinstance(config, str):
            return config
        # The round trip through JSON copies shared objects, which YAML would write as aliases.
        document = json.loads(json.dumps(self.add_defaults(config)))
        return str(yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True))

    def save_config(self, config: Json | str) -> Path:
        """Replaces the config file atomically, as editors do."""
        temporary_file = self.path / ".temporary"
        temporary_file.write_bytes(self.render_config(config).encode())
        return temporary_file.replace(self.file)

    def run_check(self, config: Json | str) -> subprocess.CompletedProcess[str]:
        return run_toolgate("check", self.save_config(config))

    def get_check_errors(self, config: Json | str) -> str:
        """Asserts that `toolgate check` rejects `config`. Returns its output without the quoted source lines."""
        completed = self.run_check(config)
        report = completed.stdout + completed.stderr
        assert completed.returncode == 1 and "panicked" not in report, f"exit status {completed.returncode}: {report}"
        return " ".join(line.strip() for line in report.splitlines() if not QUOTED_LINE.match(line))

    def get_check_notices(self, config: Json | str) -> str:
        """Asserts that `toolgate check` accepts `config`. Returns its output without the quoted source lines."""
        completed = self.run_check(config)
        assert completed.returncode == 0, completed.stdout + completed.stderr
        return " ".join(
            line.strip() for line in (completed.stdout + completed.stderr).splitlines() if not QUOTED_LINE.match(line)
        )

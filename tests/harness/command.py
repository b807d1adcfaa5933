"""The paths and settings of the built product, and a runner for its short-lived commands."""

import os
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLGATE = Path(os.environ.get("TOOLGATE", ROOT / "dist" / "toolgate"))
ENVOY = os.environ.get("ENVOY", "envoy")
LAYOUTS = os.environ.get("LAYOUTS", "split fused paired").replace(",", " ").split()
SECRET = "a-key-for-tests-only-0123456789abcdef"
# Backend credentials in the environment of the shared gateways. Their special characters test the encodings.
API_KEY = "key+with&odd=characters"
CLIENT_SECRET = "s3cret+with:odd&characters"


def build_environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    return {**os.environ, "NO_COLOR": "1", "TOOLGATE_SECRET": SECRET, **(extra or {})}


def run_toolgate(*arguments: str | Path, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [TOOLGATE, *arguments], capture_output=True, text=True, timeout=120, env=build_environment(env)
    )


@cache
def get_envoy_version() -> tuple[int, ...]:
    """The major and minor version, such as (1, 40)."""
    version = subprocess.check_output([ENVOY, "--version"], text=True).rpartition("version:")[2].split("/")[1]
    return tuple(map(int, version.split(".")[:2]))

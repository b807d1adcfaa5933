"""Starts the orders API and a gateway, shows what two callers get, and keeps serving until Ctrl-C."""

import argparse
import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from demo import identity, tour
from demo.orders_api import OrdersApi

DEMO_DIRECTORY = Path(__file__).parent
TOOLGATE = Path(os.environ.get("TOOLGATE", DEMO_DIRECTORY.parent / "dist" / "toolgate"))


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def write_config(directory: Path, listen: str, api_address: str, jwks: str) -> Path:
    """Writes toolgate.yaml with this run's addresses, and its JWKS, to `directory`."""
    text = (DEMO_DIRECTORY / "toolgate.yaml").read_text(encoding="utf-8")
    config = directory / "toolgate.yaml"
    config.write_text(text.replace("127.0.0.1:8080", listen).replace("127.0.0.1:9001", api_address), encoding="utf-8")
    (directory / "jwks.json").write_text(jwks)
    return config


@contextmanager
def run_gateway(config: Path, listen: str, layout: str) -> Iterator[subprocess.Popen[str]]:
    """Runs `toolgate run`. Its output is left in the pipe, so that it does not interleave with the tour."""
    command = [str(TOOLGATE), "run", str(config), "--listen", listen, "--layout", layout, "--concurrency", "2"]
    print("Starting Envoy, which takes a few seconds to compile the filters.", file=sys.stderr)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            if not relay_output(process, until="listening on"):
                sys.exit("The gateway did not start.")
            yield process
        finally:
            process.terminate()
            process.communicate()


def relay_output(process: subprocess.Popen[str], until: str | None = None) -> bool:
    """Copies the process's output to stderr. Returns True at the first line that contains `until`."""
    for line in process.stdout or ():
        sys.stderr.write(line)
        if until and until in line:
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m demo", description=__doc__)
    parser.add_argument("--port", type=int, help="the gateway's port on 127.0.0.1 (default: a free one)")
    parser.add_argument("--layout", choices=["split", "fused", "paired"], default="fused")
    parser.add_argument("--once", action="store_true", help="stop after the tour")
    options = parser.parse_args()
    # SIGINT too, because a shell starts background jobs with it ignored.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)

    api = OrdersApi()
    threading.Thread(target=api.serve_forever, daemon=True).start()
    listen = f"127.0.0.1:{options.port or find_free_port()}"
    url = f"http://{listen}/mcp"
    issuer = identity.TokenIssuer(audience=url)
    tokens = {role: issuer.issue_token(claims) for role, claims in identity.CALLERS.items()}

    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="toolgate-demo-") as directory:
        config = write_config(Path(directory), listen, f"127.0.0.1:{api.server_port}", issuer.jwks)
        with run_gateway(config, listen, options.layout) as process:
            asyncio.run(tour.show_calls(url, tokens))
            if options.once:
                return
            tour.show_next_steps(url, tokens, config)
            print("Each call is logged below. Ctrl-C stops everything.\n", flush=True)
            relay_output(process)
            sys.exit("The gateway stopped.")


main()

"""The proxies under test: one single-worker Envoy for each `ProxyConfig` and variant."""

import itertools
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench import catalog, native
from bench.backends import Backends
from bench.processes import Envoy, start_envoy, start_toolgate
from bench.workloads import CLAIMS, ProxyConfig, Workload
from demo import identity
from harness import envoy_config
from harness.wire import allocate_address

LAYOUTS = ("split", "fused", "paired")
VARIANTS = ("plain", "native", *LAYOUTS)


@dataclass(frozen=True)
class BenchProxy:
    variant: str
    envoy: Envoy
    url: str
    headers: dict[str, str]
    base_path: Path
    """The path of its config file and its log, without the suffix."""


class ProxyLauncher:
    def __init__(self, stack: ExitStack, directory: Path, backends: Backends) -> None:
        self.stack = stack
        self.backends = backends
        self.base_paths = (directory / f"proxy-{n}" for n in itertools.count())
        self.issuer = identity.TokenIssuer("https://mcp.example.com/mcp")
        self.token = self.issuer.issue_token(CLAIMS)
        jwks = directory / "jwks.json"
        jwks.write_text(self.issuer.jwks)
        self.auth = {"issuer": identity.ISSUER, "audience": self.issuer.audience, "jwks": {"file": str(jwks)}}

    def start_proxy(self, variant: str, proxy_config: ProxyConfig, workloads: list[Workload]) -> BenchProxy:
        port = allocate_address().port
        base_path = next(self.base_paths)
        if variant in LAYOUTS:
            document = catalog.build_config(proxy_config, workloads, self.backends.ports, self.auth)
            options = ["--layout", variant, *([] if proxy_config.audit else ["--quiet"])]
            envoy = start_toolgate(self.stack, base_path, document, port, options)
        else:
            filters = [native.build_jwt_filter(self.auth)] if proxy_config.jwt else []
            filters += (
                native.build_mcp_filters(proxy_config, workloads) if variant == "native" else [envoy_config.ROUTER]
            )
            listener = envoy_config.build_listener(variant, port, filters, native.build_routes(workloads))
            clusters = list(itertools.starmap(envoy_config.build_cluster, self.backends.ports.items()))
            envoy = start_envoy(self.stack, base_path, [listener], clusters)
        headers = {"authorization": f"Bearer {self.token}"} if proxy_config.jwt else {}
        return BenchProxy(variant, envoy, f"http://127.0.0.1:{port}", headers, base_path)

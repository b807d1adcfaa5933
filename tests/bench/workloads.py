"""The workloads. Each is one request, the catalog that serves it, and its expected response."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bench import payloads

KB = 1_000
MB = 1_000_000
SIZES = {"1k": KB, "10k": 10 * KB, "100k": 100 * KB, "1m": MB, "4m": 4 * MB}

CLAIMS = {"sub": "nora", "roles": ["clerk"], "region": "north", "limit": 100}
ARGUMENTS = {"customerId": "c-1042", "status": "open", "limit": 50}

ROLE_ENTRY = {"req-acc": ["roles"], "permission": {"roles": "clerk"}}
CEL_ENTRY = {"req-acc": [{"expression": "toolArguments.limit <= auditInfo.subject_claims.ClaimsMap.limit"}]}
HIDE_IBAN = {"role": {"clerk": "!iban"}}
FILTER_ENTRY = ROLE_ENTRY | {
    "res-fil": ["rows", "columns"],
    "permission": {
        "roles": "clerk",
        "row": {"role": {"clerk": [{"colName": "region", "operator": "=", "colValue": "@region"}]}},
        "col": HIDE_IBAN,
    },
}
CEL_ROW_ENTRY = ROLE_ENTRY | {"res-fil": ["cel-rows", "columns"], "permission": {"roles": "clerk", "col": HIDE_IBAN}}
ROW_EXPRESSION = {"rowExpression": "row.region == auditInfo.subject_claims.ClaimsMap.region"}
RULE_BODIES = {
    "cel-rows": {
        "ruleType": "res-fil",
        "actions": [{"actionClassName": "ResponseCelRowFilterAction", "actionValues": ROW_EXPRESSION}],
    }
}


@dataclass(frozen=True)
class ProxyConfig:
    """One configuration of the proxy. Workloads that have the same one share a process for each variant."""

    jwt: bool = False
    metrics: bool = True
    audit: bool = False
    mcp_backend: bool = False
    tools: int = 0
    """The catalog is padded to this many tools that the caller may see."""
    progressive: bool = False


@dataclass(frozen=True)
class Workload:
    name: str
    size: str = "1k"
    kind: str = "orders"
    proxy_config: ProxyConfig = ProxyConfig()
    method: Literal["tools/call", "tools/list", "search_tools"] = "tools/call"
    rule: dict[str, Any] = field(default_factory=dict)
    is_cached: bool = False
    has_output_schema: bool = False
    """The tool has an output schema."""
    has_upload: bool = False
    """The payload is an argument too, and goes to the backend as the body."""
    is_bytewise: bool = False
    """The backend sends each byte as a separate chunk."""
    compare_with: str | None = None
    """The workload that differs from this one only in the feature measured."""

    @property
    def payload(self) -> dict[str, list[payloads.Row]]:
        return payloads.generate_page(self.kind, SIZES[self.size])

    @property
    def arguments(self) -> dict[str, Any]:
        return {"customerId": ARGUMENTS["customerId"], **self.payload} if self.has_upload else ARGUMENTS

    @property
    def filtered_payload(self) -> dict[str, list[payloads.Row]]:
        """What toolgate must return. The native filters cannot filter, and return all of it."""
        if "res-fil" not in self.rule:
            return self.payload
        rows = (row for row in self.payload["items"] if row["region"] == CLAIMS["region"])
        return {"items": [{key: cell for key, cell in row.items() if key != "iban"} for row in rows]}

    @property
    def connections(self) -> int:
        """Calls in flight at the end of a round use CPU but are not counted, so slow calls use one connection."""
        return 1 if self.is_bytewise or SIZES[self.size] >= MB else 16


JWT_CONFIG = ProxyConfig(jwt=True)
WORST_CASE_KINDS = [kind for kind in payloads.KINDS if kind != "orders"]

GROUPS: dict[str, list[Workload]] = {
    "core": [
        Workload("1k"),
        Workload("100k", "100k"),
        Workload("1m", "1m"),
        Workload("list", method="tools/list", proxy_config=ProxyConfig(jwt=True, tools=200), rule=ROLE_ENTRY),
    ],
    "policy": [
        Workload("role", proxy_config=JWT_CONFIG, rule=ROLE_ENTRY),
        Workload("cel", proxy_config=JWT_CONFIG, rule=CEL_ENTRY, compare_with="role"),
        *(
            Workload(f"filter-{size}", size, proxy_config=JWT_CONFIG, rule=FILTER_ENTRY)
            for size in ("1k", "100k", "4m")
        ),
        Workload("cel-rows-100k", "100k", proxy_config=JWT_CONFIG, rule=CEL_ROW_ENTRY, compare_with="filter-100k"),
    ],
    "schemas": [
        Workload("output-100k", "100k", has_output_schema=True, compare_with="100k"),
        Workload("upload-100k", "100k", has_upload=True, compare_with="100k"),
    ],
    "mcp": [Workload(f"mcp-{size}", size, proxy_config=ProxyConfig(mcp_backend=True)) for size in ("1k", "100k")],
    "operations": [
        Workload("unobserved", proxy_config=ProxyConfig(metrics=False)),
        Workload("audit", proxy_config=ProxyConfig(audit=True), compare_with="unobserved"),
        Workload("cache-hit", is_cached=True, compare_with="1k"),
        Workload("cache-hit-100k", "100k", is_cached=True, compare_with="100k"),
    ],
    "scale": [
        Workload("tools-10", proxy_config=ProxyConfig(tools=10)),
        Workload("tools-5000", proxy_config=ProxyConfig(tools=5000), compare_with="tools-10"),
        Workload(
            "search-5000",
            method="search_tools",
            proxy_config=ProxyConfig(tools=5000, progressive=True),
            compare_with="1k",
        ),
    ],
    "awkward": [
        *(Workload(f"{kind}-100k", "100k", kind, compare_with="100k") for kind in WORST_CASE_KINDS),
        *(Workload(f"{kind}-1m", "1m", kind, compare_with=f"{kind}-100k") for kind in WORST_CASE_KINDS),
        *(
            Workload(f"{kind}-filter", "100k", kind, JWT_CONFIG, rule=FILTER_ENTRY, compare_with="filter-100k")
            for kind in WORST_CASE_KINDS
        ),
        Workload("bytewise-1k", is_bytewise=True),
        Workload("bytewise-10k", "10k", is_bytewise=True, compare_with="bytewise-1k"),
    ],
}

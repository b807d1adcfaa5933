"""Real servers behind real clients, in every combination of protocol versions."""

import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import pytest

from harness import (
    DENIED,
    INVALID_PARAMS,
    SESSION_VERSION,
    STATELESS_VERSION,
    Backend,
    Client,
    Gateway,
    Json,
    TokenIssuer,
    build_policy_config,
    build_schema,
    build_tool,
    wait_until,
)
from integration.clients.interface import RealClient, RpcError, get_result_text
from integration.servers.real import RealServer
from integration.support import CLERK_ENTRY, build_mcp_tool

SCHEMAS = {
    "echo": build_schema(["message"], message="string"),
    "run_job": build_schema(["job"], job="string"),
    **{name: build_schema() for name in ("fail", "accounts", "greet_user", "ask_model")},
}
OWN_REGION_ENTRY = {
    "req-acc": ["roles"],
    "res-fil": ["rows", "columns"],
    "permission": {
        "roles": "clerk",
        "row": {"role": {"clerk": [{"colName": "region", "colValue": "@region"}]}},
        "col": {"role": {"clerk": "!iban"}},
    },
}


@dataclass(frozen=True)
class Service:
    kind: str
    protocol_version: str

    def __str__(self) -> str:
        return f"{self.kind}-{self.protocol_version}"

    def get_tool_name(self, name: str) -> str:
        return f"{self}_{name}"


SERVICES = [
    Service(kind, protocol_version)
    for kind in ("python", "typescript")
    for protocol_version in (SESSION_VERSION, STATELESS_VERSION)
]


@pytest.fixture(params=SERVICES, ids=lambda service: f"to-{service}")
def service(request: pytest.FixtureRequest) -> Service:
    return request.param


@pytest.fixture
def config(real_server: Callable[[str], RealServer]) -> Json:
    tools = [build_tool("rest")]
    rules = {"rest": CLERK_ENTRY}
    for service in SERVICES:
        for name, input_schema in SCHEMAS.items():
            tools.append(
                build_mcp_tool(
                    service.get_tool_name(name),
                    service.protocol_version,
                    str(service),
                    endpointName=name,
                    inputSchema=input_schema,
                )
            )
            rules[service.get_tool_name(name)] = OWN_REGION_ENTRY if name == "accounts" else CLERK_ENTRY
        tools.append(
            build_mcp_tool(
                service.get_tool_name("finish_job"), service.protocol_version, str(service), endpointName="finish_job"
            )
        )
    backends = {str(service): {"url": real_server(service.kind).url} for service in SERVICES}
    return build_policy_config(rules, *tools) | {"backends": backends}


@pytest.fixture(scope="module")
def token(token_issuer: TokenIssuer) -> str:
    return token_issuer.issue_token(roles=["clerk"], region="north")


@pytest.fixture
def real_client(gateway: Gateway, connect: Callable[..., RealClient], token: str) -> RealClient:
    return connect(gateway.url, token)


@pytest.fixture
def direct_client(real_server: Callable[[str], RealServer], service: Service) -> Client:
    return real_server(service.kind).create_direct_client()


def test_one_endpoint_serves_rest_and_every_server(real_client: RealClient, backend: Backend) -> None:
    assert set(real_client.list_tools()) == {
        "rest",
        *(service.get_tool_name(name) for service in SERVICES for name in SCHEMAS),
    }
    assert json.loads(get_result_text(real_client.call("rest"))) == {"ok": True}
    assert backend.get_single_request().path == "/rest"


def test_a_renamed_tool_is_called(real_client: RealClient, service: Service) -> None:
    assert get_result_text(real_client.call(service.get_tool_name("echo"), {"message": 'é "x"\n'})) == 'Echo: é "x"\n'


def test_a_tool_error_of_the_server_is_relayed(real_client: RealClient, service: Service) -> None:
    assert "out of stock" in get_result_text(real_client.call(service.get_tool_name("fail")), is_error=True)


def test_rows_and_columns_are_filtered(real_client: RealClient, service: Service) -> None:
    result = real_client.call(service.get_tool_name("accounts"))
    assert (
        result["structuredContent"] == json.loads(get_result_text(result)) == {"items": [{"id": 1, "region": "north"}]}
    )
    assert "IBAN" not in json.dumps(result)


def test_denied_and_undeclared_tools_do_not_run(
    real_client: RealClient, service: Service, direct_client: Client
) -> None:
    job = {"job": uuid.uuid4().hex}
    for name, code in ((service.get_tool_name("finish_job"), DENIED), ("finish_job", INVALID_PARAMS)):
        with pytest.raises(RpcError) as raised:
            real_client.call(name, job)
        assert raised.value.code == code
    assert direct_client.call("job_state", job).text == "unknown"


def test_progress_arrives_while_the_tool_runs(real_client: RealClient, service: Service, direct_client: Client) -> None:
    """The job cannot end until the client has seen its progress."""
    job = {"job": uuid.uuid4().hex}
    result = real_client.call(
        service.get_tool_name("run_job"), job, on_progress=lambda _: direct_client.call("finish_job", job)
    )
    assert get_result_text(result) == f"{job['job']} finished"


def test_cancellation_reaches_the_server(real_client: RealClient, service: Service, direct_client: Client) -> None:
    job = {"job": uuid.uuid4().hex}
    real_client.cancel_at_first_progress(service.get_tool_name("run_job"), job)
    try:
        wait_until(lambda: direct_client.call("job_state", job).text == "cancelled", timeout=5)
    finally:
        direct_client.call("finish_job", job)


@pytest.mark.parametrize(("name", "expected_text"), [("greet_user", "Hello, Ada"), ("ask_model", "forty-two")])
def test_a_server_request_is_relayed_within_a_protocol_version_and_fails_the_call_across_versions(
    real_client: RealClient, service: Service, name: str, expected_text: str
) -> None:
    if real_client.version == service.protocol_version:
        assert expected_text in get_result_text(real_client.call(service.get_tool_name(name)))
    else:
        with suppress(RpcError):
            assert real_client.call(service.get_tool_name(name))["isError"]

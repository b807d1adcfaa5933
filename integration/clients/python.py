"""PyPI's `mcp`."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError
from mcp.client.oauth import BearerAuth
from mcp_types import CONNECTION_CLOSED, REQUEST_TIMEOUT, CreateMessageResult, ElicitResult, TextContent
from pydantic import BaseModel

from harness import STATELESS_VERSION, Json
from integration.clients.interface import TIMEOUT_SECONDS, ProgressCallback, RealClient, RpcError


async def handle_elicitation(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "Ada"})


async def handle_sampling(context: object, params: object) -> CreateMessageResult:
    return CreateMessageResult(model="mock", role="assistant", content=TextContent(text="forty-two"))


def to_json(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


class PythonClient:
    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self.portal = portal
        self.client = client
        self.version = client.protocol_version

    def list_tools(self) -> dict[str, Json]:
        return {tool.name: to_json(tool) for tool in self.portal.call(self.client.list_tools).tools}

    def call(self, name: str, arguments: Json | None = None, on_progress: ProgressCallback | None = None) -> Json:
        async def report_progress(progress: float, total: float | None, message: str | None) -> None:
            if on_progress:
                on_progress(progress)

        try:
            return to_json(
                self.portal.call(lambda: self.client.call_tool(name, arguments, progress_callback=report_progress))
            )
        except MCPError as error:
            if error.code in (REQUEST_TIMEOUT, CONNECTION_CLOSED):
                raise
            raise RpcError(error.code, error.message) from error

    def cancel_at_first_progress(self, name: str, arguments: Json) -> None:
        async def call() -> bool:
            async def cancel(progress: float, total: float | None, message: str | None) -> None:
                scope.cancel()

            with anyio.CancelScope() as scope:
                await self.client.call_tool(name, arguments, progress_callback=cancel)
            return scope.cancelled_caught

        assert self.portal.call(call), "the call ended without progress"


@contextmanager
def connect(url: str, protocol_version: str, token: str | None) -> Iterator[RealClient]:
    client = Client(
        url,
        mode="auto" if protocol_version == STATELESS_VERSION else "legacy",
        auth=BearerAuth(token) if token else None,
        read_timeout_seconds=TIMEOUT_SECONDS,
        elicitation_callback=handle_elicitation,
        sampling_callback=handle_sampling,
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield PythonClient(portal, client)

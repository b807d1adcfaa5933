"""A server on the official Python SDK, for all protocol versions, on 127.0.0.1:$PORT."""

import os
from typing import Annotated, Any

import anyio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CreateMessageResult, SamplingMessage, TextContent
from pydantic import BaseModel

server = MCPServer("fixture", log_level="WARNING")
jobs: dict[str, str] = {}


@server.tool()
def echo(message: str) -> str:
    return f"Echo: {message}"


@server.tool()
def fail() -> str:
    raise ToolError("out of stock")


@server.tool()
def accounts() -> dict[str, Any]:
    return {"items": [{"id": 1, "region": "north", "iban": "IBAN-1"}, {"id": 2, "region": "south", "iban": "IBAN-2"}]}


@server.tool()
async def run_job(job: str, context: Context) -> str:
    """Reports progress, then runs until the job is finished by another call, or cancelled."""
    jobs[job] = "running"
    try:
        await context.report_progress(1, 2)
        while jobs[job] == "running":
            await anyio.sleep(0.02)
    except anyio.get_cancelled_exc_class():
        jobs[job] = "cancelled"
        raise
    return f"{job} {jobs[job]}"


@server.tool()
def finish_job(job: str) -> str:
    jobs[job] = "finished"
    return "ok"


@server.tool()
def job_state(job: str) -> str:
    return jobs.get(job, "unknown")


class User(BaseModel):
    name: str


def build_name_elicitation() -> Elicit[User]:
    return Elicit("Who?", User)


@server.tool()
def greet_user(user: Annotated[User, Resolve(build_name_elicitation)]) -> str:
    return f"Hello, {user.name}"


def build_number_sampling() -> Sample:
    return Sample([SamplingMessage(role="user", content=TextContent(text="Pick a number"))], max_tokens=10)


@server.tool()
def ask_model(response: Annotated[CreateMessageResult, Resolve(build_number_sampling)]) -> str:
    return f"The model said {response.content.model_dump_json()}"


server.run("streamable-http", host="127.0.0.1", port=int(os.environ["PORT"]))

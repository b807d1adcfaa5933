"""Helpers for `toolgate search` and `toolgate feedback`."""

import json
from pathlib import Path
from typing import Any

from harness.command import run_toolgate
from harness.configs import Json


def get_stdout(*arguments: str | Path) -> str:
    completed = run_toolgate(*arguments)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


def run_search(config: Path, query: str, *flags: str | Path) -> Json:
    result: Json = json.loads(get_stdout("search", config, "--query", query, "--json", *flags))
    return result


def get_tool_names(result: Json) -> list[str]:
    return [tool["name"] for tool in result["tools"]]


def get_hidden_reasons(result: Json) -> dict[str, str]:
    return {tool["name"]: tool["reason"] for tool in result["hidden"]}


def write_json_lines(file: Path, *documents: Any) -> Path:
    """One JSON document a line."""
    file.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return file

"""Recall@5 on ToolE, before and after feedback."""

import json
from pathlib import Path

import pytest

from harness import ConfigDirectory, Json, build_open_config, build_tool
from harness.command import ROOT
from harness.search import get_stdout, get_tool_names, write_json_lines

TOOLE = ROOT.parent / "shared" / "data" / "tool-search" / "toole.json"

pytestmark = pytest.mark.skipif(not TOOLE.is_file(), reason=f"no search queries in {TOOLE}")


def search_queries(config_directory: ConfigDirectory, queries: list[Json], *flags: str | Path) -> list[list[str]]:
    file = config_directory.path / "queries.txt"
    file.write_text("\n".join(" ".join(entry["query"].split()) for entry in queries))
    lines = get_stdout("search", config_directory.file, "--queries", file, "--limit", "5", "--json", *flags).split("\n")
    return [get_tool_names(json.loads(line)) for line in lines if line]


def compute_recall(queries: list[Json], results: list[list[str]]) -> float:
    recalls = [
        len({*entry["tools"]} & {*result_names}) / len(entry["tools"])
        for entry, result_names in zip(queries, results, strict=True)
    ]
    return sum(recalls) / len(recalls)


def test_recall_before_and_after_feedback(config_directory: ConfigDirectory) -> None:
    data = json.loads(TOOLE.read_text())
    config_directory.save_config(
        build_open_config(*(build_tool(entry["name"], description=entry["description"]) for entry in data["tools"]))
    )
    queries = data["queries"]
    results = search_queries(config_directory, data["queries"])
    records = []
    for entry, result_names in zip(queries[:1000], results, strict=False):
        records.append({"query": entry["query"], "offered": [{"tool": name} for name in result_names], "outcome": "ok"})
        records += [{"tool": name, "outcome": "ok"} for name in entry["tools"]]
    overlay = config_directory.path / "overlay.yaml"
    overlay.write_text(
        get_stdout(
            "feedback", config_directory.file, "--log", write_json_lines(config_directory.path / "log", *records)
        )
    )

    before = compute_recall(queries, results)
    after = compute_recall(queries[1000:], search_queries(config_directory, queries[1000:], "--overlay", overlay))
    print(f"recall@5: {before:.4f}, and {after:.4f} after feedback")
    assert before >= 0.62 and after >= 0.85

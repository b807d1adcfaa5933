"""`toolgate feedback` measures searches from audit records, and proposes an overlay."""

import json
from pathlib import Path
from typing import Any

import pytest
import yaml

from harness import ConfigDirectory, Json, build_open_config, build_tool, run_toolgate
from harness.importer import ImportResult, write_file
from harness.search import get_stdout, get_tool_names, run_search, write_json_lines

METADATA = json.dumps({"routing": {"semanticKeywords": ["Own"]}, "safety": {"idempotent": True}})
CONFIG = build_open_config(
    build_tool("refund", endpointId="api:refund") | {"toolMetadata": METADATA}, build_tool("orders")
)
DECLARED_KEYWORDS: dict[str, list[str] | None] = {"api:refund": ["Own"]}


def build_search_record(query: str, *offered: str, caller: str = "ann", **fields: Any) -> Json:
    return {"caller": caller, "query": query, "offered": [{"tool": name} for name in offered], **fields}


def build_call_record(name: str, outcome: str = "ok", caller: str = "ann", **fields: Any) -> Json:
    return {"caller": caller, "tool": name, "outcome": outcome, **fields}


@pytest.fixture
def config_file(config_directory: ConfigDirectory) -> Path:
    return config_directory.save_config(CONFIG)


def run_feedback(config_file: Path, *records: Json) -> Json:
    return json.loads(
        get_stdout("feedback", config_file, "--json", "--log", write_json_lines(config_file.with_name("log"), *records))
    )


def get_keywords(report: Json) -> dict[str, list[str] | None]:
    patches = report["overlay"]["tools"].items()
    return {key: patch["toolMetadata"]["routing"].get("semanticKeywords") for key, patch in patches}


def test_a_tool_is_measured_under_its_id_across_a_rename(config_file: Path) -> None:
    report = run_feedback(
        config_file,
        build_search_record("money back", "orders", "refund"),
        build_search_record("horoscope", caller="bob"),
        build_call_record("refund", "invalid"),
        build_call_record("refund", "input_required"),
        build_call_record("refund"),
        {"tool": "refund", "accepted": True},
        build_search_record("reimburse", "orders"),
        build_call_record("old_name", endpointId="api:refund"),
        build_call_record("refund", "denied", "eve"),
        build_call_record("refund", profile="another"),
    )
    row = next(row for row in report["tools"] if row["endpointId"] == "api:refund")
    expected = {"offered": 1, "calls": 4, "meanRank": 2, "missed": 1, "successRate": 0.5, "denialRate": 0.25}
    assert row == row | expected | {"validationFailureRate": 0.25, "acceptanceRate": 1}
    assert report["ledNowhere"] == [{"query": "horoscope", "searches": 1, "offered": []}]
    assert get_keywords(report) == {"api:refund": ["Own", "reimburse", "money back"]}


def test_a_call_is_attributed_to_the_search_that_led_to_it(config_file: Path) -> None:
    records = [
        build_search_record("first", "orders"),
        build_search_record("second", "refund"),
        build_call_record("orders"),
        build_call_record("refund"),
    ]
    assert get_keywords(run_feedback(config_file, *records)) == {"orders": ["first"], "api:refund": ["Own", "second"]}
    tagged = [build_search_record("one", correlationId="1"), build_search_record("two", correlationId="2")]
    assert get_keywords(
        run_feedback(config_file, *tagged, build_call_record("orders", correlationId="1"))
    ) == DECLARED_KEYWORDS | {"orders": ["one"]}
    late = [
        build_search_record("stale", "orders", time="2026-01-01T09:00:00Z"),
        build_call_record("orders", time="2026-01-01T11:00:00Z"),
    ]
    assert get_keywords(run_feedback(config_file, *late)) == DECLARED_KEYWORDS


def test_a_result_that_the_user_rejected_lowers_the_weight_and_adds_no_keyword(config_file: Path) -> None:
    report = run_feedback(
        config_file,
        build_search_record("wrong", "orders"),
        build_call_record("orders"),
        {"tool": "orders", "accepted": False},
    )
    assert report["overlay"]["tools"]["orders"] == {"toolMetadata": {"routing": {"semanticWeight": 0.93}}}


def test_no_search_misses_a_pinned_tool(config_directory: ConfigDirectory) -> None:
    config_file = config_directory.save_config(CONFIG | {"search": {"progressive": True, "pinned": ["refund"]}})
    report = run_feedback(
        config_file, build_search_record("history"), build_call_record("refund"), build_call_record("orders")
    )
    assert get_keywords(report) == DECLARED_KEYWORDS | {"orders": ["history"]}
    assert {row["name"]: row["missed"] for row in report["tools"]} == {"refund": 0, "orders": 1}


def test_verdicts_without_a_time_match_their_calls_in_either_file_order(config_file: Path) -> None:
    callers = [str(number) for number in range(20_000)]
    log = write_json_lines(
        config_file.with_name("log"),
        *(build_call_record("orders", caller=caller, time="2026-01-01T09:00:00Z") for caller in callers),
    )
    verdicts = [{"tool": "orders", "caller": caller, "accepted": int(caller) % 4 == 0} for caller in [*callers, "-1"]]
    verdict_log = write_json_lines(config_file.with_name("verdicts"), *verdicts)
    for first, second in [(log, verdict_log), (verdict_log, log)]:
        completed = run_toolgate("feedback", config_file, "--json", "--log", first, "--log", second)
        assert json.loads(completed.stdout)["tools"][0]["acceptanceRate"] == 0.25
        assert "no call for 1 rating" in completed.stderr


def test_the_output_is_an_overlay_or_a_catalog_that_finds_the_tool(
    config_directory: ConfigDirectory, config_file: Path
) -> None:
    injection_record = build_search_record("x\ntools: {orders: null}\u2028y: 1")
    log = write_json_lines(
        config_file.with_name("log"), build_search_record("reimburse"), build_call_record("refund"), injection_record
    )
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n") + b"[info] Envoy's own \xff\n{cut")
    overlay = config_file.with_name("overlay.yaml")
    overlay.write_text(get_stdout("feedback", config_file, "--log", log))
    assert list(yaml.safe_load(overlay.read_text())["tools"]) == ["api:refund"]
    assert get_tool_names(run_search(config_file, "reimbursement")) == []
    assert get_tool_names(run_search(config_file, "reimbursement", "--overlay", overlay)) == ["refund"]
    catalog = yaml.safe_load(get_stdout("feedback", config_file, "--log", log, "--catalog"))
    assert catalog["mcp-router"]["tools"][0]["toolMetadata"]["safety"] == {"idempotent": True}
    assert get_tool_names(run_search(config_directory.save_config(CONFIG | catalog), "reimbursement")) == ["refund"]


def test_each_round_keeps_the_keywords_of_earlier_rounds(config_directory: ConfigDirectory, tmp_path: Path) -> None:
    paths = {f"/{name}": {"get": {"operationId": name, "tags": ["shop"]}} for name in ("refund", "orders", "idle")}
    command = [
        "openapi",
        str(write_file(tmp_path, "api.yaml", {"openapi": "3.0.3", "paths": paths})),
        "--service",
        "api",
    ]
    imported = ImportResult(*command)
    for query, name in [("reimburse", "refund"), ("history", "orders"), ("history", "orders")]:
        log = write_json_lines(tmp_path / "log", build_search_record(query), build_call_record(name))
        overlay = write_file(
            tmp_path,
            "learnt.yaml",
            get_stdout("feedback", config_directory.save_config(imported.open_config), "--log", log),
        )
        imported = ImportResult(*command, "--overlay", overlay)
    routings = [entry["toolMetadata"]["routing"] for entry in imported.tools.values()]
    actual = [(routing["semanticKeywords"], routing["semanticWeight"]) for routing in routings]
    assert actual == [(["shop", "reimburse"], 1.07), (["shop", "history"], 1.14), (["shop"], 1)]
    assert "idle" not in overlay.read_text()


def test_a_log_with_no_records_is_an_error(config_file: Path) -> None:
    completed = run_toolgate("feedback", config_file, "--log", config_file)
    assert completed.returncode == 1 and "no search or call" in completed.stderr and not completed.stdout

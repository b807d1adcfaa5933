"""`toolgate check` locates each problem, and accepts the encodings and line endings that editors produce."""

import json
import re
from collections.abc import Callable

import pytest

from harness import ConfigDirectory, build_open_config, build_tool, run_toolgate

VALID_CONFIG = """\
auth: none
access-control: {enabled: false}
backends:
  api: {url: "http://127.0.0.1:9"}
mcp-router:
  tools:
    - name: first
      serviceId: api
      path: /first
      description: Première
    - name: second
      serviceId: api
      path: /second
      method: GET
"""
CONFIG_WITH_TWO_ERRORS = VALID_CONFIG.replace("description:", "descripton:").replace("/second", "/second/{id}")
FILE_VARIANTS: dict[str, Callable[[str], str]] = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
    "trailing blank lines": lambda text: text + "\n \n\n",
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_a_valid_file_passes(config_directory: ConfigDirectory, variant: str) -> None:
    assert config_directory.run_check(FILE_VARIANTS[variant](VALID_CONFIG)).returncode == 0


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_every_problem_is_reported_with_file_line_tool_and_fix(config_directory: ConfigDirectory, variant: str) -> None:
    report = config_directory.get_check_errors(FILE_VARIANTS[variant](CONFIG_WITH_TWO_ERRORS))
    assert set(re.findall(r"toolgate\.yaml:(\d+)", report)) == {"10", "13"}
    assert all(expected_text in report for expected_text in ("first", "`description`", "second", "parameters"))


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        pytest.param("", "empty", id="empty"),
        pytest.param("# later\n", "auth", id="only a comment"),
        pytest.param(VALID_CONFIG.replace("auth: none\n", ""), "auth", id="no auth"),
        pytest.param(VALID_CONFIG.replace("mcp-router", "mcp-ruoter"), "mcp-router", id="misspelt section"),
        pytest.param(VALID_CONFIG + "      method: POST\n", "method", id="duplicate key"),
        pytest.param(VALID_CONFIG.replace("      path: /first", "\tpath: /first"), "a tab", id="tab"),
        pytest.param(VALID_CONFIG.replace("false}", "false"), "toolgate.yaml:", id="unclosed brace"),
        pytest.param(f"```yaml\n{VALID_CONFIG}```\n", "code fence", id="fenced"),
        pytest.param(f"Here it is:\n\n```\n{VALID_CONFIG}```\n", "code fence", id="fenced after prose"),
        pytest.param(VALID_CONFIG.replace("  ", "\xa0\xa0"), "non-breaking", id="indented with non-breaking spaces"),
        pytest.param(VALID_CONFIG.replace("  api:", "\xa0 api:"), "non-breaking", id="non-breaking space that parses"),
        pytest.param(
            VALID_CONFIG.replace("path: /first", "path:\xa0/first"), "non-breaking", id="non-breaking space after a key"
        ),
        pytest.param("- a\n- b\n", "toolgate.yaml", id="a list"),
        pytest.param("a: " + "[" * 100_000, "toolgate.yaml", id="deep"),
    ],
)
def test_a_file_that_is_not_a_config_is_explained(
    config_directory: ConfigDirectory, text: str, expected_text: str
) -> None:
    assert expected_text in config_directory.get_check_errors(text)


def test_a_missing_file_is_named(config_directory: ConfigDirectory) -> None:
    completed = run_toolgate("check", config_directory.path / "absent.yaml")
    assert completed.returncode != 0 and "absent.yaml" in completed.stderr


def test_a_missing_key_file_is_named(config_directory: ConfigDirectory) -> None:
    assert "absent.json" in config_directory.get_check_errors(
        {"auth": config_directory.auth | {"jwks": {"file": "absent.json"}}}
    )


def test_a_directory_is_merged_and_a_file_named_after_a_section_is_that_section(
    config_directory: ConfigDirectory,
) -> None:
    directory = config_directory.path / "config"
    directory.mkdir()
    (directory / "main.json").write_text(
        json.dumps({"auth": "none", "backends": {"api": {"url": "http://127.0.0.1:9"}}})
    )
    (directory / "access-control.yml").write_text("enabled: false\n")
    (directory / "mcp-router.yml").write_text("tools:\n  - {name: first, serviceId: api, path: /first}\n")
    assert run_toolgate("check", directory).returncode == 0
    (directory / "mcp-router.yml").write_text("tools:\n  - {name: first, serviceId: api, path: first}\n")
    completed = run_toolgate("check", directory)
    assert completed.returncode == 1 and "mcp-router.yml:2" in completed.stdout + completed.stderr


@pytest.mark.parametrize("name", ["files.yaml", "rule.yml"])
@pytest.mark.parametrize(("text", "expected_status"), [("", 1), ("\ufeff \r\n\t\n", 1), ("# none yet\n", 0)])
def test_an_empty_file_among_valid_files_is_rejected(
    config_directory: ConfigDirectory, name: str, text: str, expected_status: int
) -> None:
    extra_file = config_directory.path / name
    extra_file.write_text(text)
    completed = run_toolgate("check", config_directory.save_config(build_open_config(build_tool("first"))), extra_file)
    extra_file.unlink()
    assert completed.returncode == expected_status and ("empty" in completed.stderr) == bool(expected_status)


def test_several_files_are_checked_as_one(config_directory: ConfigDirectory) -> None:
    extra_file = config_directory.path / "more.json"
    for name, expected_status in [("second", 0), ("first", 1)]:
        extra_file.write_text(json.dumps({"mcp-router": {"tools": [build_tool(name)]}}))
        assert (
            run_toolgate(
                "check", config_directory.save_config(build_open_config(build_tool("first"))), extra_file
            ).returncode
            == expected_status
        )

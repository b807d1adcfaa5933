"""Runs the `sh` blocks of docs/tutorial.md as one script, and compares its output with the `text output` blocks."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from harness.command import LAYOUTS, ROOT, TOOLGATE
from harness.process import Process
from harness.wire import allocate_address

BLOCKS = re.findall(r"^```(.*?)\n(.*?)^```$", (ROOT / "docs" / "tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
END_MARKER = "the script has finished"


def build_script(directory: Path) -> str:
    """Joins the commands, with free ports in place of the tutorial's."""
    ports = {tutorial_port: str(allocate_address().port) for tutorial_port in ("8080", "9001")}
    commands = "".join(text for kind, text in BLOCKS if kind == "sh")
    commands = re.sub(r"\b(8080|9001)\b", lambda match: ports[match[0]], commands)
    return f"cd {shlex.quote(str(directory))}\nexec 2>&1\n{commands}wait\necho {END_MARKER}\n"


def test_only_the_setup_block_is_not_run() -> None:
    assert [kind for kind, _ in BLOCKS if kind not in ("sh", "text output")] == ["sh setup"]


@pytest.mark.skipif(not {"fused", "paired"} & set(LAYOUTS), reason="the tutorial needs toolgate.wasm")
def test_the_commands_print_the_output_shown(tmp_path: Path) -> None:
    # The variables that the `sh setup` block exports, for the build under test.
    search_path = os.pathsep.join([str(TOOLGATE.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {"PATH": search_path, "PYTHONPATH": str(ROOT)}
    shell = Process(["bash", "-euo", "pipefail", "-c", build_script(tmp_path)], environment)
    try:
        shell.wait_for_line(END_MARKER)
    finally:
        shell.stop()
    expected_outputs = [text for kind, text in BLOCKS if kind == "text output"]
    assert expected_outputs
    for expected_output in expected_outputs:
        assert expected_output in shell.get_output()

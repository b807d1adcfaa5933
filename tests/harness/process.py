"""A child process whose output can be waited for."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from harness.command import build_environment


class Process:
    def __init__(self, arguments: Sequence[str | Path], env: dict[str, str] | None = None) -> None:
        self.lines: list[str] = []
        """Standard output and standard error, interleaved."""
        self._output_changed = threading.Condition()
        self._open_streams = 2
        self.child = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=build_environment(env),
            start_new_session=True,
        )
        # The streams use separate pipes, because on a shared pipe their lines could interleave.
        for stream in (self.child.stdout, self.child.stderr):
            threading.Thread(target=self._collect_output, args=(stream,), daemon=True).start()

    def get_output(self, since: int = 0) -> str:
        return "\n".join(self.lines[since:])

    def wait_for_line(self, pattern: str, since: int = 0, timeout: float = 180) -> str:
        """Returns the first line at or after index `since` that matches `pattern`."""

        def find_line() -> str | None:
            return next((line for line in self.lines[since:] if re.search(pattern, line)), None)

        with self._output_changed:
            self._output_changed.wait_for(lambda: not self._open_streams or find_line(), timeout)
        line = find_line()
        assert line is not None, f"no line matches {pattern!r} in:\n{self.get_output(since)[-4000:]}"
        return line

    def stop(self) -> None:
        self.child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(10)
        # The child is a process group leader, so this signals only the processes that it started.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()

    def _collect_output(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                with self._output_changed:
                    self.lines.append(line.decode(errors="replace").rstrip("\n"))
                    self._output_changed.notify_all()
        with self._output_changed:
            self._open_streams -= 1
            self._output_changed.notify_all()

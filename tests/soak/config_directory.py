"""A config directory and mock backends, without pytest fixtures."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harness import Backend, ConfigDirectory, TokenIssuer


@contextmanager
def create_config_directory(*backend_names: str) -> Iterator[ConfigDirectory]:
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="toolgate-soak-"))
        backends = {name: stack.enter_context(closing(Backend())) for name in backend_names}
        yield ConfigDirectory(Path(directory), TokenIssuer(), backends)

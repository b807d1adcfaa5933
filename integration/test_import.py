"""`import mcp` and `drift` against servers built on third-party SDKs."""

from collections.abc import Callable

import pytest

from harness import SESSION_VERSION, Client, ConfigDirectory, run_toolgate
from harness.importer import ImportResult
from integration.servers.real import RealServer


@pytest.mark.parametrize(
    ("kind", "backend_protocol"), [("python", "stateless"), ("typescript", "stateless"), ("everything", "legacy")]
)
def test_every_tool_of_a_real_server_imports_and_has_no_drift(
    real_server: Callable[[str], RealServer], config_directory: ConfigDirectory, kind: str, backend_protocol: str
) -> None:
    server = real_server(kind)
    direct_client = Client(server.address, SESSION_VERSION)
    direct_client.initialize()
    for flags, expected in (([], backend_protocol), (["--era", "legacy"], "legacy")):
        imported = ImportResult("mcp", f"{server.url}/mcp", "--service", "real", "--strict", *flags)
        assert imported.tools.keys() == direct_client.list_tools().keys()
        assert {tool["backendMcpProtocol"] for tool in imported.tools.values()} == {expected}
        completed = run_toolgate(
            "drift", config_directory.save_config(imported.open_config | {"backends": {"real": {"url": server.url}}})
        )
        assert (completed.returncode, completed.stdout) == (0, ""), completed.stderr

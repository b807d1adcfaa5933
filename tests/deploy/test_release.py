"""The files that `make dist` packages work outside the checkout."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from harness import ConfigDirectory, Gateway, build_open_config, build_tool, wire
from harness.command import LAYOUTS, ROOT, TOOLGATE

DIST = TOOLGATE.parent

pytestmark = pytest.mark.skipif(len(LAYOUTS) < 3, reason="a release has the modules of every layout")


@pytest.fixture(scope="module")
def release(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("release")
    subprocess.run([sys.executable, ROOT / "scripts" / "release.py", DIST, directory], check=True, capture_output=True)
    return directory


def test_the_checksums_cover_every_file(release: Path) -> None:
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=release, text=True)
    assert checked.count(": OK") == len(list(release.iterdir())) - 1 == 5


def test_the_archive_serves_a_call(release: Path, config_directory: ConfigDirectory, tmp_path: Path) -> None:
    [archive] = release.glob("*.tar.gz")
    subprocess.run(["tar", "-xzf", archive], cwd=tmp_path, check=True)
    [command] = tmp_path.glob("*/toolgate")
    with Gateway(config_directory, "fused", build_open_config(build_tool("stock")), command=command) as gateway:
        assert gateway.create_client().call("stock").succeeded
        loaded = wire.send_http1(gateway.admin, wire.Request("GET", "/config_dump")).body.decode()
        assert str(command.parent / "toolgate.wasm") in loaded


@pytest.mark.skipif(not shutil.which("skopeo"), reason="skopeo is not installed")
@pytest.mark.parametrize("module", ["toolgate", "toolgate_mcp", "toolgate_policy", "toolgate_router"])
def test_an_image_contains_its_module_at_the_path_that_a_mesh_reads(release: Path, tmp_path: Path, module: str) -> None:
    [image] = release.glob(f"{module}-*.oci.tar")
    subprocess.run(["skopeo", "--insecure-policy", "copy", f"oci-archive:{image}", f"dir:{tmp_path}"], check=True)
    last = json.loads((tmp_path / "manifest.json").read_text())["layers"][-1]
    assert last["mediaType"] == "application/vnd.oci.image.layer.v1.tar+gzip"
    with tarfile.open(tmp_path / last["digest"].removeprefix("sha256:"), "r:gz") as layer:
        assert layer.extractfile("plugin.wasm").read() == (DIST / f"{module}.wasm").read_bytes()

"""Packs a built dist/ for release: one archive, an OCI image for each module, and their checksums."""

import argparse
import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
OCI = "application/vnd.oci.image"


def build_tar(files: dict[str, bytes]) -> bytes:
    """Has no owners or times in it, so the same files give the same bytes."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = 0o755 if name.endswith("/toolgate") else 0o644
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def build_image(module: bytes, version: str) -> bytes:
    """An OCI archive whose one layer holds plugin.wasm, which is where Istio and Envoy Gateway look."""
    files = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}

    def add(kind: str, content: bytes) -> dict[str, object]:
        files[f"blobs/sha256/{compute_sha256(content)}"] = content
        return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{compute_sha256(content)}", "size": len(content)}

    layer = build_tar({"plugin.wasm": module})
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{compute_sha256(layer)}"]}
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": add("config.v1+json", json.dumps({"architecture": "wasm", "os": "linux", "rootfs": rootfs}).encode()),
        "layers": [add("layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
    }
    tagged = add("manifest.v1+json", json.dumps(manifest).encode())
    tagged["annotations"] = {"org.opencontainers.image.ref.name": version}
    files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [tagged]}).encode()
    return build_tar(files)


def pack(dist: Path, out: Path) -> None:
    version = subprocess.check_output([dist / "toolgate", "--version"], text=True).split()[-1]
    name = f"toolgate-{version}-{platform.system().lower()}-{platform.machine()}"
    modules = sorted(dist.glob("*.wasm"))
    notes = [ROOT / file for file in ("LICENSE", "README.md", "CHANGELOG.md", "CONTRIBUTING.md")]
    contents = {f"{name}/{file.name}": file.read_bytes() for file in (dist / "toolgate", *modules, *notes)}
    contents |= {f"{name}/docs/{file.name}": file.read_bytes() for file in (ROOT / "docs").glob("*.*")}
    files = {f"{module.stem}-{version}.oci.tar": build_image(module.read_bytes(), version) for module in modules}
    files[f"{name}.tar.gz"] = gzip.compress(build_tar(contents), compresslevel=6, mtime=0)
    files["SHA256SUMS"] = "".join(f"{compute_sha256(content)}  {file}\n" for file, content in files.items()).encode()
    out.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        (out / file).write_bytes(content)
        print(out / file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    pack(options.dist, options.out)

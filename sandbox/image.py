"""Builds the real node's only image, so that no registry is needed."""

import hashlib
import json
import platform
import shutil
import tarfile
from pathlib import Path

from sandbox.processes import run

IMAGE = "localhost/load:1"  # It holds busybox and the program `load MILLICORES MIB`.
NODE_FILES = Path(__file__).with_name("node_files")


def build_image(directory: Path, busybox: Path) -> None:
    """Write `image.tar`, a docker archive, into the directory."""
    root, archive = directory / "image-root", directory / "image"
    for path in (archive, root / "bin", root / "etc", root / "tmp"):
        path.mkdir(parents=True)
    shutil.copy(busybox, root / "bin")
    for applet in set(run([busybox, "--list"]).stdout.split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    run(["gcc", "-O1", "-static", "-o", root / "bin/load", NODE_FILES / "load.c"])
    with tarfile.open(archive / "layer.tar", "w") as layer:
        layer.add(root, ".")

    digest = hashlib.sha256((archive / "layer.tar").read_bytes()).hexdigest()
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()),
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["/bin/load"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    manifest = {"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [IMAGE]}
    (archive / "config.json").write_text(json.dumps(config))
    (archive / "manifest.json").write_text(json.dumps([manifest]))
    with tarfile.open(directory / "image.tar", "w") as image:
        for member in archive.iterdir():
            image.add(member, member.name)

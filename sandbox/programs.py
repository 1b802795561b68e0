"""Installs the programs that the sandbox runs into the user's cache, on first use."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import rattler

from sandbox.processes import run

Progress = Callable[[str], object]


def control_plane(progress: Progress) -> Path:
    """Return the directory that holds etcd, the Kubernetes servers, kubectl and Prometheus."""
    version = kubernetes_version()
    # Recent Prometheus releases refuse samples from the future, which the tests write.
    specs = [f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd>=3.4", "prometheus=2.34"]
    return _cached(f"kubernetes-{version}", progress, lambda *paths: asyncio.run(_from_conda(specs, *paths))) / "bin"


def kubelet(progress: Progress) -> Path:
    version = kubernetes_version()
    specs = [f"kubernetes-node={version}"]
    return _cached(f"kubelet-{version}", progress, lambda *paths: asyncio.run(_from_conda(specs, *paths))) / "bin"


def helm(progress: Progress) -> Path:
    specs = ["kubernetes-helm=4.2"]
    return _cached("helm-4.2", progress, lambda *paths: asyncio.run(_from_conda(specs, *paths))) / "bin/helm"


def java(progress: Progress) -> Path:
    """Return the root of a JDK, which a test mounts into a container."""
    return _cached("openjdk-17", progress, lambda *paths: asyncio.run(_from_conda(["openjdk=17"], *paths)))


def debian_with_python(progress: Progress) -> Path:
    """Return a root file system that replaces the Dockerfile's base image when no registry can be reached."""
    argv = ["debootstrap", "--variant=minbase", "--include=python3-venv,ca-certificates", "bookworm"]
    return _cached("debian", progress, lambda prefix, _: run([*argv, prefix]))


def container_runtime(progress: Progress) -> Path:
    """Return the directory into which Debian's containerd, runc, CNI plugins and busybox are unpacked."""
    packages = ["containerd", "runc", "containernetworking-plugins", "busybox-static"]
    return _cached("containerd", progress, partial(_from_debian, packages))


def victoria_metrics(progress: Progress) -> Path:
    return (
        _cached("victoria-metrics", progress, partial(_from_debian, ["victoria-metrics"])) / "usr/bin/victoria-metrics"
    )


def kubernetes_version() -> str:
    return os.environ.get("SANDBOX_KUBERNETES") or "1.34.3"


def _cached(name: str, progress: Progress, install: Callable[[Path, Path], object]) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "verticalsizer"
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / name
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            progress(f"Downloading {name} into {cache} (first run only)")
            shutil.rmtree(prefix, ignore_errors=True)  # Remove whatever an interrupted run left behind.
            with TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as downloads:
                install(prefix, Path(downloads))
            (prefix / ".complete").touch()
    return prefix


async def _from_conda(specs: list[str], prefix: Path, downloads: Path) -> None:
    client = rattler.Client.default_client()
    gateway = rattler.Gateway(cache_dir=downloads / "index", client=client)
    records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=downloads / "packages", client=client, show_progress=False)


def _from_debian(packages: list[str], prefix: Path, downloads: Path) -> None:
    download = ["apt-get", "download", *packages]
    if run(download, check=False, cwd=downloads).returncode != 0:
        run(["apt-get", "update"])
        run(download, cwd=downloads)
    for package in downloads.glob("*.deb"):
        run(["dpkg", "-x", package, prefix])

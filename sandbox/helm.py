"""Runs Helm in isolation from the user's own settings."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from sandbox import programs
from sandbox.processes import run


def helm(*args: str | Path, kubeconfig: Path | None = None, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Run Helm with these arguments. Without a kubeconfig, it contacts no cluster."""
    offline = () if kubeconfig else (f"--kube-version={programs.kubernetes_version()}",)
    with TemporaryDirectory() as home:
        environment = {"HOME": home, "KUBECONFIG": str(kubeconfig or os.devnull)}
        return run([programs.helm(lambda _: None), *args, *offline], check=check, env=environment)

"""Checks out release 0.1.0, which is the benchmarks' baseline and the upgrade test's starting point."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

VERSION, COMMIT = "0.1.0", "64144ea"
_ROOT = Path(__file__).parents[1]


class MissingReleaseError(RuntimeError):
    """The release's commit is not in this checkout, as in a shallow clone."""


@contextmanager
def released_source() -> Iterator[Path]:
    """Yield a temporary copy of the release's `operator/` folder, for PYTHONPATH. Its `crds/` folder is next to it."""
    archive = subprocess.run(["git", "archive", COMMIT, "operator", "crds"], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        raise MissingReleaseError(f"this checkout lacks commit {COMMIT} of release {VERSION}: git fetch --unshallow")
    with tempfile.TemporaryDirectory(prefix="verticalsizer-release-") as directory:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(directory, filter="data")
        yield Path(directory) / "operator"

"""Creates the real node's cgroups: one child of our own cgroup in each cgroup v1 hierarchy."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sandbox.processes import wait_until

_PREFIX = "verticalsizer-node"


@contextmanager
def child_cgroups() -> Iterator[dict[str, Path]]:
    """Yield the new cgroups by controller. On exit, wait until their processes are gone, and remove them."""
    name = f"{_PREFIX}-{secrets.token_hex(4)}-{os.getpid()}"
    cgroups = {}
    with ExitStack() as cleanup:
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, own_path = line.split(":", 2)
            if not controller:
                continue
            parent = Path("/sys/fs/cgroup", controller.removeprefix("name="), own_path.lstrip("/"))
            for leftover in parent.glob(f"{_PREFIX}-*"):
                # The process that created this cgroup was killed before it could clean up.
                if not Path("/proc", leftover.name.rpartition("-")[2]).exists():
                    _try_remove(leftover)
            cgroup = cgroups[controller] = parent / name
            cleanup.callback(_remove, cgroup)
            cgroup.mkdir()
            if controller == "cpuset":  # A new cpuset has no CPUs, and accepts no process until it gets some.
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (cgroup / setting).write_text((parent / setting).read_text())
        yield cgroups


def _remove(cgroup: Path) -> None:
    wait_until(f"{cgroup} to empty", lambda: _try_remove(cgroup), timeout=20)


def _try_remove(cgroup: Path) -> bool:
    for directory, _, _ in os.walk(cgroup, topdown=False):
        with suppress(OSError):
            Path(directory).rmdir()
    return not cgroup.exists()

"""Tests that the sandbox leaves nothing running, however the process that owns it ends."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pytest

from sandbox import wait_until

OWNER = """
import threading, time
from sandbox import Sandbox

with Sandbox() as box:
    # A child must outlive the thread that asked for it.
    thread = threading.Thread(target=box.start_prometheus)
    thread.start()
    thread.join()
    print("ready", flush=True)
    time.sleep(300)
"""


def programs_using(directory: Path) -> set[str]:
    found = set()
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if str(directory) in (text := command_line.read_text(errors="replace")):
                found.add(Path(text.split("\0")[0]).name)
    return found


@pytest.fixture
def owner(tmp_path: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Start a process that runs a sandbox, with its files under `tmp_path`."""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    argv = [sys.executable, "-c", OWNER]
    with subprocess.Popen(argv, cwd=Path(__file__).parents[2], env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            assert process.stdout.readline() == b"ready\n"
            assert programs_using(tmp_path) >= {"etcd", "kube-apiserver", "kube-scheduler", "prometheus"}
            yield process
        finally:
            process.kill()


def test_nothing_is_left_after_sigterm(owner: subprocess.Popen[bytes], tmp_path: Path) -> None:
    owner.terminate()

    assert owner.wait(30) == 128 + signal.SIGTERM
    assert not programs_using(tmp_path)
    assert not list(tmp_path.iterdir())


def test_no_process_is_left_after_sigkill(owner: subprocess.Popen[bytes], tmp_path: Path) -> None:
    owner.kill()

    wait_until("the sandbox's programs to end", lambda: not programs_using(tmp_path), timeout=10)

"""Starts child processes that never outlive this process."""

import ctypes
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL, SIGTERM
from typing import Any, TypeVar

import requests

T = TypeVar("T")
Argv = Sequence[str | Path]
LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1


def wait_until(what: str, predicate: Callable[[], T | None], timeout: float = 60, pause: float | None = None) -> T:
    """Poll the predicate, and return its first truthy value. Raise TimeoutError if that takes too long.

    `pause` is the seconds between polls. By default, a predicate that uses a lot of CPU is polled less often.
    """
    deadline = time.monotonic() + timeout
    while True:
        began = time.thread_time()
        if value := predicate():
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause or min(0.1 + 30 * (time.thread_time() - began), 2))


def run(argv: Argv, stdin: str | None = None, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(argv, input=stdin or "", capture_output=True, text=True, **options)
    if check and result.returncode != 0:
        raise RuntimeError(f"{shlex.join(map(str, argv))} exited with {result.returncode}:\n{result.stderr}")
    return result


class Process:
    def __init__(self, name: str, child: subprocess.Popen[bytes], log: Path) -> None:
        self.name, self.pid, self.log, self._child = name, child.pid, log, child

    def poll(self) -> int | None:
        return self._child.poll()

    def stop(self, signal: int = SIGTERM) -> int:
        """Send the signal, wait up to 30 s, then kill what is left of the process group. Return the exit code."""
        if self.poll() is None:
            self._child.send_signal(signal)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(self.pid, SIGKILL)
        return self._child.wait()

    def wait_ready(self, probe: Callable[[], object]) -> None:
        """Wait until the probe passes, or fail with the end of the log."""

        def is_ready() -> object:
            if self.poll() is not None:
                raise ChildProcessError(f"{self.name} exited with {self.poll()}")
            with suppress(requests.RequestException):
                return probe()
            return False

        try:
            wait_until(f"{self.name} to start", is_ready, timeout=120)
        except (ChildProcessError, TimeoutError) as error:
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-25:])
            raise RuntimeError(f"{error}. Its log ends:\n{tail}") from None


class Supervisor:
    """Starts the sandbox's processes, each with its own log file, and kills them all when it is closed."""

    def __init__(self, log_directory: Path, kubeconfig: Path) -> None:
        log_directory.mkdir()
        self._log_directory, self._kubeconfig = log_directory, kubeconfig
        self._processes: list[Process] = []
        # The kernel sends the parent-death signal when the spawning thread exits, so one long-lived thread spawns every
        # child.
        self._spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sandbox-spawner")

    def environment(self, overrides: Mapping[str, str] | None = None) -> dict[str, str]:
        """Return our own environment without proxy variables, and with KUBECONFIG pointing at the sandbox."""
        merged = {**os.environ, "KUBECONFIG": str(self._kubeconfig), **(overrides or {})}
        return {name: value for name, value in merged.items() if not name.lower().endswith("_proxy")}

    def spawn(self, name: str, argv: Argv, env: Mapping[str, str] | None = None) -> Process:
        return self._spawner.submit(self._spawn, name, argv, self.environment(env)).result()

    def close(self) -> None:
        self._spawner.submit(self._kill_all).result()
        self._spawner.shutdown()

    def _spawn(self, name: str, argv: Argv, env: Mapping[str, str]) -> Process:
        parent, prctl = os.getpid(), LIBC.prctl

        def die_with_parent() -> None:
            prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(SIGKILL))
            if os.getppid() != parent:
                os._exit(1)

        log = self._log_directory / f"{len(self._processes):02}-{name}.log"
        with log.open("wb") as output:
            child = subprocess.Popen(
                argv,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C then reaches only us, and we stop the children in order.
                preexec_fn=die_with_parent,
            )
        self._processes.append(Process(name, child, log))
        return self._processes[-1]

    def _kill_all(self) -> None:
        for process in reversed(self._processes):
            process.stop(SIGKILL)

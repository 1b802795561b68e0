"""Reads the CPU time and memory of a process. Both include its children, such as the operator's admission process."""

import ctypes
import os
import time
from pathlib import Path

from sandbox import Process
from sandbox.process_table import children_of
from sandbox.processes import LIBC


def cpu_seconds(process: Process) -> float:
    return sum(map(_cpu_clock, _with_descendants(process.pid)))


def resident_mib(process: Process, *, peak: bool) -> float:
    """Return the sum over the processes. Pages that they share, such as libraries, count once for each."""
    return sum(_status_kib(pid, "VmHWM" if peak else "VmRSS") for pid in _with_descendants(process.pid)) / 1024


def _with_descendants(pid: int) -> list[int]:
    return [pid, *(each for child in children_of(pid) for each in _with_descendants(child))]


def _cpu_clock(pid: int) -> float:
    """Read the process's CPU clock. It counts nanoseconds, where /proc counts ticks of 10 ms."""
    clock = ctypes.c_int()
    if error := LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"cannot read the CPU time of process {pid}: {os.strerror(error)}")
    return time.clock_gettime(clock.value)


def _status_kib(pid: int, field: str) -> int:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields[field].split()[0])

"""Looks up processes in /proc. It finds those that our own children have started."""

from pathlib import Path


def _state_and_parent(pid: int) -> tuple[str, int]:
    try:
        # The second field is the command in parentheses, which may hold spaces.
        state, parent, *_ = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return "X", 0
    return state, int(parent)


def is_alive(pid: int) -> bool:
    """Whether the process exists and has not exited. A zombie has exited."""
    return _state_and_parent(pid)[0] not in "XZ"


def is_suspended(pid: int) -> bool:
    """Whether the process has been stopped by SIGSTOP."""
    return _state_and_parent(pid)[0] == "T"


def children_of(parent: int) -> list[int]:
    """Return the IDs of this process's living children."""
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdecimal())
    return [pid for pid in pids if _state_and_parent(pid)[1] == parent and is_alive(pid)]

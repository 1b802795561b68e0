"""Finds free ports, and creates the private network namespace that a real node needs."""

import ctypes
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from sandbox.processes import LIBC, run

NODE_IP = "10.244.0.1"  # This address exists only in the private network.
_CLONE_NEWNET = 0x40000000
_handed_out: set[int] = set()


def free_port() -> int:
    """Return a free loopback port. No port is returned twice, because its first user may not be listening yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port: int = listener.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def direct_session() -> requests.Session:
    """Return an HTTP session that ignores proxy environment variables."""
    session = requests.Session()
    session.trust_env = False
    return session


@contextmanager
def private_network() -> Iterator[int]:
    """Move this thread, and whatever it starts, to a new network namespace. Yield a handle to the old one."""
    with _returning_here() as original:
        _check(LIBC.unshare(_CLONE_NEWNET))
        commands = f"link set lo up\nlink add cni0 type bridge\naddr add {NODE_IP}/24 dev cni0\nlink set cni0 up\n"
        run(["ip", "-batch", "-"], stdin=commands)
        yield original


@contextmanager
def visit_network(handle: int) -> Iterator[None]:
    """Move this thread to the network namespace with this handle, for the length of the block."""
    with _returning_here():
        _check(LIBC.setns(handle, _CLONE_NEWNET))
        yield


@contextmanager
def _returning_here() -> Iterator[int]:
    with Path("/proc/thread-self/ns/net").open("rb") as here:
        try:
            yield here.fileno()
        finally:
            _check(LIBC.setns(here.fileno(), _CLONE_NEWNET))


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"cannot change network namespace: {os.strerror(ctypes.get_errno())}")

"""Gives admission requests priority over other work.

All threads share the GIL, so the other threads pause briefly while a pod is waiting to be admitted.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Other work pauses for at most this many seconds, and may then run for as long. So a steady stream of new pods slows it
# down, but cannot stop it.
_MAX_WAIT = 0.05
_admitting = ContextVar("admitting", default=False)


class RightOfWay:
    def __init__(self) -> None:
        self._holders, self._free = 0, threading.Event()
        self._free.set()
        self._others_until = 0.0

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Mark an admission as in progress for the length of the block. Call this only on the event loop.

        The threads that the current task hands work to count as part of the admission, so they do not pause.
        """
        token = _admitting.set(True)
        self._holders += 1
        self._free.clear()
        try:
            yield
        finally:
            _admitting.reset(token)
            self._holders -= 1
            if not self._holders:
                self._free.set()

    def give_way(self) -> None:
        """Pause briefly if an admission is in progress, unless the caller is working for one."""
        must_wait = self._holders and not _admitting.get() and time.monotonic() >= self._others_until
        if must_wait and not self._free.wait(_MAX_WAIT):
            self._others_until = time.monotonic() + _MAX_WAIT

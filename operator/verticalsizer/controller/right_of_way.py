"""All threads share one interpreter, so the others stand still for a moment while a pod waits for its admission."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LONGEST_WAIT = 0.05  # seconds, so that a stream of pods only slows the other work
_admitting = ContextVar("admitting", default=False)


class RightOfWay:
    def __init__(self) -> None:
        self._holders, self._free = 0, threading.Event()
        self._free.set()

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Only on the event loop. It holds for the threads that this task hands work to."""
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
        if self._holders and not _admitting.get():
            self._free.wait(_LONGEST_WAIT)

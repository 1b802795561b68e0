"""All threads share one interpreter, so the others stand still for a moment while a pod waits for its admission."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
_LONGEST_WAIT = 0.05  # seconds, after which other work gets as long, so that a stream of pods only slows it
_admitting = ContextVar("admitting", default=False)


class RightOfWay:
    def __init__(self) -> None:
        self._holders, self._free = 0, threading.Event()
        self._free.set()
        self._others_until = 0.0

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
        must_wait = self._holders and not _admitting.get() and time.monotonic() >= self._others_until
        if must_wait and not self._free.wait(_LONGEST_WAIT):
            self._others_until = time.monotonic() + _LONGEST_WAIT

    def between(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.give_way()

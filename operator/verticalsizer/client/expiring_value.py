"""Keeps an answer that every namespace shares for a while."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class ExpiringValue(Generic[T]):
    def __init__(self, max_age: float) -> None:
        self._max_age, self._lock = max_age, threading.Lock()
        self._entry: tuple[float, T] | None = None

    def get(self, read: Callable[[], T], *, fresh: bool = False) -> T:
        with self._lock:
            if fresh or not self._entry or time.monotonic() - self._entry[0] > self._max_age:
                value = read()
                self._entry = (time.monotonic(), value)
            return self._entry[1]

    @property
    def last(self) -> T | None:
        """Of any age, and without waiting for a read."""
        return self._entry[1] if self._entry else None

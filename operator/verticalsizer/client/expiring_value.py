"""Caches one value for a limited time, so that the reconciles of all namespaces can share one read."""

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
        """Return the cached value. Call `read` for a new one first if it is missing or too old, or `fresh` is set."""
        with self._lock:
            if fresh or not self._entry or time.monotonic() - self._entry[0] > self._max_age:
                value = read()
                self._entry = (time.monotonic(), value)
            return self._entry[1]

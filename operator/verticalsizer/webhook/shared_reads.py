"""Lets a burst of admissions share one read of the API server, which is busy enough with those pods."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class SharedReads:
    def __init__(self) -> None:
        self._in_flight: dict[Hashable, tuple[asyncio.Future[Any], float]] = {}

    async def read(self, key: Hashable, read: Callable[[], T]) -> tuple[T, float]:
        """Run a blocking read on a thread, or join the one in flight. Return its result and when it began."""
        if key not in self._in_flight:
            self._in_flight[key] = asyncio.get_running_loop().run_in_executor(None, read), time.monotonic()
            self._in_flight[key][0].add_done_callback(lambda future: self._finish(key, future))
        future, began = self._in_flight[key]
        return await asyncio.shield(future), began

    def _finish(self, key: Hashable, future: asyncio.Future[Any]) -> None:
        del self._in_flight[key]
        future.exception()  # If every admission has stopped waiting, asyncio would log a failure as never retrieved.

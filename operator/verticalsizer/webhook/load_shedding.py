"""Turns away the admissions that could not be answered in time, so that those pods are created without a wait."""

import asyncio
import time
from collections import deque
from collections.abc import Callable


class WaitingLine:
    """Lets one request through in each turn of the event loop.

    Between two turns the loop reads the requests that have arrived. Otherwise they would wait unseen in their sockets,
    and we could not tell how far behind we are.
    """

    def __init__(self, longest_wait: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._longest_wait, self._clock, self._turn = longest_wait, clock, asyncio.Lock()
        self._arrivals: deque[float] = deque()

    async def wait_for_turn(self) -> bool:
        """Return False if the request is to be shed. That is at once if the line is already close to too long."""
        arrived = self._clock()
        if self._arrivals and arrived - self._arrivals[0] > 0.75 * self._longest_wait:
            return False
        self._arrivals.append(arrived)
        try:
            async with self._turn:
                await asyncio.sleep(0)
        finally:
            self._arrivals.remove(arrived)
        return self._clock() - arrived <= self._longest_wait

"""A cluster-wide rate. Namespaces take turns in the order that they asked, and no thread waits for its turn."""

import threading

from verticalsizer.kube.times import MINUTE

_BURST, _TURN, _LONGEST_DEBT = 5, 2, 30  # seconds' worth


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._each, self._lock = MINUTE / per_minute, threading.Lock()
        self._burst = max(_BURST, self._each)
        self._booked_until = float("-inf")
        self._turns: dict[str, tuple[float, int]] = {}  # when, and for how many

    def take(self, namespace: str, wanted: int, now: float) -> tuple[int, float]:
        """How many it may do now, and in how many seconds it should ask for the rest."""
        with self._lock:
            self._turns = {
                name: turn
                for name, turn in self._turns.items()
                if now < turn[0] + MINUTE and (wanted or name != namespace)
            }
            granted = 0
            while granted < wanted:
                time, count = (
                    self._turns.pop(namespace) if namespace in self._turns else self._book(wanted - granted, now)
                )
                if time > now:
                    self._turns[namespace] = (time, count)
                    return granted, time - now
                granted = min(granted + count, wanted)
            return granted, 0

    def charge(self, count: int, now: float) -> None:
        """For what cannot wait. The others wait the longer, though not without end."""
        with self._lock:
            charged = max(self._booked_until, now - self._burst) + count * self._each
            self._booked_until = max(self._booked_until, min(charged, now + _LONGEST_DEBT))

    def _book(self, wanted: int, now: float) -> tuple[float, int]:
        count = min(wanted, max(int(_TURN / self._each), 1))
        self._booked_until = max(self._booked_until, now - self._burst) + count * self._each
        return self._booked_until, count

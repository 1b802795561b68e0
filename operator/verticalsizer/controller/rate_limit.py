"""A cluster-wide rate limit. Namespaces take turns in the order in which they asked, and no thread ever blocks."""

import threading

from verticalsizer.kube.times import MINUTE

# Each of these is a number of seconds' worth of operations.
_BURST = 5  # What may be done at once after an idle period.
_TURN = 2  # What one namespace may do before the next one gets its turn.
_MAX_DEBT = 30  # How far operations that bypass the limit can delay the others.


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._seconds_per_operation, self._lock = MINUTE / per_minute, threading.Lock()
        self._burst = max(_BURST, self._seconds_per_operation)
        self._booked_until = float("-inf")
        # For each waiting namespace, when its turn comes and how many operations it covers.
        self._turns: dict[str, tuple[float, int]] = {}

    def take(self, namespace: str, wanted: int, now: float) -> tuple[int, float]:
        """Return how many operations the namespace may do now, and in how many seconds it should ask for the rest."""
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
        """Count operations that cannot wait for a turn. They delay the other operations, by at most `_MAX_DEBT`."""
        with self._lock:
            charged = max(self._booked_until, now - self._burst) + count * self._seconds_per_operation
            self._booked_until = max(self._booked_until, min(charged, now + _MAX_DEBT))

    def _book(self, wanted: int, now: float) -> tuple[float, int]:
        """Reserve the next free turn. Return when it comes, and how many operations it covers."""
        count = min(wanted, max(int(_TURN / self._seconds_per_operation), 1))
        self._booked_until = max(self._booked_until, now - self._burst) + count * self._seconds_per_operation
        return self._booked_until, count

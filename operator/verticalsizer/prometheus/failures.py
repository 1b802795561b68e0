"""The ways that a query fails, and the rest that a struggling server gets."""

import threading
import time

from verticalsizer.reasons import Cause, Reason

_LONGEST_REST = 8  # intervals
_TIMEOUTS_IN_A_ROW = 3  # one slow namespace is no reason to stop asking for the others


class HistoryError(Exception):
    def __init__(self, reason: Reason, problem: str, fix: str = "") -> None:
        self.cause = Cause(reason, problem, fix)
        super().__init__(self.cause.message)


class TooLargeError(HistoryError):
    """A smaller query may succeed."""


class TimedOutError(HistoryError):
    """So may a shorter one, but not at once."""


class Breaker:
    """While it is open, every query fails at once with the last cause."""

    def __init__(self, interval: float) -> None:
        self._interval, self._lock = interval, threading.Lock()
        self._until, self._rests, self._timeouts = float("-inf"), 0, 0
        self._cause = Cause(Reason.PROMETHEUS_OVERLOADED, "")

    def check(self) -> None:
        if time.monotonic() < self._until:
            raise HistoryError(*self._cause)

    def succeeded(self) -> None:
        with self._lock:
            self._rests = self._timeouts = 0

    def timed_out(self, cause: Cause) -> None:
        self._timeouts += 1
        if self._timeouts >= _TIMEOUTS_IN_A_ROW:
            self.open(cause)

    def open(self, cause: Cause, asked_for: float = 0) -> None:
        with self._lock:
            if time.monotonic() >= self._until:
                self._rests += 1
                rest = min(max(self._interval * 2 ** min(self._rests, 10), asked_for), self._interval * _LONGEST_REST)
                self._until, self._cause = time.monotonic() + rest, cause

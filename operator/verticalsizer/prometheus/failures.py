"""The errors that a query can raise, and the circuit breaker that backs off from a struggling server."""

import threading
import time

from verticalsizer.reasons import Cause, Reason

_MAX_BACKOFF = 8  # In intervals.
_TIMEOUTS_IN_A_ROW = 3  # A single slow namespace must not stop the queries for the others.


class HistoryError(Exception):
    """Usage could not be read from Prometheus. `cause` says why, in the form that a sizer's status shows."""

    def __init__(self, reason: Reason, problem: str, fix: str = "") -> None:
        self.cause = Cause(reason, problem, fix)
        super().__init__(self.cause.message)


class TooLargeError(HistoryError):
    """The query exceeded one of the server's limits. A smaller query may succeed."""


class TimedOutError(HistoryError):
    """The query timed out. A query over a shorter range may succeed, but it should not be sent at once."""


class Breaker:
    """A circuit breaker. While it is open, every query fails at once with the cause that opened it."""

    def __init__(self, interval: float) -> None:
        self._interval, self._lock = interval, threading.Lock()
        self._until, self._times_opened, self._timeouts = float("-inf"), 0, 0
        self._cause = Cause(Reason.PROMETHEUS_OVERLOADED, "")

    def check(self) -> None:
        """Raise `HistoryError` if the breaker is open."""
        if time.monotonic() < self._until:
            raise HistoryError(*self._cause)

    def succeeded(self) -> None:
        with self._lock:
            self._times_opened = self._timeouts = 0

    def timed_out(self, cause: Cause) -> None:
        """Count a time-out, and open the breaker if there have been several in a row."""
        self._timeouts += 1
        if self._timeouts >= _TIMEOUTS_IN_A_ROW:
            self.open(cause)

    def open(self, cause: Cause, asked_for: float = 0) -> None:
        """Open the breaker, unless it is open already.

        It stays open for two intervals, and for twice as long each time that it opens again without a success in
        between. A longer Retry-After, in `asked_for`, is respected. Neither exceeds `_MAX_BACKOFF` intervals.
        """
        with self._lock:
            if time.monotonic() >= self._until:
                self._times_opened += 1
                backoff = min(
                    max(self._interval * 2 ** min(self._times_opened, 10), asked_for), self._interval * _MAX_BACKOFF
                )
                self._until, self._cause = time.monotonic() + backoff, cause

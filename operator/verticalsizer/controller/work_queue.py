"""A work queue keyed by namespace. It runs one item at a time for each namespace, and merges repeated requests."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

log = logging.getLogger(__name__)
# Priorities, highest first. Only `_USUAL` work has to wait for the pause between runs and for the CPU budget.
_URGENT, _DUE, _USUAL = range(3)
# One run is charged at most this many times the usual cost, so that a huge namespace does not delay the others.
_MAX_CHARGE_FACTOR = 2


class Budget(NamedTuple):
    """A CPU budget that spaces out work that is not urgent, which leaves the interpreter free for admission."""

    cores: float  # The average CPU that the queue's work may use.
    usual_cost: float  # The CPU seconds that one run usually takes.


class WorkQueue:
    def __init__(
        self, work: Callable[[str], None], *, workers: int, rest: float = 0, budget: Budget | None = None
    ) -> None:
        """`work` is called with a namespace. `rest` is the minimum number of seconds between two of its runs."""
        self._work, self._rest, self._budget = work, rest, budget
        self._spent_until = float("-inf")  # When the CPU budget allows the next run.
        self._changed = threading.Condition()
        self._waiting: dict[str, int] = {}  # Each queued namespace and its priority, in the order requested.
        self._running: dict[str, float] = {}  # When each run in progress began.
        self._later: dict[str, float] = {}  # When each delayed request becomes due.
        self._resting_until: dict[str, float] = {}
        self._stopping = False
        # These are daemon threads, so that a query in flight cannot delay the process's exit.
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(workers)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def request(self, namespace: str, *, urgent: bool = False, after: float = 0) -> None:
        """Queue the namespace, either now or `after` that many seconds."""
        with self._changed:
            if after:
                self._later[namespace] = min(self._later.get(namespace, float("inf")), time.monotonic() + after)
            else:
                self._enqueue(namespace, _URGENT if urgent else _USUAL)
            self._changed.notify()

    def waiting(self) -> set[str]:
        with self._changed:
            return set(self._waiting)

    def longest_running(self) -> float:
        """Return for how many seconds the oldest run in progress has been going, or about 0 if there is none."""
        with self._changed:
            return time.monotonic() - min(self._running.values(), default=time.monotonic())

    def stop(self, grace: float) -> None:
        """Start no more work, and wait up to `grace` seconds for the work in progress to finish."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running, grace)

    def _enqueue(self, namespace: str, priority: int) -> None:
        self._waiting[namespace] = min(priority, self._waiting.get(namespace, _USUAL))

    def _serve(self) -> None:
        while (namespace := self._take()) is not None:
            began = time.thread_time()
            try:
                self._work(namespace)
            except Exception:
                log.exception("%s: the work failed", namespace)
            with self._changed:
                del self._running[namespace]
                self._charge_actual_cost(time.thread_time() - began)
                self._resting_until[namespace] = time.monotonic() + self._rest
                self._changed.notify_all()

    def _charge_actual_cost(self, cost: float) -> None:
        """Correct the budget by what a run really cost. The usual cost was already charged when it began."""
        if self._budget:
            cores, usual = self._budget
            self._spent_until += (min(cost, _MAX_CHARGE_FACTOR * usual) - usual) / cores

    def _take(self) -> str | None:
        """Block until a namespace may run, and return it. Return None once the queue is stopping."""
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                self._resting_until = {name: until for name, until in self._resting_until.items() if until > now}
                for namespace in [name for name, due in self._later.items() if due <= now]:
                    del self._later[namespace]
                    self._enqueue(namespace, _DUE)
                for namespace, priority in sorted(self._waiting.items(), key=lambda entry: entry[1]):
                    is_ready = priority < _USUAL or (namespace not in self._resting_until and now >= self._spent_until)
                    if is_ready and namespace not in self._running:
                        del self._waiting[namespace]
                        self._running[namespace] = now
                        self._spent_until = now + (self._budget.usual_cost / self._budget.cores if self._budget else 0)
                        return namespace
                times = [
                    at for at in (*self._resting_until.values(), *self._later.values(), self._spent_until) if at > now
                ]
                self._changed.wait(min(times) - now if times else None)
            return None

"""Runs passes on a few threads: one at a time for each namespace, with repeated requests merged."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

log = logging.getLogger(__name__)
_URGENT, _DUE, _USUAL = range(3)  # only the last rests between passes
_MOST_CHARGED = 2  # times the usual cost, so that a huge namespace does not make the others wait


class Budget(NamedTuple):
    """Spaces out work that is not urgent, which leaves the interpreter free for admission."""

    cores: float
    usual_cost: float  # CPU seconds


class WorkQueue:
    def __init__(
        self, work: Callable[[str], None], *, workers: int, rest: float = 0, budget: Budget | None = None
    ) -> None:
        """`rest` is the least time between two passes over one namespace."""
        self._work, self._rest, self._budget = work, rest, budget
        self._spent_until = float("-inf")
        self._changed = threading.Condition()
        self._waiting: dict[str, int] = {}  # in the order asked, with its rank
        self._running: dict[str, float] = {}  # since when
        self._later: dict[str, float] = {}
        self._resting_until: dict[str, float] = {}
        self._stopping = False
        # Daemon threads, so that a query in flight cannot hold up the exit.
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(workers)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def request(self, namespace: str, *, urgent: bool = False, after: float = 0) -> None:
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
        with self._changed:
            return time.monotonic() - min(self._running.values(), default=time.monotonic())

    def stop(self, grace: float) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running, grace)

    def _enqueue(self, namespace: str, rank: int) -> None:
        self._waiting[namespace] = min(rank, self._waiting.get(namespace, _USUAL))

    def _serve(self) -> None:
        while (namespace := self._take()) is not None:
            began = time.thread_time()
            try:
                self._work(namespace)
            except Exception:
                log.exception("%s: the pass failed", namespace)
            with self._changed:
                del self._running[namespace]
                self._settle(time.thread_time() - began)
                self._resting_until[namespace] = time.monotonic() + self._rest
                self._changed.notify_all()

    def _settle(self, cost: float) -> None:
        """The usual cost was charged when the work began."""
        if self._budget:
            cores, usual = self._budget
            self._spent_until += (min(cost, _MOST_CHARGED * usual) - usual) / cores

    def _take(self) -> str | None:
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                self._resting_until = {name: until for name, until in self._resting_until.items() if until > now}
                for namespace in [name for name, due in self._later.items() if due <= now]:
                    del self._later[namespace]
                    self._enqueue(namespace, _DUE)
                for namespace, rank in sorted(self._waiting.items(), key=lambda entry: entry[1]):
                    is_ready = rank < _USUAL or (namespace not in self._resting_until and now >= self._spent_until)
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

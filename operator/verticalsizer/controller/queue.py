"""Runs passes on a few threads: one at a time for each namespace, with repeated requests merged."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)
_URGENT, _DUE, _USUAL = range(3)  # only the last rests between passes


class WorkQueue:
    def __init__(self, work: Callable[[str], None], *, workers: int, rest: float) -> None:
        """`rest` is the least time between two passes over one namespace."""
        self._work, self._rest = work, rest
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
            try:
                self._work(namespace)
            except Exception:
                log.exception("%s: the pass failed", namespace)
            with self._changed:
                del self._running[namespace]
                self._resting_until[namespace] = time.monotonic() + self._rest
                self._changed.notify_all()

    def _take(self) -> str | None:
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                self._resting_until = {name: until for name, until in self._resting_until.items() if until > now}
                for namespace in [name for name, due in self._later.items() if due <= now]:
                    del self._later[namespace]
                    self._enqueue(namespace, _DUE)
                for namespace, rank in sorted(self._waiting.items(), key=lambda entry: entry[1]):
                    if namespace not in self._running and (rank < _USUAL or namespace not in self._resting_until):
                        del self._waiting[namespace]
                        self._running[namespace] = now
                        return namespace
                times = (*self._resting_until.values(), *self._later.values())
                self._changed.wait(min(times) - now if times else None)
            return None

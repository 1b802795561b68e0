"""Runs passes on a few threads: one at a time for each namespace, with repeated requests merged."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


class WorkQueue:
    def __init__(self, work: Callable[[str], None], *, workers: int, rest: float) -> None:
        """`rest` is the least time between two passes over one namespace."""
        self._work, self._rest = work, rest
        self._changed = threading.Condition()
        self._waiting: dict[str, bool] = {}  # in the order asked, with its urgency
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
            elif urgent:  # it goes first, and does not rest
                self._waiting = {namespace: True} | self._waiting | {namespace: True}
            else:
                self._waiting.setdefault(namespace, False)
            self._changed.notify()

    def longest_running(self) -> float:
        with self._changed:
            return time.monotonic() - min(self._running.values(), default=time.monotonic())

    def stop(self, grace: float) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running, grace)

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
                    self._waiting[namespace] = True  # its turn has come
                for namespace, urgent in self._waiting.items():
                    if namespace not in self._running and (urgent or namespace not in self._resting_until):
                        del self._waiting[namespace]
                        self._running[namespace] = now
                        return namespace
                times = (*self._resting_until.values(), *self._later.values())
                self._changed.wait(min(times) - now if times else None)
            return None

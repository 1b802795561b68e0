"""Keeps a loop going for every namespace that has a sizer."""

import logging
import threading
import time

from verticalsizer.cluster.api import ApiError
from verticalsizer.cluster.mirror import Mirror
from verticalsizer.controller.namespace import NamespaceLoop
from verticalsizer.controller.queue import WorkQueue
from verticalsizer.controller.services import Services

log = logging.getLogger(__name__)
_WORKERS = 4
_STOP_GRACE = 3  # seconds


class Fleet:
    def __init__(self, services: Services, mirror: Mirror) -> None:
        self._services, self._mirror = services, mirror
        self._loops: dict[str, NamespaceLoop] = {}
        self._lock = threading.Lock()
        self._queue = WorkQueue(self._run_pass, workers=_WORKERS, rest=min(services.interval / 2, 2))
        self._history_queue = WorkQueue(self._refresh_history, workers=_WORKERS, rest=0)
        self._stopped = threading.Event()

    def start(self) -> None:
        self._queue.start()
        self._history_queue.start()
        threading.Thread(target=self._sweep_forever, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._history_queue.stop(0)
        self._queue.stop(_STOP_GRACE)

    def adopt(self, namespace: str) -> None:
        self._ensure_loop(namespace)
        self._queue.request(namespace)

    def wake(self, namespace: str, *, urgent: bool = False) -> None:
        if namespace in self._loops:
            self._queue.request(namespace, urgent=urgent)

    def _ensure_loop(self, namespace: str) -> None:
        with self._lock:
            if namespace not in self._loops:
                self._loops[namespace] = NamespaceLoop(namespace, self._services, self._history_queue.request)

    def _sweep_forever(self) -> None:
        """Lists the sizers each interval, so that nothing depends on a watch being alive."""
        while not self._stopped.wait(self._services.interval):
            known = set(self._loops)
            try:
                self._mirror.refresh()
            except ApiError as error:
                log.warning("could not list the sizers: %s", error)
                continue
            namespaces = self._mirror.namespaces_with_sizers()
            with self._lock:
                for namespace in known - namespaces:
                    del self._loops[namespace]
                    self._services.neighbourhood.note_surplus(namespace, {})
            for namespace in sorted(namespaces):
                self._ensure_loop(namespace)
                self._history_queue.request(namespace)

    def _refresh_history(self, namespace: str) -> None:
        try:
            if loop := self._loops.get(namespace):
                loop.history.refresh(time.time())
        finally:
            self.wake(namespace)

    def _run_pass(self, namespace: str) -> None:
        try:
            if loop := self._loops.get(namespace):
                loop.run_pass()
        except ApiError as error:
            log.warning("%s: could not list the sizers: %s", namespace, error)

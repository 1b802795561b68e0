"""Keeps a loop going for every namespace that has a sizer."""

import logging
import threading

from verticalsizer.cluster.api import Api, ApiError
from verticalsizer.cluster.reader import Reader
from verticalsizer.cluster.writer import Writer
from verticalsizer.controller.backoff import Backoff
from verticalsizer.controller.namespace import NamespaceLoop
from verticalsizer.controller.options import Options
from verticalsizer.controller.queue import WorkQueue
from verticalsizer.history.prometheus import Prometheus
from verticalsizer.history.store import History

log = logging.getLogger(__name__)
_WORKERS = 4
_STOP_GRACE = 3  # seconds


class Fleet:
    def __init__(self, api: Api, options: Options) -> None:
        self._options = options
        self._reader, self._writer = Reader(api, nodes_max_age=options.interval), Writer(api)
        self._prometheus = Prometheus(options.prometheus_url, options.prometheus_timeout)
        self._loops: dict[str, NamespaceLoop] = {}
        self._lock = threading.Lock()
        self._queue = WorkQueue(self._run_pass, workers=_WORKERS, rest=min(options.interval / 2, 2))
        self._stopped = threading.Event()

    def start(self) -> None:
        self._queue.start()
        threading.Thread(target=self._sweep_forever, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._queue.stop(_STOP_GRACE)

    def adopt(self, namespace: str) -> None:
        with self._lock:
            if namespace not in self._loops:
                step, interval = self._options.step, self._options.interval
                history = History(self._prometheus, step, interval)
                self._loops[namespace] = NamespaceLoop(
                    namespace, self._reader, self._writer, history, Backoff(interval)
                )
        self._queue.request(namespace)

    def wake(self, namespace: str) -> None:
        if namespace in self._loops:
            self._queue.request(namespace)

    def _sweep_forever(self) -> None:
        """Lists the sizers each interval, so that nothing depends on a watch being alive."""
        while not self._stopped.wait(self._options.interval):
            known = set(self._loops)
            try:
                namespaces = self._reader.namespaces_with_sizers()
            except ApiError as error:
                log.warning("could not list the sizers: %s", error)
                continue
            with self._lock:
                for namespace in known - namespaces:
                    del self._loops[namespace]
            for namespace in sorted(namespaces):
                self.adopt(namespace)

    def _run_pass(self, namespace: str) -> None:
        try:
            if loop := self._loops.get(namespace):
                loop.run_pass()
        except ApiError as error:
            log.warning("%s: could not list the sizers: %s", namespace, error)

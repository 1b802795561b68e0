"""Keeps a loop going for every namespace that has a sizer, while this replica leads."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from verticalsizer.client.api import ApiError
from verticalsizer.client.lease import LeadershipLostError
from verticalsizer.client.resources import REPORTS, SIZERS
from verticalsizer.controller.live_client import BUSY_RETRY
from verticalsizer.controller.namespace_reconciler import NamespaceReconciler, Queues
from verticalsizer.controller.resync_schedule import ResyncState, visits
from verticalsizer.controller.services import Services
from verticalsizer.controller.work_queue import Budget, WorkQueue
from verticalsizer.kube.times import MINUTE
from verticalsizer.model.timing import Timing
from verticalsizer.prometheus.query_batch import QueryBatch, batch_namespaces
from verticalsizer.telemetry.metrics import NAMESPACE_COUNT

log = logging.getLogger(__name__)
_WORKERS = 4
_FOR_PASSES, _FOR_TAILS = Budget(cores=0.25, usual_cost=0.08), Budget(cores=0.1, usual_cost=0.02)
_STOP_GRACE = 3  # seconds


class Manager:
    def __init__(self, services: Services) -> None:
        self._services, self._lock = services, threading.Lock()
        self._loops: dict[str, NamespaceReconciler] = {}
        self._passes = WorkQueue(
            self._run_pass, workers=_WORKERS, rest=min(services.interval / 2, 2), budget=_FOR_PASSES
        )
        loads, tails = (WorkQueue(self._refresh_history, workers=2, budget=each) for each in (None, _FOR_TAILS))
        self._queues = Queues(self._passes, loads, tails)
        self._urgent_at: dict[str, float] = {}  # noted on standby too, so that a rescue goes first after a failover
        self._overdue: set[str] = set()  # uids of pods that have waited long for a node

    def start(self) -> None:
        for queue in self._queues:
            queue.start()

    def stop(self) -> None:
        self._queues.loads.stop(0)
        self._queues.tails.stop(0)
        self._passes.stop(_STOP_GRACE)

    def longest_pass(self) -> float:
        return self._passes.longest_running()

    def wake(self, namespace: str, *, urgent: bool = False) -> None:
        if urgent:
            self._urgent_at[namespace] = time.monotonic()
        if self._services.leadership.is_leader and self._services.object_cache.sizers(namespace, SIZERS, REPORTS):
            with self._lock:
                if namespace not in self._loops:
                    self._loops[namespace] = NamespaceReconciler(namespace, self._services, self._queues)
            self._passes.request(namespace, urgent=urgent)

    def wake_all(self) -> None:
        namespaces = self._services.object_cache.namespaces_with(SIZERS, REPORTS)
        for namespace in sorted(namespaces, key=lambda name: (-self._urgent_at.get(name, 0), name)):
            self.wake(namespace)

    def sweep(self) -> None:
        """Watches bring the changes. This brings the clock and the history, and finds what a watch has missed."""
        services = self._services
        wanted = services.object_cache.namespaces_with(SIZERS, REPORTS) if services.leadership.is_leader else set()
        with self._lock:
            for namespace in self._loops.keys() - wanted:
                del self._loops[namespace]
                services.node_load_cache.note_surplus(namespace, {})
                services.totals.set(namespace, {})
            loops, new = dict(self._loops), wanted - self._loops.keys()
        self._urgent_at = {name: at for name, at in list(self._urgent_at.items()) if at > time.monotonic() - MINUTE}
        NAMESPACE_COUNT.set(len(wanted))
        services.node_load_cache.forget_loads()
        for namespace in new:
            self.wake(namespace)
        if loops:
            self._visit(loops)

    def _visit(self, loops: Mapping[str, NamespaceReconciler]) -> None:
        now, interval, is_room_needed = time.monotonic(), self._services.interval, self._has_new_overdue_pod()
        standings = {
            name: ResyncState(
                (now - loop.read_at) / interval,
                (now - loop.passed_at) / interval,
                is_room_needed or not loop.is_settled,
            )
            for name, loop in loops.items()
        }
        queued = self._passes.waiting() | self._queues.loads.waiting()
        due = visits(standings, queued, self._services.step // interval)
        resting = {name: loops[name].history for name in due if loops[name].is_settled}
        needs = {name: (history.read_until, due[name]) for name, history in resting.items()}
        groups = batch_namespaces({name: history.containers for name, history in resting.items()}, needs)
        batches = {
            name: batch
            for batch in (QueryBatch(self._services.prometheus, g) for g in groups)
            for name in batch.namespaces
        }
        for name in (*(name for name in due if name not in batches), *batches):  # each batch's in a row
            loops[name].visit(with_pass=due[name], batch=batches.get(name))

    def _has_new_overdue_pod(self) -> bool:
        overdue_before, before = Timing(time.time(), self._services.interval).overdue_before, self._overdue
        self._overdue = {pod.uid for pod in self._services.node_load_cache.waiting() if pod.is_starved(overdue_before)}
        return bool(self._overdue - before)

    def _refresh_history(self, namespace: str) -> None:
        if loop := self._loops.get(namespace):
            loop.refresh_history()

    def _run_pass(self, namespace: str) -> None:
        try:
            if (loop := self._loops.get(namespace)) and self._services.leadership.is_leader:
                with suppress(LeadershipLostError):
                    loop.run_pass()
        except ApiError as error:
            log.warning("%s: could not list the sizers: %s", namespace, error)
            if error.is_transient:
                self._passes.request(namespace, after=BUSY_RETRY)

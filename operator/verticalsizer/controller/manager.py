"""Runs a NamespaceWorker for every namespace that has a sizer, while this replica is the leader."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from verticalsizer.client.api import ApiError
from verticalsizer.client.api_resources import REPORTS, SIZERS
from verticalsizer.client.lease import LeadershipLostError
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.live_client import BUSY_RETRY
from verticalsizer.controller.namespace_worker import NamespaceWorker, Queues
from verticalsizer.controller.resync_schedule import ResyncState, due_namespaces
from verticalsizer.controller.work_queue import Budget, WorkQueue
from verticalsizer.kube.times import MINUTE
from verticalsizer.model.timing import Timing
from verticalsizer.prometheus.query_batch import QueryBatch, batch_namespaces
from verticalsizer.telemetry.metrics import NAMESPACE_COUNT

log = logging.getLogger(__name__)
_WORKERS = 4
_RECONCILE_BUDGET, _NEW_SAMPLES_BUDGET = Budget(cores=0.25, usual_cost=0.08), Budget(cores=0.1, usual_cost=0.02)
_STOP_GRACE = 3  # Seconds that running reconciles get to finish at shutdown.


class Manager:
    """Owns the work queues, and decides when each namespace is reconciled and when its usage history is read."""

    def __init__(self, deps: Dependencies) -> None:
        self._deps, self._lock = deps, threading.Lock()
        self._reconcilers: dict[str, NamespaceWorker] = {}
        self._reconcile_queue = WorkQueue(
            self._reconcile, workers=_WORKERS, rest=min(deps.interval / 2, 2), budget=_RECONCILE_BUDGET
        )
        loads, tails = (
            WorkQueue(self._refresh_history, workers=2, budget=each) for each in (None, _NEW_SAMPLES_BUDGET)
        )
        self._queues = Queues(self._reconcile_queue, loads, tails)
        # When each namespace last had an urgent event. A standby replica records this too, so that OOM-killed pods are
        # handled first after a failover.
        self._urgent_at: dict[str, float] = {}
        self._overdue: set[str] = set()  # The UIDs of pods that have waited too long for a node.

    def start(self) -> None:
        for queue in self._queues:
            queue.start()

    def stop(self) -> None:
        self._queues.loads.stop(0)
        self._queues.tails.stop(0)
        self._reconcile_queue.stop(_STOP_GRACE)

    def longest_reconcile(self) -> float:
        """Return for how many seconds the oldest reconcile in progress has been running."""
        return self._reconcile_queue.longest_running()

    def wake(self, namespace: str, *, urgent: bool = False) -> None:
        """Queue a reconcile of the namespace, if it has a sizer and this replica is the leader."""
        if urgent:
            self._urgent_at[namespace] = time.monotonic()
        if self._deps.leadership.is_leader and self._deps.object_cache.sizers(namespace, SIZERS, REPORTS):
            with self._lock:
                if namespace not in self._reconcilers:
                    self._reconcilers[namespace] = NamespaceWorker(namespace, self._deps, self._queues)
            self._reconcile_queue.request(namespace, urgent=urgent)

    def wake_all(self) -> None:
        """Queue a reconcile of every namespace that has a sizer, starting with the most recent urgent events."""
        namespaces = self._deps.object_cache.namespaces_with(SIZERS, REPORTS)
        for namespace in sorted(namespaces, key=lambda name: (-self._urgent_at.get(name, 0), name)):
            self.wake(namespace)

    def resync(self) -> None:
        """Run one periodic resync: add and remove reconcilers, and queue the namespaces that are due.

        Watches already report changes to objects. A resync covers the passing of time and new usage history, and finds
        whatever a watch has missed.
        """
        deps = self._deps
        wanted = deps.object_cache.namespaces_with(SIZERS, REPORTS) if deps.leadership.is_leader else set()
        with self._lock:
            for namespace in self._reconcilers.keys() - wanted:
                del self._reconcilers[namespace]
                deps.node_load_cache.note_surplus(namespace, {})
                deps.totals.set(namespace, {})
            reconcilers, new = dict(self._reconcilers), wanted - self._reconcilers.keys()
        self._urgent_at = {name: at for name, at in list(self._urgent_at.items()) if at > time.monotonic() - MINUTE}
        NAMESPACE_COUNT.set(len(wanted))
        deps.node_load_cache.forget_loads()

        for namespace in new:
            self.wake(namespace)
        if reconcilers:
            self._schedule_resync(reconcilers)

    def _schedule_resync(self, reconcilers: Mapping[str, NamespaceWorker]) -> None:
        """Queue the history reads and reconciles that are due. Small settled namespaces share their queries."""
        now, interval, is_capacity_needed = time.monotonic(), self._deps.interval, self._has_new_overdue_pod()
        states = {
            name: ResyncState(
                (now - reconciler.read_at) / interval,
                (now - reconciler.reconciled_at) / interval,
                is_capacity_needed or not reconciler.is_settled,
            )
            for name, reconciler in reconcilers.items()
        }
        queued = self._reconcile_queue.waiting() | self._queues.loads.waiting()
        due = due_namespaces(states, queued, self._deps.step // interval)

        settled = {name: reconcilers[name].history for name in due if reconcilers[name].is_settled}
        needs = {name: (history.read_until, due[name]) for name, history in settled.items()}
        groups = batch_namespaces({name: history.containers for name, history in settled.items()}, needs)
        batches = {
            name: batch for batch in (QueryBatch(self._deps.prometheus, g) for g in groups) for name in batch.namespaces
        }

        # The namespaces of a batch are queued one after another.
        for name in (*(name for name in due if name not in batches), *batches):
            reconcilers[name].queue_history_read(then_reconcile=due[name], batch=batches.get(name))

    def _has_new_overdue_pod(self) -> bool:
        """Return whether, since the last call, another pod has waited too long for a node with enough capacity."""
        overdue_before, before = Timing(time.time(), self._deps.interval).overdue_before, self._overdue
        self._overdue = {
            pod.uid for pod in self._deps.node_load_cache.waiting() if pod.is_pending_for_resources(overdue_before)
        }
        return bool(self._overdue - before)

    def _refresh_history(self, namespace: str) -> None:
        if reconciler := self._reconcilers.get(namespace):
            reconciler.refresh_history()

    def _reconcile(self, namespace: str) -> None:
        try:
            if (reconciler := self._reconcilers.get(namespace)) and self._deps.leadership.is_leader:
                with suppress(LeadershipLostError):
                    reconciler.reconcile_once()
        except ApiError as error:
            log.warning("%s: could not list the sizers: %s", namespace, error)
            if error.is_transient:
                self._reconcile_queue.request(namespace, after=BUSY_RETRY)

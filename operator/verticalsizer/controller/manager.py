"""Turns changes and the passing of time into work on the queue, while this replica is the leader."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from verticalsizer.client.api import ApiError
from verticalsizer.client.api_resources import CLUSTER_SIZERS, REPORTS
from verticalsizer.client.lease import LeadershipLostError
from verticalsizer.client.watch_cache import Change
from verticalsizer.controller.cluster_sizers import sync_cluster_sizers
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.namespace_worker import Jobs, NamespaceWorker, Replan
from verticalsizer.controller.periods import Periods
from verticalsizer.controller.triggers import is_cleanup, is_new_kill, is_status_write
from verticalsizer.controller.work_queue import Job, WorkQueue
from verticalsizer.kube.times import MINUTE
from verticalsizer.model.timing import Timing
from verticalsizer.prometheus.query_batch import QueryBatch, batch_namespaces
from verticalsizer.telemetry.metrics import NAMESPACE_COUNT, RESYNCS

log = logging.getLogger(__name__)
_STOP_GRACE = 3  # Seconds that running reconciles get to finish at shutdown.
_STUCK_AFTER = 10  # This many intervals, or this many minutes if an interval is longer than a minute.


class Manager:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._workers: dict[str, NamespaceWorker] = {}
        rest = min(deps.interval / 2, 2)
        self._jobs = Jobs(
            reconcile=Job(self._reconcile, workers=4, rest=rest),
            load_history=Job(self._read_history, workers=2),
            read_new_samples=Job(self._read_history, workers=2),
        )
        self._cluster_sizers_job, self._resync_job = Job(self._sync_cluster_sizers, rest=rest), Job(self._resync)
        self._queue = WorkQueue(*self._jobs, self._cluster_sizers_job, self._resync_job)
        # When each namespace last had an OOM kill. A standby replica records this too, so that those pods are handled
        # first after a failover.
        self._killed_at: dict[str, float] = {}
        self._overdue: set[str] = set()  # The UIDs of pods that have waited too long for a node.
        self._vertical_scalers: Mapping[str, object] = {}
        self._resynced_at, self._last_interval = time.monotonic(), self._interval_number()
        deps.cache.on_change.append(self._changed)
        deps.cache.on_health_change.append(self._wake_unsettled)

    def start(self) -> None:
        self._queue.start()
        self._queue_next_resync()

    def stop(self) -> None:
        self._queue.stop(self._jobs.reconcile, _STOP_GRACE)

    def why_stuck(self) -> str | None:
        """Return a message if resyncs have stopped or a reconcile has run for too long. Otherwise return None."""
        interval = self._deps.interval
        allowed = interval + _STUCK_AFTER * min(interval, MINUTE)
        if (idle := time.monotonic() - self._resynced_at) > allowed:
            return f"no sweep has ended for {idle:.0f}s"
        if (busy := self._queue.longest_running(self._jobs.reconcile)) > allowed:
            return f"a reconcile has run for {busy:.0f}s"
        return None

    # What changes in the cluster cause.

    def wake_all(self) -> None:
        """Queue a reconcile of every namespace that has a sizer, starting with the most recent OOM kills."""
        for namespace in sorted(self._deps.cache.namespaces(), key=lambda name: (-self._killed_at.get(name, 0), name)):
            self._wake(namespace)
        self.wake_cluster_sizers()

    def wake_cluster_sizers(self) -> None:
        if self._deps.leadership.is_leader and not self._deps.install.only:
            self._queue.request(self._cluster_sizers_job)

    def _changed(self, change: Change) -> None:
        if change.resource in (CLUSTER_SIZERS, REPORTS):
            self.wake_cluster_sizers()
        # A worker knows best whether the status that it writes calls for another reconcile.
        worker = self._workers.get(change.namespace)
        if is_cleanup(change) or (worker and worker.is_reconciling and is_status_write(change)):
            return
        if is_urgent := is_new_kill(change, time.time()):
            self._killed_at[change.namespace] = time.monotonic()
        self._wake(change.namespace, urgent=is_urgent)

    def _wake_unsettled(self) -> None:
        for namespace, worker in list(self._workers.items()):
            if not worker.is_settled:
                self._wake(namespace)

    def _wake(self, namespace: str, *, urgent: bool = False) -> None:
        if self._is_ours(namespace):
            self._queue.request(self._jobs.reconcile, namespace, urgent=urgent)

    def _is_ours(self, namespace: str) -> bool:
        deps = self._deps
        return deps.leadership.is_leader and deps.install.covers(namespace) and deps.cache.has_sizer(namespace)

    # What the passing of time causes.

    def _interval_number(self) -> int:
        return int(time.time() // self._deps.interval)

    def _queue_next_resync(self) -> None:
        interval = self._deps.interval
        self._queue.request(self._resync_job, after=interval - time.time() % interval + 0.01)

    def _resync(self, _: str) -> bool:
        """Once an interval: drop the workers that are no longer needed, and queue the reads that are due."""
        self._queue_next_resync()
        deps = self._deps
        for namespace in [name for name in list(self._workers) if not self._is_ours(name)]:
            del self._workers[namespace]
            deps.cache.node_loads.note_surplus(namespace, {})
            deps.totals.set(namespace, {})
        self._killed_at = {name: at for name, at in list(self._killed_at.items()) if at > time.monotonic() - MINUTE}
        NAMESPACE_COUNT.set(len(self._workers))
        self._queue_due_reads(dict(self._workers))
        self.wake_cluster_sizers()
        if deps.leadership.is_leader:
            try:
                self._notice_vertical_scalers()
            except ApiError as error:
                log.warning("could not list the VerticalPodAutoscalers: %s", error)
        RESYNCS.inc()
        self._resynced_at = time.monotonic()
        return True

    def _queue_due_reads(self, workers: Mapping[str, NamespaceWorker]) -> None:
        """A namespace with work in progress is read and reconciled in every interval, and a settled one less often."""
        last, now = self._last_interval, self._interval_number()
        self._last_interval, is_capacity_needed = now, self._has_new_overdue_pod()
        containers = {name: worker.history.containers for name, worker in workers.items()}
        periods = Periods.for_fleet(sum(containers.values()), self._deps.step // self._deps.interval)

        due: dict[str, Replan] = {}
        for name, worker in workers.items():
            if periods.is_reconcile_due(name, last, now):
                due[name] = Replan.ALL
            elif is_capacity_needed or not worker.is_settled:
                due[name] = Replan.UNSETTLED
            elif periods.is_read_due(last, now):
                due[name] = Replan.NONE

        # Small settled namespaces share their queries, and are queued one after another for that.
        settled = {name: containers[name] for name in due if workers[name].is_settled}
        needs = {name: (workers[name].history.read_until, bool(due[name])) for name in settled}
        batches = (QueryBatch(self._deps.prometheus, group) for group in batch_namespaces(settled, needs))
        batch_of = {name: batch for batch in batches for name in batch.namespaces}
        for name in (*(name for name in due if name not in batch_of), *batch_of):
            workers[name].queue_history_read(due[name], batch_of.get(name))

    def _has_new_overdue_pod(self) -> bool:
        """Return whether, since the last call, another pod has waited too long for a node with enough capacity."""
        overdue_before, before = Timing(time.time(), self._deps.interval).overdue_before, self._overdue
        waiting = self._deps.cache.node_loads.waiting()
        self._overdue = {pod.uid for _, pod in waiting if pod.is_pending_for_resources(overdue_before)}
        return bool(self._overdue - before)

    def _notice_vertical_scalers(self) -> None:
        """VerticalPodAutoscalers are polled instead of watched, because their CRD may come and go at any time."""
        before, now = self._vertical_scalers, self._deps.reader.vertical_scalers(fresh=True)
        self._vertical_scalers = now
        for namespace in before.keys() | now.keys():
            if before.get(namespace) != now.get(namespace):
                self._wake(namespace)

    # The jobs. Each returns False if it must be tried again.

    def _reconcile(self, namespace: str) -> bool:
        if not self._is_ours(namespace):
            return True
        if not (worker := self._workers.get(namespace)):
            worker = self._workers[namespace] = NamespaceWorker(namespace, self._deps, self._queue, self._jobs)
        try:
            return worker.reconcile_once()
        except LeadershipLostError:
            return True
        except ApiError as error:
            log.warning("%s: could not reconcile: %s", namespace, error)
            return False

    def _read_history(self, namespace: str) -> bool:
        worker = self._workers.get(namespace)
        return worker.read_history() if worker else True

    def _sync_cluster_sizers(self, _: str) -> bool:
        try:
            with suppress(LeadershipLostError):
                sync_cluster_sizers(self._deps)
        except ApiError as error:
            log.warning("could not keep the cluster sizers: %s", error)
            return False
        return True

"""Runs `reconcile` for one namespace. It keeps only caches and back-off, so the process can be killed at any moment."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import ApiError
from verticalsizer.client.lease import LeadershipLostError
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.live_client import LiveClient, NodesBusyError
from verticalsizer.controller.work_queue import WorkQueue
from verticalsizer.kube.sizes import Side
from verticalsizer.model.plan import Plan
from verticalsizer.model.timing import Timing
from verticalsizer.prometheus.history import History
from verticalsizer.prometheus.query_batch import QueryBatch
from verticalsizer.reasons import Cause, Reason
from verticalsizer.reconciler.backoff import PodBackoff
from verticalsizer.reconciler.interfaces import Clock
from verticalsizer.reconciler.reconcile import Result, reconcile, report_failure
from verticalsizer.status.conditions import internal_error
from verticalsizer.telemetry.metrics import NEEDED, RECONCILES, RESERVED, SHORTFALL, GaugeValues

log = logging.getLogger(__name__)

_NODES_BUSY_RETRY = 0.5  # Seconds.


class Queues(NamedTuple):
    reconciles: WorkQueue
    loads: WorkQueue  # Reads of a whole usage window, which are slow.
    tails: WorkQueue  # Reads of only the newest samples.


class NamespaceWorker:
    def __init__(self, name: str, deps: Dependencies, queues: Queues) -> None:
        self._name, self._deps, self._queues = name, deps, queues
        self.history = History(deps.prometheus, name, deps.step, deps.interval)
        self._reading = threading.Lock()
        self._backoff = PodBackoff()
        self._wants_reconcile = self._is_history_loading = self._has_waited = False
        self._interval_began = self.reconciled_at = self.read_at = float("-inf")
        self._batch: QueryBatch | None = None
        self.is_settled = False

    def queue_history_read(self, *, then_reconcile: bool, after: float = 0, batch: QueryBatch | None = None) -> None:
        """Queue a read of the newest samples. A reconcile follows if they call for one, or if one is asked for."""
        self._wants_reconcile |= then_reconcile
        self._batch = batch
        (self._queues.loads if self._is_history_loading else self._queues.tails).request(self._name, after=after)

    def refresh_history(self) -> None:
        if not self._reading.acquire(blocking=False):
            self.queue_history_read(then_reconcile=False, after=1)
            return
        needs_reconcile, is_awaited, self.read_at = True, self._is_history_loading, time.monotonic()
        batch, self._batch = self._batch, None
        try:
            needs_reconcile = self.history.refresh(time.time(), before_reconcile=self._wants_reconcile, batch=batch)
        finally:
            self._reading.release()
            # A reconcile waits for history only once. Otherwise a stream of new workloads would stop all of them.
            self._has_waited |= is_awaited
            if needs_reconcile or self._wants_reconcile:
                self._wants_reconcile = False
                self._queues.reconciles.request(self._name)

    @RECONCILES.time()
    def reconcile_once(self) -> None:
        deps = self._deps
        self.is_settled, self.reconciled_at = False, time.monotonic()
        has_waited, self._has_waited = self._has_waited, False
        is_new_interval = self.reconciled_at - self._interval_began >= 0.9 * deps.interval
        if is_new_interval:
            self._interval_began = self.reconciled_at

        def clock() -> Timing:
            return Timing(time.time(), deps.interval, is_new_interval)

        writer = deps.writer()  # First, so that its Lease fence covers everything that is read afterwards.
        if not (sizers := deps.reader.sizers(self._name)):
            return
        with LiveClient(self._name, sizers, deps, writer) as client:
            result = self._try_to_reconcile(sizers, client, clock, waits_for_history=not has_waited)
        for wait in client.retry_after:
            self._queues.reconciles.request(self._name, after=wait)

        # After a failure the flag is cleared too, or each read of the history would queue another failing reconcile.
        self._is_history_loading = result is not None and result.is_history_loading
        if self._is_history_loading:
            self.queue_history_read(then_reconcile=True)
        if result and (planned := result.plan) and not self.history.failure:
            self.history.reload_later(workload.ref for workload in planned.workloads if planned.lacks_history(workload))
            deps.totals.set(self._name, _metric_amounts(planned))
            self.is_settled = result.is_settled

    def _try_to_reconcile(
        self, sizers: Sequence[Sizer], client: LiveClient, clock: Clock, *, waits_for_history: bool
    ) -> Result | None:
        """Return None after a failure, which status then names unless the reconcile only has to be tried again."""
        pause = self._deps.right_of_way.give_way
        try:
            return reconcile(
                sizers, client, self.history, clock, self._backoff, waits_for_history=waits_for_history, pause=pause
            )
        except LeadershipLostError:
            raise
        except NodesBusyError:
            client.retry_after.append(_NODES_BUSY_RETRY)
        except ApiError as error:
            client.retry_if_transient(error)
            report_failure(sizers, Cause(Reason.CLUSTER_ERROR, f"Could not read the namespace: {error}"), client, clock)
        except Exception as error:
            log.exception("%s: the reconcile failed", self._name)
            report_failure(sizers, internal_error("this namespace", error), client, clock)
        return None


def _metric_amounts(planned: Plan) -> GaugeValues:
    amounts: Counter[Any] = Counter()
    for workload in planned.workloads:
        for pod, target in planned.pods_with_targets(workload):
            for slot, need in target.bounds.need.items():
                if slot.side is Side.REQUEST:
                    amounts.update({(NEEDED, slot.resource): need, (RESERVED, slot.resource): pod.sizes.get(slot, 0)})
    for quota, _, _, wanted in planned.allocations.quotas:
        amounts[SHORTFALL, quota.dimension.resource] += max(wanted - quota.hard, 0)
    return amounts

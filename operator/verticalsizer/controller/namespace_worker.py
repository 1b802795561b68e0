"""Runs `reconcile` for one namespace. It keeps only caches and back-off, so the process can be killed at any moment."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import ApiError
from verticalsizer.client.lease import LeadershipLostError
from verticalsizer.client.watch import CacheBehindError
from verticalsizer.controller.confirmations import sizers_with_all_slices
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.live_client import LiveClient, NodesBusyError
from verticalsizer.controller.work_queue import Job, WorkQueue
from verticalsizer.kube.sizes import Side
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.plan import Plan
from verticalsizer.model.timing import Timing
from verticalsizer.prometheus.history import History
from verticalsizer.prometheus.query_batch import QueryBatch
from verticalsizer.reasons import Cause, Reason
from verticalsizer.reconciler.backoff import PodBackoff
from verticalsizer.reconciler.interfaces import Clock
from verticalsizer.reconciler.plan_cache import PlanCache
from verticalsizer.reconciler.reconcile import Result, reconcile, report_failure
from verticalsizer.status.conditions import internal_error
from verticalsizer.telemetry.metrics import NEEDED, RECONCILES, RESERVED, SHORTFALL, GaugeValues

log = logging.getLogger(__name__)

_NODES_BUSY_RETRY = 0.5  # Seconds.
_LONGEST_GIVING_WAY = 10  # Seconds. Otherwise a stream of OOM kills would stop all other work in the namespace.


class Jobs(NamedTuple):
    reconcile: Job
    load_history: Job  # Reads whole usage windows, which is slow.
    read_new_samples: Job


class Replan(IntEnum):
    """Which workloads a reconcile plans anew, besides those that have changed."""

    NONE = 0
    UNSETTLED = auto()
    ALL = auto()


class NamespaceWorker:
    def __init__(self, name: str, deps: Dependencies, queue: WorkQueue, jobs: Jobs) -> None:
        self._name, self._deps, self._queue, self._jobs = name, deps, queue, jobs
        self.history = History(deps.prometheus, name, deps.step, deps.interval)
        self._backoff, self._plan_cache = PodBackoff(), PlanCache()
        self._absent_owners: set[Ref] = set()
        self._is_history_loading = self._has_waited = False
        self._giving_way_since: float | None = None  # Since when rescues have held up every reconcile.
        self._interval_began = float("-inf")
        self.is_settled = self.is_reconciling = False

        self._reading = threading.Lock()
        self._batch: QueryBatch | None = None
        # What the reads of history hand to the next reconcile, which runs on another thread.
        self._handover = threading.Lock()
        self._replan_after_read = self._replan = Replan.NONE
        self._with_news: set[Ref] = set()

    def queue_history_read(self, replan: Replan = Replan.NONE, batch: QueryBatch | None = None) -> None:
        """Queue a read of the newest samples. A reconcile follows if they call for one, or if `replan` asks for one."""
        with self._handover:
            self._replan_after_read, self._batch = max(self._replan_after_read, replan), batch
        job = self._jobs.load_history if self._is_history_loading else self._jobs.read_new_samples
        self._queue.request(job, self._name)

    def read_history(self) -> bool:
        """Return False if another read is under way, so that this one is tried again."""
        if not self._reading.acquire(blocking=False):
            return False
        with self._handover:
            replan, batch, self._replan_after_read, self._batch = (
                self._replan_after_read,
                self._batch,
                Replan.NONE,
                None,
            )
        is_awaited, had_failed, with_news = self._is_history_loading, bool(self.history.failure), set()
        try:
            with_news = self.history.refresh(time.time(), before_reconcile=bool(replan) or is_awaited, batch=batch)
        finally:
            self._reading.release()
            with self._handover:
                self._replan = max(self._replan, replan)
                self._with_news |= with_news
            # A reconcile waits for history only once. Otherwise a stream of new workloads would stop all of them.
            self._has_waited |= is_awaited
            if replan or with_news or is_awaited or had_failed or self.history.failure:
                self._queue.request(self._jobs.reconcile, self._name, after=0 if is_awaited else None)
        return True

    @RECONCILES.time()
    def reconcile_once(self) -> bool:
        """Return False if it must be tried again."""
        writer = self._deps.writer()  # First, so that its Lease fence covers everything that is read afterwards.
        self.is_settled, self.is_reconciling = False, True
        try:
            if not (sizers := sizers_with_all_slices(self._deps.api, self._deps.cache, self._name)):
                return True
            self._expire_plans()
            with LiveClient(self._name, sizers, self._deps, writer, self._absent_owners, self._must_give_way) as client:
                result = self._try_to_reconcile(sizers, client, self._clock())
        finally:
            self.is_reconciling = False
        self._giving_way_since = (self._giving_way_since or time.monotonic()) if client.is_held_up else None
        for wait in client.retry_after:
            self._queue.request(self._jobs.reconcile, self._name, after=wait)

        # After a failure the flag is cleared too, or each read of the history would queue another failing reconcile.
        self._is_history_loading = result is not None and result.is_history_loading
        if self._is_history_loading:
            self.queue_history_read()
        if result and (planned := result.plan):
            # Kept results are renewed for the new status now, so that the next change does not have to pay for that.
            must_follow_up = self._plan_cache.selection or _depends_on_status(result, planned)
            if result.has_more_to_plan or (client.has_written_status and must_follow_up):
                self._queue.request(self._jobs.reconcile, self._name)
            if not self.history.failure:
                self.history.reload_later(each.ref for each in planned.workloads if planned.lacks_history(each))
                self._deps.totals.set(self._name, _metric_amounts(planned))
                self.is_settled = result.is_settled and not client.must_retry
        return not client.must_retry

    def _must_give_way(self) -> bool:
        is_too_long = self._giving_way_since and time.monotonic() - self._giving_way_since > _LONGEST_GIVING_WAY
        return not is_too_long and self._queue.is_urgent(self._jobs.reconcile, self._name)

    def _expire_plans(self) -> None:
        with self._handover:
            replan, with_news, self._replan, self._with_news = self._replan, self._with_news, Replan.NONE, set()
        self._plan_cache.expire(with_news)
        if replan is Replan.ALL:
            self._plan_cache.expire_all()
        elif replan is Replan.UNSETTLED:
            self._plan_cache.expire_unsettled()

    def _clock(self) -> Clock:
        interval, now = self._deps.interval, time.monotonic()
        if is_new_interval := now - self._interval_began >= 0.9 * interval:
            self._interval_began = now
        return lambda: Timing(time.time(), interval, is_new_interval)

    def _try_to_reconcile(self, sizers: Sequence[Sizer], client: LiveClient, clock: Clock) -> Result | None:
        """Return None after a failure, which status then names unless the reconcile only has to be tried again."""
        waits, self._has_waited = not self._has_waited, False
        try:
            return reconcile(
                sizers, client, self.history, clock, self._backoff, waits_for_history=waits, plan_cache=self._plan_cache
            )
        except LeadershipLostError:
            raise
        except NodesBusyError:
            client.retry_after.append(_NODES_BUSY_RETRY)
        except CacheBehindError:
            client.must_retry = True
        except ApiError as error:
            client.retry_if_transient(error)
            report_failure(sizers, Cause(Reason.CLUSTER_ERROR, f"Could not read the namespace: {error}"), client, clock)
        except Exception as error:
            log.exception("%s: the reconcile failed", self._name)
            report_failure(sizers, internal_error("this namespace", error), client, clock)
        return None


def _depends_on_status(result: Result, planned: Plan) -> bool:
    """Whether the status that was just written can change the next plan. Under a tight quota, stored targets do."""
    return not result.is_settled or any(use.wanted > use.quota.hard for use in planned.allocations.quotas)


def _metric_amounts(planned: Plan) -> GaugeValues:
    amounts: Counter[Any] = Counter()
    for workload in planned.workloads:
        for pod, target in planned.pods_with_targets(workload):
            for slot, need in target.bounds.need.items():
                if slot.side is Side.REQUEST:
                    amounts[NEEDED, slot.resource] += need
                    amounts[RESERVED, slot.resource] += pod.sizes.get(slot, 0)
    for quota, _, _, wanted in planned.allocations.quotas:
        amounts[SHORTFALL, quota.dimension.resource] += max(wanted - quota.hard, 0)
    return amounts

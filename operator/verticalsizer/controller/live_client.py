"""The operator's client for one reconcile. It applies the rate limits, and records each change as an Event."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import SizerStatus
from verticalsizer.client.api import ApiError
from verticalsizer.client.writer import Writer
from verticalsizer.controller.confirmations import (
    are_replicas_current,
    are_sizers_current,
    has_lost_headroom,
    read_missing_owners,
    within_present_quota,
)
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.rate_limit import RateLimit
from verticalsizer.kube.owner import is_quota_error
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.action import Evict, PodAction, Resize
from verticalsizer.model.allocation import Surplus
from verticalsizer.model.workload import Workload, WorkloadKey
from verticalsizer.planner.nodes_to_read import nodes_to_read
from verticalsizer.reasons import Cause, Reason
from verticalsizer.reconciler.interfaces import ResizeResult, StatusWrite
from verticalsizer.status.condition_types import SIZED
from verticalsizer.status.sizer_status import failed_status
from verticalsizer.status.slices import SliceDeletion, SliceWrite, StatusPatch, status_writes
from verticalsizer.status.wording import count, describe_change
from verticalsizer.telemetry.metrics import EVICTIONS, RESIZES
from verticalsizer.updater.evict_or_restart import ONE_AT_A_TIME
from verticalsizer.updater.replacement_check import NO_WEBHOOK

log = logging.getLogger(__name__)

# The object has changed or is gone, so the plan is made again.
_OVERTAKEN = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)
_RATE_LIMITED = Cause(Reason.RATE_LIMITED, "it waits for its turn under the cluster-wide rate")
# From Kubernetes 1.36 the API server refuses an infeasible resize with these causes. Before that, the kubelet does.
_INFEASIBLE = {"NodeCapacity", "UnsupportedPlatform"}


class NodesBusyError(Exception):
    """Another namespace is filling nodes. To wait for it would tie up a worker."""


class LiveClient(ExitStack):
    """Use it in a `with` block, so that the lock that `fillNode` takes is released even after a failure."""

    def __init__(
        self,
        namespace: str,
        sizers: Iterable[Sizer],
        deps: Dependencies,
        writer: Writer,
        absent_owners: set[Ref],
        is_rescue_waiting: Callable[[], bool],
    ) -> None:
        """`absent_owners` outlasts the reconcile, so that an owner which is gone is not asked for again and again.

        Once `is_rescue_waiting`, the writes that can wait are left to the reconcile that will make that rescue.
        """
        super().__init__()
        self._absent_owners, self._is_rescue_waiting = absent_owners, is_rescue_waiting
        self._has_sent_rescues = self._has_given_way = False
        self._namespace, self._deps, self._writer = namespace, deps, writer
        self._sizers = {sizer.name: sizer for sizer in sizers}
        self._snapshot = Snapshot(namespace)
        self.has_written_status = self._has_sent_others = False
        self.must_retry = False  # The API server was busy, or the plan was out of date.
        self.retry_after: list[float] = []  # Seconds until something that had to wait is worth another reconcile.

    @property
    def is_held_up(self) -> bool:
        """Whether it gave way to a rescue before it had made progress with both status and other resizes."""
        return self._has_given_way and not (self.has_written_status and self._has_sent_others)

    def read_snapshot(self, sizers: Sequence[Sizer]) -> Snapshot:
        deps = self._deps
        deps.cache.check(self._namespace)
        snapshot = deps.cache.snapshot(self._namespace)
        if read_missing_owners(deps.api, deps.cache, snapshot, self._absent_owners):
            snapshot = deps.cache.snapshot(self._namespace)
        snapshot = deps.reader.with_unwatched(snapshot)
        self._snapshot = replace(snapshot, webhook_serving=deps.webhook_serves(self._namespace))
        return self._snapshot

    def read_node_loads(self, snapshot: Snapshot, workloads: Sequence[Workload]) -> Snapshot:
        """Filling takes all that is free on a node, so only one namespace at a time does it."""
        if any(workload.spec.fill_node for workload in workloads):
            if not self._deps.fill_node_lock.acquire(blocking=False):
                raise NodesBusyError
            self.callback(self._deps.fill_node_lock.release)
        return self._deps.cache.node_loads.with_loads(snapshot, partial(nodes_to_read, workloads))

    def write_status(self, sizer: Sizer, status: SizerStatus) -> StatusWrite:
        if self._gives_way():
            return StatusWrite.CONFLICT
        sized = status.condition(SIZED.name)
        if sized and sized.status == "Unknown":  # No targets could be worked out.
            log.warning("%s/%s %s: %s", self._namespace, sizer.name, sized.reason, sized.message)
        try:
            self._store(sizer, status)
        except ApiError as error:
            self.must_retry = True
            if error.status in _OVERTAKEN:
                return StatusWrite.CONFLICT
            log.warning("%s/%s: could not write status: %s", self._namespace, sizer.name, error)
            # If it was a new slice that was refused, the sizer's own status can still say so.
            cause = Cause(Reason.CLUSTER_ERROR, f"Its status could not be stored: {error}")
            if not error.is_transient and (failed := failed_status(sizer, cause, time.time())):
                with suppress(ApiError):
                    self._store(sizer, failed)
            return StatusWrite.FAILED
        self.has_written_status = True
        return StatusWrite.DONE

    def resize_ahead_of_status(self, rescues: Sequence[Resize]) -> list[ResizeResult]:
        results: list[ResizeResult] = []
        sizers = [self._sizers[each.workload.sizer] for each in rescues]
        with suppress(ApiError):  # They get another chance after the status has been written.
            if rescues and are_sizers_current(self._deps.api, self._namespace, sizers):
                results += self._send(rescues)
        self._deps.resize_rate.charge(len(results), time.monotonic())
        return results

    def resize(self, resizes: Sequence[Resize], surplus: Surplus) -> Iterator[ResizeResult]:
        """Rescues go first and never wait, but they count towards the rate that the others wait for."""
        self._deps.cache.node_loads.note_surplus(self._namespace, surplus)
        rescues = [each for each in resizes if each.is_rescue]
        others = [each for each in resizes if not each.is_rescue]
        self._deps.resize_rate.charge(len(rescues), time.monotonic())
        allowed = self._take(self._deps.resize_rate, len(others))
        yield from (ResizeResult(each, _RATE_LIMITED, was_sent=False) for each in others[allowed:])
        yield from self._send(rescues)
        self._has_sent_rescues = True
        yield from self._send(others[:allowed], may_give_way=True)
        self.close()  # The nodes are filled, so the next namespace may look at them.

    def check_disruption(self, action: Resize | Evict) -> Cause | None:
        """A dry run of the eviction asks the PodDisruptionBudget. We do that before a restart too."""
        try:
            self._writer.evict(self._namespace, action.pod, dry_run=True)
            is_current = are_replicas_current(self._deps.api, self._deps.cache, self._snapshot, action.pod)
            is_current = is_current and not has_lost_headroom(self._deps.api, self._snapshot)
        except ApiError as error:
            if "DisruptionBudget" in error.causes:
                return Cause(Reason.DISRUPTION_BUDGET, "its PodDisruptionBudget allows no disruption now")
            self.retry_if_transient(error)
            if error.status in _OVERTAKEN or error.is_transient:
                return ONE_AT_A_TIME
            return Cause(Reason.EVICTION_REFUSED, f"the API server refuses an eviction: {error}")
        if not is_current:
            self.must_retry = True
            return ONE_AT_A_TIME
        if isinstance(action, Evict) and not self._deps.webhook_serves(self._namespace, fresh=True):
            return NO_WEBHOOK
        return None if self._take(self._deps.eviction_rate, 1) else _RATE_LIMITED

    def disrupt(self, action: Resize | Evict) -> Iterable[ResizeResult]:
        if isinstance(action, Resize):
            return self._send([action])
        try:
            self._writer.evict(self._namespace, action.pod)
        except ApiError as error:
            EVICTIONS.labels("refused").inc()
            log.warning("%s/%s: could not evict: %s", self._namespace, action.pod.name, error)
        else:
            EVICTIONS.labels("accepted").inc()
            self._announce(action, "Evicted", action.trigger.message)
            message = f"Pod {action.pod.name}: {action.trigger.message}"
            self._writer.event(self._namespace, self._sizers[action.workload.sizer], "Evicted", message)
        return ()

    def retry_if_transient(self, error: ApiError) -> None:
        self.must_retry |= error.is_transient

    def _store(self, sizer: Sizer, status: SizerStatus) -> None:
        for write in status_writes(sizer, status):
            match write:
                case StatusPatch(patch):
                    self._writer.status(self._namespace, sizer, patch)
                case SliceWrite(name, body):
                    self._writer.slice(self._namespace, name, body)
                case SliceDeletion(name):
                    self._writer.delete_slice(self._namespace, name)

    def _gives_way(self) -> bool:
        self._has_given_way |= self._has_sent_rescues and self._is_rescue_waiting()
        return self._has_given_way

    def _take(self, rate: RateLimit, wanted: int) -> int:
        allowed, wait = rate.take(self._namespace, wanted, time.monotonic())
        if wait:
            self.retry_after.append(wait)
        return allowed

    def _send(self, resizes: Sequence[Resize], *, may_give_way: bool = False) -> Iterator[ResizeResult]:
        accepted = []
        for resize in self._confirmed(resizes):
            if may_give_way and self._gives_way():
                break
            if not (version := self._deps.cache.latest_version(self._namespace, resize.pod)):
                self._note_overtaken(1)
                continue
            try:
                self._writer.resize(self._namespace, replace(resize.pod, resource_version=version), resize.sizes)
            except ApiError as error:
                if error.status in _OVERTAKEN or self._was_quota_taken(error):
                    self._note_overtaken(1)
                    continue
                if error.is_transient:  # That is no fault of this pod, so it gets no back-off.
                    RESIZES.labels("busy").inc()
                    log.warning("%s/%s: could not resize: %s", self._namespace, resize.pod.name, error)
                    self.retry_if_transient(error)
                    break
                RESIZES.labels("refused").inc()
                reason = Reason.RESIZE_INFEASIBLE if _INFEASIBLE & set(error.causes) else Reason.RESIZE_REFUSED
                yield ResizeResult(resize, Cause(reason, f"the resize failed, and will be tried again: {error}"))
                self._announce(resize, Reason.RESIZE_REFUSED, str(error), warning=True)
            else:
                RESIZES.labels("accepted").inc()
                accepted.append(resize)
                self._has_sent_others |= not resize.is_rescue
                yield ResizeResult(resize)
                self._announce(resize, "Resized", describe_change(resize.pod.sizes, resize.sizes))
        self._announce_on_sizers(accepted)

    def _confirmed(self, resizes: Sequence[Resize]) -> Sequence[Resize]:
        """Return the resizes that the sizers and quotas still allow. A rescue does not wait for a read of its sizer."""
        api, sizers = self._deps.api, {each.workload.sizer for each in resizes if not each.is_rescue}
        is_current = are_sizers_current(api, self._namespace, (self._sizers[name] for name in sizers))
        confirmed = within_present_quota(api, self._snapshot, resizes) if is_current else []
        self._note_overtaken(len(resizes) - len(confirmed))
        return confirmed

    def _note_overtaken(self, resizes: int) -> None:
        RESIZES.labels("overtaken").inc(resizes)
        self.must_retry |= bool(resizes)

    def _was_quota_taken(self, error: ApiError) -> bool:
        """Whether a new pod or an edit has taken the headroom since the plan was made.

        That must not start a back-off, which would keep this pod from giving way or from being rescued.
        """
        if not is_quota_error(str(error)):
            return False
        is_edited = self._deps.cache.policies(self._namespace).quotas != self._snapshot.quotas
        return is_edited or has_lost_headroom(self._deps.api, self._snapshot)

    def _announce(self, action: PodAction, reason: str, message: str, *, warning: bool = False) -> None:
        """Log a change, and record it as an Event on the pod."""
        level = logging.WARNING if warning else logging.INFO
        log.log(level, "%s/%s %s: %s", self._namespace, action.pod.name, reason, message)
        message = f"VerticalSizer {action.workload.sizer}: {message}"
        self._writer.event(self._namespace, action.pod, reason, message, warning=warning)

    def _announce_on_sizers(self, resizes: Iterable[Resize]) -> None:
        """Record one Event on the sizer for each workload."""
        by_workload: dict[WorkloadKey, list[Resize]] = defaultdict(list)
        for resize in resizes:
            by_workload[resize.workload].append(resize)
        for key, own in by_workload.items():
            message = f"{count(len(own), 'pod')} of {key.ref}: {describe_change(own[0].pod.sizes, own[0].sizes)}"
            self._writer.event(self._namespace, self._sizers[key.sizer], "Resized", message)

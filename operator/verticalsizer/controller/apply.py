"""Carries out a plan's resizes and disruptions, and records them as events."""

import logging
import time
from collections.abc import Sequence
from http import HTTPStatus

from verticalsizer.cluster.api import ApiError
from verticalsizer.cluster.writer import Writer
from verticalsizer.controller.backoff import Backoff
from verticalsizer.controller.rates import Rate
from verticalsizer.controller.services import Services
from verticalsizer.model.constraints import Quota
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.report.wording import count, describe_change
from verticalsizer.sizing.actions.disruption import NO_WEBHOOK, Disruption
from verticalsizer.sizing.plan import Resize
from verticalsizer.telemetry.metrics import EVICTIONS, RESIZES

log = logging.getLogger(__name__)
OVERTAKEN = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)  # the change that did it wakes the namespace again
BUSY_RETRY = 3  # seconds
_RATE_LIMITED = Cause(Reason.RATE_LIMITED, "it waits for its turn under the cluster-wide rate")
_NO_NODE_COULD = {"NodeCapacity", "UnsupportedPlatform"}  # from 1.36 the API server says so, not the kubelet


class Applier:
    """For one pass."""

    def __init__(self, namespace: str, services: Services, writer: Writer, backoff: Backoff) -> None:
        self._namespace, self._services, self._writer, self._backoff = namespace, services, writer, backoff
        self.again_in: list[float] = []  # seconds until what had to wait is worth another pass

    def resize(self, resizes: Sequence[Resize], quotas: Sequence[Quota]) -> dict[str, Cause]:
        """Returns why some were not made, by pod name. `quotas` are as the plan saw them."""
        rescues, others = ([each for each in resizes if each.is_rescue == urgent] for urgent in (True, False))
        self._services.resize_rate.charge(len(rescues), time.monotonic())
        allowed = self._take(self._services.resize_rate, len(others))
        waiting = {each.pod.name: _RATE_LIMITED for each in others[allowed:]}
        return waiting | self._send([*rescues, *others[:allowed]], quotas)

    def _take(self, rate: Rate, wanted: int) -> int:
        allowed, wait = rate.take(self._namespace, wanted, time.monotonic())
        self.again_in += [wait] if wait else []
        return allowed

    def _send(self, resizes: Sequence[Resize], quotas: Sequence[Quota]) -> dict[str, Cause]:
        refusals: dict[str, Cause] = {}
        done: dict[tuple[str, Ref], list[Resize]] = {}
        for resize in resizes:
            pod, sizer = resize.pod, resize.group.sizer
            try:
                self._writer.resize(self._namespace, pod, resize.sizes)
            except ApiError as error:
                if error.status in OVERTAKEN or self._room_was_taken(error, quotas):
                    RESIZES.labels("overtaken").inc()
                    continue
                if error.is_passing:  # no fault of this pod's, so it gets no back-off
                    RESIZES.labels("busy").inc()
                    log.warning("%s/%s: could not resize: %s", self._namespace, pod.name, error)
                    self.again_in.append(BUSY_RETRY)
                    break
                RESIZES.labels("refused").inc()
                reason = Reason.RESIZE_INFEASIBLE if _NO_NODE_COULD & set(error.causes) else Reason.RESIZE_REFUSED
                refusals[pod.name] = Cause(reason, f"the resize failed, and will be tried again: {error}")
                self._announce(sizer, pod, Reason.RESIZE_REFUSED, str(error), warning=True)
            else:
                RESIZES.labels("accepted").inc()
                done.setdefault((sizer.name, resize.group.workload), []).append(resize)
                self._announce(sizer, pod, "Resized", describe_change(pod.sizes, resize.sizes))
            self._services.neighbourhood.note_resize(pod.node)
            self._backoff.record(pod, (sizer.uid, sizer.generation), resize.sizes, refusals.get(pod.name), time.time())
        for (_, workload), (first, *others) in done.items():
            message = f"{count(1 + len(others), 'pod')} of {workload}: {describe_change(first.pod.sizes, first.sizes)}"
            self._writer.event(self._namespace, first.group.sizer, "Resized", message)
        return refusals

    def _room_was_taken(self, error: ApiError, quotas: Sequence[Quota]) -> bool:
        """By a new pod or an edit since the plan. Back-off would keep this pod from giving way, or from a rescue."""
        return "exceeded quota" in str(error) and set(self._services.reader.quotas(self._namespace)) != set(quotas)

    def objection_to(self, disruption: Disruption) -> Cause | None:
        """A dry run of the eviction asks the disruption budget, for a restart too."""
        pod, _, restart_to = disruption.candidate
        try:
            self._writer.evict(self._namespace, pod, dry_run=True)
        except ApiError as error:
            if "DisruptionBudget" in error.causes:
                return Cause(Reason.DISRUPTION_BUDGET, "its PodDisruptionBudget allows no disruption now")
            self.again_in += [BUSY_RETRY] if error.is_passing else []
            if error.status in OVERTAKEN or error.is_passing:
                return Cause(Reason.RECREATING, "pods go one at a time")
            return Cause(Reason.EVICTION_REFUSED, f"the API server refuses an eviction: {error}")
        if not restart_to and not self._services.webhook_serves(self._namespace, disruption.group.sizer, fresh=True):
            return NO_WEBHOOK
        return None if self._take(self._services.eviction_rate, 1) else _RATE_LIMITED

    def disrupt(self, disruption: Disruption, quotas: Sequence[Quota]) -> None:
        (pod, cause, restart_to), group = disruption.candidate, disruption.group
        if restart_to:
            self._send([Resize(group, pod, restart_to)], quotas)
            return
        try:
            self._writer.evict(self._namespace, pod)
        except ApiError as error:
            EVICTIONS.labels("refused").inc()
            log.warning("%s/%s: could not evict: %s", self._namespace, pod.name, error)
        else:
            EVICTIONS.labels("accepted").inc()
            self._announce(group.sizer, pod, "Evicted", cause.message)
            self._writer.event(self._namespace, group.sizer, "Evicted", f"Pod {pod.name}: {cause.message}")

    def _announce(self, sizer: Sizer, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        log.log(
            logging.WARNING if warning else logging.INFO, "%s/%s %s: %s", self._namespace, pod.name, reason, message
        )
        self._writer.event(self._namespace, pod, reason, f"VerticalSizer {sizer.name}: {message}", warning=warning)

"""Withdraws a resize that the kubelet does not make, and tries it again later, with exponential back-off.

A pending resize holds quota, and blocks every other change to the pod.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from verticalsizer.api.status_field_types import PodName, PodSizes, StatusModel, Time
from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resize_status import is_resize_stuck, unapplied_values, why_not_applied
from verticalsizer.kube.sizes import Side, Sizes
from verticalsizer.kube.times import DAY
from verticalsizer.model.allocation import Hold, PodAllocation
from verticalsizer.model.recommendation import RecommendationPair
from verticalsizer.model.timing import Timing
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import Cause, Reason

_MAX_PODS = 50
_MAX_DOUBLINGS = 20


class WithdrawnResize(StatusModel):
    pod: PodName
    reason: Literal[Reason.RESIZE_DEFERRED, Reason.RESIZE_INFEASIBLE, Reason.RESIZE_ERROR] = Field(
        description="The kubelet's answer."
    )
    retry_time: Time = Field(description="When it is tried again.")
    tries: int = Field(description="How often it was withdrawn.")
    asked: PodSizes = Field(description="The values at fault.")


class WithdrawnResizes(GuardState):
    withdrawn: tuple[WithdrawnResize, ...] = Field(default=(), description="Resizes that the kubelet did not make.")


class ResizeBackoffGuard(Guard):
    state = WithdrawnResizes

    def holds(
        self, workload: Workload, pod_sets: Sequence[tuple[PodSet, RecommendationPair]], context: GuardContext
    ) -> tuple[Workload, Mapping[str, Hold]]:
        """Hold the pods that are in back-off, so that the growth they will not get reserves nothing on their node."""
        return workload, _holds(workload, context.now)

    def gate(
        self, workload: Workload, pods: Mapping[str, PodAllocation], context: GuardContext
    ) -> tuple[Workload, Mapping[str, PodAllocation]]:
        """Start a back-off for each pod that is stuck on values that we still want, and withdraw those values."""
        timing, names = context.timing, {pod.name for pod in workload.pods}
        stored = workload.state(WithdrawnResizes).withdrawn
        # A record outlasts its back-off by a day, so that the next back-off of that pod is longer.
        records = {each.pod: each for each in stored if each.pod in names and timing.now < each.retry_time + DAY}
        for name, allocation in pods.items():
            if withdrawn := _withdrawn_if_stuck(allocation, records.get(name), timing):
                records[name] = withdrawn
        if not stored and not records:
            return workload, pods

        latest = sorted(records.values(), key=lambda each: -each.retry_time)[:_MAX_PODS]
        workload = workload.with_state(WithdrawnResizes(withdrawn=tuple(sorted(latest, key=lambda each: each.pod))))
        holds = _holds(workload, timing.now)
        return workload, {
            name: holds[name].without_blocked(each) if name in holds else each for name, each in pods.items()
        }


def pods_with_withdrawn_resize(workload: Workload) -> set[str]:
    return {each.pod for each in workload.state(WithdrawnResizes).withdrawn}


def _holds(workload: Workload, now: float) -> dict[str, Hold]:
    holds = {}
    for record in workload.state(WithdrawnResizes).withdrawn:
        if now < record.retry_time:
            problem = f"the kubelet answered {record.reason.removeprefix('Resize')}, so the resize was withdrawn"
            holds[record.pod] = Hold(Cause(record.reason, problem, "It will be tried again"), blocked=record.asked)
    return holds


def _withdrawn_if_stuck(
    allocation: PodAllocation, last: WithdrawnResize | None, timing: Timing
) -> WithdrawnResize | None:
    pod = allocation.pod
    if not is_resize_stuck(pod, timing.overdue_before) or not (cause := why_not_applied(pod)):
        return None
    asked = _values_at_fault(pod)
    if not asked or any(allocation.sizes[slot] != amount for slot, amount in asked.items()):
        return None
    tries = last.tries + 1 if last else 1
    wait = min(timing.canary_period * 2 ** min(tries, _MAX_DOUBLINGS), DAY)
    fields = {"pod": pod.name, "reason": cause.reason, "retry_time": timing.now + wait, "tries": tries, "asked": asked}
    return WithdrawnResize.model_validate(fields)


def _values_at_fault(pod: Pod) -> Sizes:
    """The kubelet reports an error for a memory limit that is too low, and has no room for a request that grows."""
    asked = unapplied_values(pod)
    if pod.resize and pod.resize.reason == "Error":
        likely = {
            s: n for s, n in asked.items() if s.dimension == (Side.LIMIT, Resource.MEMORY) and n < pod.reported[s]
        }
    else:
        likely = {s: n for s, n in asked.items() if s.side is Side.REQUEST and n > pod.reported[s]}
    return likely or asked

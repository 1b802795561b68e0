"""Tries each shrink on one pod first. The other replicas follow if it stays healthy, and it is rolled back if not.

Status calls the canary `trial`, and the rollback `undone`.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from verticalsizer.api.status_field_types import PodName, PodSizes, StatusModel, Time
from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.guards.resize_backoff import pods_with_withdrawn_resize
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resize_status import why_not_applied
from verticalsizer.kube.sizes import Side, Sizes, Slot, capped_at
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import DAY, HOUR
from verticalsizer.model.allocation import Hold
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.recommendation import RecommendationPair
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import NOTABLE_THROTTLING, WorkloadUsage
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason, Cause, Reason

# A finished canary is remembered in case an OOM kill follows its shrink. A rollback blocks the next try this long.
_REMEMBERED_FOR = DAY
_BEFORE = "The values before the shrink."
_Harm = Literal["OOMKill", "Throttling", "Restart", "NotReady"]


class Canary(StatusModel):
    pod: PodName
    restarts: int = Field(description="Its restarts when it got the size.")
    ready_time: Time | None = Field(default=None, description="Since when it had been ready then.")
    start_time: Time = Field(description="When it began.")
    end_time: Time | None = Field(
        default=None, description="When the other pods may follow."
    )  # Set once the pod has shrunk.
    before: PodSizes = Field(description=_BEFORE)
    after: PodSizes = Field(description="The values after it.")

    def is_running(self, now: float) -> bool:
        return self.end_time is None or now < self.end_time


class Rollback(StatusModel):
    pod: PodName
    cause: _Harm = Field(description="The harm.")
    time: Time = Field(description="When.")
    before: PodSizes = Field(description=_BEFORE)


class CanaryState(GuardState):
    trial: Canary | None = Field(default=None, description="The last shrink, which one pod tried first.")
    undone: Rollback | None = Field(
        default=None, description="A shrink that did harm, and is not tried again for a day."
    )

    def is_waiting(self, now: float) -> bool:
        return self.trial is not None and self.trial.is_running(now)

    def after_workload_is_gone(self) -> GuardState:
        return CanaryState(undone=self.undone)


class _Shrink(NamedTuple):
    """The values of one pod that would go below anything that the workload has run at."""

    before: Sizes
    after: Sizes


class CanaryGuard(Guard):
    state = CanaryState

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        """Roll the last shrink back if it did harm, and forget what is too old."""
        state = workload.state(CanaryState)
        if not state.trial and not state.undone:
            return workload
        since = max(context.now - _REMEMBERED_FOR, workload.spec.ignore_before)
        rollback = state.undone if state.undone and state.undone.time > since else None
        canary = state.trial if state.trial and (state.trial.end_time or context.now) > since else None
        if canary and (harm := _harm_done(canary, workload, context)):
            before = {**(rollback.before if rollback else {}), **canary.before}
            canary, rollback = None, Rollback(pod=harm[0], cause=harm[1], time=context.now, before=before)
        return workload.with_state(CanaryState(trial=canary, undone=rollback))

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        if not (rollback := workload.state(CanaryState).undone):
            return
        for slot, amount in rollback.before.items():
            if not pod_set.node or pod_set.pod.name == rollback.pod:
                yield Constraint(Effect.FLOOR, slot, amount, CapReason.SHRINK_UNDONE, rollback.pod)
            if pod_set.node:  # In a DaemonSet each node has its own size, so the other nodes only stop shrinking.
                yield Constraint(Effect.NO_SHRINK, slot, 0, CapReason.SHRINK_UNDONE, rollback.pod)

    def holds(
        self, workload: Workload, pod_sets: Sequence[tuple[PodSet, RecommendationPair]], context: GuardContext
    ) -> tuple[Workload, Mapping[str, Hold]]:
        """Start or continue a canary, and hold back the shrinks of all other pods."""
        state, timing = workload.state(CanaryState), context.timing
        resized = [(pod_set, each) for pod_set, each in pod_sets if _is_resized(workload, pod_set, each)]
        has_need = any(each.running_pods and each.running_pods.bounds.need for _, each in resized)
        if not has_need and not all(stats.resources for stats in context.stats.containers.values()):
            return workload, {}  # Without usage we cannot tell whether the shrink is still wanted.

        canary = state.trial
        if (
            canary
            and canary.end_time
            and workload.is_per_node
            and 0 <= timing.now - canary.end_time < timing.canary_period
        ):
            return workload, {}  # Each node has its own size, so one canary stands for all the shrinks of its time.
        running = canary if canary and not _has_passed(canary, workload, timing.now) else None
        shrinks = _untried_shrinks(workload, resized, running)
        can_try = not workload.is_batch and not workload.spec.fill_node and workload.pods_running_since(math.inf)
        if not shrinks or not can_try:
            return workload.with_state(state.changed(trial=None)) if running else workload, {}

        canary = _advanced(running, shrinks, workload, timing)
        cause = Cause(
            Reason.SHRINK_ON_TRIAL, f"it follows once pod {canary.pod} has stayed healthy at the smaller size"
        )
        holds = {name: Hold(cause, floors=shrink.before) for name, shrink in shrinks.items() if name != canary.pod}
        return workload.with_state(state.changed(trial=canary)), holds

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        """A pod that is created while a canary runs gets the size from before the shrink."""
        canary = workload.state(CanaryState).trial
        if canary and canary.is_running(snapshot.taken_at):
            for slot, amount in canary.before.items():
                yield Constraint(Effect.PREFERRED_FLOOR, slot, amount, CapReason.SHRINK_UNDONE)


def size_before_shrink(workload: Workload, pod: Pod, slot: Slot, time: float) -> int:
    """Return a value as it was before the last shrink, if this pod may have had that shrink by `time`. Otherwise 0."""
    canary = workload.state(CanaryState).trial
    if canary and canary.start_time <= time and (pod.name == canary.pod or not workload.is_per_node):
        return canary.before.get(slot, 0)
    return 0


def _is_resized(workload: Workload, pod_set: PodSet, recommendations: RecommendationPair) -> bool:
    """Whether these pods reach their size by a resize. Those that are about to be replaced need no canary."""
    changes_class = workload.spec.may_disrupt and recommendations.new_pods.bounds.qos is not pod_set.qos
    return recommendations.running_pods is not None and not changes_class


def _untried_shrinks(
    workload: Workload, resized: Sequence[tuple[PodSet, RecommendationPair]], running: Canary | None
) -> dict[str, _Shrink]:
    """Return them by pod name. A size counts as tried if a replica runs at it, or if it was the last target."""
    stored, shrinks = workload.stored, {}
    for pod_set, recommendations in resized:
        in_place = recommendations.running_pods
        assert in_place
        is_published = in_place is recommendations.new_pods and not pod_set.node
        last_target = {s: n for s, n in stored.target.items() if is_published and s.container not in stored.stale}
        tried = capped_at(pod_set.current, last_target)
        for pod in pod_set.pods:
            before = capped_at(pod.sizes, tried)
            # The running canary has not proved its size yet.
            if running and pod.name == running.pod:
                before |= running.before
            elif running and not pod_set.node:
                before |= capped_at(running.before, pod.sizes)
            wanted = in_place.bounds.replica_sizes(pod, in_place.target)
            if after := {slot: amount for slot, amount in wanted.items() if amount < before.get(slot, 0)}:
                shrinks[pod.name] = _Shrink({slot: before[slot] for slot in after}, after)
    return shrinks


def _advanced(canary: Canary | None, shrinks: Mapping[str, _Shrink], workload: Workload, timing: Timing) -> Canary:
    """Choose a canary pod if there is none, and start its period once it runs at the smaller size."""
    pods = {pod.name: pod for pod in workload.pods}
    withdrawn = pods_with_withdrawn_resize(workload)
    candidates = [name for name in shrinks if name not in withdrawn] or list(shrinks)
    if not canary or canary.pod not in candidates or pods[canary.pod].created > canary.start_time:
        ready = [name for name in candidates if pods[name].ready_since is not None]
        chosen = min(ready or candidates, key=lambda name: (pods[name].created, name))
        before, after = shrinks[chosen]
        canary = Canary(pod=chosen, restarts=0, start_time=timing.now, before=before, after=after)

    pod, (before, after) = pods[canary.pod], shrinks[canary.pod]
    # A target that has fallen further starts the period again. One that has risen passes with the present period.
    if any(amount < canary.after.get(slot, before[slot]) for slot, amount in after.items()):
        canary = canary.changed(end_time=None, before={**before, **canary.before})
    canary = canary.changed(after=after)
    if canary.end_time is None:
        health = {"restarts": _restarts(pod), "ready_time": pod.ready_since or None}
        if not _has_shrunk(pod, canary):
            canary = canary.changed(**health)
        if pod.ready_since is not None and _runs_at(pod, after) and not why_not_applied(pod):
            canary = canary.changed(end_time=int(timing.now + timing.canary_period) + 1, **health)
    return canary


def _has_passed(canary: Canary, workload: Workload, now: float) -> bool:
    """A canary pod that has vanished proves nothing, so the others wait for a new one for up to an hour."""
    if canary.end_time is None or now < canary.end_time:
        return False
    return any(_runs_at(pod, canary.after) for pod in workload.pods) or now > canary.end_time + HOUR


def _harm_done(canary: Canary, workload: Workload, context: GuardContext) -> tuple[str, _Harm] | None:
    """Return the name of a pod that the shrink has harmed, and how."""
    shrunk = [
        p for p in workload.pods if p.name == canary.pod or (_runs_at(p, canary.after) and not workload.is_per_node)
    ]
    for pod in shrunk:
        for slot in (slot for slot in canary.after if slot.resource is Resource.MEMORY):
            killed = pod.states[slot.container].oom_killed if slot.container in pod.states else None
            if killed and killed >= canary.start_time and pod.sizes.get(slot, 0) < canary.before.get(slot, 0):
                return pod.name, "OOMKill"

    tester = next((pod for pod in shrunk if pod.name == canary.pod and pod.created <= canary.start_time), None)
    if not tester:
        return None
    if not canary.end_time:
        harm = _harm_before_period(canary, tester)
    else:
        # The pod is still judged after its period if no replica has followed it, as when the operator was down.
        is_alone = len(shrunk) == 1 < len(workload.pods) and not workload.is_per_node
        is_judged = context.now <= canary.end_time + (HOUR if is_alone else context.timing.interval)
        harm = _harm_in_period(canary, tester, context.usage) if is_judged else None
    return (tester.name, harm) if harm else None


def _harm_before_period(canary: Canary, pod: Pod) -> _Harm | None:
    """A pod that the shrink breaks at once is never seen ready at its new size, so its period never starts."""
    if not _has_shrunk(pod, canary):
        return None
    intended_restarts = len({slot.container for slot in canary.after if pod.restarts_on(slot)})
    if _restarts(pod) > canary.restarts + intended_restarts:
        return "Restart"
    if not intended_restarts and canary.ready_time and pod.ready_since != canary.ready_time:
        return "NotReady"
    return None


def _harm_in_period(canary: Canary, pod: Pod, usage: WorkloadUsage) -> _Harm | None:
    for slot in canary.after:
        throttled = usage.containers[slot.container].throttled_now if slot.container in usage.containers else {}
        if slot.dimension == (Side.LIMIT, Resource.CPU) and throttled.get(pod.name, 0) > NOTABLE_THROTTLING:
            return "Throttling"
    if _restarts(pod) > canary.restarts:
        return "Restart"
    if pod.ready_since is None or pod.ready_since > (canary.ready_time or 0):
        return "NotReady"
    return None


def _runs_at(pod: Pod, sizes: Sizes) -> bool:
    return all(pod.sizes.get(slot, 0) <= amount for slot, amount in sizes.items())


def _has_shrunk(pod: Pod, canary: Canary) -> bool:
    return any(pod.sizes.get(slot, 0) < amount for slot, amount in canary.before.items())


def _restarts(pod: Pod) -> int:
    return sum(state.restarts for state in pod.states.values())

"""Turns the allocations of a namespace into actions, and spends each unit of quota headroom only once."""

from collections.abc import Mapping, Sequence
from functools import partial

from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resize_rules import check_restart
from verticalsizer.kube.resize_status import why_not_applied
from verticalsizer.kube.resource_quota import Ledger, resize_cost
from verticalsizer.kube.sizes import Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.action import PodAction, Resize, Update, Wait
from verticalsizer.model.allocation import NamespaceAllocation, has_rescue
from verticalsizer.model.recommendation import RecommendationPair, SizeBounds
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage_stats import WorkloadStats
from verticalsizer.model.workload import PodSet, PodSetKey, Workload, WorkloadKey
from verticalsizer.new_pod_sizing.namespace_sizers import NamespaceSizers
from verticalsizer.reasons import Cause, Reason
from verticalsizer.recommender.dead_band import is_within_dead_band
from verticalsizer.updater.evict_or_restart import Disruptor
from verticalsizer.updater.replacement_check import ReplacementCheck
from verticalsizer.updater.resize import next_resizes

# An OOM kill cuts a pod's back-off short for this many seconds. That is too short for a refusal to become a hot loop.
_NEW_KILL = 10


def act(
    workloads: Mapping[WorkloadKey, Workload],
    stats: Mapping[WorkloadKey, WorkloadStats],
    pod_sets: Mapping[WorkloadKey, Sequence[PodSet]],
    recommendations: Mapping[PodSetKey, RecommendationPair],
    allocations: NamespaceAllocation,
    backoff: Mapping[str, Cause],
    sizers: Sequence[Sizer],
    snapshot: Snapshot,
    timing: Timing,
) -> tuple[dict[WorkloadKey, Update], list[Resize]]:
    """Return each workload's update, and all resizes that restart nothing in the order in which to send them.

    `backoff` has the uids of the pods that we do not write to for now, and why.
    """
    # The allocator has counted on shrinks that are still to come. Here only what is free right now counts.
    ledger = Ledger.from_pods(snapshot.quotas, snapshot.pods, timing.now).spendable()
    actions: dict[WorkloadKey, dict[str, PodAction]] = {key: {} for key in workloads}
    resizes = []
    all_sets = (pod_set for key in workloads for pod_set in pod_sets[key])
    for pod_set in sorted(all_sets, key=lambda pod_set: _sending_order(pod_set, recommendations[pod_set.key])):
        for action in _actions(pod_set, recommendations[pod_set.key], allocations, ledger, snapshot):
            action = _unless_backing_off(action, backoff, timing.now)
            actions[action.workload][action.pod.name] = action
            if isinstance(action, Resize):
                resizes.append(action)
                ledger = ledger.minus(resize_cost(snapshot.quotas, action.pod, action.sizes))

    updates: dict[WorkloadKey, Update] = {}
    disrupted: set[Ref] = set()
    replacement = ReplacementCheck(ledger, NamespaceSizers(sizers), snapshot)
    for workload in workloads.values():
        if not workload.spec.may_disrupt:
            updates[workload.key] = Update(actions[workload.key])
            continue
        target = allocations.new_pod_target(pod_sets[workload.key][0].key, recommendations)
        disruptor = Disruptor(
            workload, target, stats[workload.key], allocations.pods, ledger, replacement, snapshot, timing
        )
        # Each replacement is checked against the same headroom, so under a quota only one may go at a time.
        is_our_turn = not (disrupted and snapshot.quotas) and workload.ref not in disrupted
        updates[workload.key] = disruptor.with_disruption(actions[workload.key], is_our_turn=is_our_turn)
        if updates[workload.key].disruption:
            disrupted.add(workload.ref)
    return updates, resizes


def _sending_order(pod_set: PodSet, recommendations: RecommendationPair) -> tuple[bool, bool, int]:
    """Rescues go first, then pods that must add a value, then the others by priority.

    A pod that lacks a request or limit may need quota for that before it can shrink, and others count on its shrink.
    """
    running = recommendations.running_pods
    if not running:
        return True, True, -pod_set.pod.priority
    bounds = running.bounds
    is_rescue = has_rescue(bounds) and any(bounds.is_rescue_of(pod, running.target) for pod in pod_set.pods)
    adds_a_value = not bounds.ranges.keys() <= pod_set.pod.sizes.keys()
    return not is_rescue, not adds_a_value, -pod_set.pod.priority


def _actions(
    pod_set: PodSet,
    recommendations: RecommendationPair,
    allocations: NamespaceAllocation,
    ledger: Ledger,
    snapshot: Snapshot,
) -> list[PodAction]:
    """Return an action for each pod of the set that does not run at its target."""
    key, (for_new_pods, running, blocker, *_) = pod_set.key.workload, recommendations
    is_at_target = partial(_is_at_target, allocations.new_pods[pod_set.key].sizes, for_new_pods.bounds)
    if not running:
        causes = ((pod, why_not_applied(pod) if is_at_target(pod) else blocker) for pod in pod_set.pods)
        return [Wait(key, pod, cause) for pod, cause in causes if cause]

    own = [allocations.pods[pod.name] for pod in pod_set.pods]
    actions: list[PodAction] = []
    resizes = next_resizes(own, running, pod_set.current, ledger, snapshot)
    for allocation, (sizes, cause) in zip(own, resizes, strict=True):
        pod = allocation.pod
        if cause and cause.reason is Reason.WAITING_FOR_QUOTA and not allocations.running_pods[pod_set.key].fits:
            # Waiting would not help, since the set does not fit even after all shrinks.
            actions.append(Wait(key, pod, cause._replace(reason=Reason.QUOTA_CONFLICT)))
        elif cause and sizes:
            is_rescue = has_rescue(allocation.bounds) and allocation.bounds.is_rescue_of(pod, allocation.set_sizes)
            actions.append(Resize(key, pod, cause, sizes, is_rescue))
        elif cause:
            # The allocator knows more about a pending pod than that it has not started.
            actions.append(Wait(key, pod, (allocation.cause or cause) if cause.reason is Reason.POD_PENDING else cause))
        elif blocker and not is_at_target(pod):
            actions.append(Wait(key, pod, blocker))
        elif allocation.sizes != pod.sizes and (restart := check_restart(pod, pod.sizes, allocation.sizes)):
            actions.append(Wait(key, pod, restart, restart_with=allocation.sizes))
        elif allocation.cause:
            actions.append(Wait(key, pod, allocation.cause))
    return actions


def _is_at_target(target: Sizes, bounds: SizeBounds, pod: Pod) -> bool:
    """Whether each value is within the dead band, or is above the target and must not be lowered."""
    if qos_class(pod, pod.sizes) is not bounds.qos or pod.sizes.keys() != target.keys():
        return False
    return all(
        is_within_dead_band(pod.sizes[slot], target[slot]) or target[slot] < pod.sizes[slot] <= allowed.equalize_floor
        for slot, allowed in bounds.ranges.items()
    )


def _unless_backing_off(action: PodAction, backoff: Mapping[str, Cause], now: float) -> PodAction:
    pod = action.pod
    if pod.uid not in backoff or (isinstance(action, Wait) and not action.restart_with):
        return action
    is_new_kill = any(state.oom_killed and now - state.oom_killed < _NEW_KILL for state in pod.states.values())
    return action if is_new_kill else Wait(action.workload, pod, backoff[pod.uid])

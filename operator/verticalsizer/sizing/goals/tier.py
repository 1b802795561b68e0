"""Brings a goal into its QoS class, or says what is in the way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.pod import Pod, QosClass, Role
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Spec
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.rules.limit_range import with_defaults
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger, counts_entered


def kept_burstable(goal: Goal, snapshot: Snapshot) -> Goal:
    """Bounds or quota can make every request equal its limit, which would be Guaranteed. One unit undoes that."""
    if goal.tier is not QosClass.BURSTABLE or qos_class(goal.pod, goal.sizes) is not QosClass.GUARANTEED:
        return goal
    for sizes in _nudges(goal):
        if not goal.refusal(sizes, snapshot):
            return goal.moved_to(sizes, Cap(CapReason.QOS_CLASS))
    return goal


def _nudges(goal: Goal) -> Iterator[Sizes]:
    for side, direction in ((Side.REQUEST, -1), (Side.LIMIT, 1)):  # a lower request first: it needs no quota
        for resource in Resource:
            for slot in goal.ranges:
                if slot.dimension == (side, resource) and (amount := goal.sizes[slot] + direction * resource.unit) > 0:
                    yield {**goal.sizes, slot: amount}


def at_creation(pod: Pod, given: Sizes, tier: QosClass, spec: Spec, rules: Sequence[LimitRule]) -> dict[Slot, int]:
    """Make the changes that only a pod's creation allows: to init containers, and removing values."""
    sizes = dict(given)
    managed = [container for container in pod.containers if spec.policies_for(container.name)]
    if tier is QosClass.BEST_EFFORT:
        names = {container.name for container in managed}
        sizes = {slot: amount for slot, amount in sizes.items() if slot.container not in names}
    elif tier is QosClass.GUARANTEED:
        for container, resource in product(managed, Resource):
            request, limit = request_and_limit(container.name, resource)
            spare = _init_size(pod, given, request, rules) if container.role is Role.INIT else 0
            if amount := sizes.get(limit) or spare:
                sizes |= {request: amount, limit: amount}
    return with_defaults(pod, sizes, rules)


def _init_size(pod: Pod, sizes: Sizes, request: Slot, rules: Sequence[LimitRule]) -> int:
    # One with no limit gets what the app containers get together: they wait for it, so that costs no quota.
    apps = sum(sizes.get(request.limit._replace(container=c.name), 0) for c in pod.containers if c.role is Role.APP)
    maximums = [r.maximum for r in rules if r.resource is request.resource and r.maximum and not r.per_pod]
    return max(sizes.get(request, 0), min([apps, *maximums]))


def obstacle(goal: Goal, snapshot: Snapshot) -> str | None:
    """What keeps a new pod of this size out of the goal's class."""
    pod, spec, estimates = goal.pod, goal.cohort.group.spec, goal.cohort.estimates
    if pod.pod_level:
        return "its pod-level resources decide its class. Change them in the template"
    waiting = [f"container {name} has no recommendation yet" for name in estimates if not estimates[name].figures]
    if len(waiting) == len(estimates):
        return waiting[0] if waiting else "no container is managed"
    if qos_class(pod, goal.sizes) is goal.tier:
        for quota in Ledger.shown(snapshot.pod_counts).exceeded_by(counts_entered(snapshot.pod_counts, pod, goal.tier)):
            return f"ResourceQuota {quota.name} has no room for another {goal.tier} pod"
        refusal = goal.refusal(goal.sizes, snapshot)
        return refusal.message if refusal else None
    if goal.tier is QosClass.BEST_EFFORT and (rule := next((r for r in snapshot.limit_rules if r.defaults), None)):
        return f"LimitRange {rule.name} gives every container a default {rule.resource} size"
    for container in pod.containers:
        alone = qos_class(replace(pod, containers=(container,)), goal.sizes)
        if alone is not goal.tier and not spec.policies_for(container.name):
            return f"container {container.name} is not managed, and is {alone}. Manage it, or change its template"
    names = ", ".join(rule.name for rule in snapshot.limit_rules if rule.ratio or rule.minimum)
    return waiting[0] if waiting else f"LimitRange {names} leaves no gap between request and limit"

"""Brings a goal into its QoS class, or says what is in the way."""

from collections.abc import Iterator
from dataclasses import replace

from verticalsizer.model.pod import QosClass, Role
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.rules.limit_range import with_defaults
from verticalsizer.sizing.rules.qos import qos_class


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


def for_new_pod(goal: Goal, snapshot: Snapshot) -> Goal:
    """Make the changes that only a pod's creation allows: to init containers, and removing values."""
    spec, sizes = goal.cohort.group.spec, dict(goal.sizes)
    managed = [container for container in goal.pod.containers if spec.policies_for(container.name)]
    if goal.tier is QosClass.BEST_EFFORT:
        names = {container.name for container in managed}
        sizes = {slot: amount for slot, amount in sizes.items() if slot.container not in names}
    elif goal.tier is QosClass.GUARANTEED:
        for container in managed:
            if container.role is Role.INIT:
                for resource in Resource:
                    sizes |= _guaranteed_init(goal, container.name, resource, snapshot)
    return replace(goal, sizes=with_defaults(goal.pod, sizes, snapshot.limit_rules))


def _guaranteed_init(goal: Goal, name: str, resource: Resource, snapshot: Snapshot) -> dict[Slot, int]:
    # One with no limit gets what the app containers get together: they wait for it, so that costs no quota.
    request, limit = request_and_limit(name, resource)
    apps = sum(goal.sizes.get(limit._replace(container=c.name), 0) for c in goal.pod.containers if c.role is Role.APP)
    maximums = [r.maximum for r in snapshot.limit_rules if r.resource is resource and r.maximum and not r.per_pod]
    amount = goal.sizes.get(limit) or max(goal.sizes.get(request, 0), min([apps, *maximums]))
    return {request: amount, limit: amount} if amount else {}


def obstacle(goal: Goal, snapshot: Snapshot) -> str | None:
    """What keeps a new pod of this size out of the goal's class."""
    pod, spec = goal.pod, goal.cohort.group.spec
    if qos_class(pod, goal.sizes) is goal.tier:
        refusal = goal.refusal(goal.sizes, snapshot)
        return refusal.message if refusal else None
    if pod.pod_level:
        return "its pod-level resources decide its class. Change them in the template"
    if goal.tier is QosClass.BEST_EFFORT and (rule := next((r for r in snapshot.limit_rules if r.defaults), None)):
        return f"LimitRange {rule.name} gives every container a default {rule.resource} size"
    for container in pod.containers:
        alone = qos_class(replace(pod, containers=(container,)), goal.sizes)
        if alone is not goal.tier and not spec.policies_for(container.name):
            return f"container {container.name} is not managed, and is {alone}. Manage it, or change its template"
    if waiting := next((name for name, estimate in goal.cohort.estimates.items() if not estimate.figures), None):
        return f"container {waiting} has no recommendation yet"
    names = ", ".join(rule.name for rule in snapshot.limit_rules if rule.ratio or rule.minimum)
    return f"LimitRange {names} leaves no gap between request and limit" if names else "no container is managed"

"""Brings a goal into its QoS class, or says what is in the way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.notes import Notes
from verticalsizer.model.pod import Pod, QosClass, Role
from verticalsizer.model.quantity import MI, Resource
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import LimitPolicy, Policy, Spec
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.goals.pod_bounds import fits_no_node
from verticalsizer.sizing.rules.limit_range import with_defaults
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger, counts_entered
from verticalsizer.sizing.rules.template import original_sizes

_AMPLE_FOR_INIT = 512 * MI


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


def at_creation(
    pod: Pod, given: Sizes, tier: QosClass, spec: Spec, rules: Sequence[LimitRule], notes: Notes
) -> dict[Slot, int]:
    """Make the changes that only a pod's creation allows: to init containers, and removing values."""
    sizes = dict(given)
    if tier is QosClass.BEST_EFFORT and not pod.annotations.minimums:
        sizes = {slot: amount for slot, amount in sizes.items() if slot.resource not in spec.managed(slot.container)}
    elif tier is QosClass.GUARANTEED:
        for container in pod.containers:
            for resource, policy in spec.managed(container.name).items():
                request, limit = request_and_limit(container.name, resource)
                amount = sizes.get(limit)
                if container.role is Role.INIT and (container.name, resource) in notes.restored:
                    amount = notes.restored[container.name, resource].template.get(limit)
                elif container.role is Role.INIT:
                    amount = _init_size(pod, given, request, policy, rules)
                if amount:
                    sizes |= {request: amount, limit: amount}
    return with_defaults(pod, sizes, rules)


def _init_size(pod: Pod, sizes: Sizes, request: Slot, policy: Policy, rules: Sequence[LimitRule]) -> int:
    """It is charged for the pod's whole life and can give nothing back, so its CPU takes no part in growth."""
    own, limit, resource = sizes.get(request, 0), sizes.get(request.limit), request.resource
    if limit and (limit == own or resource is Resource.MEMORY or policy.limit_policy is LimitPolicy.KEEP):
        return limit
    apps = [request._replace(container=c.name) for c in pod.containers if c.role is Role.APP]
    sized, before = (sum(each.get(slot, 0) for slot in apps) for each in (sizes, original_sizes(pod)))
    if resource is Resource.CPU:
        amount = min(sized, before or sized, limit or sized)
    else:
        amount = max(sized, min(before, _AMPLE_FOR_INIT))
    maximums = [r.maximum for r in rules if r.resource is resource and r.maximum and not r.per_pod]
    return max(own, min([max(amount, policy.min_allowed), *maximums]))


def killed_init(pod: Pod, template: Sizes, notes: Notes) -> str | None:
    """An init container that did not survive a limit of our making."""
    inits = (c.name for c in pod.containers if c.role is Role.INIT and (c.name, CapReason.OOM_KILL) in notes.raises)
    return next((name for name in inits if Slot(name, Side.LIMIT, Resource.MEMORY) not in template), None)


def crashed_under_added_limit(template: Sizes, notes: Notes) -> str | None:
    """A container that kept crashing under a limit that its template does not have."""
    return next((name for name, r in notes.restored if not template.get(Slot(name, Side.LIMIT, r))), None)


def obstacle(goal: Goal, snapshot: Snapshot) -> str | None:
    """What keeps a new pod of this size out of the goal's class."""
    pod, spec, estimates = goal.pod, goal.cohort.group.spec, goal.cohort.estimates
    if pod.pod_level:
        return "its pod-level resources decide its class. Change them in the template"
    waiting = [f"container {name} has no recommendation yet" for name in estimates if not estimates[name].figures]
    if len(waiting) == len(estimates):
        return waiting[0] if waiting else "no container is managed"
    template, notes = goal.cohort.template, goal.cohort.group.notes
    if goal.tier is QosClass.GUARANTEED and (name := killed_init(pod, template, notes)):
        return f"init container {name} was OOM-killed under the limit that we gave it. Set one in its template"
    if goal.tier is QosClass.GUARANTEED and (name := crashed_under_added_limit(template, notes)):
        return f"container {name} kept crashing under the limits that we gave it. Set limits in its template"
    if qos_class(pod, goal.sizes) is goal.tier:
        if fits_no_node(goal, snapshot):
            return "no node is large enough for its limits as requests"
        for quota in Ledger.shown(snapshot.pod_counts).exceeded_by(counts_entered(snapshot.pod_counts, pod, goal.tier)):
            return f"ResourceQuota {quota.name} has no room for another {goal.tier} pod"
        refusal = goal.refusal(goal.sizes, snapshot)
        return refusal.message if refusal else None
    if goal.tier is QosClass.BEST_EFFORT and (rule := next((r for r in snapshot.limit_rules if r.defaults), None)):
        return f"LimitRange {rule.name} gives every container a default {rule.resource} size"
    if goal.tier is QosClass.BEST_EFFORT and pod.annotations.minimums:
        return "an annotation on its template sets a minimum"
    for container in pod.containers:
        alone = qos_class(replace(pod, containers=(container,)), goal.sizes)
        if alone is not goal.tier and len(spec.managed(container.name)) < len(Resource):
            return f"container {container.name} is not managed, and is {alone}. Manage it, or change its template"
    names = ", ".join(rule.name for rule in snapshot.limit_rules if rule.ratio or rule.minimum)
    return waiting[0] if waiting else f"LimitRange {names} leaves no gap between request and limit"

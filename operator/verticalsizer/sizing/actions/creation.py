"""The size of a pod that is being created, from the targets in status."""

from verticalsizer.model.pod import Pod, QosClass, Ref
from verticalsizer.model.published import Published
from verticalsizer.model.quantity import CORE, Resource
from verticalsizer.model.sizes import Side, Sizes, Slot, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import LimitPolicy, Policy, Spec
from verticalsizer.sizing.goals.container import Pair, Range
from verticalsizer.sizing.goals.goal import limit_demand
from verticalsizer.sizing.goals.growth import grown_while, growth_order
from verticalsizer.sizing.goals.tier import at_creation
from verticalsizer.sizing.groups import claimants
from verticalsizer.sizing.guards import advice_only
from verticalsizer.sizing.rules.admission import refusal_of_shape
from verticalsizer.sizing.rules.node_room import node_lines
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Cost, Ledger, combined, cost, counts_entered


def size_new_pod(
    pod: Pod, workload: Ref, ledger: Ledger, snapshot: Snapshot, siblings_to_come: int = 0
) -> Sizes | None:
    """`pod` is at its template's size, and stays there if nothing else would be admitted. None if it has no target."""
    sizer = next(iter(claimants(snapshot.sizers, pod)), None)
    if not sizer or not sizer.spec or pod.pod_level or advice_only(sizer.spec, workload, pod, snapshot):
        return None
    spec, published = sizer.spec, sizer.published.get(workload, Published())
    if not published.containers:
        return None
    own = qos_class(pod, pod.sizes)
    for tier in dict.fromkeys((spec.qos_class or own, own)):
        if tier is QosClass.GUARANTEED and not _is_guaranteed(published.target):
            continue
        target = at_creation(pod, _target(pod, tier, spec, published, snapshot), tier, spec, snapshot.limit_rules)
        if _is_sound(pod, target, tier, snapshot):
            sizes = _within_quota(pod, target, spec, ledger, snapshot, siblings_to_come)
            if sizes is not None and _is_sound(pod, sizes, tier, snapshot):
                return sizes
    return pod.sizes


def admission_cost(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cost:
    """A pod that names its node passes no scheduler, and fails if the node lacks room."""
    lines = [*snapshot.quotas, *node_lines(pod.node, snapshot)]
    return {**cost(lines, pod, sizes), **counts_entered(snapshot.pod_counts, pod, qos_class(pod, sizes))}


def _is_guaranteed(target: Sizes) -> bool:
    return bool(target) and all(target.get(slot.request) == target.get(slot.limit) for slot in target)


def _is_sound(pod: Pod, sizes: Sizes, tier: QosClass, snapshot: Snapshot) -> bool:
    return qos_class(pod, sizes) is tier and not refusal_of_shape(pod, sizes, snapshot.limit_rules, snapshot.quotas)


def _target(pod: Pod, tier: QosClass, spec: Spec, published: Published, snapshot: Snapshot) -> Sizes:
    """The targets were made for earlier pods, so what this pod's template says of limits still counts."""
    sizes = dict(pod.sizes)
    for container in pod.long_running:
        for resource, policy in (spec.policies_for(container.name) or {}).items():
            slots = request_and_limit(container.name, resource)
            own, target = (Pair(*map(given.get, slots)) for given in (pod.sizes, published.target))
            if target.request is None:
                continue
            if container.name in published.stale:
                target = Pair(*(new and max(new, old or 0) for new, old in zip(target, own, strict=True)))
            if tier is QosClass.GUARANTEED:
                kept = own.limit if policy.limit_policy is LimitPolicy.KEEP else None
                limit = kept or target.limit or own.limit
            else:
                is_demanded = bool(limit_demand(pod, tier, resource, snapshot))
                limit = _limit(slots[1], policy, own.limit, target, published, is_demanded)
            sizes[slots[0]] = min(target.request or 0, limit or target.request or 0)
            sizes = {**sizes, slots[1]: limit} if limit else {slot: n for slot, n in sizes.items() if slot != slots[1]}
    return sizes


def _limit(
    slot: Slot, policy: Policy, own: int | None, target: Pair, published: Published, demanded: bool
) -> int | None:
    if policy.limit_policy is LimitPolicy.KEEP and own:
        return own
    if policy.limit_policy is not LimitPolicy.RATIO:
        if not demanded and (not own or policy.limit_policy is LimitPolicy.REMOVE):
            return None
        if own and target.limit and slot.resource is Resource.CPU:
            # It is never lowered, but one that earlier pods had from an earlier template is not handed on.
            allowed = min(own, max(policy.max_allowed or own, target.limit))
            return max(allowed, min(target.limit, published.need.get(slot, target.limit)), target.request or 0)
    return target.limit or (own and max(own, target.request or 0))


def _within_quota(
    pod: Pod, target: Sizes, spec: Spec, ledger: Ledger, snapshot: Snapshot, siblings_to_come: int
) -> Sizes | None:
    """From the template's size towards the target, as far as leaves room for the owner's other missing pods."""
    tier = qos_class(pod, target)
    ranges = {slot: Range(0, None, _unit(slot, spec)) for slot in target}
    sizes = {slot: _least(slot, pod, target, tier) for slot in target}
    template, least = (admission_cost(pod, each, snapshot) for each in (pod.sizes, sizes))
    unavoidable = {quota: min(amount, template.get(quota, 0)) for quota, amount in least.items()}
    spare = ledger.after(combined((1 + siblings_to_come, unavoidable)))

    def fits(sizes: Sizes) -> bool:
        return not spare.exceeded_by(combined((1, admission_cost(pod, sizes, snapshot)), (-1, unavoidable)))

    if fits(target):
        return target
    if not fits(sizes):
        return None
    for dimension in growth_order(tier):
        sizes = grown_while(fits, sizes, target, dimension, ranges)
    return sizes


def _least(slot: Slot, pod: Pod, target: Sizes, tier: QosClass) -> int:
    """No limit is set under both the template's and the target's."""
    if slot.side is Side.LIMIT or tier is QosClass.GUARANTEED:
        return min(target[slot], pod.sizes.get(slot.limit) or target[slot])
    return min(target[slot], pod.sizes.get(slot) or slot.resource.unit)


def _unit(slot: Slot, spec: Spec) -> int:
    policies = spec.policies_for(slot.container)
    return CORE if policies and policies[slot.resource].whole_cores else slot.resource.unit

"""Brings a target into its QoS class and keeps it there, or says what is in the way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from verticalsizer.api.spec import SizerSpec
from verticalsizer.api.spec_cpu_memory import ResourcePolicy
from verticalsizer.api.spec_enums import LimitPolicy
from verticalsizer.kube.limit_range import with_defaults
from verticalsizer.kube.pod import Pod, QosClass, Role
from verticalsizer.kube.pod_template import original_sizes
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import MI, Resource
from verticalsizer.kube.resource_quota import Ledger, pod_counts_entered
from verticalsizer.kube.sizes import DIMENSIONS, Side, Sizes, Slot, request_and_limit
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.recommendation import Recommendation, SizeBounds
from verticalsizer.model.usage_stats import UsageStats
from verticalsizer.model.workload import PodSet
from verticalsizer.recommender.pod_bounds import closest_node_if_none_fits

# An init container with no memory limit gets what its app containers had, up to this much, even if they now need less.
_INIT_MEMORY = 512 * MI


def preserve_qos(sizes: Sizes, bounds: SizeBounds, snapshot: Snapshot) -> Sizes:
    """Keep a Burstable pod Burstable.

    A bound or a quota can make every request equal its limit, which would make the pod Guaranteed. Moving one value by
    one unit prevents that. A lower request is tried first, since it needs no quota.
    """
    if bounds.qos is not QosClass.BURSTABLE or qos_class(bounds.pod, sizes) is not QosClass.GUARANTEED:
        return sizes
    for side, resource in DIMENSIONS:
        step = -resource.unit if side is Side.REQUEST else resource.unit
        for slot in (slot for slot in bounds.ranges if slot.dimension == (side, resource)):
            moved = {**sizes, slot: sizes[slot] + step}
            if moved[slot] > 0 and not bounds.rejection(moved, snapshot):
                return moved
    return sizes


def sized_for_creation(
    pod: Pod, given: Sizes, qos: QosClass, spec: SizerSpec, constraints: Sequence[Constraint], snapshot: Snapshot
) -> dict[Slot, int]:
    """Make the changes that a QoS class needs and that only a new pod allows: to init containers, and removals."""
    sizes = dict(given)
    if qos is QosClass.BEST_EFFORT and not pod.annotations.minimums:
        sizes = {slot: amount for slot, amount in sizes.items() if slot.resource not in spec.managed(slot.container)}
    elif qos is QosClass.GUARANTEED:
        kept = {each.slot: each.amount for each in constraints if each.effect is Effect.KEEP_TEMPLATE_LIMIT}
        for container in pod.containers:
            for resource, policy in spec.managed(container.name).items():
                request, limit = request_and_limit(container.name, resource)
                amount = sizes.get(limit)
                if container.role is Role.INIT:
                    amount = kept[limit] if limit in kept else _init_size(pod, given, request, policy, snapshot)
                if amount:
                    sizes |= {request: amount, limit: amount}
    return with_defaults(pod, sizes, snapshot.limit_rules)


def _init_size(pod: Pod, sizes: Sizes, request: Slot, policy: ResourcePolicy, snapshot: Snapshot) -> int:
    """Return the request and limit of an init container in a Guaranteed pod.

    Quota charges it for the whole life of the pod, and no resize can lower it. So its CPU does not follow the growth of
    the app containers.
    """
    own, limit, resource = sizes.get(request, 0), sizes.get(request.limit), request.resource
    if limit and (limit == own or resource is Resource.MEMORY or policy.limit_policy is LimitPolicy.KEEP):
        return limit
    apps = [request._replace(container=each.name) for each in pod.containers if each.role is Role.APP]
    apps_now, apps_before = (sum(each.get(slot, 0) for slot in apps) for each in (sizes, original_sizes(pod)))
    if resource is Resource.CPU:
        amount = min(apps_now, apps_before or apps_now, limit or apps_now)
    else:
        amount = max(apps_now, min(apps_before, _INIT_MEMORY))
    maximums = [r.maximum for r in snapshot.limit_rules if r.resource is resource and r.maximum and not r.per_pod]
    return max(own, min([max(amount, policy.min_allowed), *maximums]))


def why_not_guaranteed(constraints: Iterable[Constraint]) -> str | None:
    """A Guaranteed pod needs every limit, so a guard that forbids adding one rules the class out."""
    return next((each.message for each in constraints if each.effect is Effect.NO_ADDED_LIMIT), None)


def why_class_is_unreachable(
    recommendation: Recommendation,
    spec: SizerSpec,
    pod_set: PodSet,
    stats: Mapping[str, UsageStats],
    constraints: Sequence[Constraint],
    snapshot: Snapshot,
) -> str | None:
    """Return what keeps a new pod of the recommended size out of the recommendation's QoS class."""
    pod, qos, sizes = pod_set.pod, recommendation.bounds.qos, recommendation.target
    if pod.pod_level:
        return "its pod-level resources decide its class. Change them in the template"
    waiting = [f"container {name} has no recommendation yet" for name in stats if not stats[name].resources]
    if len(waiting) == len(stats):
        return waiting[0] if waiting else "no container is managed"
    if qos is QosClass.GUARANTEED and (message := why_not_guaranteed(constraints)):
        return message
    if qos_class(pod, sizes) is qos:
        return _why_not_admitted(recommendation, pod_set, snapshot)

    if qos is QosClass.BEST_EFFORT and (rule := next((r for r in snapshot.limit_rules if r.defaults), None)):
        return f"LimitRange {rule.name} gives every container a default {rule.resource} size"
    if qos is QosClass.BEST_EFFORT and pod.annotations.minimums:
        return "an annotation on its template sets a minimum"
    for container in pod.containers:
        own_class = qos_class(replace(pod, containers=(container,)), sizes)
        if own_class is not qos and len(spec.managed(container.name)) < len(Resource):
            return f"container {container.name} is not managed, and is {own_class}. Manage it, or change its template"
    names = ", ".join(rule.name for rule in snapshot.limit_rules if rule.ratio or rule.minimum)
    return waiting[0] if waiting else f"LimitRange {names} leaves no gap between request and limit"


def _why_not_admitted(recommendation: Recommendation, pod_set: PodSet, snapshot: Snapshot) -> str | None:
    bounds = recommendation.bounds
    if closest_node_if_none_fits(recommendation.target, pod_set, snapshot):
        return "no node is large enough for its limits as requests"
    one_more_pod = pod_counts_entered(snapshot.pod_counts, bounds.pod, bounds.qos)
    for quota in Ledger.from_status(snapshot.pod_counts).exceeded_by(one_more_pod):
        return f"ResourceQuota {quota.name} has no room for another {bounds.qos} pod"
    rejection = bounds.rejection(recommendation.target, snapshot)
    return rejection.message if rejection else None

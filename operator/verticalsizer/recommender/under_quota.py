"""Two adjustments to the size of running pods that keep it reachable while quota is scarce."""

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resource_quota import matching_quotas
from verticalsizer.kube.sizes import UNBOUNDED, Side, Sizes, max_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import Recommendation, caps_between
from verticalsizer.model.workload import PodSet
from verticalsizer.reasons import CapReason
from verticalsizer.recommender.qos_class import preserve_qos

_RESOURCES_TO_POSTPONE = ((Resource.MEMORY,), (Resource.CPU,), tuple(Resource))  # The first that works is taken.


def with_growth_first(recommendation: Recommendation, pod_set: PodSet, snapshot: Snapshot) -> Recommendation:
    """Postpone the shrinks that are valid only together with the growth.

    If one resource must shrink and another grow, the shrink is normally sent first, since it frees quota. If that
    alone would change the QoS class or violate a LimitRange, it waits until quota has allowed enough of the growth.
    """
    bounds, target = recommendation.bounds, recommendation.target
    if not (quotas := matching_quotas(snapshot.quotas, bounds.pod, bounds.qos)):
        return recommendation
    shrinks_only = bounds.starting_point(target, pod_set.current)
    if bounds.allows(shrinks_only, snapshot):
        return recommendation
    for resources in _RESOURCES_TO_POSTPONE:
        present = {s: n for s, n in pod_set.current.items() if s in bounds.ranges and s.resource in resources}
        postponed = recommendation.moved_to(max_sizes([target, present]), CapReason.RESOURCE_QUOTA, quotas[0].name)
        postponed = postponed.moved_to(preserve_qos(postponed.target, bounds, snapshot), CapReason.QOS_CLASS)
        if bounds.allows(max_sizes([shrinks_only, present]), snapshot) and bounds.allows(postponed.target, snapshot):
            return postponed
    return recommendation


def reserving_for_replacement(running: Recommendation, replacement: Sizes, snapshot: Snapshot) -> Recommendation:
    """Grow a pod that is about to be evicted to the requests of its replacement.

    That way it competes for the quota by its priority, and the quota is there when the replacement is created.
    """
    bounds = running.bounds
    requests = {
        slot: min(replacement.get(slot, 0), running.target.get(slot.limit, UNBOUNDED))
        for slot in bounds.ranges
        if slot.side is Side.REQUEST
    }
    grown_sizes = max_sizes([running.target, requests])
    sizes = preserve_qos(grown_sizes, bounds, snapshot)
    if bounds.rejection(sizes, snapshot):
        return running
    return running.with_target(sizes, caps_between(grown_sizes, sizes, CapReason.QOS_CLASS))

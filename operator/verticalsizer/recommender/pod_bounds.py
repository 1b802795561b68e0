"""Bounds on the total of a pod's containers: LimitRanges of type Pod, and the largest node that the pod may run on."""

from collections.abc import Callable
from functools import partial

from verticalsizer.kube.limit_range import LimitRule, meets, within_ratios
from verticalsizer.kube.node import Node
from verticalsizer.kube.node_capacity import share_that_fits
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.pod_totals import container_total
from verticalsizer.kube.quantity import RESOURCES, Resource, round_up
from verticalsizer.kube.sizes import Dimension, Side, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import Recommendation, SizeBounds
from verticalsizer.model.workload import PodSet
from verticalsizer.reasons import CapReason
from verticalsizer.recommender.partial_growth import grown_until, grown_while


def within_pod_bounds(recommendation: Recommendation, pod_set: PodSet, snapshot: Snapshot) -> Recommendation:
    rules = [rule for rule in snapshot.limit_rules if rule.per_pod]
    for rule in rules:
        fits = partial(meets, pod_set.pod, rule, ("maximum",))
        # Only a pod that is too large already is cut below its present size.
        starts = (_starting_point(recommendation, present, rule.resource) for present in (pod_set.current, {}))
        if (start := next(filter(fits, starts), None)) is not None:
            sizes = _cut_to_fit(recommendation, rule.resource, start, fits, snapshot)
            recommendation = recommendation.moved_to(sizes, CapReason.LIMIT_RANGE, rule.name)

    if node := closest_node_if_none_fits(recommendation.target, pod_set, snapshot):
        for resource in Resource:
            # We never go below the present size for a node, since a larger one may be on its way.
            start = _starting_point(recommendation, pod_set.current, resource)
            sizes = _cut_to_fit(
                recommendation, resource, start, partial(_fits_on, node, resource, pod_set.pod), snapshot
            )
            recommendation = recommendation.moved_to(sizes, CapReason.NODE, node.name)

    for rule in rules:
        sizes = _raised_to_meet(rule, recommendation.target, recommendation.bounds)
        recommendation = recommendation.moved_to(sizes, CapReason.LIMIT_RANGE, rule.name)
    return recommendation


def closest_node_if_none_fits(sizes: Sizes, pod_set: PodSet, snapshot: Snapshot) -> Node | None:
    """If the sizes are too large for every node that the pods may run on, return the node that comes closest."""
    pod = pod_set.pod
    nodes = {name: snapshot.nodes[name] for each in pod_set.pods if (name := each.node) and name in snapshot.nodes}
    if any(all(_fits_on(node, resource, pod, sizes) for resource in RESOURCES) for node in nodes.values()):
        return None
    for placement in {each.placement for each in (pod, *pod_set.pods)}:
        nodes |= {node.name: node for node in snapshot.allowed_by(placement).largest}

    closest, closest_shares = None, [0.0]
    for name in sorted(nodes, key=snapshot.node_order.__getitem__):
        shares = sorted(share_that_fits(nodes[name], resource, pod, sizes) for resource in RESOURCES)
        if shares[0] >= 1:
            return None
        if shares > closest_shares:
            closest, closest_shares = nodes[name], shares
    return closest


def _fits_on(node: Node, resource: Resource, pod: Pod, sizes: Sizes) -> bool:
    return share_that_fits(node, resource, pod, sizes) >= 1


def _starting_point(recommendation: Recommendation, present: Sizes, resource: Resource) -> Sizes:
    """Return the target with one resource set back to where its growth starts."""
    start = recommendation.bounds.starting_point(recommendation.target, present)
    return {slot: start[slot] if slot.resource is resource else n for slot, n in recommendation.target.items()}


def _cut_to_fit(
    recommendation: Recommendation, resource: Resource, start: Sizes, fits: Callable[[Sizes], bool], snapshot: Snapshot
) -> Sizes:
    """Cut the growth of every container by the same share."""
    target, bounds = recommendation.target, recommendation.bounds
    if fits(target):
        return target

    def fits_within_ratios(sizes: Sizes) -> bool:
        return fits(sizes) and within_ratios(bounds.pod, sizes, resource, snapshot.limit_rules)

    sizes = grown_while(fits, start, target, Dimension(Side.REQUEST, resource), bounds.ranges)
    if bounds.qos is QosClass.GUARANTEED:
        return sizes
    return grown_while(fits_within_ratios, sizes, target, Dimension(Side.LIMIT, resource), bounds.ranges)


def _raised_to_meet(rule: LimitRule, target: Sizes, bounds: SizeBounds) -> Sizes:
    """Raise the requests just enough for the rule's minimum and ratio, if their ranges allow that."""
    is_enough = partial(meets, bounds.pod, rule, ("minimum", "ratio"))
    if is_enough(target):
        return target
    requests = Dimension(Side.REQUEST, rule.resource)
    total_limit = container_total(bounds.pod, target, Dimension(Side.LIMIT, rule.resource)) or 0
    # If only the ratio is at fault, a request that took its limit along would not help.
    stays_under_limit = bounds.qos is not QosClass.GUARANTEED and meets(bounds.pod, rule, ("minimum",), target)

    highest = dict(target)
    for slot, allowed in bounds.ranges.items():
        if slot.dimension == requests:
            ceilings = [allowed.high, bounds.ranges[slot.limit].high if slot.limit in bounds.ranges else None]
            ceilings += [target.get(slot.limit)] if stays_under_limit else []
            surely_enough = round_up(target[slot] + max(rule.minimum or 0, total_limit), allowed.unit)
            highest[slot] = min([surely_enough, *(ceiling for ceiling in ceilings if ceiling is not None)])
    return grown_until(is_enough, target, highest, requests, bounds.ranges) or target

"""Bounds on a pod's total: LimitRanges of type Pod, and the largest node that it may run on."""

from collections.abc import Callable, Iterator
from functools import partial

from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.node import Node
from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.quantity import Resource, round_up
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Dimension, Side, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.goals.growth import WHOLE_WAY, furthest, grown, grown_while
from verticalsizer.sizing.rules.limit_range import Bound, violations
from verticalsizer.sizing.rules.totals import container_total, pod_total


def within_pod_bounds(goal: Goal, snapshot: Snapshot) -> Goal:
    rules = [rule for rule in snapshot.limit_rules if rule.per_pod]
    for rule in rules:
        fits = partial(_meets, goal.pod, rule, ("maximum",))
        starts = [sizes for known in (goal.cohort.current, {}) if fits(sizes := _short_of(goal, known, rule.resource))]
        if starts:  # only a pod that is too large already is cut below its size
            goal = _cut_to_fit(goal, rule.resource, starts[0], fits, Cap(CapReason.LIMIT_RANGE, rule.name), snapshot)
    if node := _best_node_if_none_fits(goal, snapshot):
        for resource in Resource:
            fits = partial(fits_on, node, resource, goal.pod)
            start = _short_of(goal, goal.cohort.current, resource)  # never less: a larger node may be on its way
            goal = _cut_to_fit(goal, resource, start, fits, Cap(CapReason.NODE, node.name), snapshot)
    for rule in rules:
        goal = _raised_to_meet(goal, rule)
    return goal


def fits_no_node(goal: Goal, snapshot: Snapshot) -> bool:
    return _best_node_if_none_fits(goal, snapshot) is not None


def fits_on(node: Node, resource: Resource, pod: Pod, sizes: Sizes) -> bool:
    return _share_that_fits(node, resource, pod, sizes) >= 1


def within_ratios(pod: Pod, resource: Resource, snapshot: Snapshot, sizes: Sizes) -> bool:
    return all(_meets(pod, rule, ("ratio",), sizes) for rule in snapshot.limit_rules if rule.resource is resource)


def _meets(pod: Pod, rule: LimitRule, bounds: tuple[Bound, ...], sizes: Sizes) -> bool:
    return not any(violation.bound in bounds for violation in violations(pod, sizes, [rule]))


def _share_that_fits(node: Node, resource: Resource, pod: Pod, sizes: Sizes) -> float:
    wanted = pod_total(pod, sizes, Dimension(Side.REQUEST, resource))
    return min(node.allocatable[resource] / wanted, 1) if wanted and resource in node.allocatable else 1


def _eligible_nodes(goal: Goal, snapshot: Snapshot) -> Iterator[Node]:
    placements = {pod.placement for pod in (goal.pod, *goal.cohort.pods)}
    homes = {pod.node for pod in goal.cohort.pods}
    return (n for n in snapshot.nodes.values() if n.name in homes or any(each.allows(n) for each in placements))


def _best_node_if_none_fits(goal: Goal, snapshot: Snapshot) -> Node | None:
    best, best_shares = None, [0.0]
    for node in _eligible_nodes(goal, snapshot):
        shares = sorted(_share_that_fits(node, resource, goal.pod, goal.sizes) for resource in Resource)
        if shares[0] >= 1:
            return None
        if shares > best_shares:
            best, best_shares = node, shares
    return best


def _short_of(goal: Goal, known: Sizes, resource: Resource) -> Sizes:
    short = goal.short_of(known)
    return {slot: short[slot] if slot.resource is resource else amount for slot, amount in goal.sizes.items()}


def _cut_to_fit(
    goal: Goal, resource: Resource, start: Sizes, fits: Callable[[Sizes], bool], cap: Cap, snapshot: Snapshot
) -> Goal:
    """Cut every container's growth by the same share."""
    if fits(goal.sizes):
        return goal

    def fits_in_ratio(sizes: Sizes) -> bool:
        return fits(sizes) and within_ratios(goal.pod, resource, snapshot, sizes)

    sizes = grown_while(fits, start, goal.sizes, Dimension(Side.REQUEST, resource), goal.ranges)
    if goal.tier is not QosClass.GUARANTEED:
        sizes = grown_while(fits_in_ratio, sizes, goal.sizes, Dimension(Side.LIMIT, resource), goal.ranges)
    return goal.moved_to(sizes, cap)


def _raised_to_meet(goal: Goal, rule: LimitRule) -> Goal:
    """Raise the requests just enough for a pod's minimum or ratio."""
    meets = partial(_meets, goal.pod, rule, ("minimum", "ratio"))
    if meets(goal.sizes):
        return goal
    requests = Dimension(Side.REQUEST, rule.resource)
    limits = container_total(goal.pod, goal.sizes, Dimension(Side.LIMIT, rule.resource)) or 0
    ample = dict(goal.sizes)
    for slot, allowed in goal.ranges.items():
        if slot.dimension == requests:
            limit = slot.limit
            ceilings = [allowed.high, goal.ranges[limit].high if limit in goal.ranges else None]
            if goal.tier is not QosClass.GUARANTEED and _meets(goal.pod, rule, ("minimum",), goal.sizes):
                ceilings.append(goal.sizes.get(limit))  # pulling a limit along would not help the ratio
            enough = round_up(ample[slot] + max(rule.minimum or 0, limits), allowed.unit)
            ample[slot] = min([enough, *(ceiling for ceiling in ceilings if ceiling is not None)])
    way = furthest(lambda way: not meets(grown(goal.sizes, ample, requests, way, goal.ranges)))
    if way == WHOLE_WAY:
        return goal
    return goal.moved_to(
        grown(goal.sizes, ample, requests, way + 1, goal.ranges), Cap(CapReason.LIMIT_RANGE, rule.name)
    )

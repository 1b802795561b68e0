"""The limit of one resource of one container: what its policy wants, and how low is safe."""

from dataclasses import replace

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource, percent_of, round_down, round_up
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.spec import LimitPolicy
from verticalsizer.sizing.goals.estimate import padded
from verticalsizer.sizing.goals.situation import ANY_SIZE, Pair, Range, Situation
from verticalsizer.sizing.rules.limit_range import exceeds_ratio

_SMALLEST_CPU_LIMIT = 100
_LIMIT_OVER_PEAK = 2


def wanted_limit(case: Situation, request: int) -> int | None:
    policy, current = case.policy.limit_policy, case.current.limit
    if case.tier is not QosClass.GUARANTEED and policy is not LimitPolicy.RATIO and not case.limit_demanded:
        removed = policy is LimitPolicy.REMOVE and not case.in_place
        if current is None or removed:
            return None
    return max(needed_limit(case, request), current if current and never_lowered(case) else 0)


def needed_limit(case: Situation, request: int) -> int:
    resource = case.resource
    covered = padded(case.peak, resource, case.policy)
    if case.tier is QosClass.GUARANTEED and case.restraint.request:
        return round_up(request, case.unit)
    if case.tier is QosClass.GUARANTEED:
        return round_up(max(request, covered if resource is Resource.MEMORY else case.peak), case.unit)
    if case.policy.limit_policy is LimitPolicy.RATIO:
        return round_up(percent_of(request, case.policy.limit_percent), resource.unit)
    adaptation = case.estimate.figures[resource].adaptation if resource is Resource.MEMORY else None
    ample = round_up(round((adaptation.limit_over_peak if adaptation else _LIMIT_OVER_PEAK) * case.peak), resource.unit)
    return max(request, covered, 0 if never_lowered(case) else ample)


def never_lowered(case: Situation) -> bool:
    is_auto = case.policy.limit_policy in (LimitPolicy.AUTO, LimitPolicy.REMOVE)
    return (
        case.resource is Resource.CPU and case.tier is not QosClass.GUARANTEED and is_auto and bool(case.current.limit)
    )


def protected(allowed: Range, case: Situation) -> Range:
    """The limit's floors again, for replicas that are larger than the smallest."""
    large = replace(case, current=Pair(ANY_SIZE, ANY_SIZE))
    floor = limit_floor(large).amount
    if case.resource is Resource.CPU:
        return allowed._replace(spared=max(floor, (allowed.high or ANY_SIZE) if never_lowered(case) else 0))
    trusted = replace(
        large, estimate=replace(case.estimate, doubt=None), restraint=replace(case.restraint, no_shrink=None)
    )
    return allowed._replace(safe=limit_floor(trusted).amount, spared=floor)


def limit_floor(case: Situation) -> Bound:
    """The lowest limit that is safe."""
    current, estimate = case.current.limit, case.estimate
    unit = case.unit if case.tier is QosClass.GUARANTEED else case.resource.unit

    def unless_lower_already(amount: int, reason: CapReason) -> Bound:
        return Bound(min(round_up(amount, unit), current or round_up(amount, unit)), Cap(reason))

    if case.resource is Resource.CPU:
        floors = [unless_lower_already(max(case.peak, _SMALLEST_CPU_LIMIT), CapReason.PEAK)]
        if estimate.throttled and current:
            floors.append(Bound(current, Cap(CapReason.THROTTLED)))
    else:
        floors = [Bound(padded(case.peak, case.resource, case.policy), Cap(CapReason.PEAK))]
        if current or case.in_place:  # the kubelet holds back a limit under live usage, and counts page cache in it
            live = padded(estimate.live_memory, case.resource, case.policy)
            floors.append(unless_lower_already(live, CapReason.LIVE_MEMORY))
    if case.limit_stuck and current:
        floors.append(Bound(current, Cap(CapReason.KUBERNETES_VERSION)))
    if case.no_shrink and current:
        floors.append(Bound(current, case.no_shrink))
    floors += [floor._replace(amount=round_up(floor.amount, unit)) for floor in case.restraint.limit_floors]
    return max(floors, key=lambda bound: bound.amount)


def ratio_ceilings(case: Situation, request: int, floor: int) -> list[Bound]:
    """Spare limit is given up before the request is raised for a LimitRange's ratio."""
    ceilings = []
    for rule in case.rules:
        if rule.ratio is not None:
            limit = round_down(request * rule.ratio // 1000, case.resource.unit)
            limit -= case.resource.unit * exceeds_ratio(request, limit, rule.ratio)
            ceilings.append(Bound(max(limit, floor, request), Cap(CapReason.LIMIT_RANGE, rule.name)))
    return ceilings


def ratio_floors(case: Situation, limit: int) -> list[Bound]:
    floors = []
    for rule in case.rules:
        if rule.ratio:
            request = round_up(-(-limit * 1000 // rule.ratio), case.unit)
            request += case.unit * exceeds_ratio(request, limit, rule.ratio)
            floors.append(Bound(min(request, limit), Cap(CapReason.LIMIT_RANGE, rule.name)))
    return floors

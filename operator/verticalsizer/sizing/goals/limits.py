"""The limit of one resource of one container: what its policy wants, and how low is safe."""

from dataclasses import replace

from verticalsizer.model.hints import UNBOUNDED
from verticalsizer.model.peaks import highest
from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import MI, Resource, percent_of, round_down, round_up
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side
from verticalsizer.model.spec import LimitPolicy
from verticalsizer.sizing.goals.estimate import padded
from verticalsizer.sizing.goals.situation import ANY_SIZE, Pair, Range, Situation
from verticalsizer.sizing.rules.limit_range import exceeds_ratio

_SMALLEST_CPU_LIMIT = 100
_JVM_LIMIT_OVER_HEAP = 4  # by default a JVM takes a quarter of the limit as its heap


def has_limit(case: Situation) -> bool:
    """A limit is added only where the class, `Ratio`, a quota or a LimitRange calls for one."""
    policy = case.policy.limit_policy
    if case.tier is QosClass.GUARANTEED or case.limit_demanded:
        return True
    if case.in_place and case.current.limit is not None:
        return True
    if case.restraint.is_restored and not case.template.limit:
        return False
    return policy is LimitPolicy.RATIO or (policy is not LimitPolicy.REMOVE and case.current.limit is not None)


def needed_limit(case: Situation, request: int) -> int:
    """What usage and the policy call for, before the template's limit is taken into account."""
    is_guaranteed = case.tier is QosClass.GUARANTEED
    if is_guaranteed and case.restraint.request:
        return round_up(request, case.unit)
    if case.policy.limit_policy is LimitPolicy.RATIO and not is_guaranteed:
        return round_up(percent_of(request, case.policy.limit_percent), case.resource.unit)
    needed = max(request, _fitted(case) if case.lowers_limit or not case.template.limit else padded_peak(case))
    return round_up(needed, case.unit) if is_guaranteed and case.policy.whole_cores else needed


def padded_peak(case: Situation) -> int:
    return padded(case.peak, case.resource, case.policy)


def _fitted(case: Situation) -> int:
    """The highest peak plus headroom. It passes the template's limit only where the peak plus padding does."""
    covered, template = padded_peak(case), case.template.limit
    if case.resource is Resource.CPU:
        return covered
    ample = round_up(percent_of(_highest_peak(case), 100 + case.policy.headroom_percent), MI) + _volume_room(case)
    if not template and case.restraint.keeps_template_limit == Cap(CapReason.HEAP):
        ample = max(ample, round_up(_JVM_LIMIT_OVER_HEAP * case.peak, MI))
    if not template and case.restraint.volumes >= UNBOUNDED:  # the request is all that its author said of the volume
        ample = max(ample, case.template.request or 0)
    return max(covered, min(ample, template) if template and covered <= template else ample)


def _highest_peak(case: Situation) -> int:
    return max(case.peak, highest(case.estimate.peaks.working_set))


def _volume_room(case: Situation) -> int:
    return case.restraint.volumes if case.restraint.volumes < UNBOUNDED else 0


def template_floor(case: Situation) -> Bound:
    """The template's limit stands, unless the sizer asks for less and nothing speaks against that."""
    template, current = case.template.limit, case.current.limit
    # Where the template has none, a Burstable pod's present limit stands in. Lowering it would free nothing.
    limit = template or (0 if case.lowers_limit or case.tier is QosClass.GUARANTEED else current or 0)
    maximums = [rule.maximum for rule in case.rules if rule.maximum]
    limit = min([limit, *(max(maximum, current or 0) for maximum in maximums)])
    allowed = min(limit, round_down(case.policy.max_allowed or ANY_SIZE, case.unit))
    asked = Bound(allowed, Cap(CapReason.MAX_ALLOWED if allowed < limit else CapReason.TEMPLATE_LIMIT))
    asked = asked._replace(amount=0) if case.lowers_limit else asked
    if not template or asked.amount == limit:
        return asked
    if case.restraint.keeps_template_limit:
        return Bound(limit, case.restraint.keeps_template_limit)
    if case.estimate.figures and case.resource not in case.estimate.long_history:
        # To make a pod Guaranteed, its request is not raised past `maxAllowed` meanwhile.
        raises_request = case.tier is QosClass.GUARANTEED and case.template.request != template
        return Bound(allowed if raises_request else limit, Cap(CapReason.SHORT_HISTORY))
    return asked


def headroom_floor(case: Situation) -> int:
    """Under the template's limit, a fitted limit's headroom is no spare that others may take."""
    is_fitted = case.lowers_limit and case.policy.limit_policy is not LimitPolicy.RATIO
    return min(_fitted(case), case.template.limit or 0) if is_fitted else 0


def protected(allowed: Range, case: Situation) -> Range:
    """The limit's floors again, for replicas that are larger than the smallest."""
    large = replace(case, current=Pair(ANY_SIZE, ANY_SIZE))
    raised = case.restraint.raised[Side.LIMIT].amount if Side.LIMIT in case.restraint.raised else 0
    spared = max(limit_floor(large).amount, template_floor(large).amount)
    if case.resource is Resource.CPU:
        return allowed._replace(safe=raised, spared=spared)
    trusted = replace(
        large, estimate=replace(case.estimate, doubt=None), restraint=replace(case.restraint, no_shrink=None)
    )
    kept = (case.template.limit or 0) if case.restraint.keeps_template_limit else 0
    headroom = min(headroom_floor(case), allowed.low)
    return allowed._replace(safe=max(limit_floor(trusted).amount, headroom, kept, raised), spared=spared)


def limit_floor(case: Situation) -> Bound:
    """The lowest limit that is safe."""
    current, estimate = case.current.limit, case.estimate
    unit = case.unit if case.tier is QosClass.GUARANTEED else case.resource.unit

    def up_to(most: int | None, amount: int, reason: CapReason) -> Bound:
        """A floor that keeps a limit from falling, and does not raise it past `most`."""
        return Bound(min(round_up(amount, unit), most or ANY_SIZE), Cap(reason))

    if case.resource is Resource.CPU:
        floors = [up_to(current, max(case.peak, _SMALLEST_CPU_LIMIT), CapReason.PEAK)]
        if estimate.throttled and current:
            floors.append(Bound(current, Cap(CapReason.THROTTLED)))
    else:
        template, covered = case.template.limit, padded(_highest_peak(case), case.resource, case.policy)
        floors = [
            Bound(padded_peak(case), Cap(CapReason.PEAK)),
            up_to(template, covered, CapReason.PEAK),
            up_to(template, covered + _volume_room(case), CapReason.MEMORY_VOLUME),
            up_to(template, case.restraint.heap and case.restraint.heap + _volume_room(case), CapReason.HEAP),
        ]
        if current or case.in_place:  # the kubelet holds back a limit under live usage, and counts page cache in it
            live, cached = (
                padded(amount, case.resource, case.policy)
                for amount in (estimate.live_memory, highest(estimate.peaks.with_cache))
            )
            floors.append(up_to(current, max(live, min(cached, template or 0)), CapReason.LIVE_MEMORY))
    if case.limit_stuck and current:
        floors.append(Bound(current, Cap(CapReason.KUBERNETES_VERSION)))
    if case.no_shrink and current:
        floors.append(Bound(current, case.no_shrink))
    floors += [whole_units(floor, case, unit) for floor in case.restraint.limit_floors]
    return max(floors, key=lambda bound: bound.amount)


def whole_units(floor: Bound, case: Situation, unit: int) -> Bound:
    """Rounded up, unless it is the template's own limit."""
    is_exact = floor.amount == case.template.limit and unit == case.resource.unit
    return floor if is_exact else floor._replace(amount=round_up(floor.amount, unit))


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

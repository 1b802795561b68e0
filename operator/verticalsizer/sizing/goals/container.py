"""The request and limit of one resource of one container: need, bounds, limit policy and LimitRange."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import CORE, Resource, percent_of, round_down, round_up
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.spec import LimitPolicy, Policy
from verticalsizer.sizing.goals.estimate import Estimate, padded
from verticalsizer.sizing.rules.limit_range import exceeds_ratio

_SMALLEST_CPU_LIMIT = 100
_LIMIT_OVER_PEAK = 2
ANY_SIZE = 10**30


class Pair(NamedTuple):
    request: int | None = None
    limit: int | None = None


class Range(NamedTuple):
    """The values that a number may take instead of the chosen one, when a later step has to move it."""

    low: int
    high: int | None
    unit: int
    safe: int = 0  # no replica is lowered under this, even to make room for another pod
    spared: int = 0  # no replica is lowered under this just to equal the others

    def allows(self, amount: int) -> bool:
        return self.low <= amount and (self.high is None or amount <= self.high)


class Bound(NamedTuple):
    amount: int
    cap: Cap


@dataclass(frozen=True, slots=True)
class Situation:
    resource: Resource
    policy: Policy
    estimate: Estimate
    current: Pair
    tier: QosClass = QosClass.BURSTABLE
    rules: Sequence[LimitRule] = ()  # those on containers, for this resource
    limit_demanded: Cap | None = None  # by what
    in_place: bool = True
    limit_stuck: bool = False  # the server refuses to lower it

    @property
    def unit(self) -> int:
        return CORE if self.policy.whole_cores else self.resource.unit

    @property
    def peak(self) -> int:
        return self.estimate.figures[self.resource].peak

    @property
    def keeps_limit(self) -> bool:
        # A limit of 0 means none to the kubelet, yet validation holds the request under it.
        unlimited = self.current.limit == 0 and self.tier is not QosClass.GUARANTEED
        return unlimited or (self.policy.limit_policy is LimitPolicy.KEEP and bool(self.current.limit))


@dataclass(frozen=True, slots=True)
class Choice:
    need: Pair
    size: Pair
    request_range: Range | None
    limit_range: Range | None
    caps: tuple[Cap, ...]


class _Value:
    """A number that notes what moves it."""

    def __init__(self, amount: int, caps: list[Cap]) -> None:
        self.amount, self._caps = amount, caps

    def at_least(self, *bounds: Bound) -> None:
        if bounds and (bound := max(bounds)).amount > self.amount:
            self.amount = bound.amount
            self._caps.append(bound.cap)

    def at_most(self, *bounds: Bound) -> None:
        if bounds and (bound := min(bounds)).amount < self.amount:
            self.amount = bound.amount
            self._caps.append(bound.cap)


def choose(case: Situation) -> Choice:
    if not case.estimate.figures:
        return _unchanged(case)
    caps: list[Cap] = []
    need = padded(case.estimate.figures[case.resource].typical, case.resource, case.policy)
    low, highs = _bounds(case)
    request = _Value(need, caps)
    request.at_least(Bound(round_up(need, case.unit), Cap(CapReason.WHOLE_CORES)), low)
    request.at_most(*highs)
    if case.estimate.doubt and case.current.request:
        low = max(low, Bound(case.current.request, Cap(CapReason.DOUBT)))
        request.at_least(low)

    def within(floor: int, amount: int, unit: int) -> Range:
        high = max(min(highs).amount, amount) if highs else None
        return Range(min(floor, amount), high, unit, spared=ANY_SIZE if case.estimate.doubt else 0)

    if case.policy.limit_policy is LimitPolicy.REMOVE and case.limit_demanded:
        caps.append(case.limit_demanded)
    wanted = case.current.limit if case.keeps_limit else _wanted_limit(case, request.amount)
    if wanted is None:
        size = Pair(request.amount, None)
        return Choice(Pair(need), size, within(low.amount, request.amount, case.unit), None, tuple(caps))

    limit = _Value(wanted, caps)
    if case.keeps_limit:
        request.at_most(Bound(wanted, Cap(CapReason.KEPT_LIMIT)))
        limit_range = Range(wanted, wanted, case.unit, safe=wanted)
    else:
        floor = _limit_floor(case)
        limit.at_least(floor)
        limit.at_most(*highs)
        # A bound may stop a limit from rising, but never pushes it down into the peaks.
        limit.at_least(floor._replace(amount=min(floor.amount, case.current.limit or floor.amount)))
        if case.tier is not QosClass.GUARANTEED and not _never_lowered(case):
            limit.at_most(*_ratio_ceilings(case, request.amount, floor.amount))
        limit_range = _protected(within(floor.amount, limit.amount, case.resource.unit), case)

    if case.tier is QosClass.GUARANTEED:
        request.at_least(Bound(limit.amount, Cap(CapReason.QOS_CLASS)))
        request_range = limit_range = limit_range._replace(
            low=min(max(limit_range.low, low.amount), limit.amount), unit=case.unit
        )
    else:
        request.at_least(*_ratio_floors(case, limit.amount))
        request_range = within(low.amount, request.amount, case.unit)
    size = Pair(request.amount, limit.amount)
    needed = Pair(need, None if case.keeps_limit else _needed_limit(case, need))
    return Choice(needed, size, request_range, limit_range, tuple(dict.fromkeys(caps)))


def _unchanged(case: Situation) -> Choice:
    """With no usage, a size moves only to make room for a replica, and a memory limit not even then."""
    request, limit = (None if n is None else Range(n, n, case.resource.unit, spared=ANY_SIZE) for n in case.current)
    if limit and (case.resource is Resource.MEMORY or case.keeps_limit):
        limit = limit._replace(safe=ANY_SIZE)
    return Choice(Pair(), case.current, limit if case.tier is QosClass.GUARANTEED else request, limit, ())


def _bounds(case: Situation) -> tuple[Bound, list[Bound]]:
    """The lower bound and the upper ones. A LimitRange beats the spec, since the server would refuse anything else."""
    hard_lows = [Bound(r.minimum, Cap(CapReason.LIMIT_RANGE, r.name)) for r in case.rules if r.minimum is not None]
    highs = [Bound(r.maximum, Cap(CapReason.LIMIT_RANGE, r.name)) for r in case.rules if r.maximum is not None]
    if case.policy.max_allowed is not None:
        highs.append(max([Bound(case.policy.max_allowed, Cap(CapReason.MAX_ALLOWED)), *hard_lows]))
    low = max([Bound(max(case.policy.min_allowed, 1), Cap(CapReason.MIN_ALLOWED)), *hard_lows])
    # Where no whole unit lies between the bounds, as from 100M to 100M, the upper one is met exactly.
    highs = [b._replace(amount=whole) if (whole := round_down(b.amount, case.unit)) >= low.amount else b for b in highs]
    return low._replace(amount=min([round_up(low.amount, case.unit), *(b.amount for b in highs)])), highs


def _wanted_limit(case: Situation, request: int) -> int | None:
    policy, current = case.policy.limit_policy, case.current.limit
    if case.tier is not QosClass.GUARANTEED and policy is not LimitPolicy.RATIO and not case.limit_demanded:
        removed = policy is LimitPolicy.REMOVE and not case.in_place
        if current is None or removed:
            return None
    return max(_needed_limit(case, request), current if current and _never_lowered(case) else 0)


def _needed_limit(case: Situation, request: int) -> int:
    resource = case.resource
    covered = padded(case.peak, resource, case.policy)
    if case.tier is QosClass.GUARANTEED:
        return round_up(max(request, covered if resource is Resource.MEMORY else case.peak), case.unit)
    if case.policy.limit_policy is LimitPolicy.RATIO:
        return round_up(percent_of(request, case.policy.limit_percent), resource.unit)
    return max(request, covered, 0 if _never_lowered(case) else round_up(_LIMIT_OVER_PEAK * case.peak, resource.unit))


def _never_lowered(case: Situation) -> bool:
    is_auto = case.policy.limit_policy in (LimitPolicy.AUTO, LimitPolicy.REMOVE)
    return (
        case.resource is Resource.CPU and case.tier is not QosClass.GUARANTEED and is_auto and bool(case.current.limit)
    )


def _protected(allowed: Range, case: Situation) -> Range:
    """The limit's floors again, for replicas that are larger than the smallest."""
    floor = _limit_floor(replace(case, current=Pair(ANY_SIZE, ANY_SIZE))).amount
    if case.resource is Resource.CPU:
        return allowed._replace(spared=max(floor, (allowed.high or ANY_SIZE) if _never_lowered(case) else 0))
    trusted = replace(case, current=Pair(ANY_SIZE, ANY_SIZE), estimate=replace(case.estimate, doubt=None))
    return allowed._replace(safe=_limit_floor(trusted).amount, spared=floor)


def _limit_floor(case: Situation) -> Bound:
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
    if estimate.doubt and current:
        floors.append(Bound(current, Cap(CapReason.DOUBT)))
    return max(floors, key=lambda bound: bound.amount)


def _ratio_ceilings(case: Situation, request: int, floor: int) -> list[Bound]:
    """Spare limit is given up before the request is raised for a LimitRange's ratio."""
    ceilings = []
    for rule in case.rules:
        if rule.ratio is not None:
            limit = round_down(request * rule.ratio // 1000, case.resource.unit)
            limit -= case.resource.unit * exceeds_ratio(request, limit, rule.ratio)
            ceilings.append(Bound(max(limit, floor, request), Cap(CapReason.LIMIT_RANGE, rule.name)))
    return ceilings


def _ratio_floors(case: Situation, limit: int) -> list[Bound]:
    floors = []
    for rule in case.rules:
        if rule.ratio:
            request = round_up(-(-limit * 1000 // rule.ratio), case.unit)
            request += case.unit * exceeds_ratio(request, limit, rule.ratio)
            floors.append(Bound(min(request, limit), Cap(CapReason.LIMIT_RANGE, rule.name)))
    return floors

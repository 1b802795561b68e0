"""The request and limit of one resource of one container: need, bounds, limit policy and LimitRange."""

from dataclasses import dataclass

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import CORE, Resource, round_up
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side
from verticalsizer.model.spec import LimitPolicy
from verticalsizer.sizing.goals import limits
from verticalsizer.sizing.goals.estimate import needed
from verticalsizer.sizing.goals.situation import ANY_SIZE, Pair, Range, Situation


@dataclass(frozen=True, slots=True)
class Choice:
    need: Pair
    size: Pair
    request_range: Range | None
    limit_range: Range | None
    caps: tuple[tuple[Side, Bound], ...]  # each with the value that it left


class _Value:
    """A number that notes what moves it."""

    def __init__(self, side: Side, amount: int, caps: list[tuple[Side, Bound]]) -> None:
        self.amount, self._side, self._caps = amount, side, caps

    def at_least(self, *bounds: Bound) -> None:
        if bounds and (bound := max(bounds)).amount > self.amount:
            self.amount = bound.amount
            self._caps.append((self._side, bound))

    def at_most(self, *bounds: Bound) -> None:
        if bounds and (bound := min(bounds)).amount < self.amount:
            self.amount = bound.amount
            self._caps.append((self._side, bound))


def choose(case: Situation) -> Choice:
    if not case.estimate.figures:
        return _without_usage(case)
    caps: list[tuple[Side, Bound]] = []
    need = needed(case.estimate.figures[case.resource], case.resource, case.policy)
    request, least_request = _request(case, need, caps)
    wanted = limits.needed_limit(case, request.amount) if limits.has_limit(case) else None
    if wanted is not None and case.limit_stuck and case.current.limit is None:
        caps.append((Side.LIMIT, Bound(wanted, Cap(CapReason.KUBERNETES_VERSION))))
        wanted = None
    if wanted is None:
        size = Pair(request.amount, None)
        return Choice(Pair(need), size, _request_range(case, least_request, request.amount), None, tuple(caps))

    if case.keeps_limit:
        limit = _kept_limit(case)
        request.at_most(Bound(limit, Cap(CapReason.KEPT_LIMIT)))
        limit_range = Range(limit, limit, case.unit, safe=limit)
    else:
        limit, limit_range = _limit(case, wanted, request.amount, caps)
    if case.policy.limit_policy is LimitPolicy.REMOVE and case.limit_demanded:
        caps.append((Side.LIMIT, Bound(limit, case.limit_demanded)))

    if case.tier is QosClass.GUARANTEED:
        request.at_least(Bound(limit, Cap(CapReason.QOS_CLASS)))
        request_range = limit_range = limit_range._replace(
            low=min(max(limit_range.low, least_request), limit), unit=case.unit
        )
    else:
        request.at_least(*limits.ratio_floors(case, limit))
        request_range = _request_range(case, least_request, request.amount)
    floors = [floor.amount for floor in case.restraint.limit_floors]
    caps += [(Side.LIMIT, floor) for floor in case.restraint.limit_floors if floor.amount == limit]
    uncapped = Pair(need, None if case.keeps_limit else max([limits.needed_limit(case, need), *floors]))
    return Choice(uncapped, Pair(request.amount, limit), request_range, limit_range, tuple(dict.fromkeys(caps)))


def _request(case: Situation, need: int, caps: list[tuple[Side, Bound]]) -> tuple[_Value, int]:
    """The request, and the least that a later step may make of it."""
    (low, highs), given = case.bounds(), case.restraint.request
    request = _Value(Side.REQUEST, given.amount if given else need, caps)
    caps += [(Side.REQUEST, given)] if given else []
    if case.template.limit and limits.has_limit(case):  # a request takes its limit along, which only a peak may raise
        held = (case.current.request or 0) if given else 0
        request.at_most(Bound(max(case.template.limit, limits.padded_peak(case), held), Cap(CapReason.TEMPLATE_LIMIT)))
    request.at_least(
        Bound(round_up(request.amount, CORE if case.policy.whole_cores else 1), Cap(CapReason.WHOLE_CORES)), low
    )
    request.at_most(*highs)
    if case.no_shrink and case.current.request:
        low = max(low, Bound(case.current.request, case.no_shrink))
    low = max(low, case.restraint.raised.get(Side.REQUEST, low))
    request.at_least(low)
    return request, request.amount if given else low.amount


def _limit(case: Situation, needed_limit: int, request: int, caps: list[tuple[Side, Bound]]) -> tuple[int, Range]:
    floor, standing = limits.limit_floor(case), limits.template_floor(case)
    if case.tier is QosClass.GUARANTEED and case.policy.whole_cores:
        standing = limits.whole_units(standing, case, case.unit)
    raised = case.restraint.raised.get(Side.LIMIT, standing)
    limit = _Value(Side.LIMIT, max(needed_limit, standing.amount), caps)
    # A Burstable pod at its template's limit is the usual case, and costs nothing.
    is_notable = case.tier is QosClass.GUARANTEED or standing.cap.reason is not CapReason.TEMPLATE_LIMIT
    caps += [(Side.LIMIT, standing)] if is_notable and standing.amount > needed_limit else []
    limit.at_least(floor)
    limit.at_most(*case.bounds()[1])
    # A bound may stop a limit from rising, but never pushes it down into the peaks.
    limit.at_least(floor._replace(amount=min(floor.amount, case.current.limit or floor.amount)))
    limit.at_least(standing, raised, Bound(request, Cap(CapReason.RAISED)))
    least = max(floor.amount, standing.amount, raised.amount, limits.headroom_floor(case))
    if case.tier is not QosClass.GUARANTEED:
        limit.at_most(*limits.ratio_ceilings(case, request, least))
    return limit.amount, limits.protected(_range(case, least, limit.amount, case.resource.unit), case)


def _kept_limit(case: Situation) -> int:
    """One that we lowered under another policy goes back to the template's."""
    return max(case.current.limit or 0, case.template.limit or 0) if case.current.limit else 0


def _request_range(case: Situation, floor: int, amount: int) -> Range:
    raised = case.restraint.raised.get(Side.REQUEST)
    return _range(case, floor, amount, case.unit)._replace(safe=raised.amount if raised else 0)


def _range(case: Situation, floor: int, amount: int, unit: int) -> Range:
    # The bound on growth is for what usage leads to. `fillNode` asks for the node's spare room, whatever the usage.
    highs = [n for n, cap in case.bounds()[1] if not (case.fills_node and cap.reason is CapReason.GROWTH_LIMIT)]
    high = max(min(highs), amount) if highs else None
    return Range(min(floor, amount), high, unit, spared=ANY_SIZE if case.no_shrink else 0)


def _without_usage(case: Situation) -> Choice:
    """Only a guard raises the size, or the template's limit. Only a replica that needs room lowers it."""
    caps: list[tuple[Side, Bound]] = []
    restraint, highs = case.restraint, case.bounds()[1]

    def raised(side: Side, amount: int, *floors: Bound) -> int:
        value = _Value(side, amount, caps)
        value.at_least(*(limits.whole_units(floor, case, case.unit) for floor in floors))
        value.at_most(*(high._replace(amount=max(high.amount, amount)) for high in highs))
        value.at_least(*filter(None, [restraint.raised.get(side), standing if side is Side.LIMIT else None]))
        return value.amount

    standing = limits.template_floor(case)
    request = raised(
        Side.REQUEST, case.current.request or 0, *restraint.request_floors, *filter(None, [restraint.minimum])
    )
    limit = case.current.limit
    if limit is not None:
        limit = (
            _kept_limit(case) if case.keeps_limit else max(raised(Side.LIMIT, limit, *restraint.limit_floors), request)
        )
        if limit != case.current.limit:
            request = raised(Side.REQUEST, request, *limits.ratio_floors(case, limit))
        request = limit if case.tier is QosClass.GUARANTEED else min(request, limit)
    caps += [(Side.LIMIT, floor) for floor in restraint.limit_floors if floor.amount == limit]
    size = Pair(request or case.current.request, limit)
    of_request, of_limit = (None if n is None else Range(n, n, case.resource.unit, spared=ANY_SIZE) for n in size)
    if of_request and Side.REQUEST in restraint.raised:
        of_request = of_request._replace(safe=of_request.low)
    if of_limit and (case.resource is Resource.MEMORY or case.keeps_limit or restraint.raised):
        of_limit = of_limit._replace(safe=of_limit.low)
    of_request = of_limit if case.tier is QosClass.GUARANTEED else of_request
    return Choice(Pair(), size, of_request, of_limit, tuple(dict.fromkeys(caps)))

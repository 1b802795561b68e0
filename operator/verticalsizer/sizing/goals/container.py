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
    (low, highs), given = case.bounds(), case.restraint.request
    request = _Value(Side.REQUEST, given.amount if given else need, caps)
    caps += [(Side.REQUEST, given)] if given else []
    request.at_least(
        Bound(round_up(request.amount, CORE if case.policy.whole_cores else 1), Cap(CapReason.WHOLE_CORES)), low
    )
    request.at_most(*highs)
    if case.no_shrink and case.current.request:
        low = max(low, Bound(case.current.request, case.no_shrink))
        request.at_least(low)
    if given:
        low = low._replace(amount=request.amount)

    def within(floor: int, amount: int, unit: int) -> Range:
        high = max(min(highs).amount, amount) if highs else None
        return Range(min(floor, amount), high, unit, spared=ANY_SIZE if case.no_shrink else 0)

    wanted = case.current.limit if case.keeps_limit else limits.wanted_limit(case, request.amount)
    if wanted is not None and case.limit_stuck and case.current.limit is None:
        caps.append((Side.LIMIT, Bound(wanted, Cap(CapReason.KUBERNETES_VERSION))))
        wanted = None
    if wanted is None:
        size = Pair(request.amount, None)
        return Choice(Pair(need), size, within(low.amount, request.amount, case.unit), None, tuple(caps))

    if case.policy.limit_policy is LimitPolicy.REMOVE and case.limit_demanded:
        caps.append((Side.LIMIT, Bound(wanted, case.limit_demanded)))
    limit = _Value(Side.LIMIT, wanted, caps)
    if case.keeps_limit:
        request.at_most(Bound(wanted, Cap(CapReason.KEPT_LIMIT)))
        limit_range = Range(wanted, wanted, case.unit, safe=wanted)
    else:
        floor = limits.limit_floor(case)
        limit.at_least(floor)
        limit.at_most(*highs)
        # A bound may stop a limit from rising, but never pushes it down into the peaks.
        limit.at_least(floor._replace(amount=min(floor.amount, case.current.limit or floor.amount)))
        if case.tier is not QosClass.GUARANTEED and not limits.never_lowered(case):
            limit.at_most(*limits.ratio_ceilings(case, request.amount, floor.amount))
        limit_range = limits.protected(within(floor.amount, limit.amount, case.resource.unit), case)

    if case.tier is QosClass.GUARANTEED:
        request.at_least(Bound(limit.amount, Cap(CapReason.QOS_CLASS)))
        request_range = limit_range = limit_range._replace(
            low=min(max(limit_range.low, low.amount), limit.amount), unit=case.unit
        )
    else:
        request.at_least(*limits.ratio_floors(case, limit.amount))
        request_range = within(low.amount, request.amount, case.unit)
    size = Pair(request.amount, limit.amount)
    floors = [floor.amount for floor in case.restraint.limit_floors]
    caps += [(Side.LIMIT, floor) for floor in case.restraint.limit_floors if floor.amount == limit.amount]
    uncapped = Pair(need, None if case.keeps_limit else max([limits.needed_limit(case, need), *floors]))
    return Choice(uncapped, size, request_range, limit_range, tuple(dict.fromkeys(caps)))


def _without_usage(case: Situation) -> Choice:
    """Only a guard raises the size. Only a replica that needs room lowers it."""
    caps: list[tuple[Side, Bound]] = []
    restraint, highs = case.restraint, case.bounds()[1]

    def raised(side: Side, amount: int, *floors: Bound) -> int:
        value = _Value(side, amount, caps)
        value.at_least(*(floor._replace(amount=round_up(floor.amount, case.unit)) for floor in floors))
        value.at_most(*(high._replace(amount=max(high.amount, amount)) for high in highs))
        return value.amount

    request = raised(
        Side.REQUEST, case.current.request or 0, *restraint.request_floors, *filter(None, [restraint.minimum])
    )
    limit = case.current.limit
    if limit is not None:
        limit = limit if case.keeps_limit else max(raised(Side.LIMIT, limit, *restraint.limit_floors), request)
        if limit != case.current.limit:
            request = raised(Side.REQUEST, request, *limits.ratio_floors(case, limit))
        request = limit if case.tier is QosClass.GUARANTEED else min(request, limit)
    caps += [(Side.LIMIT, floor) for floor in restraint.limit_floors if floor.amount == limit]
    size = Pair(request or case.current.request, limit)
    of_request, of_limit = (None if n is None else Range(n, n, case.resource.unit, spared=ANY_SIZE) for n in size)
    if of_limit and (case.resource is Resource.MEMORY or case.keeps_limit):
        of_limit = of_limit._replace(safe=of_limit.low)
    of_request = of_limit if case.tier is QosClass.GUARANTEED else of_request
    return Choice(Pair(), size, of_request, of_limit, tuple(dict.fromkeys(caps)))

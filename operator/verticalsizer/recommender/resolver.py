"""The resolver: from the need and the constraints to the request and limit of one resource of one container."""

from collections.abc import Iterator
from typing import NamedTuple

from verticalsizer.api.spec_enums import LimitPolicy
from verticalsizer.kube.limit_range import exceeds_ratio
from verticalsizer.kube.quantity import CORE, Resource, round_down, round_up
from verticalsizer.kube.sizes import UNBOUNDED, Side, Slot
from verticalsizer.model.constraint import Bound, Effect
from verticalsizer.model.recommendation import Caps, Range
from verticalsizer.model.usage_stats import padded
from verticalsizer.reasons import CapReason
from verticalsizer.recommender.inputs import RequestAndLimit, ResourceInputs
from verticalsizer.recommender.limit_policy import (
    headroom_floor,
    in_whole_units,
    kept_limit,
    needed_limit,
    template_floor,
    usage_floor,
    with_replica_floors,
)


class Resolution(NamedTuple):
    need: RequestAndLimit
    size: RequestAndLimit
    request_range: Range | None
    limit_range: Range | None
    capped_by: Caps


class _Value:
    """A request or limit that records each bound that moves it."""

    def __init__(self, slot: Slot, amount: int, caps: list[tuple[Slot, Bound]]) -> None:
        self.amount, self._slot, self._caps = amount, slot, caps

    def at_least(self, *bounds: Bound) -> None:
        if bounds and (bound := max(bounds)).amount > self.amount:
            self.set_by(bound)

    def at_most(self, *bounds: Bound) -> None:
        if bounds and (bound := min(bounds)).amount < self.amount:
            self.set_by(bound)

    def set_by(self, bound: Bound) -> None:
        self.amount = bound.amount
        self._caps.append((self._slot, bound))


def resolve(inputs: ResourceInputs) -> Resolution:
    caps: list[tuple[Slot, Bound]] = []
    need, size, request_range, limit_range = (_with_usage if inputs.stats.resources else _without_usage)(inputs, caps)
    # A guard's floor explains the limit even if something else has put the limit there.
    floors = inputs.constraints.all(Effect.FLOOR, Side.LIMIT)
    caps += [(inputs.request_slot.limit, floor) for floor in floors if floor.amount == size.limit]
    return Resolution(
        need,
        size,
        request_range and _with_hints(request_range, Side.REQUEST, inputs),
        limit_range and _with_hints(limit_range, Side.LIMIT, inputs),
        tuple(dict.fromkeys(caps)),
    )


_Result = tuple[RequestAndLimit, RequestAndLimit, Range | None, Range | None]


def _with_usage(inputs: ResourceInputs, caps: list[tuple[Slot, Bound]]) -> _Result:
    stats, limit_slot = inputs.stats.resources[inputs.resource], inputs.request_slot.limit
    padding = stats.adaptive.padding_percent if stats.adaptive else inputs.policy.padding_percent
    need = padded(stats.unpadded_need, inputs.resource, padding)
    request, lowest_request = _request(inputs, need, caps)

    wanted = needed_limit(inputs, request.amount) if inputs.has_limit else None
    if wanted is not None and inputs.is_limit_frozen and inputs.current.limit is None:
        caps.append((limit_slot, Bound(wanted, CapReason.KUBERNETES_VERSION)))
        wanted = None
    if wanted is None:
        request_range = _request_range(inputs, lowest_request, request.amount)
        return RequestAndLimit(need), RequestAndLimit(request.amount), request_range, None

    if inputs.keeps_limit:
        limit, limit_need = kept_limit(inputs), None
        request.at_most(Bound(limit, CapReason.KEPT_LIMIT))
        limit_range = Range(limit, limit, inputs.unit, safety_floor=limit)
    else:
        limit, limit_range = _limit(inputs, wanted, request.amount, caps)
        limit_need = max(needed_limit(inputs, need), inputs.constraints.amount(Effect.FLOOR, Side.LIMIT))
    if inputs.policy.limit_policy is LimitPolicy.REMOVE and inputs.limit_required_by:
        caps.append((limit_slot, inputs.limit_required_by.at(limit)))

    if inputs.is_guaranteed:
        request.at_least(Bound(limit, CapReason.QOS_CLASS))
        low = min(max(limit_range.low, lowest_request), limit)
        request_range = limit_range = limit_range._replace(low=low, unit=inputs.unit)
    else:
        request.at_least(*_requests_for_ratio(inputs, limit))
        request_range = _request_range(inputs, lowest_request, request.amount)
    return RequestAndLimit(need, limit_need), RequestAndLimit(request.amount, limit), request_range, limit_range


def _request(inputs: ResourceInputs, need: int, caps: list[tuple[Slot, Bound]]) -> tuple[_Value, int]:
    """Return the request, and the lowest value that a later stage may give it."""
    low, highs = inputs.request_bounds
    request = _Value(inputs.request_slot, need, caps)
    if fixed := inputs.constraints.first(Effect.FIXED_REQUEST):
        request.set_by(fixed)
    if inputs.template.limit and inputs.has_limit:
        # A request above the limit would take the limit along, and only a peak may raise that.
        held = (inputs.current.request or 0) if fixed else 0
        request.at_most(Bound(max(inputs.template.limit, inputs.padded_peak, held), CapReason.TEMPLATE_LIMIT))
    request.at_least(Bound(round_up(request.amount, CORE if inputs.whole_cores else 1), CapReason.WHOLE_CORES), low)
    request.at_most(*highs)

    # These floors win over the upper bounds.
    if inputs.no_shrink and inputs.current.request:
        low = max(low, inputs.no_shrink.at(inputs.current.request))
    low = max([low, *inputs.constraints.all(Effect.ABSOLUTE_FLOOR, Side.REQUEST)])
    request.at_least(low)
    return request, request.amount if fixed else low.amount


def _limit(inputs: ResourceInputs, needed: int, request: int, caps: list[tuple[Slot, Bound]]) -> tuple[int, Range]:
    safe, template = usage_floor(inputs), template_floor(inputs)
    if inputs.is_guaranteed and inputs.whole_cores:
        template = in_whole_units(template, inputs, inputs.unit)
    absolute = inputs.constraints.all(Effect.ABSOLUTE_FLOOR, Side.LIMIT)

    limit = _Value(inputs.request_slot.limit, needed, caps)
    if inputs.is_guaranteed or template.reason is not CapReason.TEMPLATE_LIMIT:
        limit.at_least(template)
    else:  # A Burstable pod at its template's limit is the usual case and costs nothing, so it is not listed as a cap.
        limit.amount = max(needed, template.amount)
    limit.at_least(safe)
    limit.at_most(*inputs.request_bounds[1])
    # An upper bound may stop a limit from rising, but it never pushes one down into the peaks.
    limit.at_least(safe.at(min(safe.amount, inputs.current.limit or safe.amount)))
    limit.at_least(template, *absolute, Bound(request, CapReason.RAISED))

    lowest = max(headroom_floor(inputs), *(floor.amount for floor in (safe, template, *absolute)))
    if not inputs.is_guaranteed:
        limit.at_most(*_limits_for_ratio(inputs, request, lowest))
    return limit.amount, with_replica_floors(_range(inputs, lowest, limit.amount, inputs.resource.unit), inputs)


def _without_usage(inputs: ResourceInputs, caps: list[tuple[Slot, Bound]]) -> _Result:
    """With no usage, only a guard or the template's limit raises a value, and nothing is lowered."""
    constraints, current = inputs.constraints, inputs.current

    def raised(slot: Slot, amount: int, *floors: Bound) -> int:
        value = _Value(slot, amount, caps)
        value.at_least(*(in_whole_units(floor, inputs, inputs.unit) for floor in floors))
        value.at_most(*(high.at(max(high.amount, amount)) for high in inputs.request_bounds[1]))
        template = [template_floor(inputs)] if slot.side is Side.LIMIT else []
        value.at_least(*constraints.all(Effect.ABSOLUTE_FLOOR, slot.side), *template)
        return value.amount

    slot = inputs.request_slot
    request = raised(
        slot, current.request or 0, *constraints.all(Effect.FLOOR, Side.REQUEST), *constraints.all(Effect.MINIMUM)
    )
    limit = current.limit
    if limit is not None:
        if inputs.keeps_limit:
            limit = kept_limit(inputs)
        else:
            limit = max(raised(slot.limit, limit, *constraints.all(Effect.FLOOR, Side.LIMIT)), request)
        if limit != current.limit:
            request = raised(slot, request, *_requests_for_ratio(inputs, limit))
        request = limit if inputs.is_guaranteed else min(request, limit)
    size = RequestAndLimit(request or current.request, limit)

    def exactly(amount: int | None, *, may_give_way: bool) -> Range | None:
        """A missing replica may still take the room, unless lowering this value is unsafe."""
        if amount is None:
            return None
        return Range(amount, amount, inputs.resource.unit, 0 if may_give_way else amount, equalize_floor=UNBOUNDED)

    is_limit_protected = (
        inputs.resource is Resource.MEMORY or inputs.keeps_limit or constraints.has(Effect.ABSOLUTE_FLOOR)
    )
    limit_range = exactly(size.limit, may_give_way=not is_limit_protected)
    request_range = exactly(size.request, may_give_way=not constraints.first(Effect.ABSOLUTE_FLOOR, Side.REQUEST))
    return RequestAndLimit(), size, limit_range if inputs.is_guaranteed else request_range, limit_range


def _request_range(inputs: ResourceInputs, lowest: int, amount: int) -> Range:
    safety = inputs.constraints.amount(Effect.ABSOLUTE_FLOOR, Side.REQUEST)
    return _range(inputs, lowest, amount, inputs.unit, safety)


def _range(inputs: ResourceInputs, lowest: int, amount: int, unit: int, safety_floor: int = 0) -> Range:
    # The growth cap bounds what usage leads to. `fillNode` asks for the node's free capacity, whatever the usage.
    highs = [
        h.amount for h in inputs.request_bounds[1] if not (inputs.fills_node and h.reason is CapReason.GROWTH_LIMIT)
    ]
    high = max(min(highs), amount) if highs else None
    return Range(min(lowest, amount), high, unit, safety_floor, equalize_floor=UNBOUNDED if inputs.no_shrink else 0)


def _with_hints(allowed: Range, side: Side, inputs: ResourceInputs) -> Range:
    """Add what the later stages need to know about the usage and the guards' constraints."""
    stats, constraints = inputs.stats.resources.get(inputs.resource), inputs.constraints
    # A Guaranteed pod's request and limit are equal, so a rescue of either one covers both.
    rescue = constraints.amount(Effect.RESCUE, None if inputs.is_guaranteed else side)
    return allowed._replace(
        rescue=rescue if constraints.has(Effect.RESCUE) else None,
        unpadded=stats.unpadded_need if stats else None,
        good_enough=stats.adaptive.good_enough if stats and stats.adaptive else None,
        startup_boost=constraints.amount(Effect.STARTUP_BOOST, side),
    )


def _limits_for_ratio(inputs: ResourceInputs, request: int, floor: int) -> Iterator[Bound]:
    """To meet a LimitRange's `maxLimitRequestRatio`, we first give up the part of the limit that is not needed."""
    for rule in inputs.limit_rules:
        if rule.ratio is not None:
            limit = round_down(request * rule.ratio // 1000, inputs.resource.unit)
            limit -= inputs.resource.unit if exceeds_ratio(request, limit, rule.ratio) else 0
            yield Bound(max(limit, floor, request), CapReason.LIMIT_RANGE, rule.name)


def _requests_for_ratio(inputs: ResourceInputs, limit: int) -> Iterator[Bound]:
    """If that is not enough, we raise the request."""
    for rule in inputs.limit_rules:
        if rule.ratio:
            request = round_up(-(-limit * 1000 // rule.ratio), inputs.unit)
            request += inputs.unit if exceeds_ratio(request, limit, rule.ratio) else 0
            yield Bound(min(request, limit), CapReason.LIMIT_RANGE, rule.name)

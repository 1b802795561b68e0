"""The limit policy: what a container's limit should be, and how low it may safely go.

The planner uses it for targets, and the webhook for a pod whose template may be newer than its target.
"""

from dataclasses import replace

from verticalsizer.api.spec_cpu_memory import MemoryPolicy
from verticalsizer.api.spec_enums import LimitPolicy
from verticalsizer.kube.quantity import MI, Resource, percent_of, round_down, round_up
from verticalsizer.kube.sizes import UNBOUNDED, Side
from verticalsizer.model.constraint import Bound, Effect
from verticalsizer.model.recommendation import Range
from verticalsizer.model.usage_stats import highest_peak
from verticalsizer.reasons import CapReason
from verticalsizer.recommender.inputs import RequestAndLimit, ResourceInputs

_SMALLEST_CPU_LIMIT = 100  # Millicores.


def needed_limit(inputs: ResourceInputs, request: int) -> int:
    """Return the limit that usage and the policy call for, before the template's limit is taken into account."""
    if inputs.is_guaranteed and inputs.constraints.has(Effect.FIXED_REQUEST):
        return round_up(request, inputs.unit)
    if inputs.policy.limit_policy is LimitPolicy.RATIO and not inputs.is_guaranteed:
        return round_up(percent_of(request, inputs.policy.limit_percent or 100), inputs.resource.unit)
    is_fitted = inputs.lowers_limit or not inputs.template.limit
    needed = max(request, _fitted_limit(inputs) if is_fitted else inputs.padded_peak)
    return round_up(needed, inputs.unit) if inputs.is_guaranteed and inputs.whole_cores else needed


def kept_limit(inputs: ResourceInputs) -> int:
    """Return the limit under `Keep`. One that we lowered under an earlier policy goes back to the template's."""
    return max(inputs.current.limit, inputs.template.limit or 0) if inputs.current.limit else 0


def limit_for_new_pod(
    inputs: ResourceInputs, target: RequestAndLimit, need: int | None, *, is_same_template: bool
) -> int | None:
    """Return the limit of a pod that is being created, from the target and the needed limit in status."""
    own = inputs.current.limit
    if not inputs.has_limit:
        return None
    if not own or inputs.keeps_limit:
        return own or target.limit
    wanted = target.limit or max(own, target.request or 0)
    if is_same_template:
        return max(wanted, _lowest_limit_asked_for(inputs, own).amount)
    # The target was made for another template. This pod's own limit stands, and is raised only as far as usage needs.
    ceiling = inputs.constraints.ceiling
    return max(own, min(wanted, need or wanted, ceiling.amount if ceiling else wanted))


def template_floor(inputs: ResourceInputs) -> Bound:
    """The template's limit stands, unless the sizer asks for less and nothing speaks against that."""
    template, current = inputs.template.limit, inputs.current.limit or 0
    # If the template has no limit, a Burstable pod's present one stands in for it. Lowering that would free nothing.
    limit = template or (0 if inputs.lowers_limit or inputs.is_guaranteed else current)
    limit = min([limit, *(max(rule.maximum, current) for rule in inputs.limit_rules if rule.maximum)])
    asked = _lowest_limit_asked_for(inputs, limit)
    if not template or asked.amount == limit:
        return asked
    if keep := inputs.constraints.first(Effect.KEEP_TEMPLATE_LIMIT):
        return keep.at(limit)
    if inputs.stats.resources and inputs.resource not in inputs.stats.long_history:
        # To make the pod Guaranteed we would raise its request to this limit, and that must not pass `maxAllowed`.
        raises_request = inputs.is_guaranteed and inputs.template.request != template
        return Bound(_within_max_allowed(inputs, limit) if raises_request else limit, CapReason.SHORT_HISTORY)
    return asked


def usage_floor(inputs: ResourceInputs) -> Bound:
    """Return the lowest limit that is safe for the container's usage, and that the guards allow."""
    current, stats, constraints = inputs.current.limit, inputs.stats, inputs.constraints
    unit = inputs.unit if inputs.is_guaranteed else inputs.resource.unit

    def up_to(highest: int | None, amount: int, reason: CapReason) -> Bound:
        """Return a floor that keeps a limit from falling, but does not raise it past `highest`."""
        return Bound(min(round_up(amount, unit), highest or UNBOUNDED), reason)

    if inputs.resource is Resource.CPU:
        floors = [up_to(current, max(inputs.peak, _SMALLEST_CPU_LIMIT), CapReason.PEAK)]
        if stats.is_throttled and current:
            floors.append(Bound(current, CapReason.THROTTLED))
    else:
        template, peak = inputs.template.limit, inputs.padded(_highest_memory_peak(inputs))
        floors = [Bound(inputs.padded_peak, CapReason.PEAK), up_to(template, peak, CapReason.PEAK)]
        floors += [up_to(template, peak + each.amount, each.reason) for each in constraints.all(Effect.LIMIT_RESERVES)]
        reserve = constraints.amount(Effect.LIMIT_RESERVES)
        floors += [up_to(template, each.amount + reserve, each.reason) for each in constraints.all(Effect.LIMIT_COVERS)]
        if current or inputs.adds_limit_in_place:
            # The kubelet does not apply a limit below the present usage, and it counts page cache in that.
            live, with_cache = inputs.padded(stats.live_memory), inputs.padded(highest_peak(stats.peaks.with_cache))
            floors.append(up_to(current, max(live, min(with_cache, template or 0)), CapReason.LIVE_MEMORY))
    if inputs.is_limit_frozen and current:
        floors.append(Bound(current, CapReason.KUBERNETES_VERSION))
    if inputs.no_shrink and current:
        floors.append(inputs.no_shrink.at(current))
    floors += [in_whole_units(floor, inputs, unit) for floor in constraints.all(Effect.FLOOR, Side.LIMIT)]
    return max(floors, key=lambda bound: bound.amount)


def headroom_floor(inputs: ResourceInputs) -> int:
    """Below the template's limit, the headroom of a fitted limit is not spare capacity that other pods may take."""
    is_fitted = inputs.lowers_limit and inputs.policy.limit_policy is not LimitPolicy.RATIO
    return min(_fitted_limit(inputs), inputs.template.limit or 0) if is_fitted else 0


def with_replica_floors(allowed: Range, inputs: ResourceInputs) -> Range:
    """Add the floors for replicas that are larger than the smallest one, from which the other floors were computed."""
    large = replace(inputs, current=RequestAndLimit(UNBOUNDED, UNBOUNDED))
    safety = inputs.constraints.amount(Effect.ABSOLUTE_FLOOR, Side.LIMIT)
    if inputs.resource is Resource.MEMORY:
        # A reason not to shrink gives way when another pod needs the room. The container's own usage never does.
        shrinkable = replace(large, no_shrink=None) if large.no_shrink else large
        kept = (inputs.template.limit or 0) if inputs.constraints.has(Effect.KEEP_TEMPLATE_LIMIT) else 0
        safety = max(safety, usage_floor(shrinkable).amount, min(headroom_floor(inputs), allowed.low), kept)
    equalize = max(usage_floor(large).amount, template_floor(large).amount)
    return allowed._replace(safety_floor=safety, equalize_floor=equalize)


def in_whole_units(floor: Bound, inputs: ResourceInputs, unit: int) -> Bound:
    """Round a floor up, unless it is exactly the template's limit."""
    is_templates_own = floor.amount == inputs.template.limit and unit == inputs.resource.unit
    return floor if is_templates_own else floor.at(round_up(floor.amount, unit))


def _lowest_limit_asked_for(inputs: ResourceInputs, limit: int) -> Bound:
    """Return how far below this limit the sizer's spec lets us go."""
    allowed = _within_max_allowed(inputs, limit)
    reason = CapReason.MAX_ALLOWED if allowed < limit else CapReason.TEMPLATE_LIMIT
    return Bound(0 if inputs.lowers_limit else allowed, reason)


def _within_max_allowed(inputs: ResourceInputs, limit: int) -> int:
    return min(limit, round_down(inputs.policy.max_allowed or UNBOUNDED, inputs.unit))


def _fitted_limit(inputs: ResourceInputs) -> int:
    """Return the highest peak plus headroom. It passes the template's limit only if the peak plus padding does."""
    padded_peak, template = inputs.padded_peak, inputs.template.limit
    if not isinstance(inputs.policy, MemoryPolicy):
        return padded_peak
    fitted = round_up(percent_of(_highest_memory_peak(inputs), 100 + inputs.policy.headroom_percent), MI)
    fitted += inputs.constraints.amount(Effect.LIMIT_RESERVES)
    if not template:
        fitted = max(fitted, inputs.constraints.amount(Effect.ADDED_LIMIT_FLOOR))
    elif padded_peak <= template:
        fitted = min(fitted, template)
    return max(padded_peak, fitted)


def _highest_memory_peak(inputs: ResourceInputs) -> int:
    return max(inputs.peak, highest_peak(inputs.stats.peaks.working_set))

"""How far a demand is lowered when another pod needs its share."""

from collections.abc import Sequence
from dataclasses import replace

from verticalsizer.allocator.demand import Demand
from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import RESOURCES, Resource, round_up
from verticalsizer.kube.resource_quota import Quota, matching_quotas
from verticalsizer.kube.sizes import Dimension, Side, Sizes, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import SizeBounds
from verticalsizer.recommender.partial_growth import grown_until


def without_growth(bounds: SizeBounds, sizes: Sizes, snapshot: Snapshot) -> Sizes:
    """For a pod that could otherwise not be created or scheduled: go back to the template's size."""
    lows = {slot: _template_value(bounds, slot) for slot in bounds.ranges}
    return _lowered(bounds, sizes, lows, snapshot)


def without_larger_replicas_growth(demand: Demand, full: Sequence[Quota]) -> Demand:
    """Let the replicas that are larger than their siblings go back to the template's size, for these full quotas.

    While usage is missing or incomplete they otherwise keep their size. A value that is not safe to lower still does.
    """
    resources = {quota.dimension.resource for quota in matching_quotas(full, demand.pod, demand.bounds.qos)}
    ranges = dict(demand.bounds.ranges)
    for slot, allowed in ranges.items():
        may_give_way = slot.resource in resources and allowed.safety_floor < demand.target[slot]
        if may_give_way and any(pod.sizes.get(slot, 0) > demand.target[slot] for pod in demand.pods):
            ranges[slot] = allowed._replace(
                equalize_floor=min(allowed.equalize_floor, _template_value(demand.bounds, slot))
            )
    return demand if ranges == demand.bounds.ranges else replace(demand, bounds=replace(demand.bounds, ranges=ranges))


def without_padding(bounds: SizeBounds, sizes: Sizes, snapshot: Snapshot) -> Sizes:
    """For a higher priority class that is short of quota: go down to the measured usage."""
    lows = {}
    for slot, allowed in bounds.ranges.items():
        # Lowering a Burstable pod's CPU limit to its usual usage would throttle it.
        is_burst_limit = slot.dimension == (Side.LIMIT, Resource.CPU) and bounds.qos is not QosClass.GUARANTEED
        if is_burst_limit or allowed.unpadded is None:
            lows[slot] = sizes[slot]
        else:
            lows[slot] = max(allowed.low, round_up(allowed.unpadded, allowed.unit))
    return _lowered(bounds, sizes, lows, snapshot)


def _template_value(bounds: SizeBounds, slot: Slot) -> int:
    """A Guaranteed pod's limit follows its request. If the template has no value, take the lowest allowed one."""
    return (
        bounds.pod.template.get(slot.request if bounds.qos is QosClass.GUARANTEED else slot) or bounds.ranges[slot].low
    )


def _lowered(bounds: SizeBounds, sizes: Sizes, lows: Sizes, snapshot: Snapshot) -> Sizes:
    """Lower the sizes towards `lows`, as far as is safe and as the LimitRanges allow."""
    for resource in RESOURCES:
        lowered = dict(sizes)
        for slot, allowed in bounds.ranges.items():
            if slot.resource is resource:
                low = lows[slot] if allowed.unit == resource.unit else round_up(lows[slot], allowed.unit)
                lowered[slot] = min(sizes[slot], max(low, allowed.safety_floor))
        lowered |= {slot: max(lowered[slot], lowered[slot.request]) for slot in bounds.ranges}

        if lowered != sizes and bounds.rejection(lowered, snapshot):
            # A LimitRange's minimum or ratio keeps the requests up.
            requests = Dimension(Side.REQUEST, resource)
            valid = grown_until(
                lambda each: not bounds.rejection(each, snapshot), lowered, sizes, requests, bounds.ranges
            )
            sizes = valid or sizes
        else:
            sizes = lowered
    return sizes

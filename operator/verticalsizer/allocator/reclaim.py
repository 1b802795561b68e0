"""How far a demand is lowered when another pod needs its share."""

from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import Resource, round_up
from verticalsizer.kube.sizes import Dimension, Side, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import SizeBounds
from verticalsizer.recommender.partial_growth import grown_until


def without_growth(bounds: SizeBounds, sizes: Sizes, snapshot: Snapshot) -> Sizes:
    """For a pod that could otherwise not be created or scheduled: go back to the template's size."""
    template, is_guaranteed = bounds.pod.template, bounds.qos is QosClass.GUARANTEED
    lows = {
        slot: template.get(slot.request if is_guaranteed else slot) or allowed.low
        for slot, allowed in bounds.ranges.items()
    }
    return _lowered(bounds, sizes, lows, snapshot)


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


def _lowered(bounds: SizeBounds, sizes: Sizes, lows: Sizes, snapshot: Snapshot) -> Sizes:
    """Lower the sizes towards `lows`, as far as is safe and as the LimitRanges allow."""
    for resource in Resource:
        lowered = dict(sizes)
        for slot, allowed in bounds.ranges.items():
            if slot.resource is resource:
                low = lows[slot] if allowed.unit == resource.unit else round_up(lows[slot], allowed.unit)
                lowered[slot] = min(sizes[slot], max(low, allowed.safety_floor))
        lowered |= {slot: max(lowered[slot], lowered[slot.request]) for slot in bounds.ranges}

        if bounds.rejection(lowered, snapshot):  # A LimitRange's minimum or ratio keeps the requests up.
            requests = Dimension(Side.REQUEST, resource)
            valid = grown_until(
                lambda each: not bounds.rejection(each, snapshot), lowered, sizes, requests, bounds.ranges
            )
            sizes = valid or sizes
        else:
            sizes = lowered
    return sizes

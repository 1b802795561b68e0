"""The dead band: a change that is too small to be worth a resize is not made."""

from collections.abc import Sequence

from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import percent_of, round_up
from verticalsizer.kube.sizes import Side, Sizes, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import SizeBounds

DEAD_BAND_PERCENT = 10


def is_within_dead_band(old: int, new: int) -> bool:
    return old == new or abs(new - old) * 100 < DEAD_BAND_PERCENT * old


def apply_dead_band(
    target: Sizes, bounds: SizeBounds, anchors: Sequence[Sizes], snapshot: Snapshot, *, growth_only: bool = False
) -> Sizes:
    """Replace each value of the target with that of the first anchor that is close to it.

    A value moves after all if its range, the QoS class or a LimitRange requires that. With `growth_only`, every
    shrink is made, and only small growth is dropped.
    """
    kept: dict[Slot, int] = {}
    for anchor in reversed(anchors):
        for slot, allowed in bounds.ranges.items():
            old, new = anchor.get(slot, 0), target[slot]
            is_whole = old % allowed.unit == 0 or allowed.unit == slot.resource.unit
            is_rescue = new > old and allowed.rescue is not None
            must_move = not allowed.allows(old) and (allowed.allows(new) or is_rescue)
            if must_move or not is_whole or (growth_only and old > new):
                continue
            adaptive = None if growth_only else _adaptive_value(bounds, slot, old, new)
            if amount := adaptive or (old if is_within_dead_band(old, new) else 0):
                kept[slot] = amount
    kept = {slot: amount for slot, amount in kept.items() if amount != target[slot]}
    if not kept:
        return target
    if bounds.allows(all_kept := {**target, **kept}, snapshot) or not bounds.allows(target, snapshot):
        return all_kept

    # Keep as many as the class and the LimitRanges allow: a request and its limit together, or else one alone.
    sizes = target
    for slot, amount in kept.items():
        pair = {each: kept[each] for each in (slot.request, slot.limit) if each in kept}
        tries = ({**sizes, **pair}, {**sizes, slot: amount})
        sizes = next((tried for tried in tries if bounds.allows(tried, snapshot)), sizes)
    return sizes


def _adaptive_value(bounds: SizeBounds, slot: Slot, old: int, new: int) -> int | None:
    """Adaptive knows which requests are good enough. One that is only just too low grows by the dead band."""
    allowed = bounds.ranges[slot]
    is_plain_need = slot.side is Side.REQUEST and bounds.qos is QosClass.BURSTABLE and new == bounds.need.get(slot)
    if not is_plain_need or not allowed.good_enough:
        return None
    low, high = allowed.good_enough
    if low <= old <= high:
        return old
    step = round_up(percent_of(old, 100 + DEAD_BAND_PERCENT), allowed.unit)
    return step if old < min(low, new) and is_within_dead_band(old, new) and allowed.allows(step) else None

"""Skips changes too small to be worth a resize."""

from collections.abc import Callable, Sequence

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import percent_of, round_up
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.rules.qos import qos_class

DEAD_BAND_PERCENT = 10


def is_close(old: int, new: int) -> bool:
    return old == new or abs(new - old) * 100 < DEAD_BAND_PERCENT * old


def calmed(goal: Goal, anchors: Sequence[Sizes], snapshot: Snapshot, *, growth_only: bool = False) -> Goal:
    """Stay on the first anchor that is close, unless bounds, safety, class or a LimitRange rule it out."""
    close: dict[Slot, int] = {}
    for anchor in reversed(anchors):
        for slot, allowed in goal.ranges.items():
            old, new = anchor.get(slot, 0), goal.sizes[slot]
            whole = old % allowed.unit == 0 or allowed.unit == slot.resource.unit
            must_move = allowed.allows(new) and not allowed.allows(old)
            must_move |= new > old and goal.is_rescue(slot) and not allowed.allows(old)
            kept = _kept(goal, slot, old, new, adapts=not growth_only)
            if kept and whole and not must_move and not (growth_only and old > new):
                close[slot] = kept
    close = {slot: amount for slot, amount in close.items() if amount != goal.sizes[slot]}
    if not close:
        return goal

    def is_sound(sizes: Sizes) -> bool:
        return qos_class(goal.pod, sizes) is goal.tier and not goal.refusal(sizes, snapshot)

    everything = {**goal.sizes, **close}
    if is_sound(everything) or not is_sound(goal.sizes):
        return goal.moved_to(everything, Cap(CapReason.DEAD_BAND))
    return goal.moved_to(_as_many_as_possible(goal.sizes, close, is_sound), Cap(CapReason.DEAD_BAND))


def _kept(goal: Goal, slot: Slot, old: int, new: int, *, adapts: bool) -> int | None:
    """Adaptive knows which requests are good enough. One that is just too low takes the smallest step worth making."""
    figures = goal.cohort.estimates[slot.container].figures.get(slot.resource)
    is_plain_need = slot.side is Side.REQUEST and goal.tier is QosClass.BURSTABLE and new == goal.need.get(slot)
    if adapts and is_plain_need and figures and figures.adaptation:
        low, high = figures.adaptation.good_enough
        step = round_up(percent_of(old, 100 + DEAD_BAND_PERCENT), goal.ranges[slot].unit)
        if low <= old <= high:
            return old
        if old < min(low, new) and is_close(old, new) and goal.ranges[slot].allows(step):
            return step
    return old if is_close(old, new) else None


def _as_many_as_possible(sizes: Sizes, close: Sizes, is_sound: Callable[[Sizes], bool]) -> Sizes:
    for slot, amount in close.items():
        pair = {s: n for s, n in close.items() if (s.container, s.resource) == (slot.container, slot.resource)}
        sizes = next((tried for tried in ({**sizes, **pair}, {**sizes, slot: amount}) if is_sound(tried)), sizes)
    return sizes

"""Part of the way from one size to a larger one."""

from bisect import bisect_left
from collections.abc import Callable, Mapping

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import round_down
from verticalsizer.model.sizes import DIMENSIONS, Dimension, Side, Sizes, Slot
from verticalsizer.sizing.goals.situation import Range

WHOLE_WAY = 2**20  # fine enough for single Mi up to 1Ti


def growth_order(tier: QosClass) -> list[Dimension]:
    """Requests grow first and pull their limits along, which is all there is to do in Guaranteed."""
    return [d for d in DIMENSIONS if d.side is Side.REQUEST or tier is not QosClass.GUARANTEED]


def grown(start: Sizes, end: Sizes, dimension: Dimension, way: int, ranges: Mapping[Slot, Range]) -> dict[Slot, int]:
    sizes = dict(start)
    for slot, allowed in ranges.items():
        if slot.dimension != dimension or end[slot] <= start[slot]:
            continue
        part = round_down(start[slot] + (end[slot] - start[slot]) * way // WHOLE_WAY, allowed.unit)
        sizes[slot] = end[slot] if way == WHOLE_WAY else max(start[slot], part)
        if slot.limit in sizes:
            sizes[slot.limit] = max(sizes[slot.limit], sizes[slot])
    return sizes


def furthest(fits: Callable[[int], bool]) -> int:
    """How far we can go, given that whatever fits also fits less far. 0 if nothing does."""
    if fits(WHOLE_WAY):
        return WHOLE_WAY
    return bisect_left(range(1, WHOLE_WAY), True, key=lambda way: not fits(way))


def grown_while(
    fits: Callable[[Sizes], bool], start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]
) -> dict[Slot, int]:
    way = furthest(lambda way: fits(grown(start, end, dimension, way, ranges)))
    return grown(start, end, dimension, way, ranges)

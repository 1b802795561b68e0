"""Finds the largest step from one size towards a larger one that still fits. All containers grow by the same share."""

from bisect import bisect_left
from collections.abc import Callable, Mapping

from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import round_down
from verticalsizer.kube.sizes import DIMENSIONS, Dimension, Side, Sizes, Slot
from verticalsizer.model.recommendation import Range

# Progress is an integer from 0 to this. It is fine enough for single Mi up to 1Ti.
FULL_PROGRESS = 2**20


def growth_order(qos: QosClass) -> list[Dimension]:
    """Requests grow first, and take their limits along. In a Guaranteed pod that is all there is to do."""
    return [each for each in DIMENSIONS if each.side is Side.REQUEST or qos is not QosClass.GUARANTEED]


def grown(
    start: Sizes, end: Sizes, dimension: Dimension, progress: int, ranges: Mapping[Slot, Range]
) -> dict[Slot, int]:
    """Return the sizes at this progress from `start` to `end`, with only one dimension growing."""
    sizes = dict(start)
    for slot, allowed in ranges.items():
        if slot.dimension != dimension or end[slot] <= start[slot]:
            continue
        part = round_down(start[slot] + (end[slot] - start[slot]) * progress // FULL_PROGRESS, allowed.unit)
        sizes[slot] = end[slot] if progress == FULL_PROGRESS else max(start[slot], part)
        if slot.limit in sizes:
            sizes[slot.limit] = max(sizes[slot.limit], sizes[slot])
    return sizes


def max_progress(fits: Callable[[int], bool]) -> int:
    """Return the highest progress that fits, or 0. Whatever fits must also fit at any lower progress."""
    if fits(FULL_PROGRESS):
        return FULL_PROGRESS
    return bisect_left(range(1, FULL_PROGRESS), True, key=lambda progress: not fits(progress))


def grown_while(
    fits: Callable[[Sizes], bool], start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]
) -> dict[Slot, int]:
    """Grow one dimension towards `end` for as long as the sizes fit."""
    progress = max_progress(lambda progress: fits(grown(start, end, dimension, progress, ranges)))
    return grown(start, end, dimension, progress, ranges)


def grown_until(
    is_enough: Callable[[Sizes], bool], start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]
) -> dict[Slot, int] | None:
    """Grow one dimension just until the sizes are enough. Return None if even `end` is not."""
    progress = max_progress(lambda progress: not is_enough(grown(start, end, dimension, progress, ranges)))
    return None if progress == FULL_PROGRESS else grown(start, end, dimension, progress + 1, ranges)

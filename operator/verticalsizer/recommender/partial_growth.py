"""Finds the largest step from one size towards a larger one that still fits. All containers grow by the same share."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence

from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import round_down
from verticalsizer.kube.sizes import DIMENSIONS, REQUESTS, Dimension, Sizes, Slot
from verticalsizer.model.recommendation import Range

# Progress is an integer from 0 to this. It is fine enough for single Mi up to 1Ti.
FULL_PROGRESS = 2**20
_REQUESTS = tuple(REQUESTS.values())


def growth_order(qos: QosClass) -> Sequence[Dimension]:
    """Requests grow first, and take their limits along. In a Guaranteed pod that is all there is to do."""
    return _REQUESTS if qos is QosClass.GUARANTEED else DIMENSIONS


def growing_slots(start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]) -> dict[Slot, Range]:
    """Return the ranges of the values in this dimension that are below their end."""
    return {slot: each for slot, each in ranges.items() if slot.dimension == dimension and end[slot] > start[slot]}


def grown(start: Sizes, end: Sizes, progress: int, growing: Mapping[Slot, Range]) -> dict[Slot, int]:
    """Return the sizes with the `growing` values at this progress from `start` to `end`."""
    sizes = dict(start)
    for slot, allowed in growing.items():
        amount = end[slot]
        if progress < FULL_PROGRESS:
            low = start[slot]
            amount = max(low, round_down(low + (amount - low) * progress // FULL_PROGRESS, allowed.unit))
        sizes[slot] = amount
        if sizes.get(limit := slot.limit, amount) < amount:
            sizes[limit] = amount
    return sizes


def first_step(start: Sizes, end: Sizes, growing: Mapping[Slot, Range]) -> int:
    """Return the lowest progress at which any of the `growing` values moves."""
    steps = [FULL_PROGRESS]
    for slot, allowed in growing.items():
        to_next_unit = allowed.unit - start[slot] % allowed.unit
        steps.append(-(-to_next_unit * FULL_PROGRESS // (end[slot] - start[slot])))
    return min(steps)


def max_progress(fits: Callable[[int], bool], first: int = 0) -> int:
    """Return the highest progress that fits, or 0. Whatever fits must also fit at any lower progress.

    `first` is the progress of the first step. Where there is no room at all, trying that saves the search.
    """
    if fits(FULL_PROGRESS):
        return FULL_PROGRESS
    if first and not fits(first) and fits(0):
        return first - 1
    return bisect_left(range(1, FULL_PROGRESS), True, key=lambda progress: not fits(progress))


def grown_while(
    fits: Callable[[Sizes], bool], start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]
) -> dict[Slot, int]:
    """Grow one dimension towards `end` for as long as the sizes fit."""
    if not (growing := growing_slots(start, end, dimension, ranges)):
        return dict(start)
    answers: dict[tuple[int, ...], bool] = {}  # Most steps of the search round to sizes that it has tried already.

    def fits_at(progress: int) -> bool:
        sizes = grown(start, end, progress, growing)
        if (key := tuple(sizes.values())) not in answers:
            answers[key] = fits(sizes)
        return answers[key]

    return grown(start, end, max_progress(fits_at, first_step(start, end, growing)), growing)


def grown_until(
    is_enough: Callable[[Sizes], bool], start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]
) -> dict[Slot, int] | None:
    """Grow one dimension just until the sizes are enough. Return None if even `end` is not."""
    growing = growing_slots(start, end, dimension, ranges)
    progress = max_progress(lambda progress: not is_enough(grown(start, end, progress, growing)))
    return None if progress == FULL_PROGRESS else grown(start, end, progress + 1, growing)

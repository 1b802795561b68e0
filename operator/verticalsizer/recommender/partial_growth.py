"""Finds the largest step from one size towards a larger one that still fits. All containers grow by the same share."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import round_down, round_up
from verticalsizer.kube.sizes import DIMENSIONS, REQUESTS, Dimension, Sizes, Slot
from verticalsizer.model.recommendation import Range

# Progress is an integer from 0 to this. It is fine enough for single Mi up to 1Ti.
FULL_PROGRESS = 2**20
_REQUESTS = tuple(REQUESTS.values())


def growth_order(qos: QosClass) -> Sequence[Dimension]:
    """Requests grow first, and take their limits along. In a Guaranteed pod that is all there is to do."""
    return _REQUESTS if qos is QosClass.GUARANTEED else DIMENSIONS


class Growth(NamedTuple):
    """The way from one size towards a larger one, with only one dimension growing."""

    start: Sizes
    end: Sizes
    growing: Mapping[Slot, Range]  # The values of that dimension that are below their end.

    @classmethod
    def of(cls, start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]) -> Self:
        growing = {
            slot: each for slot, each in ranges.items() if slot.dimension == dimension and end[slot] > start[slot]
        }
        return cls(start, end, growing)

    def at(self, progress: int) -> dict[Slot, int]:
        """Return the sizes at this progress."""
        start, end, growing = self
        sizes = dict(start)
        for slot, allowed in growing.items():
            low, amount = start[slot], end[slot]
            if progress < FULL_PROGRESS:
                amount = max(low, round_down(low + (amount - low) * progress // FULL_PROGRESS, allowed.unit))
            sizes[slot] = amount
            if sizes.get(limit := slot.limit, amount) < amount:
                sizes[limit] = amount
        return sizes

    @property
    def first_step(self) -> int:
        """The lowest progress at which any value moves."""
        steps = [FULL_PROGRESS]
        for slot, allowed in self.growing.items():
            to_next_unit, way = allowed.unit - self.start[slot] % allowed.unit, self.end[slot] - self.start[slot]
            steps.append(round_up(to_next_unit * FULL_PROGRESS, way) // way)
        return min(steps)


def max_progress(fits: Callable[[int], bool], first_step: int = 0) -> int:
    """Return the highest progress that fits, or 0. Whatever fits must also fit at any lower progress.

    Where there is no room at all, trying the `first_step` saves the search.
    """
    if fits(FULL_PROGRESS):
        return FULL_PROGRESS
    if first_step and not fits(first_step) and fits(0):
        return first_step - 1
    return bisect_left(range(1, FULL_PROGRESS), True, key=lambda progress: not fits(progress))


def grown_while(
    fits: Callable[[Sizes], bool], start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]
) -> dict[Slot, int]:
    """Grow one dimension towards `end` for as long as the sizes fit."""
    growth = Growth.of(start, end, dimension, ranges)
    if not growth.growing:
        return dict(start)
    answers: dict[tuple[int, ...], bool] = {}  # Most steps of the search round to sizes that it has tried already.

    def fits_at(progress: int) -> bool:
        sizes = growth.at(progress)
        if (key := tuple(sizes.values())) not in answers:
            answers[key] = fits(sizes)
        return answers[key]

    return growth.at(max_progress(fits_at, growth.first_step))


def grown_until(
    is_enough: Callable[[Sizes], bool], start: Sizes, end: Sizes, dimension: Dimension, ranges: Mapping[Slot, Range]
) -> dict[Slot, int] | None:
    """Grow one dimension just until the sizes are enough. Return None if even `end` is not."""
    growth = Growth.of(start, end, dimension, ranges)
    progress = max_progress(lambda progress: not is_enough(growth.at(progress)))
    return None if progress == FULL_PROGRESS else growth.at(progress + 1)

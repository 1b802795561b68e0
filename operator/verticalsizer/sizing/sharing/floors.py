"""How far a claim goes down when someone else needs its room."""

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource, round_up
from verticalsizer.model.sizes import Dimension, Side, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.goals.growth import WHOLE_WAY, furthest, grown


def without_growth(goal: Goal, level: Sizes, snapshot: Snapshot) -> Sizes:
    """For a replica that would otherwise be refused: back to the template's size."""
    template = goal.cohort.template
    lows = {
        slot: template.get(slot.request if goal.tier is QosClass.GUARANTEED else slot) or allowed.low
        for slot, allowed in goal.ranges.items()
    }
    return _lowered(goal, level, lows, snapshot)


def without_padding(goal: Goal, level: Sizes, snapshot: Snapshot) -> Sizes:
    """For a higher class that is short: down to what was measured."""
    lows = {}
    for slot, allowed in goal.ranges.items():
        figures = goal.cohort.estimates[slot.container].figures
        is_cpu_limit = slot.dimension == (Side.LIMIT, Resource.CPU) and goal.tier is not QosClass.GUARANTEED
        keeps = is_cpu_limit or not figures
        lows[slot] = (
            level[slot] if keeps else max(allowed.low, round_up(figures[slot.resource].measured_need, allowed.unit))
        )
    return _lowered(goal, level, lows, snapshot)


def _lowered(goal: Goal, level: Sizes, lows: Sizes, snapshot: Snapshot) -> Sizes:
    for resource in Resource:
        sizes = dict(level)
        for slot, allowed in goal.ranges.items():
            if slot.resource is resource:
                low = lows[slot] if allowed.unit == resource.unit else round_up(lows[slot], allowed.unit)
                sizes[slot] = min(level[slot], max(low, allowed.safe))
        sizes |= {slot: max(sizes[slot], sizes[slot.request]) for slot in goal.ranges}
        level = _least_allowed(goal, sizes, level, resource, snapshot)
    return level


def _least_allowed(goal: Goal, low: Sizes, high: Sizes, resource: Resource, snapshot: Snapshot) -> Sizes:
    """A LimitRange's minimum or ratio may keep the requests up."""

    def at(way: int) -> Sizes:
        return grown(low, high, Dimension(Side.REQUEST, resource), way, goal.ranges)

    if not goal.refusal(low, snapshot):
        return low
    way = furthest(lambda way: bool(goal.refusal(at(way), snapshot)))
    return high if way == WHOLE_WAY else at(way + 1)

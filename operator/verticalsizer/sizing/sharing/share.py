"""Shares a namespace's quota among its claims."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from verticalsizer.model.constraints import Quota
from verticalsizer.model.quantity import round_up
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import DIMENSIONS, Dimension, Side, Sizes, largest
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.dead_band import calmed
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.goals.growth import WHOLE_WAY, furthest, grown, grown_while, growth_order
from verticalsizer.sizing.goals.pod_bounds import within_ratios
from verticalsizer.sizing.goals.tier import kept_burstable
from verticalsizer.sizing.rules.quota import Cost, Ledger, combined
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.reserves import surge_room


class Shortfall(NamedTuple):
    quota: Quota
    missing: int  # how much to raise it by, so that every claim on it is met


@dataclass(frozen=True, slots=True)
class Grant:
    claim: Claim
    goal: Goal  # at the granted size
    shortfalls: tuple[Shortfall, ...] = ()
    affordable: bool = True  # false where even its smallest size does not fit


class _Division:
    """The level that each claim has reached so far, and the room left."""

    def __init__(self, ledger: Ledger, counted: Mapping[Claim, Cost], snapshot: Snapshot) -> None:
        self.ledger, self.snapshot = ledger, snapshot
        self.costs = dict(counted)
        self.levels: dict[Claim, Sizes] = {}

    def extra(self, levels: Mapping[Claim, Sizes]) -> Cost:
        return combined(*(term for c, level in levels.items() for term in ((1, c.cost_at(level)), (-1, self.costs[c]))))

    def move(self, levels: Mapping[Claim, Sizes]) -> None:
        self.ledger = self.ledger.after(self.extra(levels))
        self.levels |= levels
        self.costs |= {claim: claim.cost_at(level) for claim, level in levels.items()}

    def fill(self, claims: Sequence[Claim], end_of: Callable[[Claim], Sizes]) -> None:
        """Raise these claims towards their ends, all by the same share of the way, as far as there is room."""
        for dimension in DIMENSIONS:
            growing = [claim for claim in claims if dimension in growth_order(claim.goal.tier)]
            ends = {claim: self._reachable(claim, end_of(claim), dimension) for claim in growing}
            self._fill(ends, dimension)
            for claim, end in ends.items():
                self._top_up(claim, end, dimension)

    def _top_up(self, claim: Claim, end: Sizes, dimension: Dimension) -> None:
        """A container that draws on no full quota goes on alone, as one does under a larger init container."""

        def fits(sizes: Sizes) -> bool:
            return not self.ledger.exceeded_by(self.extra({claim: sizes})) and self._in_ratio(claim, dimension, sizes)

        for slot, allowed in claim.goal.ranges.items():
            if slot.dimension == dimension and self.levels[claim][slot] < end[slot]:
                self.move({claim: grown_while(fits, self.levels[claim], end, dimension, {slot: allowed})})

    def _fill(self, ends: Mapping[Claim, Sizes], dimension: Dimension) -> None:
        if not (ends := {claim: end for claim, end in ends.items() if end != self.levels[claim]}):
            return
        way = furthest(lambda way: not self._exceeded(ends, dimension, way))
        full = self._exceeded(ends, dimension, way + 1) if way < WHOLE_WAY else None
        self.move(self._part_way(ends, dimension, way))
        if full:  # whoever does not draw on a quota that is now full goes on
            self._fill(
                {c: end for c, end in ends.items() if not any(self.extra({c: end}).get(q) for q in full)}, dimension
            )

    def _reachable(self, claim: Claim, end: Sizes, dimension: Dimension) -> Sizes:
        in_ratio = partial(self._in_ratio, claim, dimension)
        return grown_while(in_ratio, self.levels[claim], end, dimension, claim.goal.ranges)

    def _in_ratio(self, claim: Claim, dimension: Dimension, sizes: Sizes) -> bool:
        return dimension.side is Side.REQUEST or within_ratios(claim.goal.pod, dimension.resource, self.snapshot, sizes)

    def _part_way(self, ends: Mapping[Claim, Sizes], dimension: Dimension, way: int) -> dict[Claim, Sizes]:
        return {claim: grown(self.levels[claim], end, dimension, way, claim.goal.ranges) for claim, end in ends.items()}

    def _exceeded(self, ends: Mapping[Claim, Sizes], dimension: Dimension, way: int) -> list[Quota]:
        return self.ledger.exceeded_by(self.extra(self._part_way(ends, dimension, way)))


def share(counted: Mapping[Claim, Cost], ledger: Ledger, snapshot: Snapshot) -> tuple[list[Grant], Ledger]:
    """Grant what fits once the shrinks have arrived. `counted` is what the ledger already holds for each claim."""
    if not snapshot.quotas:
        return [Grant(claim, claim.goal) for claim in counted], ledger
    # An overdrawn quota stops growth, but takes nothing away.
    overdraft = {quota: min(room, 0) for quota, room in ledger.room.items()}
    division = _Division(ledger.after(overdraft), counted, snapshot)
    claims = _start(division, sorted(counted, key=lambda claim: -claim.goal.pod.priority))
    division.fill(claims, lambda claim: claim.held)
    division.ledger = division.ledger.after(combined((-1, overdraft)))

    reserve = surge_room(snapshot, division.ledger)
    division.ledger = division.ledger.after(reserve)
    for priority in sorted({claim.goal.pod.priority for claim in claims}, reverse=True):
        division.fill([c for c in claims if c.goal.pod.priority == priority], lambda claim: claim.goal.sizes)

    goals = {claim: _settled(claim, division.levels.get(claim, claim.least), snapshot) for claim in counted}
    division.move({claim: goals[claim].sizes for claim in claims})
    return _grants(division, goals), division.ledger.after(combined((-1, reserve)))


def _start(division: _Division, claims: Sequence[Claim]) -> list[Claim]:
    """Put claims at their least. That can cost quota, where a limit must be added; those it fails for stay out."""
    free = [claim for claim in claims if all(n <= 0 for n in division.extra({claim: claim.least}).values())]
    division.move({claim: claim.least for claim in free})
    for claim in claims:
        if claim not in division.levels and not division.ledger.exceeded_by(division.extra({claim: claim.least})):
            division.move({claim: claim.least})
    return list(division.levels)


def _settled(claim: Claim, level: Sizes, snapshot: Snapshot) -> Goal:
    if level == claim.goal.sizes:
        return claim.goal
    anchors = [claim.held, claim.goal.cohort.group.published.target]
    goal = calmed(replace(claim.goal, sizes=level), anchors, snapshot, growth_only=True)
    return kept_burstable(replace(goal, caps=claim.goal.caps), snapshot)


def _grants(division: _Division, goals: Mapping[Claim, Goal]) -> list[Grant]:
    unmet = {claim: division.extra({claim: largest([goal.sizes, claim.wanted])}) for claim, goal in goals.items()}
    total = combined(*((1, extra) for extra in unmet.values()))
    short = [
        Shortfall(quota, round_up(total[quota] - division.ledger.room[quota], quota.dimension.resource.unit))
        for quota in division.ledger.exceeded_by(total)
    ]
    grants = []
    for claim, goal in goals.items():
        shortfalls = tuple(shortfall for shortfall in short if unmet[claim].get(shortfall.quota, 0) > 0)
        for quota, _ in shortfalls:
            under = [s for s in goal.ranges if s.dimension == quota.dimension and goal.sizes[s] < claim.wanted[s]]
            goal = goal.capped(under, Cap(CapReason.RESOURCE_QUOTA, quota.name))
        grants.append(Grant(claim, goal, shortfalls, affordable=claim in division.levels))
    return grants

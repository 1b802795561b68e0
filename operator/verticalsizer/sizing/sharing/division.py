"""Divides room among claims. The lines of its ledger are quotas or nodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from verticalsizer.model.constraints import Quota
from verticalsizer.model.sizes import DIMENSIONS, Dimension, Side, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.dead_band import calmed
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.goals.growth import WHOLE_WAY, furthest, grown, grown_while, growth_order
from verticalsizer.sizing.goals.pod_bounds import within_ratios
from verticalsizer.sizing.goals.tier import kept_burstable
from verticalsizer.sizing.rules.quota import Cost, Ledger, combined
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.floors import without_growth, without_padding


class Awaited(NamedTuple):
    """Pods that need room."""

    seats: Sequence[Cost]  # what one costs, in each place that it could go
    pods: int = 1
    insists: bool = True  # growth is given back for it


def by_priority(claims: Iterable[Claim]) -> list[list[Claim]]:
    classes: dict[int, list[Claim]] = {}
    for claim in sorted(claims, key=lambda claim: -claim.goal.pod.priority):
        classes.setdefault(claim.goal.pod.priority, []).append(claim)
    return list(classes.values())


class Division:
    """The level that each claim has reached so far, and the room left."""

    def __init__(self, ledger: Ledger, counted: Mapping[Claim, Cost], snapshot: Snapshot) -> None:
        """`counted` is what the ledger already holds for each claim."""
        self.ledger, self.snapshot = ledger, snapshot
        self.costs = dict(counted)
        self.levels: dict[Claim, Sizes] = {}

    def extra(self, levels: Mapping[Claim, Sizes]) -> Cost:
        return combined(*(term for c, level in levels.items() for term in ((1, c.cost_at(level)), (-1, self.costs[c]))))

    def move(self, levels: Mapping[Claim, Sizes]) -> None:
        self.reserve(self.extra(levels))
        self.levels |= levels
        self.costs |= {claim: claim.cost_at(level) for claim, level in levels.items()}

    def reserve(self, amounts: Cost) -> None:
        self.ledger = self.ledger.after(amounts)

    def start(self) -> None:
        """Give claims what they hold. That can cost room, where a limit must be added; those it fails for stay out."""
        claims = [claim for peers in by_priority(self.costs) for claim in peers]
        with self._forgiving(self.ledger.room):
            self.move({c: c.least for c in claims if all(n <= 0 for n in self.extra({c: c.least}).values())})
            for claim in claims:
                if claim not in self.levels and not self.ledger.exceeded_by(self.extra({claim: claim.least})):
                    self.move({claim: claim.least})
            self.fill({claim: claim.held for claim in self.levels})

    def seat(self, awaited: Sequence[Awaited]) -> list[Awaited]:
        """Set room aside for these pods, giving growth back if that makes one fit. Returns those left without."""
        left = self._seat(awaited)
        if insisting := [each for each in left if each.insists]:
            with self.lowered({c: without_growth(c.goal, level, self.snapshot) for c, level in self.levels.items()}):
                left = self._seat(insisting)
        return left

    @contextmanager
    def lowered(self, floors: Mapping[Claim, Sizes]) -> Iterator[None]:
        """Claims drop to these floors. What is not taken meanwhile comes back, to need before padding."""
        before, room = {claim: self.levels[claim] for claim in floors}, self.ledger.room
        self.move(floors)
        freed = self.ledger.room
        yield
        with self._forgiving({quota: room[quota] for quota in room if self.ledger.room[quota] >= freed[quota]}):
            for ends in ({c: without_padding(c.goal, level, self.snapshot) for c, level in before.items()}, before):
                for peers in by_priority(before):
                    self.fill({claim: ends[claim] for claim in peers})

    def settle(self, claims: Iterable[Claim]) -> None:
        """Drop growth that is too small to be worth a resize, and keep the class."""
        self.move({claim: self.goal_of(claim).sizes for claim in claims})

    def goal_of(self, claim: Claim) -> Goal:
        level = self.levels.get(claim, claim.least)
        if level == claim.goal.sizes and claim.in_place:
            return claim.goal
        # Advice spends nothing, so it stays on what was published even where that is a little more.
        anchors = [claim.held] * claim.in_place + [claim.goal.cohort.group.published.target]
        goal = calmed(replace(claim.goal, sizes=level), anchors, self.snapshot, growth_only=claim.in_place)
        return kept_burstable(replace(goal, caps=claim.goal.caps), self.snapshot)

    def fill(self, ends: Mapping[Claim, Sizes]) -> None:
        """Raise these claims towards their ends, all by the same share of the way, as far as there is room."""
        for dimension in DIMENSIONS:
            reachable = {
                claim: self._reachable(claim, end, dimension)
                for claim, end in ends.items()
                if dimension in growth_order(claim.goal.tier) and end != self.levels[claim]
            }
            self._fill(reachable, dimension)
            for claim, end in reachable.items():
                self._top_up(claim, end, dimension)

    @contextmanager
    def _forgiving(self, room: Cost) -> Iterator[None]:
        """An overdrawn line stops growth, but takes nothing away."""
        overdraft = {quota: min(amount, 0) for quota, amount in room.items()}
        self.reserve(overdraft)
        yield
        self.reserve(combined((-1, overdraft)))

    def _seat(self, awaited: Sequence[Awaited]) -> list[Awaited]:
        left = []
        for each in awaited:
            seat = max(each.seats, key=lambda seat: self.ledger.how_many(seat, each.pods), default=None)
            seated = 0 if seat is None else self.ledger.how_many(seat, each.pods)
            self.reserve(combined((seated, seat or {})))
            if seated < each.pods:
                left.append(each._replace(pods=each.pods - seated))
        return left

    def _top_up(self, claim: Claim, end: Sizes, dimension: Dimension) -> None:
        """A container that draws on no full line goes on alone, as one does under a larger init container."""

        def fits(sizes: Sizes) -> bool:
            return not self.ledger.exceeded_by(self.extra({claim: sizes})) and self._in_ratio(claim, dimension, sizes)

        for slot, allowed in claim.goal.ranges.items():
            if slot.dimension == dimension and self.levels[claim][slot] < end[slot]:
                self.move({claim: grown_while(fits, self.levels[claim], end, dimension, {slot: allowed})})

    def _fill(self, ends: Mapping[Claim, Sizes], dimension: Dimension) -> None:
        while ends := {claim: end for claim, end in ends.items() if end != self.levels[claim]}:
            way = furthest(partial(self._fits, ends, dimension))
            full = self._exceeded(ends, dimension, way + 1) if way < WHOLE_WAY else None
            self.move(self._part_way(ends, dimension, way))
            # Whoever does not draw on a line that is now full goes on.
            ends = {c: end for c, end in ends.items() if full and not any(self.extra({c: end}).get(q) for q in full)}

    def _reachable(self, claim: Claim, end: Sizes, dimension: Dimension) -> Sizes:
        in_ratio = partial(self._in_ratio, claim, dimension)
        return grown_while(in_ratio, self.levels[claim], end, dimension, claim.goal.ranges)

    def _in_ratio(self, claim: Claim, dimension: Dimension, sizes: Sizes) -> bool:
        return dimension.side is Side.REQUEST or within_ratios(claim.goal.pod, dimension.resource, self.snapshot, sizes)

    def _part_way(self, ends: Mapping[Claim, Sizes], dimension: Dimension, way: int) -> dict[Claim, Sizes]:
        return {claim: grown(self.levels[claim], end, dimension, way, claim.goal.ranges) for claim, end in ends.items()}

    def _exceeded(self, ends: Mapping[Claim, Sizes], dimension: Dimension, way: int) -> list[Quota]:
        return self.ledger.exceeded_by(self.extra(self._part_way(ends, dimension, way)))

    def _fits(self, ends: Mapping[Claim, Sizes], dimension: Dimension, way: int) -> bool:
        return not self._exceeded(ends, dimension, way)

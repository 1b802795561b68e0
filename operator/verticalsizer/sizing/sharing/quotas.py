"""Shares a namespace's quota among its claims, by priority."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verticalsizer.model.constraints import Quota
from verticalsizer.model.quantity import round_up
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Sizes, largest
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.rules.quota import Cost, Ledger, combined
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.comeback import QuotaDivision
from verticalsizer.sizing.sharing.division import Awaited, Division, by_priority
from verticalsizer.sizing.sharing.floors import without_padding


class Shortfall(NamedTuple):
    quota: Quota
    missing: int  # how much to raise it by, so that every claim on it is met


@dataclass(frozen=True, slots=True)
class Grant:
    claim: Claim
    goal: Goal  # at the granted size
    shortfalls: tuple[Shortfall, ...] = ()
    unmet: Cost = field(default_factory=dict)
    affordable: bool = True  # false where even its smallest size does not fit


class Shares(NamedTuple):
    grants: Mapping[Claim, Grant]
    ledger: Ledger  # less the grants, and the room kept for pods to come
    unseated: Cost  # what pods to come need beyond that
    surge: Cost  # the part of that room which is for a rollout or a comeback


def share_quota(
    counted: Mapping[Claim, Cost],
    ledger: Ledger,
    snapshot: Snapshot,
    missing: Sequence[Awaited] = (),
    surges: Sequence[Awaited] = (),
    kept_already: Cost | None = None,
) -> Shares:
    """Grant what fits once the shrinks have arrived. `counted` is what the ledger already holds for each claim."""
    if not snapshot.quotas:
        return Shares({claim: Grant(claim, claim.goal) for claim in counted}, ledger, {}, {})
    division = QuotaDivision(ledger, counted, snapshot)
    division.start()
    refused = combined(*((each.pods, each.seats[0]) for each in division.seat(missing)))
    for peers in by_priority(division.levels):  # an outage now counts for more than a rollout later
        division.fill({claim: _rescued(claim, division.levels[claim]) for claim in peers})
    # Rollouts that meet take turns, as each frees what it borrowed. Room that holds no whole pod helps none.
    fitting = [combined((division.ledger.how_many(s.seats[0], s.pods), s.seats[0])) for s in surges]
    too_large = division.keep_room(_largest([*fitting, kept_already or {}]), kept_already or {})
    division.fill({claim: claim.most for claim in division.levels})

    classes = by_priority(division.levels)
    for rank, peers in enumerate(classes):
        division.fill({claim: claim.goal.sizes for claim in peers})
        _take_padding(division, peers, [claim for lower in classes[rank + 1 :] for claim in lower])
        division.settle(peers)

    whole = _largest([division.kept, *too_large, *(combined((each.pods, each.seats[0])) for each in surges)])
    return _shares(division, refused, division.kept, combined((1, whole), (-1, division.kept)))


def _rescued(claim: Claim, level: Sizes) -> Sizes:
    """Only a rescue's own floor goes first. Growth beyond it waits for its priority."""
    return {**level, **{slot: max(level[slot], claim.goal.rescue_floor(slot)) for slot in claim.goal.ranges}}


def _largest(costs: Sequence[Cost]) -> Cost:
    return {quota: max(each.get(quota, 0) for each in costs) for quota in {quota for each in costs for quota in each}}


def _take_padding(division: Division, peers: Sequence[Claim], lower: Sequence[Claim]) -> None:
    short = [claim for claim in peers if claim.goal.pod.preempts and division.levels[claim] != claim.goal.sizes]
    if short and lower:
        with division.lowered({c: without_padding(c.goal, division.levels[c], division.snapshot) for c in lower}):
            division.fill({claim: claim.goal.sizes for claim in short})
            division.settle(short)


def _shares(division: Division, refused: Cost, surge: Cost, surge_left_out: Cost) -> Shares:
    goals = {claim: division.goal_of(claim) for claim in division.costs}
    unmet = {claim: division.extra({claim: largest([goal.sizes, claim.wanted])}) for claim, goal in goals.items()}
    total = combined((1, refused), *((1, extra) for extra in unmet.values()))
    exhausted = division.ledger.exceeded_by(total)
    # Once a quota is raised, the surge gets its room before growth does.
    unseated = combined((1, refused), (1, {quota: surge_left_out.get(quota, 0) for quota in exhausted}))
    lack = combined((1, total), (1, surge_left_out), (-1, division.ledger.room))
    short = [Shortfall(quota, round_up(lack[quota], quota.dimension.resource.unit)) for quota in exhausted]
    grants = {}
    for claim, goal in goals.items():
        shortfalls = tuple(shortfall for shortfall in short if unmet[claim].get(shortfall.quota, 0) > 0)
        for quota, _ in shortfalls:
            under = [s for s in goal.ranges if s.dimension == quota.dimension and goal.sizes[s] < claim.wanted[s]]
            goal = goal.capped(under, Cap(CapReason.RESOURCE_QUOTA, quota.name))
        grants[claim] = Grant(claim, goal, shortfalls, unmet[claim], affordable=claim in division.levels)
    return Shares(grants, division.ledger, unseated, surge)

"""`fillNode`: room that nobody else wants goes to these pods, a step each round. It is the first to be taken back."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from fractions import Fraction

from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.quantity import Resource, percent_of, round_down, round_up
from verticalsizer.model.sizes import Dimension, Side, Sizes, no_more_than
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.actions.steps import kubelet_hold
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.goals.growth import grown_while
from verticalsizer.sizing.goals.situation import ANY_SIZE
from verticalsizer.sizing.goals.tier import kept_burstable
from verticalsizer.sizing.rules.node_room import node_lines
from verticalsizer.sizing.rules.quota import Ledger, cost
from verticalsizer.sizing.rules.totals import pod_total
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.division import Division
from verticalsizer.sizing.sharing.nodes import Move


def with_surplus(moves: Mapping[str, Move], ledger: Ledger, snapshot: Snapshot, moment: Moment) -> dict[str, Move]:
    """The moves of the pods that fill their nodes, by pod name."""
    claims = {
        move.claim([*snapshot.quotas, *node_lines(move.pod.node, snapshot)]): move
        for move in moves.values()
        if move.pod.node in snapshot.neighbours and _fills(move)
    }
    if not claims:
        return {}
    others = {
        line: neighbours.surplus.get(line.dimension.resource, 0)
        for node, neighbours in snapshot.neighbours.items()
        for line in node_lines(node, snapshot)
    }
    counted = {claim: cost(claim.quotas, move.pod, move.sizes) for claim, move in claims.items()}
    division = Division(ledger.after(others), counted, snapshot)
    division.move({claim: claim.goal.sizes for claim in claims})

    def fill(side: Side, end_of: Callable[[Claim], Sizes]) -> None:
        ends = {c: as_far_as_allowed(c.goal, division.levels[c], end_of(c), snapshot) for c in claims}
        division.fill(
            {c: {s: n if s.side is side else division.levels[c][s] for s, n in ends[c].items()} for c in claims}
        )

    def with_limits(claim: Claim) -> Sizes:
        return _with_limits_in_step(claims[claim].goal, division.levels[claim])

    fill(Side.REQUEST, lambda claim: _requests(claim, claim.goal.pod.sizes, ()))
    fill(Side.LIMIT, lambda claim: no_more_than(with_limits(claim), claim.goal.pod.sizes))
    if moment.new_round and not any(_is_awaited(move.pod, moment) for move in claims.values()):
        behind = {resource: _a_step_behind(claims, resource) for resource in Resource}
        fill(Side.REQUEST, lambda c: _requests(c, division.levels[c], [r for r in Resource if c in behind[r]]))
        fill(Side.REQUEST, lambda c: _requests(c, division.levels[c], list(Resource)))
        fill(Side.LIMIT, with_limits)
    goals = {claim: kept_burstable(replace(claim.goal, sizes=division.levels[claim]), snapshot) for claim in claims}
    return {m.pod.name: m._replace(sizes=c.sizes_of(m.pod, goals[c].sizes)) for c, m in claims.items()}


def _fills(move: Move) -> bool:
    cohort = move.goal.cohort
    spec = cohort.group.spec
    return bool(spec.fill_step_percent and spec.resizes) and not any(each.doubt for each in cohort.estimates.values())


def _is_awaited(pod: Pod, moment: Moment) -> bool:
    """Nobody takes a step while a kubelet is at work on the last one, unless that hangs."""
    if pod.resize:
        return not pod.resize.reason and not moment.has_waited(pod.resize.since)
    return bool(kubelet_hold(pod))


def _step(claim: Claim) -> int:
    """A pod that is under its ordinary target goes there first."""
    pod, percent = claim.goal.pod, claim.goal.cohort.group.spec.fill_step_percent or 0
    is_ready = not pod.resize and all(pod.sizes.get(slot, 0) >= amount for slot, amount in claim.goal.sizes.items())
    return percent if is_ready else 0


def _a_step_behind(claims: Collection[Claim], resource: Resource) -> set[Claim]:
    """They joined late, or a write of theirs was lost. Steps are in proportion, so the gap would only widen."""
    dimension = Dimension(Side.REQUEST, resource)
    multiples = {
        claim: Fraction(pod_total(claim.goal.pod, claim.goal.pod.sizes, dimension), ordinary)
        for claim in claims
        if _step(claim) and (ordinary := pod_total(claim.goal.pod, claim.goal.sizes, dimension))
    }
    race = {claim: (claim.goal.pod.node, _step(claim)) for claim in multiples}
    leads = {race[claim]: multiples[claim] for claim in sorted(multiples, key=multiples.__getitem__)}
    return {claim for claim in multiples if multiples[claim] * (100 + _step(claim)) <= 100 * leads[race[claim]]}


def _requests(claim: Claim, start: Sizes, stepping: Collection[Resource]) -> Sizes:
    """The requests of `start`, with those resources a step higher."""
    goal, sizes, percent = claim.goal, dict(claim.goal.sizes), _step(claim)
    for slot, allowed in goal.ranges.items():
        if slot.side is Side.REQUEST and not goal.pod.restarts_on(slot):
            own = start.get(slot, 0)
            steps = percent and slot.resource in stepping
            raised = round_up(percent_of(own, 100 + percent), allowed.unit) if steps else own
            highs = [goal.ranges[each].high or ANY_SIZE for each in (slot, slot.limit) if each in goal.ranges]
            sizes[slot] = max(sizes[slot], min(raised, *highs))
    return sizes


def _with_limits_in_step(goal: Goal, level: Sizes) -> Sizes:
    """Each limit keeps the proportion to its request that it has at the ordinary target."""
    sizes, published = dict(level), goal.cohort.group.published
    for slot, allowed in goal.ranges.items():
        has_no_base = slot.container in published.containers and slot not in published.target  # as under Remove
        if slot.side is Side.LIMIT and goal.sizes[slot.request] and not has_no_base:
            scaled = round_down(goal.sizes[slot] * level[slot.request] // goal.sizes[slot.request], allowed.unit)
            sizes[slot] = max(level[slot], min(scaled, allowed.high or ANY_SIZE))
    return sizes


def as_far_as_allowed(goal: Goal, level: Sizes, end: Sizes, snapshot: Snapshot) -> Sizes:
    """As far towards the end as the LimitRanges let the whole pod go."""
    for side in (Side.REQUEST,) if goal.tier is QosClass.GUARANTEED else Side:
        for resource in Resource:
            dimension = Dimension(side, resource)
            level = grown_while(lambda sizes: not goal.refusal(sizes, snapshot), level, end, dimension, goal.ranges)
    return level

"""What each pod of a namespace gets of what is scarce: quota first, then room on nodes, then any surplus."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from verticalsizer.model.constraints import Quota
from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource
from verticalsizer.model.sizes import Dimension, Side, largest, no_more_than
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.guards.trial import on_trial
from verticalsizer.sizing.guards.withdrawal import without_retry
from verticalsizer.sizing.rules.quota import Cost, Ledger, charge, combined, cost
from verticalsizer.sizing.rules.totals import pod_total
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.comeback import comeback_cost
from verticalsizer.sizing.sharing.division import Awaited
from verticalsizer.sizing.sharing.nodes import Move, share_nodes
from verticalsizer.sizing.sharing.quotas import Grant, Shares, share_quota
from verticalsizer.sizing.sharing.reserves import pods_to_come
from verticalsizer.sizing.sharing.start_up import with_start_up
from verticalsizer.sizing.sharing.surplus import with_surplus
from verticalsizer.sizing.wish import Request, Wish


class QuotaUse(NamedTuple):
    quota: Quota
    classes: Sequence[str | None]  # the priority classes that it names or counts; None is pods with no class
    used: int
    wanted: int  # with every need met, and room for missing replicas and a rollout


class Allocation(NamedTuple):
    grants: Mapping[Claim, Grant]
    moves: Mapping[str, Move]  # by pod name
    quotas: Sequence[QuotaUse]
    surplus: Mapping[str, Mapping[Resource, int]]


def allocate(requests: Sequence[Request], snapshot: Snapshot, moment: Moment) -> Allocation:
    wishes = [wish for request in requests for wish in request.wishes]
    # A pod that is being deleted still holds its quota, but that only delays a step.
    ledger = Ledger.counted(snapshot.quotas, (pod for pod in snapshot.pods if pod.live), moment.now)
    counted = {wish.resize: _charged(wish, snapshot) for wish in wishes if wish.resize}
    missing, surges = pods_to_come(snapshot)
    # A pod that we no longer resize, as in mode Initial, may still be smaller than its template.
    idle = (pod for wish in wishes if snapshot.quotas and not wish.resize for pod in wish.cohort.pods)
    surges += [Awaited([more]) for pod in idle if (more := comeback_cost(pod, pod.sizes, snapshot))]
    # Growth can wait for a trial to end, and a replica cannot.
    at_hand = ledger.after(_held_by_trials(requests, snapshot)) if missing else ledger
    resized = share_quota(counted, at_hand, snapshot, missing, surges)
    # Targets that no resize reaches get what is left, so that advice never takes room from a running pod.
    counted = {w.target: _counted_after(w, resized, snapshot) for w in wishes if w.target is not w.resize}
    advised = share_quota(counted, resized.ledger, snapshot, kept_already=resized.surge)
    grants = {**resized.grants, **advised.grants}

    granted = [
        without_retry(
            _move(pod, resized.grants[wish.resize], request, is_needed=bool(missing)), request.group.notes, moment
        )
        for request in requests
        for wish in request.wishes
        if wish.resize
        for pod in wish.cohort.pods
    ]
    moves, nodes = share_nodes(granted, snapshot, moment)
    free = Ledger({**resized.ledger.room, **nodes.room})
    starting, lent = with_start_up(moves, free.after(combined((-1, resized.surge))), snapshot, moment)
    moves |= starting
    filled = with_surplus(moves, free.after(lent), snapshot, moment)

    unmet = combined((1, resized.unseated), *((1, grants[wish.target].unmet) for wish in wishes))
    uses = [
        QuotaUse(q, _classes(q, snapshot), q.hard - ledger.room[q], q.hard - advised.ledger.room[q] + unmet.get(q, 0))
        for q in snapshot.quotas
    ]
    return Allocation(grants, moves | filled, uses, _surplus(moves, filled))


def _move(pod: Pod, grant: Grant, request: Request, *, is_needed: bool) -> Move:
    """A trial holds back a shrink, but not room that a missing replica or a higher class has been given."""
    goal, sizes = grant.goal, grant.claim.sizes_of(pod, grant.goal.sizes)
    floors = request.on_trial.get(pod.name, {})
    floors = no_more_than(floors, goal.cohort.template) if is_needed else floors
    held = largest([sizes, {s: n for s, n in floors.items() if goal.sizes[s] >= grant.claim.goal.sizes[s]}])
    held |= {slot.request: min(held[slot.request], n) for slot, n in held.items() if slot.side is Side.LIMIT}
    trial = request.group.notes.trial
    return Move(pod, goal, held, on_trial(trial.pod)) if trial and held != sizes else Move(pod, goal, sizes)


def _held_by_trials(requests: Sequence[Request], snapshot: Snapshot) -> Cost:
    """What pods keep above their goal, and under their template's size, until a trial has passed."""
    terms = []
    for request in requests:
        for claim in filter(None, (wish.resize for wish in request.wishes)):
            for pod in (pod for pod in claim.pods if pod.name in request.on_trial):
                sizes = claim.sizes_of(pod, claim.goal.sizes)
                held = largest([sizes, no_more_than(request.on_trial[pod.name], claim.goal.cohort.template)])
                terms += [(1, cost(snapshot.quotas, pod, held)), (-1, cost(snapshot.quotas, pod, sizes))]
    return combined(*terms)


def _charged(wish: Wish, snapshot: Snapshot) -> Cost:
    return combined(*((1, charge(snapshot.quotas, pod, pod.sizes)) for pod in wish.cohort.pods))


def _counted_after(wish: Wish, resized: Shares, snapshot: Snapshot) -> Cost:
    if wish.resize and (grant := resized.grants[wish.resize]).affordable:
        return wish.resize.cost_at(grant.goal.sizes)
    # A workload with no pods holds no quota, and is only asked to fit with its growth.
    shape = wish.cohort.shape
    return _charged(wish, snapshot) if wish.cohort.pods else charge(snapshot.quotas, shape, shape.sizes)


def _classes(quota: Quota, snapshot: Snapshot) -> list[str | None]:
    named = [
        v for scope in quota.scopes if (scope.key, scope.operator) == ("PriorityClass", "In") for v in scope.values
    ]
    counted = [pod.priority_class for pod in snapshot.pods if pod.live and cost([quota], pod, pod.sizes)]
    return sorted({*named, *counted}, key=lambda name: name or "")


def _surplus(ordinary: Mapping[str, Move], filled: Mapping[str, Move]) -> dict[str, Counter[Resource]]:
    surplus: dict[str, Counter[Resource]] = defaultdict(Counter)
    for name, move in filled.items():
        for resource in Resource:
            more, less = (
                pod_total(move.pod, m.sizes, Dimension(Side.REQUEST, resource)) for m in (move, ordinary[name])
            )
            surplus[move.pod.node or ""][resource] += more - less
    return surplus

"""Shares the room on nodes: a pod grows as far as its node allows, and gives growth back for a pod that waits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.model.constraints import Quota
from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Sizes, no_more_than
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.actions.steps import is_stuck, node_too_small
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.rules.node_room import node_ledger, node_lines, seats_for
from verticalsizer.sizing.rules.quota import Ledger, charge
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.division import Awaited, Division, by_priority
from verticalsizer.sizing.sharing.floors import without_growth

_MOST_WAITING = 50


class Move(NamedTuple):
    """Where one pod is to go."""

    pod: Pod
    goal: Goal  # its cohort's
    sizes: Sizes
    hold: Cause | None = None  # why that is short of its cohort's size

    def claim(self, lines: Sequence[Quota]) -> Claim:
        cohort = replace(self.goal.cohort, pods=(self.pod,), shape=self.pod)
        ranges = {slot: allowed._replace(spared=0) for slot, allowed in self.goal.ranges.items()}
        return Claim(replace(self.goal, cohort=cohort, sizes=self.sizes, ranges=ranges), self.sizes, lines, True)


def share_nodes(moves: Sequence[Move], snapshot: Snapshot, moment: Moment) -> tuple[dict[str, Move], Ledger]:
    """The moves by pod name, and the room that they leave. A node whose load we have not read limits nothing."""
    result = {move.pod.name: _unscheduled(move, snapshot, moment) for move in moves}
    viewed = [_without_stuck_growth(pod, moment) for pod in snapshot.pods]
    claims = {
        move._replace(pod=_without_stuck_growth(move.pod, moment)).claim(node_lines(move.pod.node, snapshot)): move
        for move in moves
        if move.pod.node in snapshot.neighbours
    }
    counted = {claim: charge(claim.quotas, claim.goal.pod, claim.goal.pod.sizes) for claim in claims}
    division = Division(node_ledger(viewed, snapshot), counted, snapshot)
    division.start()
    division.seat(_waiting(result, snapshot, moment))
    for peers in by_priority(division.levels):
        division.fill({claim: claim.goal.sizes for claim in peers})
        division.settle(peers)
    for claim, move in claims.items():
        if (sizes := claim.sizes_of(claim.goal.pod, division.goal_of(claim).sizes)) != move.sizes:
            result[move.pod.name] = move._replace(sizes=sizes, hold=_lack_of_room(move, sizes, snapshot))
    return result, division.ledger


def _unscheduled(move: Move, snapshot: Snapshot, moment: Moment) -> Move:
    """A pod that finds no node first gives back its own growth."""
    pod, waiting = move.pod, move.pod.unschedulable
    if not waiting or not waiting.lacks_room or moment.now - waiting.since < moment.interval:
        return move
    claim = move.claim(())
    template = move.goal.cohort.template  # nothing runs yet, so the template's own limit is as safe as it ever was
    ranges = {s: r._replace(safe=min(r.safe, template.get(s.limit, r.safe))) for s, r in claim.goal.ranges.items()}
    sizes = without_growth(replace(claim.goal, ranges=ranges), claim.held, snapshot)
    hold = Cause(Reason.POD_PENDING, "no node has room for it, and it has given back what it safely can")
    return Move(pod, move.goal, sizes, hold)


def _without_stuck_growth(pod: Pod, moment: Moment) -> Pod:
    """Growth that the kubelet will not make is asked for afresh, and so is withdrawn where there is no room."""
    if is_stuck(pod, moment):
        return replace(pod, sizes=no_more_than(pod.sizes, pod.reported))
    return pod


def _waiting(moves: Mapping[str, Move], snapshot: Snapshot, moment: Moment) -> list[Awaited]:
    pods = [
        (pod, no_more_than(moves[pod.name].sizes, pod.sizes) if pod.name in moves else pod.sizes)
        for pod in snapshot.pods
        if pod.live and pod.unschedulable
    ]
    pods += [(pod, pod.sizes) for pod in snapshot.waiting_elsewhere]
    pods.sort(key=lambda entry: (-entry[0].priority, entry[0].created, entry[0].name))
    return [
        Awaited(seats_for(pod, sizes, snapshot), insists=waiting.lacks_room and moment.has_waited(waiting.since))
        for pod, sizes in pods[:_MOST_WAITING]
        if (waiting := pod.unschedulable)
    ]


def _lack_of_room(move: Move, reached: Sizes, snapshot: Snapshot) -> Cause:
    short = " and ".join(r for r in Resource if any(s.resource is r and n != reached[s] for s, n in move.sizes.items()))
    return node_too_small(move.pod, move.sizes, snapshot) or Cause(
        Reason.NODE_FULL,
        f"node {move.pod.node} has too little free {short}, so more would be Deferred. Free some, or move the pod",
    )

"""Lends a starting pod the CPU that its earlier starts used, out of room that is free."""

from collections.abc import Mapping
from dataclasses import replace

from verticalsizer.model.moment import Moment
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.tier import kept_burstable
from verticalsizer.sizing.guards.start_up import is_starting, start_up_cpu
from verticalsizer.sizing.rules.node_room import node_lines
from verticalsizer.sizing.rules.quota import Cost, Ledger, combined, cost
from verticalsizer.sizing.sharing.division import Division
from verticalsizer.sizing.sharing.nodes import Move
from verticalsizer.sizing.sharing.surplus import as_far_as_allowed

_STARTING = Cause(Reason.STARTING, "it has the CPU for its start until it is ready")


def with_start_up(
    moves: Mapping[str, Move], ledger: Ledger, snapshot: Snapshot, moment: Moment
) -> tuple[dict[str, Move], Cost]:
    """The moves of the pods that are starting, and what they borrow."""
    ends = {name: end for name, move in moves.items() if (end := _wanted(move, moment)) != move.sizes}
    claims = {moves[name].claim([*snapshot.quotas, *node_lines(moves[name].pod.node, snapshot)]): name for name in ends}
    division = Division(ledger, {c: cost(c.quotas, c.goal.pod, c.goal.sizes) for c in claims}, snapshot)
    division.move({claim: claim.goal.sizes for claim in claims})
    division.fill({c: as_far_as_allowed(c.goal, c.goal.sizes, ends[name], snapshot) for c, name in claims.items()})
    lent = {
        name: moves[name]._replace(sizes=sizes, hold=_STARTING)
        for claim, name in claims.items()
        if (sizes := kept_burstable(replace(claim.goal, sizes=division.levels[claim]), snapshot).sizes)
        != moves[name].sizes
    }
    return lent, combined((1, ledger.room), (-1, division.ledger.room))


def _wanted(move: Move, moment: Moment) -> Sizes:
    """With no earlier start to go by, it keeps what it was created with."""
    lent = start_up_cpu(move.goal)
    if move.hold or move.goal.cohort.group.is_batch or not is_starting(move.pod, moment, lingers=bool(lent)):
        return move.sizes
    sizes = dict(move.sizes)
    for slot in move.goal.ranges:
        if slot.resource is Resource.CPU:
            own = move.pod.sizes.get(slot, 0)
            sizes[slot] = max(sizes[slot], own, lent.get(slot.container, 0) if slot.side is Side.REQUEST else 0)
    return sizes

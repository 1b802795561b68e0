"""The last word on each move, from what the kubelet made of the one before."""

from collections.abc import Mapping
from dataclasses import replace

from verticalsizer.model.moment import Moment
from verticalsizer.model.notes import Notes
from verticalsizer.model.reasons import Reason
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.guards.nudge import with_nudges
from verticalsizer.sizing.guards.withdrawal import withdrawals_of, without_retry
from verticalsizer.sizing.sharing.nodes import Move

_MOST_FULL_NODES = 1000


def after_the_kubelet(group: Group, moves: Mapping[str, Move], moment: Moment) -> tuple[Notes, dict[str, Move]]:
    own = {pod.name: moves[pod.name] for pod in group.pods if pod.name in moves}
    full = sorted(
        move.pod.node or ""
        for move in own.values()
        if group.is_per_node and move.hold and move.hold.reason in (Reason.NODE_FULL, Reason.NODE_TOO_SMALL)
    )
    notes = replace(
        group.notes, withdrawals=withdrawals_of(group, own, moment), full_nodes=tuple(full[:_MOST_FULL_NODES])
    )
    own = {name: without_retry(move, notes, moment) for name, move in own.items()}
    nudges, nudged = with_nudges(group, own, moment)
    return replace(notes, nudges=nudges), own | nudged

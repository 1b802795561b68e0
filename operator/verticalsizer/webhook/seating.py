"""Finds a node for a new pod whose growth could not be undone: it would preempt others, or it is Guaranteed."""

from dataclasses import replace

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.rules.node_room import node_lines
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger, cost


def nodes_to_check(pod: Pod, tier: QosClass | None, snapshot: Snapshot) -> list[str]:
    if pod.node:
        return [pod.node] if pod.node in snapshot.nodes else []
    if not (pod.preempts and pod.priority > 0) and (tier or qos_class(pod, pod.sizes)) is not QosClass.GUARANTEED:
        return []
    return [node.name for node in snapshot.nodes.values() if pod.placement.allows_now(node)]


def seated(pod: Pod, ledger: Ledger, snapshot: Snapshot) -> Pod:
    """On the roomiest node that holds it at its template's size. With none, one must be added or cleared anyway."""

    def share_free(node: str) -> int:
        return min(max(ledger.room[line], 0) * 1000 // most[line.key] for line in node_lines(node, snapshot))

    lines = [line for node in snapshot.neighbours for line in node_lines(node, snapshot)]
    most = {line.key: max(1, *(ledger.room[each] for each in lines if each.key == line.key)) for line in lines}
    fitting = [n for n in snapshot.neighbours if ledger.how_many(cost(node_lines(n, snapshot), pod, pod.sizes), 1)]
    return pod if pod.node or not fitting else replace(pod, node=max(fitting, key=share_free))

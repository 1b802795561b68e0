"""The room on the nodes whose load a snapshot holds. A node counts requests as a quota does."""

from collections.abc import Iterable

from verticalsizer.model.constraints import Quota
from verticalsizer.model.pod import Pod
from verticalsizer.model.sizes import Dimension, Side, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.rules.quota import Cost, Ledger, charge, combined, cost


def node_lines(node: str | None, snapshot: Snapshot) -> list[Quota]:
    """What other namespaces request is taken off, but for their surplus, which gives way."""
    if node is None or node not in snapshot.neighbours:
        return []
    requests, surplus = snapshot.neighbours[node]
    return [
        Quota(
            f"node {node}",
            str(Dimension(Side.REQUEST, resource)),
            allocatable - requests.get(resource, 0) + surplus.get(resource, 0),
        )
        for resource, allocatable in snapshot.nodes[node].allocatable.items()
    ]


def node_ledger(pods: Iterable[Pod], snapshot: Snapshot) -> Ledger:
    lines = {node: node_lines(node, snapshot) for node in snapshot.neighbours}
    used = [(1, charge(lines[pod.node], pod, pod.sizes)) for pod in pods if pod.node in lines and not pod.finished]
    return Ledger({line: line.hard for node in lines for line in lines[node]}).after(combined(*used))


def seats_for(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> list[Cost]:
    """What the pod would take on each node that it may go to."""
    return [
        cost(node_lines(node, snapshot), pod, sizes)
        for node in sorted(snapshot.neighbours)
        if pod.node in (None, node) and pod.placement.allows_now(snapshot.nodes[node])
    ]
